// The part of `MemoryCode` for elements that aren't known to be neighbours.
#include <bit>

#include "compiler/memory_code.hpp"
#include "compiler/scalar_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;

constexpr Place kStagedElements{};
constexpr Place kStagedOffsets{.displacement = kPack * sizeof(int64_t)};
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
  packs_.assign(result, gather(base, offsets, mask));
  as_.bind(done);
  return result;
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
  if (!mask && registers_.can_pick(size_)) {
    Label not_reversed;
    as_.cmp(as_.operand(step), -size_);
    as_.jump(Condition::nonzero, not_reversed);
    const Pack run = load({.base = address, .displacement = (1 - kPack) * size_});
    const Pack places = packs_.compute(TENON_OP_XOR, TENON_INT32, Pack(as_.narrow_lane_numbers()),
                                       Pack(as_.splat(kPack - 1, false)));
    packs_.assign(result, Pack(registers_.pick(size_, run.low, run.low, places.low, or_all({}))));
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
  if (!registers_.can_pick(size_)) return gathered();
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

// The body gets the place of a lane's staged element of `size` bytes, and its offset.
void MemoryCode::for_each_lane(Pack offsets, Virtual mask, int size,
                               const std::function<void(const Place&, Virtual)>& body) {
  MemoryCode(registers_, 8).store(kStagedOffsets, offsets);
  const Virtual lane = as_.fresh(Bank::general);
  // Where loads can't pass stores to unknown addresses, reading offsets ahead breaks the chain.
  const auto visit = [&](int count) {
    std::vector<Virtual> distances(count);
    for (int index = 0; index < count; ++index) {
      distances[index] =
          ScalarCode(as_).load(TENON_INT64, {{}, lane, 8, kStagedOffsets.displacement + 8 * index});
    }
    for (int index = 0; index < count; ++index) {
      body({{}, lane, size, kStagedElements.displacement + size * index}, distances[index]);
    }
  };
  constexpr int kAhead = 4;
  Label next_few, some, next, done;
  const Virtual pending = mask ? registers_.mask_bits(mask) : Virtual();
  if (mask) {
    as_.cmp(as_.in<Reg32>(pending), (1 << as_.lanes()) - 1);
    as_.jump(Condition::nonzero, some);
  }
  as_.mov(as_.out<Reg32>(lane), 0);
  as_.begin_loop(next_few, 4);
  visit(kAhead);
  as_.add(as_.in_out<Reg32>(lane), kAhead);
  as_.cmp(as_.in<Reg32>(lane), as_.lanes());
  as_.jump(Condition::less, next_few);
  as_.end_loop();
  if (!mask) return;
  as_.jump(Condition::always, done);

  as_.bind(some);
  as_.cmp(as_.in<Reg32>(pending), 0);
  as_.jump(Condition::zero, done);
  as_.begin_loop(next, 4);
  as_.tzcnt(as_.out<Reg32>(lane), as_.in<Reg32>(pending));
  visit(1);
  const auto rest = as_.in_out<Reg32>(pending);
  as_.blsr(rest, rest);
  as_.jump(Condition::nonzero, next);
  as_.end_loop();
  as_.bind(done);
}

// AVX2 has no scatter instruction, and AVX-512's are slow on AMD's processors.
void MemoryCode::scatter(Virtual base, Pack offsets, Pack elements, Virtual mask) {
  store(kStagedElements, elements);
  for_each_lane(offsets, mask, size_, [&](const Place& staged, Virtual offset) {
    const Virtual element = as_.fresh(Bank::general);
    const Xbyak::Address from = Xbyak::AddressFrame(8 * size_)[as_.at(staged)];
    const auto d = as_.out<Reg64>(element);
    size_ < 4 ? as_.movzx(d, from) : as_.mov(d.changeBit(8 * size_), from);
    as_.mov(as_.ptr[as_.at({base, offset})], as_.in<Reg64>(element).changeBit(8 * size_));
  });
}

void MemoryCode::update(Virtual base, Pack offsets, tenon_dtype type, Pack values, Virtual mask,
                        const std::function<Pack(Pack, Pack)>& change) {
  MemoryCode staging(registers_, plugin::dtype_size(type));
  staging.store(kStagedElements, packs_.narrow(type, values));
  for_each_lane(offsets, mask, staging.size_, [&](const Place& staged, Virtual offset) {
    const Pack value = packs_.widen(type, staging.load_uniform(staged));
    store_first({base, offset}, change(load_uniform({base, offset}), value));
  });
}

}  // namespace tenon::cpu
