// The part of `MemoryCode` that reads elements that aren't known to be neighbours.
#include <bit>

#include "compiler/memory_code.hpp"
#include "compiler/scalar_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;

constexpr int kPageBytes = 4096;
constexpr int kLongestPickedStride = 4;  // Keeps a pack within four packs of memory.

}  // namespace

Pack MemoryCode::gather(Virtual base, Pack offsets, Virtual mask) {
  if (size_ < 4) return gather_from_words(base, offsets, mask);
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

// No instruction gathers less than 32 bits. The aligned word around an element is on its page.
Pack MemoryCode::gather_from_words(Virtual base, Pack offsets, Virtual mask) {
  const auto with = [&](uint16_t op, tenon_dtype type, Pack a, int64_t bits) {
    return packs_.compute(op, type, a, Pack(as_.splat(bits, type == TENON_INT64)));
  };
  const Pack addresses = packs_.compute(TENON_OP_ADD, TENON_INT64, offsets, in_lanes(base));
  const Pack words = MemoryCode(registers_, 4)
                         .gather(as_.constant(Bank::general, 0),
                                 with(TENON_OP_AND, TENON_INT64, addresses, -4), mask);
  const Pack bytes =
      with(TENON_OP_AND, TENON_INT32, packs_.cast(TENON_INT64, TENON_INT32, addresses), 3);
  return packs_.narrow(
      size_ == 1 ? TENON_UINT8 : TENON_INT16,
      packs_.compute(TENON_OP_SHRU, TENON_INT32, words, with(TENON_OP_SHL, TENON_INT32, bytes, 3)));
}

Pack MemoryCode::in_lanes(Virtual scalar, tenon_dtype type) {
  const Pack lanes(as_.fresh(Bank::vector));
  registers_.from_scalar(type, lanes.low, scalar);
  return lanes;
}

Place MemoryCode::find_run(Virtual base, Pack offsets, Virtual mask, Label& scattered) {
  const Pack starts =
      packs_.compute(TENON_OP_SUB, TENON_INT64, offsets, to_bytes(packs_.lane_numbers()));
  const Pack first = packs_.spread(TENON_INT64, starts);
  const Pack strays = packs_.compute(TENON_OP_NE, TENON_INT64, starts, first);
  registers_.test_masks(strays.low, mask ? mask : strays.low);
  as_.jump(Condition::nonzero, scattered);
  const Virtual start = as_.fresh(Bank::general);
  registers_.to_scalar(TENON_INT64, start, first.low);
  return {base, start};
}

Pack MemoryCode::gather_or_load(Virtual base, Pack offsets, Virtual mask, bool runs_are_likely) {
  if (can_pick() && !runs_are_likely) return pick_or_gather(base, offsets, mask, false);
  Label scattered, done;
  const Pack result = load(find_run(base, offsets, mask, scattered), mask);
  as_.jump(Condition::always, done);
  as_.bind(scattered);
  packs_.assign(
      result, can_pick() ? pick_or_gather(base, offsets, mask, true) : gather(base, offsets, mask));
  as_.bind(done);
  return result;
}

// Where the offsets are likely to rise or fall evenly, the middle lane's is the best centre.
Pack MemoryCode::pick_or_gather(Virtual base, Pack offsets, Virtual mask, bool are_even) {
  const auto one_register = [&](Pack distances, Virtual lanes) {
    Label far, done;
    const Virtual result = as_.copy(as_.splat(0, true));
    if (mask && size_ == 8) {
      registers_.test_masks(lanes, as_.constant(Bank::mask, (1 << kPack / 2) - 1));
      as_.jump(Condition::zero, done);
    }
    as_.assign(result, pick_from_window(base, distances, are_even ? distances.high : distances.low,
                                        lanes, far));
    as_.jump(Condition::always, done);
    as_.bind(far);
    as_.assign(result, size_ == 8 ? registers_.gather(size_, base, distances.low, lanes)
                                  : gather(base, distances, mask).low);
    as_.bind(done);
    return result;
  };
  if (size_ < 8) return Pack(one_register(offsets, or_all(mask)));
  const Virtual low = one_register(Pack(offsets.low), or_all(mask));
  return {low,
          one_register(Pack(offsets.high), mask ? packs_.wide_mask(mask, true) : or_all(mask))};
}

// The window is two registers' worth of memory, around the first lane of `centre`. It may reach
// beyond the operand, but is read only if it is on one page with an element that is wanted.
Virtual MemoryCode::pick_from_window(Virtual base, Pack offsets, Virtual centre, Virtual mask,
                                     Label& far) {
  const int half = std::min(kPack * size_, as_.vector_bytes());
  const auto wide = [&](int64_t bits) { return Pack(as_.splat(bits, true)); };
  PackCode one(registers_, true);
  PackCode all(registers_, size_ == 8);
  const Pack start = one.compute(TENON_OP_SUB, TENON_INT64, one.spread(TENON_INT64, Pack(centre)),
                                 wide(half - size_));
  const Pack within = all.compute(TENON_OP_SUB, TENON_INT64, offsets, start);
  const Pack beyond = all.compute(TENON_OP_AND, TENON_INT64, within, wide(int64_t{-2} * half));
  registers_.test_masks(size_ == 8
                            ? registers_.compare(TENON_OP_NE, TENON_INT64, beyond.low, wide(0).low)
                            : all.compute(TENON_OP_NE, TENON_INT64, beyond, wide(0)).low,
                        mask);
  as_.jump(Condition::nonzero, far);

  const Virtual address = as_.fresh(Bank::general);
  registers_.to_scalar(TENON_INT64, address, start.low);
  const auto d = as_.in_out<Reg64>(address);
  as_.add(d, as_.operand(base));
  const Virtual on_page = as_.copy(address);
  as_.and_(as_.in_out<Reg32>(on_page), kPageBytes - 1);
  as_.cmp(as_.in<Reg32>(on_page), kPageBytes - 2 * half);
  as_.jump(Condition::above, far);

  const Pack bytes = size_ == 8 ? within : all.cast(TENON_INT64, TENON_INT32, within);
  const Virtual places =
      registers_.on_integers(TENON_OP_SHRU, size_ == 8, bytes.low,
                             as_.splat(std::countr_zero<unsigned>(size_), size_ == 8));
  const Virtual low = load_register({address}, {}, false);
  return registers_.pick(size_, low, load_register(Place{address} + half, {}, false), places, mask);
}

Pack MemoryCode::load_reversed(Virtual address, Virtual mask) {
  const auto reversed = [&](int size, Virtual elements) {
    const bool wide = size == 8;
    const Virtual numbers = wide ? as_.lane_numbers(false) : as_.narrow_lane_numbers();
    const Virtual places =
        registers_.on_integers(TENON_OP_XOR, wide, numbers, as_.splat(as_.lanes() - 1, wide));
    return registers_.pick(size, elements, elements, places, or_all({}));
  };
  if (mask) {
    const Pack flags = packs_.cast(TENON_BOOL, TENON_INT32, Pack(mask));
    mask = packs_.cast(TENON_INT32, TENON_BOOL, Pack(reversed(4, flags.low))).low;
  }
  const Pack run = load({.base = address, .displacement = (1 - as_.lanes()) * size_}, mask);
  const Virtual low = reversed(size_, run.high);
  return {low, size_ == 8 ? reversed(size_, run.low) : low};
}

Pack MemoryCode::load_any_step(Virtual address, Virtual step, Virtual mask) {
  Label other, spaced, done;
  as_.cmp(as_.operand(step), size_);
  as_.jump(Condition::nonzero, other);
  const Pack result = load({address}, mask);
  as_.jump(Condition::always, done);
  as_.bind(other);
  if (size_ == 4) {
    as_.cmp(as_.operand(step), 2 * size_);
    as_.jump(Condition::nonzero, spaced);
    packs_.assign(result, load_alternate({address}, mask));
    as_.jump(Condition::always, done);
    as_.bind(spaced);
  }
  if (can_pick()) {
    Label not_reversed;
    as_.cmp(as_.operand(step), -size_);
    as_.jump(Condition::nonzero, not_reversed);
    packs_.assign(result, load_reversed(address, mask));
    as_.jump(Condition::always, done);
    as_.bind(not_reversed);
  }
  packs_.assign(result, load_spaced(address, step, mask));
  as_.bind(done);
  return result;
}

Pack MemoryCode::load_spaced(Virtual address, Virtual step, Virtual mask, Pack ramp) {
  const auto gathered = [&] {
    if (ramp.low) return gather(address, ramp, mask);
    return gather(address,
                  packs_.compute(TENON_OP_MUL, TENON_INT64, packs_.lane_numbers(), in_lanes(step)),
                  mask);
  };
  if (!can_pick() || size_ == 8 || as_.lanes() < kPack) return gathered();
  Label far, done;
  const Virtual biased = address_of({.base = step, .displacement = kLongestPickedStride * size_});
  as_.cmp(as_.operand(biased), 2 * kLongestPickedStride * size_);
  as_.jump(Condition::above, far);
  const Pack result = pick_from_run(address, step, mask);
  as_.jump(Condition::always, done);
  as_.bind(far);
  packs_.assign(result, gathered());
  as_.bind(done);
  return result;
}

// Loads only what is between the first and last elements, and so only the operand's pages.
Pack MemoryCode::pick_from_run(Virtual address, Virtual step, Virtual mask) {
  const auto compute = [&](uint16_t op, Virtual a, Virtual b) {
    return ScalarCode(as_).compute(op, TENON_INT64, a, b, {});
  };
  const Virtual stride = as_.copy(step);
  as_.sar(as_.in_out<Reg64>(stride), std::countr_zero<unsigned>(size_));
  Virtual first = as_.constant(Bank::general, 0);
  Virtual last = as_.constant(Bank::general, kPack - 1);
  if (mask) {
    const Virtual bits = registers_.mask_bits(mask);
    first = as_.fresh(Bank::general);
    last = as_.fresh(Bank::general);
    as_.tzcnt(as_.out<Reg32>(first), as_.in<Reg32>(bits));
    as_.lzcnt(as_.out<Reg32>(last), as_.in<Reg32>(bits));
    as_.xor_(as_.in_out<Reg32>(last), 31);
    first = compute(TENON_OP_MUL, first, stride);
  }
  last = compute(TENON_OP_MUL, last, stride);
  const Virtual lowest = compute(TENON_OP_MIN, first, last);
  const Virtual count = compute(TENON_OP_SUB, compute(TENON_OP_MAX, first, last), lowest);
  const Virtual wanted = as_.fresh(Bank::general);  // A bit for each element of the run.
  as_.inc(as_.in_out<Reg32>(count));
  as_.bzhi(as_.out<Reg64>(wanted), as_.operand(as_.constant(Bank::general, -1)),
           as_.in<Reg64>(count));

  const Pack numbers(as_.narrow_lane_numbers());
  const Pack places = packs_.compute(
      TENON_OP_SUB, TENON_INT32,
      packs_.compute(TENON_OP_MUL, TENON_INT32, numbers, in_lanes(stride, TENON_INT32)),
      in_lanes(lowest, TENON_INT32));
  const auto load_pack = [&](int index) {
    const Virtual part = as_.fresh(Bank::mask);
    registers_.from_scalar(TENON_BOOL, part, wanted);
    as_.shr(as_.in_out<Reg64>(wanted), kPack);
    return registers_.load_masked(size_, {address, lowest, size_, index * kPack * size_}, part);
  };
  const auto pick = [&](int index, Virtual lanes) {
    const Virtual low = load_pack(index);
    return Pack(registers_.pick(size_, low, load_pack(index + 1), places.low, lanes));
  };
  const Virtual lanes = or_all(mask);
  const Pack is_early =
      packs_.compute(TENON_OP_LT, TENON_INT32, places, Pack(as_.splat(2 * kPack, false)));
  const Virtual early = registers_.on_masks(TENON_OP_AND, is_early.low, lanes);
  const Pack result = pick(0, early);
  Label done;
  as_.cmp(as_.operand(wanted), 0);
  as_.jump(Condition::zero, done);
  const Pack late = pick(2, registers_.on_masks(TENON_OP_XOR, early, lanes));
  packs_.assign(result, packs_.compute(TENON_OP_OR, TENON_INT32, result, late));
  as_.bind(done);
  return result;
}

}  // namespace tenon::cpu
