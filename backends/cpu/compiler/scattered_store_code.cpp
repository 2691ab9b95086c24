// The part of `MemoryCode` that writes elements that aren't known to be neighbours.
#include "compiler/memory_code.hpp"
#include "compiler/scalar_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;

constexpr Place kStagedElements{};
constexpr Place kStagedOffsets{.displacement = kPack * sizeof(int64_t)};

}  // namespace

// The body gets the place of a lane's staged element of `size` bytes, and its offset.
void MemoryCode::for_each_lane(Pack offsets, Virtual mask, int size,
                               const std::function<void(const Place&, Virtual)>& body) {
  MemoryCode(registers_, 8).store(kStagedOffsets, offsets);
  // Where loads can't pass stores to unknown addresses, reading offsets ahead breaks the chain.
  const auto visit = [&](Virtual lane, int first, int count) {
    std::vector<Virtual> distances(count);
    for (int index = 0; index < count; ++index) {
      distances[index] = ScalarCode(as_).load(
          TENON_INT64, {{}, lane, 8, kStagedOffsets.displacement + 8 * (first + index)});
    }
    for (int index = 0; index < count; ++index) {
      body({{}, lane, size, kStagedElements.displacement + size * (first + index)},
           distances[index]);
    }
  };
  constexpr int kAhead = 4;
  Label some, next, done;
  const Virtual pending = mask ? registers_.mask_bits(mask) : Virtual();
  if (mask) {
    as_.cmp(as_.in<Reg32>(pending), (1 << as_.lanes()) - 1);
    as_.jump(Condition::nonzero, some);
  }
  for (int first = 0; first < as_.lanes(); first += kAhead) visit({}, first, kAhead);
  if (!mask) return;
  as_.jump(Condition::always, done);

  as_.bind(some);
  as_.cmp(as_.in<Reg32>(pending), 0);
  as_.jump(Condition::zero, done);
  as_.begin_loop(next, 4);
  const Virtual lane = as_.fresh(Bank::general);
  as_.tzcnt(as_.out<Reg32>(lane), as_.in<Reg32>(pending));
  visit(lane, 0, 1);
  const auto rest = as_.in_out<Reg32>(pending);
  as_.blsr(rest, rest);
  as_.jump(Condition::nonzero, next);
  as_.end_loop();
  as_.bind(done);
}

void MemoryCode::scatter(Virtual base, Pack offsets, Pack elements, Virtual mask) {
  if (!can_pick() || size_ < 4) return scatter_by_lanes(base, offsets, elements, mask);
  // The instruction takes as long for a few lanes as for all.
  constexpr int kFewLanes = 5;
  Label many, done;
  if (mask) {
    const Virtual count = registers_.mask_bits(mask);
    const auto d = as_.in_out<Reg32>(count);
    as_.popcnt(d, d);
    as_.cmp(as_.in<Reg32>(count), kFewLanes);
    as_.jump(Condition::above, many);
    scatter_by_lanes(base, offsets, elements, mask);
    as_.jump(Condition::always, done);
  }
  as_.bind(many);
  registers_.scatter(size_, base, offsets.low, elements.low, or_all(mask));
  const Virtual upper =
      size_ == 8 ? elements.high : registers_.shift_down(elements.low, as_.vector_bytes() / 2);
  registers_.scatter(size_, base, offsets.high, upper,
                     mask ? packs_.wide_mask(mask, true) : or_all(mask));
  as_.bind(done);
}

void MemoryCode::store_spaced(Virtual address, Virtual step, Pack elements, Virtual mask,
                              Pack ramp) {
  Label other, done;
  if (can_pick() && size_ == 2) {
    as_.cmp(as_.operand(step), 2 * size_);
    as_.jump(Condition::nonzero, other);
    registers_.store_every_other({address}, elements.low, or_all(mask));
    as_.jump(Condition::always, done);
  }
  as_.bind(other);
  scatter(address, ramp, elements, mask);
  as_.bind(done);
}

void MemoryCode::scatter_by_lanes(Virtual base, Pack offsets, Pack elements, Virtual mask) {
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
