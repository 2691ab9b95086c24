#include "compiler/memory_code.hpp"

#include <bit>

#include "compiler/scalar_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;

constexpr Place kStagedElements{};
constexpr Place kStagedOffsets{.displacement = kPack * sizeof(int64_t)};

}  // namespace

Virtual MemoryCode::or_all(Virtual mask) { return mask ? mask : as_.constant(Bank::mask, -1); }

Pack MemoryCode::to_bytes(Pack counts) {
  const Pack shift(as_.splat(std::countr_zero<unsigned>(size_), true));
  return packs_.compute(TENON_OP_SHL, TENON_INT64, counts, shift);
}

Virtual MemoryCode::address_of(const Place& place) {
  const Virtual address = as_.fresh(Bank::general);
  as_.lea(as_.out<Reg64>(address), as_.ptr[as_.at(place)]);
  return address;
}

Virtual MemoryCode::load_register(const Place& place, Virtual mask, bool upper) {
  if (mask)
    return registers_.load_masked(size_, place, size_ == 8 ? packs_.wide_mask(mask, upper) : mask);
  const int bytes = size_ * as_.lanes();
  const Virtual result = as_.fresh(Bank::vector);
  const Xbyak::Address from = as_.ptr[as_.at(place)];
  const Xmm d = as_.part(as_.out<Whole>(result), bytes);
  bytes == 8 ? as_.vmovq(d, from) : as_.vmovups(d, from);
  return result;
}

void MemoryCode::store_register(const Place& place, Virtual elements, Virtual mask, bool upper) {
  if (mask) {
    return registers_.store_masked(size_, place, elements,
                                   size_ == 8 ? packs_.wide_mask(mask, upper) : mask);
  }
  const int bytes = size_ * as_.lanes();
  const Xbyak::Address to = as_.ptr[as_.at(place)];
  const Xmm x = as_.part(as_.in<Whole>(elements), bytes);
  bytes == 8 ? as_.vmovq(to, x) : as_.vmovups(to, x);
}

Pack MemoryCode::load(const Place& place, Virtual mask) {
  if (mask && !registers_.can_mask(size_)) {
    const Virtual base = address_of(place);
    return gather(base, to_bytes(packs_.lane_numbers()), mask);
  }
  const Virtual low = load_register(place, mask, false);
  return {low, size_ == 8 ? load_register(place + as_.vector_bytes(), mask, true) : low};
}

void MemoryCode::store(const Place& place, Pack elements, Virtual mask) {
  if (mask && !registers_.can_mask(size_)) {
    const Virtual base = address_of(place);
    return scatter(base, to_bytes(packs_.lane_numbers()), elements, mask);
  }
  store_register(place, elements.low, mask, false);
  if (size_ == 8) store_register(place + as_.vector_bytes(), elements.high, mask, true);
}

Pack MemoryCode::load_uniform(const Place& place) {
  const Virtual result = as_.fresh(Bank::vector);
  const Xbyak::Address from = as_.ptr[as_.at(place)];
  const Ymm d = as_.out<Whole>(result);
  switch (size_) {
    case 1: as_.vpbroadcastb(d, from); break;
    case 2: as_.vpbroadcastw(d, from); break;
    case 4: as_.vbroadcastss(d, from); break;
    default: as_.vbroadcastsd(d, from);
  }
  return Pack(result);
}

void MemoryCode::store_first(const Place& place, Pack elements) {
  const Xbyak::Address to = as_.ptr[as_.at(place)];
  const Xmm x = as_.in<Xmm>(elements.low);
  switch (size_) {
    case 1: return as_.vpextrb(to, x, 0);
    case 2: return as_.vpextrw(to, x, 0);
    case 4: return as_.vmovss(to, x);
    default: return as_.vmovsd(to, x);
  }
}

// Alternate elements are the low halves of 64-bit ones. This covers those of one register.
Virtual MemoryCode::alternate_mask(Virtual mask, bool upper) {
  const Virtual zero = as_.splat(0, true);
  Virtual low_halves = as_.splat(UINT32_MAX, true);
  if (mask) low_halves = registers_.blend(true, packs_.wide_mask(mask, upper), low_halves, zero);
  return registers_.compare(TENON_OP_LT, TENON_INT32, low_halves, zero);
}

Pack MemoryCode::load_alternate(const Place& place, Virtual mask) {
  const Virtual low = registers_.load_masked(size_, place, alternate_mask(mask, false));
  const Virtual high =
      registers_.load_masked(size_, place + as_.vector_bytes(), alternate_mask(mask, true));
  return packs_.cast(TENON_INT64, TENON_INT32, {low, high});
}

