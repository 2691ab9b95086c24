// AVX2 has no mask registers: a mask is a vector whose lanes have all bits set or all clear.
#include <bit>

#include "compiler/register_code.hpp"

namespace tenon::cpu {
namespace {

class Avx2Code final : public RegisterCode {
 public:
  using RegisterCode::RegisterCode;

  Virtual on_integers(uint16_t op, bool wide, Virtual a, Virtual b) override {
    if (!wide) return RegisterCode::on_integers(op, wide, a, b);
    switch (op) {
      case TENON_OP_MUL: return multiply_wide(a, b);
      case TENON_OP_MIN: return blend(true, compare_integers(TENON_OP_LT, true, a, b), a, b);
      case TENON_OP_MAX: return blend(true, compare_integers(TENON_OP_LT, true, a, b), b, a);
      case TENON_OP_ABS:
      case TENON_OP_SHR: {
        const Virtual sign = compare_integers(TENON_OP_LT, true, a, as_.splat(0, true));
        const Virtual flipped = on_integers(TENON_OP_XOR, true, a, sign);
        if (op == TENON_OP_ABS) return on_integers(TENON_OP_SUB, true, flipped, sign);
        return on_integers(TENON_OP_XOR, true, on_integers(TENON_OP_SHRU, true, flipped, b), sign);
      }
      default: return RegisterCode::on_integers(op, wide, a, b);
    }
  }

  Virtual blend(bool, Virtual mask, Virtual chosen, Virtual otherwise) override {
    const Virtual result = as_.fresh(Bank::vector);
    as_.vblendvps(as_.out<Ymm>(result), as_.in<Ymm>(otherwise), as_.operand(chosen),
                  as_.in<Ymm>(mask));
    return result;
  }

  Virtual convert(tenon_dtype from, tenon_dtype to, Virtual a) override {
    if (from == TENON_INT64) {
      if (to == TENON_INT32) return join_masks(a, a);
      if (to == TENON_FLOAT64) return to_double(a);
      return convert(TENON_FLOAT64, to, to_double(with_sticky_bit(a)));
    }
    if (to == TENON_INT64 && plugin::is_float(from)) {
      return from_double(from == TENON_FLOAT64 ? a : convert(from, TENON_FLOAT64, a));
    }
    return RegisterCode::convert(from, to, a);
  }

  Virtual shift_down(Virtual a, int bytes) override {
    if (bytes < 16) return RegisterCode::shift_down(a, bytes);
    const Virtual result = as_.fresh(Bank::vector);
    as_.vextracti128(as_.out<Xmm>(result), as_.in<Ymm>(a), 1);
    return result;
  }

  Virtual shift_up(Virtual a, Virtual below, int bytes) override {
    const Virtual straddling = as_.fresh(Bank::vector);
    as_.vperm2i128(as_.out<Ymm>(straddling), as_.in<Ymm>(below), as_.in<Ymm>(a), 0x21);
    if (bytes == 16) return straddling;
    const Virtual result = as_.fresh(Bank::vector);
    as_.vpalignr(as_.out<Ymm>(result), as_.in<Ymm>(a), as_.in<Ymm>(straddling), 16 - bytes);
    return result;
  }

  Virtual join(Virtual low, Virtual high) override {
    const Virtual result = as_.fresh(Bank::vector);
    as_.vinserti128(as_.out<Ymm>(result), as_.in<Ymm>(low), as_.in<Xmm>(high), 1);
    return result;
  }

  void from_scalar(tenon_dtype type, Virtual lanes, Virtual scalar) override {
    as_.vmovq(as_.xmm0, as_.in<Reg64>(scalar));
    const Ymm d = as_.out<Ymm>(lanes);
    type == TENON_INT64 ? as_.vpbroadcastq(d, as_.xmm0) : as_.vpbroadcastd(d, as_.xmm0);
  }

  Virtual on_masks(uint16_t op, Virtual a, Virtual b) override {
    return on_integers(op, false, a, b);
  }
  Virtual shift_mask_down(Virtual mask, int lanes) override { return shift_down(mask, lanes * 4); }
  Virtual spread_mask(Virtual mask) override { return spread(false, mask); }
  Virtual widen_mask(Virtual mask) override { return convert(TENON_INT32, TENON_INT64, mask); }

