#include "compiler/register_code.hpp"

namespace tenon::cpu {
namespace {

class Avx512Code final : public RegisterCode {
 public:
  using RegisterCode::RegisterCode;

  Virtual blend(bool wide, Virtual mask, Virtual chosen, Virtual otherwise) override {
    const Virtual result = as_.fresh(Bank::vector);
    const Zmm d = as_.out<Zmm>(result) | as_.in<Opmask>(mask);
    const Zmm x = as_.in<Zmm>(otherwise);
    wide ? as_.vblendmpd(d, x, as_.operand(chosen)) : as_.vblendmps(d, x, as_.operand(chosen));
    return result;
  }

  // The instruction overwrites an input. The newest is the likeliest not to be needed again.
  Virtual xor_three(Virtual a, Virtual b, Virtual c) override {
    if (as_.is_constant(a) || (!as_.is_constant(b) && b.id > a.id)) std::swap(a, b);
    const Virtual result = as_.copy(a);
    const Zmm d = as_.in_out<Zmm>(result);
    const Zmm x = as_.in<Zmm>(b);
    as_.vpternlogq(d, x, as_.operand(c), 0x96);
    return result;
  }

  Virtual round_to_bfloat16(Virtual a) override {
    const Virtual result = with_constant(TENON_OP_ADD, false, a, 0x7FFF);
    const Virtual odd = as_.fresh(Bank::mask);
    as_.vptestmd(as_.out<Opmask>(odd), as_.in<Zmm>(a), as_.operand(as_.splat(0x10000, false)));
    as_.vpaddd(as_.in_out<Zmm>(result) | as_.in<Opmask>(odd), as_.in<Zmm>(a),
               as_.operand(as_.splat(0x8000, false)));
    const Virtual nans = compare_floats(kUnordered, false, a, a);
    as_.vpord(as_.in_out<Zmm>(result) | as_.in<Opmask>(nans), as_.in<Zmm>(a),
              as_.operand(as_.splat(0x400000, false)));
    return result;
  }

  Virtual shift_down(Virtual a, int bytes) override {
    if (bytes < 16) return RegisterCode::shift_down(a, bytes);
    const Virtual result = as_.fresh(Bank::vector);
    const Zmm x = as_.in<Zmm>(a);
    as_.valignd(as_.out<Zmm>(result), x, x, bytes / 4);
    return result;
  }

  Virtual shift_up(Virtual a, Virtual below, int bytes) override {
    const Virtual result = as_.fresh(Bank::vector);
    as_.valignd(as_.out<Zmm>(result), as_.in<Zmm>(a), as_.in<Zmm>(below), kPack - bytes / 4);
    return result;
  }

  Virtual join(Virtual low, Virtual high) override {
    const Virtual result = as_.fresh(Bank::vector);
    as_.vinserti64x4(as_.out<Zmm>(result), as_.in<Zmm>(low), as_.in<Ymm>(high), 1);
    return result;
  }

  void from_scalar(tenon_dtype type, Virtual lanes, Virtual scalar) override {
    switch (type) {
      case TENON_BOOL: return as_.kmovw(as_.out<Opmask>(lanes), as_.in<Reg32>(scalar));
      case TENON_INT32: return as_.vpbroadcastd(as_.out<Zmm>(lanes), as_.in<Reg32>(scalar));
      default: return as_.vpbroadcastq(as_.out<Zmm>(lanes), as_.in<Reg64>(scalar));
    }
  }

  void to_scalar(tenon_dtype type, Virtual scalar, Virtual lanes) override {
    if (type != TENON_BOOL) return RegisterCode::to_scalar(type, scalar, lanes);
    as_.kmovw(as_.eax, as_.in<Opmask>(lanes));
    as_.movsx(as_.out<Reg64>(scalar), as_.ax);
  }

  Virtual on_masks(uint16_t op, Virtual a, Virtual b) override {
    const Virtual result = as_.fresh(Bank::mask);
    const auto d = as_.out<Opmask>(result);
    const auto x = as_.in<Opmask>(a);
    switch (op) {
      case TENON_OP_AND: as_.kandw(d, x, as_.in<Opmask>(b)); break;
      case TENON_OP_OR: as_.korw(d, x, as_.in<Opmask>(b)); break;
      case TENON_OP_XOR: as_.kxorw(d, x, as_.in<Opmask>(b)); break;
      default: as_.knotw(d, x);
    }
    return result;
  }

  Virtual shift_mask_down(Virtual mask, int lanes) override {
    const Virtual result = as_.fresh(Bank::mask);
    as_.kshiftrw(as_.out<Opmask>(result), as_.in<Opmask>(mask), lanes);
    return result;
  }

  Virtual spread_mask(Virtual mask) override {
    const Virtual bits = mask_bits(mask);
    const Virtual result = as_.fresh(Bank::mask);
    as_.and_(as_.in_out<Reg32>(bits), 1);
    as_.neg(as_.in_out<Reg32>(bits));
    from_scalar(TENON_BOOL, result, bits);
    return result;
  }

  Virtual widen_mask(Virtual mask) override { return mask; }

  Virtual join_masks(Virtual low, Virtual high) override {
    const Virtual result = as_.fresh(Bank::mask);
    as_.kunpckbw(as_.out<Opmask>(result), as_.in<Opmask>(high), as_.in<Opmask>(low));
    return result;
  }

  Virtual first_lanes(Virtual count) override {
    const Virtual bits = as_.fresh(Bank::general);
    const Virtual result = as_.fresh(Bank::mask);
    as_.bzhi(as_.out<Reg64>(bits), as_.operand(as_.constant(Bank::general, -1)),
             as_.in<Reg64>(count));
    from_scalar(TENON_BOOL, result, bits);
    return result;
  }