void MemoryCode::store_alternate(const Place& place, Pack elements, Virtual mask) {
  // AVX2's masked store is microcoded on many of AMD's processors.
  if (as_.lanes() < kPack) {
    const Virtual base = address_of(place);
    return scatter(base, MemoryCode(registers_, 2 * size_).to_bytes(packs_.lane_numbers()),
                   elements, mask);
  }
  const Pack spaced = packs_.cast(TENON_INT32, TENON_INT64, elements);
  registers_.store_masked(size_, place, spaced.low, alternate_mask(mask, false));
  registers_.store_masked(size_, place + as_.vector_bytes(), spaced.high,
                          alternate_mask(mask, true));
}

Pack MemoryCode::gather(Virtual base, Pack offsets, Virtual mask) {
  if (size_ < 4) {
    if (mask) store(kStagedElements, Pack(as_.splat(0, true)));
    move_one_by_one(true, base, offsets, mask);
    return load(kStagedElements);
  }
  const auto half = [&](Virtual distances, bool upper) {
    Virtual lanes = or_all(mask);
    if (mask && upper) lanes = registers_.shift_mask_down(lanes, as_.lanes() / 2);
    if (mask && size_ == 8) lanes = registers_.widen_mask(lanes);
    return registers_.gather(size_, base, distances, lanes);
  };
  const Virtual low = half(offsets.low, false);
  const Virtual high = half(offsets.high, true);
  return size_ == 8 ? Pack(low, high) : Pack(registers_.join(low, high));
}

// AVX2 has no scatter instruction, and AVX-512's are slow on AMD's processors.
void MemoryCode::scatter(Virtual base, Pack offsets, Pack elements, Virtual mask) {
  store(kStagedElements, elements);
  move_one_by_one(false, base, offsets, mask);
}

Virtual MemoryCode::staged_offset(Virtual lane) {
  return ScalarCode(as_).load(TENON_INT64, {{}, lane, 8, kStagedOffsets.displacement});
}

void MemoryCode::for_each_lane(Pack offsets, Virtual mask,
                               const std::function<void(Virtual, Virtual)>& body) {
  MemoryCode(registers_, 8).store(kStagedOffsets, offsets);
  const Virtual pending = registers_.mask_bits(or_all(mask));
  const Virtual lane = as_.fresh(Bank::general);
  Label next, done;
  as_.cmp(as_.in<Reg32>(pending), 0);
  as_.jump(Condition::zero, done);

  as_.begin_loop(next, 8);
  as_.tzcnt(as_.out<Reg32>(lane), as_.in<Reg32>(pending));
  body(lane, staged_offset(lane));
  const auto rest = as_.in_out<Reg32>(pending);
  as_.blsr(rest, rest);
  as_.jump(Condition::nonzero, next);
  as_.end_loop();
  as_.bind(done);
}

// Moves the elements in the mask between memory and `kStagedElements`.
void MemoryCode::move_one_by_one(bool to_staging, Virtual base, Pack offsets, Virtual mask) {
  for_each_lane(offsets, mask, [&](Virtual lane, Virtual offset) {
    const Virtual element = as_.fresh(Bank::general);
    const Place staged{{}, lane, size_, kStagedElements.displacement};
    const Place distant{base, offset};
    const Xbyak::Address from =
        Xbyak::AddressFrame(8 * size_)[as_.at(to_staging ? distant : staged)];
    const auto d = as_.out<Reg64>(element);
    size_ < 4 ? as_.movzx(d, from) : as_.mov(d.changeBit(8 * size_), from);
    as_.mov(as_.ptr[as_.at(to_staging ? staged : distant)],
            as_.in<Reg64>(element).changeBit(8 * size_));
  });
}

void MemoryCode::update(Virtual base, Pack offsets, tenon_dtype type, Pack values, Virtual mask,
                        const std::function<Pack(Pack, Pack)>& change) {
  MemoryCode staging(registers_, plugin::dtype_size(type));
  staging.store(kStagedElements, packs_.narrow(type, values));
  for_each_lane(offsets, mask, [&](Virtual lane, Virtual offset) {
    const Pack value = packs_.widen(
        type, staging.load_uniform({{}, lane, staging.size_, kStagedElements.displacement}));
    store_first({base, offset}, change(load_uniform({base, offset}), value));
  });
}