  // Keeps the low 32 bits of each lane.
  Virtual join_masks(Virtual low, Virtual high) override {
    const Virtual result = as_.fresh(Bank::vector);
    as_.vshufps(as_.out<Ymm>(result), as_.in<Ymm>(low), as_.operand(high), 0b10'00'10'00);
    const Ymm d = as_.in_out<Ymm>(result);
    as_.vpermpd(d, d, 0b11'01'10'00);
    return result;
  }

  Virtual first_lanes(Virtual count) override {
    const Virtual counts = as_.fresh(Bank::vector);
    from_scalar(TENON_INT32, counts, count);
    const Virtual low = as_.lane_numbers(false);
    return compare_integers(TENON_OP_LT, false, join_masks(low, as_.lane_numbers(true)), counts);
  }

  Virtual mask_bits(Virtual mask) override {
    const Virtual bits = as_.fresh(Bank::general);
    as_.vmovmskps(as_.out<Reg32>(bits), as_.in<Ymm>(mask));
    return bits;
  }

  void test_masks(Virtual a, Virtual b) override { as_.vtestps(as_.in<Ymm>(a), as_.operand(b)); }

  bool can_mask(int size) const override { return size >= 4; }

  Virtual load_masked(int, const Place& place, Virtual mask) override {
    const Virtual result = as_.fresh(Bank::vector);
    as_.vmaskmovps(as_.part(as_.out<Ymm>(result), place.extent),
                   as_.part(as_.in<Ymm>(mask), place.extent), as_.ptr[as_.at(place)]);
    return result;
  }

  void store_masked(int, const Place& place, Virtual elements, Virtual mask) override {
    as_.vmaskmovps(as_.ptr[as_.at(place)], as_.part(as_.in<Ymm>(mask), place.extent),
                   as_.part(as_.in<Ymm>(elements), place.extent));
  }

  Virtual gather(int size, Virtual base, Virtual offsets, Virtual mask) override {
    const Virtual pending = as_.copy(mask);
    const Virtual result = as_.copy(as_.splat(0, true));
    const Xbyak::Address from = as_.ptr[as_.in<Reg64>(base) + as_.in<Ymm>(offsets)];
    const Xmm lanes = as_.part(as_.in_out<Ymm>(pending), size * 4);
    const Xmm d = as_.part(as_.in_out<Ymm>(result), size * 4);
    size == 4 ? as_.vpgatherqd(d, from, lanes) : as_.vpgatherqq(d, from, lanes);
    return result;
  }

  bool can_pick(int size) const override { return size == 4; }

  Virtual pick(int, Virtual low, Virtual high, Virtual places, Virtual mask) override {
    const auto permuted = [&](Virtual elements) {
      const Virtual result = as_.fresh(Bank::vector);
      as_.vpermd(as_.out<Ymm>(result), as_.in<Ymm>(places), as_.operand(elements));
      return result;
    };
    const Virtual is_high = with_constant(TENON_OP_SHL, false, places, 28);
    const Virtual from_low = permuted(low);
    return on_masks(TENON_OP_AND, blend(false, is_high, permuted(high), from_low), mask);
  }

 private:
  Virtual real(double value) { return as_.splat(std::bit_cast<int64_t>(value), true); }

  // Each half of the integer becomes the low bits of a large double, so only their sum rounds.
  Virtual to_double(Virtual a) {
    const Virtual low = on_integers(TENON_OP_OR, true,
                                    with_constant(TENON_OP_AND, true, a, UINT32_MAX), real(0x1p52));
    const Virtual high = on_integers(TENON_OP_XOR, true, with_constant(TENON_OP_SHRU, true, a, 32),
                                     real(0x1p84 + 0x1p63));
    return on_floats(TENON_OP_ADD, true,
                     on_floats(TENON_OP_SUB, true, high, real(0x1p84 + 0x1p63 + 0x1p52)), low);
  }

  // Folds the bits that a double would drop into one that it keeps, so a float rounds just once.
  Virtual with_sticky_bit(Virtual a) {
    constexpr int64_t kDropped = 0x7FF;
    const Virtual carry =
        with_constant(TENON_OP_ADD, true, with_constant(TENON_OP_AND, true, a, kDropped), kDropped);
    const Virtual folded =
        with_constant(TENON_OP_AND, true, on_integers(TENON_OP_OR, true, a, carry), ~kDropped);
    const Virtual excess = with_constant(
        TENON_OP_SHRU, true, with_constant(TENON_OP_ADD, true, a, int64_t{1} << 53), 54);
    return blend(true, compare_integers(TENON_OP_EQ, true, excess, as_.splat(0, true)), a, folded);
  }

  // Truncates. As with AVX-512's instruction, what doesn't fit becomes the least integer.
  Virtual from_double(Virtual a) {
    const Virtual fits =
        compare(TENON_OP_LT, TENON_FLOAT64, on_floats(TENON_OP_ABS, true, a, {}), real(0x1p63));
    const Virtual whole = on_floats(TENON_OP_TRUNC, true, blend(true, fits, a, real(-0x1p63)), {});
    const Virtual high =
        on_floats(TENON_OP_FLOOR, true, on_floats(TENON_OP_MUL, true, whole, real(0x1p-32)), {});
    const Virtual low = multiply_add(true, high, real(-0x1p32), whole);
    const auto in_low_bits = [&](Virtual half) {
      return on_floats(TENON_OP_ADD, true, half, real(0x1.8p52));
    };
    return on_integers(TENON_OP_OR, true, with_constant(TENON_OP_SHL, true, in_low_bits(high), 32),
                       with_constant(TENON_OP_AND, true, in_low_bits(low), UINT32_MAX));
  }

  Virtual multiply_wide(Virtual a, Virtual b) {
    const Virtual first = multiply_low_halves(with_constant(TENON_OP_SHRU, true, a, 32), b);
    const Virtual second = multiply_low_halves(with_constant(TENON_OP_SHRU, true, b, 32), a);
    const Virtual cross =
        with_constant(TENON_OP_SHL, true, on_integers(TENON_OP_ADD, true, first, second), 32);
    return on_integers(TENON_OP_ADD, true, multiply_low_halves(a, b), cross);
  }

  Virtual compare_floats(uint8_t predicate, bool wide, Virtual a, Virtual b) override {
    const Virtual result = as_.fresh(Bank::vector);
    const Ymm d = as_.out<Ymm>(result);
    const Ymm x = as_.in<Ymm>(a);
    const Xbyak::Operand& y = as_.operand(b);
    wide ? as_.vcmppd(d, x, y, predicate) : as_.vcmpps(d, x, y, predicate);
    return result;
  }

  Virtual compare_integers(uint16_t op, bool wide, Virtual a, Virtual b) override {
    if (op == TENON_OP_NE || op == TENON_OP_LE) {
      const uint16_t opposite = op == TENON_OP_NE ? TENON_OP_EQ : TENON_OP_LT;
      return on_masks(TENON_OP_NOT, compare_integers(opposite, wide, b, a), {});
    }
    const Virtual result = as_.fresh(Bank::vector);
    const Ymm d = as_.out<Ymm>(result);
    const Ymm y = as_.in<Ymm>(b);
    const Xbyak::Operand& x = as_.operand(a);
    if (op == TENON_OP_EQ) {
      wide ? as_.vpcmpeqq(d, y, x) : as_.vpcmpeqd(d, y, x);
    } else {
      wide ? as_.vpcmpgtq(d, y, x) : as_.vpcmpgtd(d, y, x);
    }
    return result;
  }

  Virtual round(uint8_t mode, bool wide, Virtual a) override {
    const Virtual result = as_.fresh(Bank::vector);
    const Ymm d = as_.out<Ymm>(result);
    wide ? as_.vroundpd(d, as_.operand(a), mode) : as_.vroundps(d, as_.operand(a), mode);
    return result;
  }

  Virtual truncate(int size, Virtual a) override {
    const Virtual low = with_constant(TENON_OP_AND, false, a, size == 1 ? 0xFF : 0xFFFF);
    const Virtual high = shift_down(low, 16);
    const Virtual result = as_.fresh(Bank::vector);
    as_.vpackusdw(as_.out<Xmm>(result), as_.in<Xmm>(low), as_.in<Xmm>(high));
    if (size == 1) {
      const Xmm words = as_.in_out<Xmm>(result);
      as_.vpackuswb(words, words, words);
    }
    return result;
  }
};

}  // namespace

std::unique_ptr<RegisterCode> avx2_code(Assembler& assembler) {
  return std::make_unique<Avx2Code>(assembler);
}

}  // namespace tenon::cpu
