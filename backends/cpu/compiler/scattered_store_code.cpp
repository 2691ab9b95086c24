// The part of `MemoryCode` that writes elements that aren't known to be neighbours.
#include "compiler/memory_code.hpp"
#include "compiler/scalar_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;

constexpr int kStagedBytes = kPack * sizeof(int64_t);
constexpr int staged_elements(int slot) { return 2 * slot * kStagedBytes; }
constexpr int staged_offsets(int slot) { return staged_elements(slot) + kStagedBytes; }

// Jumps if `lane` is the last in the bits, which start at lane 0 and have no gaps.
void leave_after(Assembler& as, int lane, Virtual bits, Label& done) {
  if (!bits || lane + 1 == as.lanes()) return;
  as.cmp(as.in<Reg32>(bits), (2 << lane) - 1);
  as.jump(Condition::zero, done);
}

}  // namespace

void MemoryCode::stage(int slot, Pack offsets, Pack elements, int size) {
  MemoryCode(registers_, 8).store({.displacement = staged_offsets(slot)}, offsets);
  MemoryCode(registers_, size).store({.displacement = staged_elements(slot)}, elements);
}

// The body gets the place of a lane's staged element of `size` bytes, and its offset.
void MemoryCode::for_each_lane(int slot, Virtual mask, int size,
                               const std::function<void(const Place&, Virtual)>& body) {
  const auto offset = [&](Virtual lane, int more) {
    return ScalarCode(as_).load(TENON_INT64, {{}, lane, 8, staged_offsets(slot) + 8 * more});
  };
  Label gaps, next, done;
  const Virtual pending = mask ? registers_.mask_bits(mask) : Virtual();
  if (mask) {
    const Virtual carried = address_of({.base = pending, .displacement = 1});
    as_.test(as_.in<Reg32>(carried), as_.in<Reg32>(pending));
    as_.jump(Condition::nonzero, gaps);
  }
  // Where loads can't pass stores to unknown addresses, reading offsets ahead breaks the chain.
  constexpr int kAhead = 4;
  std::array<Virtual, kAhead> distances;
  for (int lane = 0; lane < as_.lanes(); ++lane) {
    for (int index = 0; lane % kAhead == 0 && index < kAhead; ++index) {
      distances[index] = offset({}, lane + index);
    }
    body({.displacement = staged_elements(slot) + size * lane}, distances[lane % kAhead]);
    leave_after(as_, lane, pending, done);
  }
  if (!mask) return;
  as_.jump(Condition::always, done);

  as_.bind(gaps);
  as_.begin_loop(next, 4);
  const Virtual lane = as_.fresh(Bank::general);
  as_.tzcnt(as_.out<Reg32>(lane), as_.in<Reg32>(pending));
  body({{}, lane, size, staged_elements(slot)}, offset(lane, 0));
  const auto rest = as_.in_out<Reg32>(pending);
  as_.blsr(rest, rest);
  as_.jump(Condition::nonzero, next);
  as_.end_loop();
  as_.bind(done);
}

void MemoryCode::move_element(const Place& to, const Place& from) {
  const Virtual element = as_.fresh(Bank::general);
  const Xbyak::Address source = Xbyak::AddressFrame(8 * size_)[as_.at(from)];
  const auto d = as_.out<Reg64>(element);
  size_ < 4 ? as_.movzx(d, source) : as_.mov(d.changeBit(8 * size_), source);
  as_.mov(as_.ptr[as_.at(to)], as_.in<Reg64>(element).changeBit(8 * size_));
}

// AVX2 has no scatter instruction, and AVX-512's are no faster than this on AMD's processors.
void MemoryCode::scatter(int slot, Virtual base, Virtual mask) {
  for_each_lane(slot, mask, size_,
                [&](const Place& staged, Virtual offset) { move_element({base, offset}, staged); });
}

void MemoryCode::update(int slot, Virtual base, tenon_dtype type, Virtual mask,
                        const std::function<Pack(Pack, Pack)>& change) {
  MemoryCode staging(registers_, plugin::dtype_size(type));
  for_each_lane(slot, mask, staging.size_, [&](const Place& staged, Virtual offset) {
    const Pack value = packs_.widen(type, staging.load_uniform(staged));
    store_first({base, offset}, change(load_uniform({base, offset}), value));
  });
}

void MemoryCode::store_spaced(Virtual address, Virtual step, Pack elements, Virtual mask) {
  Label other, done;
  if (can_pick() && size_ == 2) {
    as_.cmp(as_.operand(step), 2 * size_);
    as_.jump(Condition::nonzero, other);
    registers_.store_every_other({address}, elements.low, or_all(mask));
    as_.jump(Condition::always, done);
  }
  as_.bind(other);
  store({}, elements);
  const Virtual bits = mask ? registers_.mask_bits(mask) : Virtual();
  const Virtual place = as_.copy(address);
  for (int lane = 0; lane < as_.lanes(); ++lane) {
    move_element({place, lane % 2 == 0 ? Virtual() : step}, {.displacement = size_ * lane});
    leave_after(as_, lane, bits, done);
    if (lane % 2 == 0 || lane + 1 == as_.lanes()) continue;
    const Xbyak::RegExp later = as_.at({place, step, 2});
    as_.lea(as_.out<Reg64>(place), as_.ptr[later]);
  }
  as_.bind(done);
}

}  // namespace tenon::cpu