  Virtual mask_bits(Virtual mask) override {
    const Virtual bits = as_.fresh(Bank::general);
    as_.kmovw(as_.out<Reg32>(bits), as_.in<Opmask>(mask));
    return bits;
  }

  void test_masks(Virtual a, Virtual b) override {
    as_.ktestw(as_.in<Opmask>(a), as_.in<Opmask>(b));
  }

  bool can_mask(int) const override { return true; }

  Virtual load_masked(int size, const Place& place, Virtual mask) override {
    const Virtual result = as_.fresh(Bank::vector);
    const Xbyak::Address from = as_.ptr[as_.at(place)];
    const int bytes = std::min(size * kPack, place.extent);
    move(size, as_.part(as_.out<Zmm>(result), bytes) | as_.in<Opmask>(mask) | as_.T_z, from);
    return result;
  }

  void store_masked(int size, const Place& place, Virtual elements, Virtual mask) override {
    const Xbyak::Address to = as_.ptr[as_.at(place)] | as_.in<Opmask>(mask);
    move(size, to, as_.part(as_.in<Zmm>(elements), std::min(size * kPack, place.extent)));
  }

  Virtual gather(int size, Virtual base, Virtual offsets, Virtual mask) override {
    const Virtual pending = as_.copy(mask);
    const Virtual result = as_.copy(as_.splat(0, true));
    const Xbyak::Address from = as_.ptr[as_.in<Reg64>(base) + as_.in<Zmm>(offsets)];
    const auto lanes = as_.in_out<Opmask>(pending);
    size == 4 ? as_.vpgatherqd(as_.in_out<Ymm>(result) | lanes, from)
              : as_.vpgatherqq(as_.in_out<Zmm>(result) | lanes, from);
    return result;
  }

  bool can_pick(int size) const override { return size > 1; }

  Virtual pick(int size, Virtual low, Virtual high, Virtual places, Virtual mask) override {
    const Virtual result = size == 2 ? truncate(size, places) : as_.copy(places);
    const Xmm d = as_.part(as_.in_out<Zmm>(result), size * kPack) | as_.in<Opmask>(mask) | as_.T_z;
    const Xmm x = as_.part(as_.in<Zmm>(low), size * kPack);
    switch (size) {
      case 2: as_.vpermi2w(d, x, half_of(as_.operand(high))); break;
      case 4: as_.vpermi2d(d, x, as_.operand(high)); break;
      default: as_.vpermi2q(d, x, as_.operand(high));
    }
    return result;
  }

  // Virtual masks have only 16 bits, so this one goes in a scratch register.
  void store_every_other(const Place& place, Virtual elements, Virtual mask) override {
    const Virtual spaced = widen(TENON_INT16, elements);
    const Virtual bits = mask_bits(mask);
    const auto d = as_.in_out<Reg64>(bits);
    as_.pdep(d, d, as_.operand(as_.constant(Bank::general, 0x55555555)));
    as_.kmovd(as_.k7, as_.in<Reg32>(bits));
    const Xbyak::Address to = as_.ptr[as_.at(place)] | as_.k7;
    as_.vmovdqu16(to, as_.in<Zmm>(spaced));
  }

 private:
  // The first half of a whole register or its memory.
  const Xbyak::Operand& half_of(const Xbyak::Operand& whole) {
    return whole.isMEM() ? whole : half_ = Ymm(whole.getIdx());
  }

  template <class To, class From>
  void move(int size, const To& to, const From& from) {
    switch (size) {
      case 1: return as_.vmovdqu8(to, from);
      case 2: return as_.vmovdqu16(to, from);
      case 4: return as_.vmovups(to, from);
      default: return as_.vmovupd(to, from);
    }
  }

  Virtual compare_floats(uint8_t predicate, bool wide, Virtual a, Virtual b) override {
    const Virtual result = as_.fresh(Bank::mask);
    const auto k = as_.out<Opmask>(result);
    const Zmm x = as_.in<Zmm>(a);
    const Xbyak::Operand& y = as_.operand(b);
    wide ? as_.vcmppd(k, x, y, predicate) : as_.vcmpps(k, x, y, predicate);
    return result;
  }

  Virtual compare_integers(uint16_t op, bool wide, Virtual a, Virtual b) override {
    const Virtual result = as_.fresh(Bank::mask);
    const auto k = as_.out<Opmask>(result);
    const Zmm x = as_.in<Zmm>(a);
    const Xbyak::Operand& y = as_.operand(b);
    wide ? as_.vpcmpq(k, x, y, predicate(op)) : as_.vpcmpd(k, x, y, predicate(op));
    return result;
  }

  Virtual round(uint8_t mode, bool wide, Virtual a) override {
    const Virtual result = as_.fresh(Bank::vector);
    const Zmm d = as_.out<Zmm>(result);
    wide ? as_.vrndscalepd(d, as_.in<Zmm>(a), mode) : as_.vrndscaleps(d, as_.in<Zmm>(a), mode);
    return result;
  }

  Virtual truncate(int size, Virtual a) override {
    const Virtual result = as_.fresh(Bank::vector);
    const Zmm x = as_.in<Zmm>(a);
    size == 1 ? as_.vpmovdb(as_.out<Xmm>(result), x) : as_.vpmovdw(as_.out<Ymm>(result), x);
    return result;
  }

  Ymm half_;
};

}  // namespace

std::unique_ptr<RegisterCode> avx512_code(Assembler& assembler) {
  return std::make_unique<Avx512Code>(assembler);
}

}  // namespace tenon::cpu