// Loads all that is between the first and last elements, and so touches only the operand's pages.
Pack MemoryCode::gather_nearby(Virtual base, Pack offsets, Virtual mask) {
  if (!registers_.can_pick(size_)) return gather(base, offsets, mask);
  constexpr int kRun = 2 * kPack;  // What one `pick` chooses from.
  ScalarCode scalars(as_);
  const auto compute = [&](uint16_t op, Virtual a, Virtual b) {
    return scalars.compute(op, TENON_INT64, a, b, {});
  };
  const Virtual lanes = or_all(mask);
  MemoryCode(registers_, 8).store(kStagedOffsets, offsets);
  const Virtual bits = registers_.mask_bits(lanes);
  const Virtual first_lane = as_.fresh(Bank::general);
  const Virtual last_lane = as_.copy(bits);
  as_.tzcnt(as_.out<Reg32>(first_lane), as_.in<Reg32>(bits));
  const auto leading_zeros = as_.in_out<Reg32>(last_lane);
  as_.lzcnt(leading_zeros, leading_zeros);
  as_.xor_(as_.in_out<Reg32>(last_lane), 31);
  const Virtual first = staged_offset(first_lane);
  const Virtual last = staged_offset(last_lane);
  const Virtual lowest = compute(TENON_OP_MIN, first, last);
  const Virtual span = compute(TENON_OP_SUB, compute(TENON_OP_MAX, first, last), lowest);
  Label far, done;
  as_.cmp(as_.operand(span), (2 * kRun - 1) * size_);
  as_.jump(Condition::above, far);

  const auto in_lanes = [&](Virtual scalar) {
    const Pack spread(as_.fresh(Bank::vector));
    registers_.from_scalar(TENON_INT64, spread.low, scalar);
    return spread;
  };
  const Pack distances = packs_.compute(TENON_OP_SUB, TENON_INT64, offsets, in_lanes(lowest));
  // Negative for an element on either side of the run.
  const Pack signs =
      packs_.compute(TENON_OP_OR, TENON_INT64, distances,
                     packs_.compute(TENON_OP_SUB, TENON_INT64, in_lanes(span), distances));
  const Pack zero(as_.splat(0, true));
  registers_.test_masks(packs_.compute(TENON_OP_LT, TENON_INT64, signs, zero).low, lanes);
  as_.jump(Condition::nonzero, far);

  const int shift = std::countr_zero<unsigned>(size_);
  const Pack places =
      packs_.compute(TENON_OP_SHRU, TENON_INT32, packs_.cast(TENON_INT64, TENON_INT32, distances),
                     Pack(as_.splat(shift, false)));
  const Virtual wanted = as_.fresh(Bank::general);  // A bit for each element of the run.
  as_.shr(as_.in_out<Reg32>(span), shift);
  as_.inc(as_.in_out<Reg32>(span));
  as_.bzhi(as_.out<Reg64>(wanted), as_.operand(as_.constant(Bank::general, -1)),
           as_.in<Reg64>(span));
  const auto load_pack = [&](int index) {
    const Virtual part = as_.fresh(Bank::mask);
    registers_.from_scalar(TENON_BOOL, part, wanted);
    as_.shr(as_.in_out<Reg64>(wanted), kPack);
    return registers_.load_masked(size_, {base, lowest, 1, index * kPack * size_}, part);
  };
  const auto pick = [&](int index, Virtual from_here) {
    const Virtual low = load_pack(index);
    return registers_.pick(size_, low, load_pack(index + 1), places.low, from_here);
  };
  const Virtual is_early =
      packs_.compute(TENON_OP_LT, TENON_INT32, places, Pack(as_.splat(kRun, false))).low;
  const Virtual early = registers_.on_masks(TENON_OP_AND, is_early, lanes);
  const Pack result(pick(0, early));
  as_.cmp(as_.operand(wanted), 0);
  as_.jump(Condition::zero, done);
  const Pack late(pick(2, registers_.on_masks(TENON_OP_XOR, early, lanes)));
  packs_.assign(result, packs_.compute(TENON_OP_OR, TENON_INT32, result, late));
  as_.jump(Condition::always, done);

  as_.bind(far);
  packs_.assign(result, gather(base, offsets, mask));
  as_.bind(done);
  return result;
}

Pack MemoryCode::gather_or_load(Virtual base, Pack offsets, Virtual mask) {
  const Pack starts =
      packs_.compute(TENON_OP_SUB, TENON_INT64, offsets, to_bytes(packs_.lane_numbers()));
  const Pack first = packs_.spread(TENON_INT64, starts);
  const Pack strays = packs_.compute(TENON_OP_NE, TENON_INT64, starts, first);
  Label scattered, done;
  registers_.test_masks(strays.low, mask ? mask : strays.low);
  as_.jump(Condition::nonzero, scattered);

  const Virtual start = as_.fresh(Bank::general);
  registers_.to_scalar(TENON_INT64, start, first.low);
  const Pack result = load({base, start}, mask);
  as_.jump(Condition::always, done);

  as_.bind(scattered);
  packs_.assign(result, gather_nearby(base, offsets, mask));
  as_.bind(done);
  return result;
}

}  // namespace tenon::cpu
