#include "compiler/assembler.hpp"

#include <algorithm>
#include <numeric>

namespace tenon::cpu {
namespace {

using Xbyak::Operand;

constexpr int kGeneralRegisters[] = {Operand::R8,  Operand::R9,  Operand::R10, Operand::R11,
                                     Operand::RBX, Operand::RBP, Operand::R12, Operand::R13,
                                     Operand::R14, Operand::R15};
constexpr size_t kPreservedCount = 6;
constexpr int kMaskRegisters[] = {1, 2, 3, 4, 5, 6};
// For each bank. k0 can't be a write mask, so it serves only an instruction's second mask.
constexpr int kScratch[3][3] = {{Operand::RAX, Operand::RCX, Operand::RDX}, {0, 1, 2}, {7, 0}};

}  // namespace

Assembler::Assembler(bool avx512) : CodeGenerator(1 << 14, Xbyak::AutoGrow, this), avx512_(avx512) {
  setDefaultJmpNEAR(true);
}

Xmm Assembler::part(const Ymm& whole, int bytes) const {
  if (bytes >= vector_bytes()) return whole;
  return bytes == 32 ? Xmm(Ymm(whole.getIdx())) : Xmm(whole.getIdx());
}

std::vector<Reg64> Assembler::saved_registers() const {
  std::vector<Reg64> saved;
  for (const int index : std::span(kGeneralRegisters).last(kPreservedCount)) {
    const auto holds = [&](const Lifetime& life) {
      return life.bank == Bank::general && life.assigned == index;
    };
    if (std::ranges::any_of(lifetimes_, holds)) saved.emplace_back(index);
  }
  return saved;
}

void Assembler::begin_function() {
  endbr64();
  for (const Reg64& saved : saved_registers()) push(saved);
  for (const auto& [id, bits] : constant_bits_) {
    if (lifetimes_[id].assigned != Lifetime::kInMemory) load(id, lifetimes_[id].assigned);
  }
}

void Assembler::return_from_function() {
  settle();
  const std::vector<Reg64> saved = saved_registers();
  std::for_each(saved.rbegin(), saved.rend(), [&](const Reg64& reg) { pop(reg); });
  vzeroupper();
  ret();
}

void Assembler::end_function() {
  while (getSize() % 64 != 0) int3();
  L(lane_numbers_);
  for (int lane = 0; lane < kPack; ++lane) dq(lane);
  for (int lane = 0; lane < kPack; ++lane) dd(lane);
  L(pool_);
  for (const auto& [id, bits] : constant_bits_) {
    for (int copy = 0; copy < constant_bytes(); copy += sizeof(bits)) dq(bits);
  }
}

void Assembler::allocate() {
  std::array<int, 30> vector_registers{};
  std::iota(vector_registers.begin(), vector_registers.end(), 2);
  complete_lifetimes(lifetimes_, loops_, call_times_);
  allocate_registers(lifetimes_, Bank::general, kGeneralRegisters, kPreservedCount);
  // AVX2's gather names three vectors, so it takes one more scratch register.
  const std::span<const int> vectors = vector_registers;
  allocate_registers(lifetimes_, Bank::vector, avx512_ ? vectors : vectors.subspan(1, 13), 0);
  allocate_registers(lifetimes_, Bank::mask, kMaskRegisters, 0);
  int next_word = 0;  // General registers share cache lines.
  for (int id = 0; id < count_; ++id) {
    const Lifetime& life = lifetimes_[id];
    if (!life.is_read || life.assigned != Lifetime::kInMemory || is_constant({id})) continue;
    const bool is_word = life.bank == Bank::general;
    const bool shares = is_word && next_word % 64 != 0;
    offsets_[id] = shares ? next_word : frame_bytes_;
    if (!shares) frame_bytes_ += 64;
    if (is_word) next_word = offsets_[id] + 8;
  }
  rehearsing_ = false;
  count_ = 0;
  constants_.clear();
  reset();
  pool_.clear();
  lane_numbers_.clear();
}

int Assembler::spills_within(double least_weight) const {
  int spills = 0;
  for (int id = 0; id < std::ssize(lifetimes_); ++id) {
    const Lifetime& life = lifetimes_[id];
    spills += life.bank != Bank::general && life.is_read && life.assigned == Lifetime::kInMemory &&
              birth_weights_[id] >= least_weight && !life.crosses_call && !is_constant({id});
  }
  return spills;
}

MachineCode Assembler::finish() {
  ready();
  return {{getCode(), getSize()}, static_cast<size_t>(frame_bytes_)};
}

Virtual Assembler::fresh(Bank bank) {
  if (rehearsing_) {
    lifetimes_.push_back({bank == Bank::mask && !avx512_ ? Bank::vector : bank});
    birth_weights_.push_back(weight_);
    offsets_.push_back(0);
  }
  return {count_++};
}

Virtual Assembler::constant(Bank bank, int64_t bits) {
  Virtual& value = constants_[{bank, bits}];
  if (value) return value;
  value = fresh(bank);
  if (rehearsing_) {
    lifetimes_[value.id].first = 0;
    offsets_[value.id] = static_cast<int>(constant_bits_.size()) * constant_bytes();
    constant_bits_[value.id] = bits;
  }
  return value;
}

Virtual Assembler::splat(int64_t bits, bool wide) {
  const uint64_t low = static_cast<uint32_t>(bits);
  return constant(Bank::vector, wide ? bits : static_cast<int64_t>(low << 32 | low));
}

// If an instruction has been emitted since the last access, finishes it.
void Assembler::settle() {
  if (getSize() == settled_size_) return;
  for (const auto& [id, index] : unsaved_) store(id, index);
  unsaved_.clear();
  std::ranges::fill(scratch_used_, 0);
  time_ += 2;
  settled_size_ = getSize();
}

void Assembler::record(Virtual value, bool reads, bool writes) {
  settle();
  if (!rehearsing_) return;
  Lifetime& life = lifetimes_[value.id];
  if (life.first < 0) life.first = time_ + (reads ? 0 : 1);
  life.last = std::max(life.last, time_ + (writes ? 1 : 0));
  life.is_read |= reads;
  // A constant in memory costs least, since it needs no store and most instructions can read it.
  life.weight += is_constant(value) ? weight_ / 4 : weight_;
}

int Assembler::acquire(Virtual value, bool reads, bool writes) {
  record(value, reads, writes);
  const Lifetime& life = lifetimes_[value.id];
  if (life.assigned != Lifetime::kInMemory) return life.assigned;
  const auto bank = static_cast<int>(life.bank);
  // A result may share a register with an input.
  const int index = kScratch[bank][reads ? scratch_used_[bank]++ : 0];
  if (rehearsing_ || !life.is_read) return index;
  if (reads) load(value.id, index);
  if (writes) unsaved_.emplace_back(value.id, index);
  settled_size_ = getSize();
  return index;
}

const Operand& Assembler::operand(Virtual value) {
  record(value, true, false);
  const Lifetime& life = lifetimes_[value.id];
  const bool is_vector = life.bank == Bank::vector;
  if (life.assigned == Lifetime::kInMemory) {
    return memory_operand_.emplace(home(value.id, avx512_ && is_vector && is_constant(value)));
  }
  register_operand_ =
      is_vector ? Xbyak::Reg(whole(life.assigned)) : Xbyak::Reg(Reg64(life.assigned));
  return register_operand_;
}

Xbyak::RegExp Assembler::at(const Place& place) {
  settle();
  Xbyak::RegExp address = (place.base ? in<Reg64>(place.base) : rsi) + place.displacement;
  return place.index ? address + in<Reg64>(place.index) * place.scale : address;
}

Xbyak::Address Assembler::home(int id, bool broadcast) {
  const Xbyak::AddressFrame& frame = broadcast                              ? ptr_b
                                     : lifetimes_[id].bank == Bank::general ? qword
                                                                            : ptr;
  return is_constant({id}) ? frame[rip + pool_ + offsets_[id]] : frame[rsi + offsets_[id]];
}

void Assembler::load(int id, int index) {
  switch (lifetimes_[id].bank) {
    case Bank::general: return mov(Reg64(index), home(id));
    case Bank::mask: return kmovw(Opmask(index), home(id));
    case Bank::vector:
      return is_constant({id}) ? vbroadcastsd(whole(index), home(id))
                               : vmovaps(whole(index), home(id));
  }
}

void Assembler::store(int id, int index) {
  switch (lifetimes_[id].bank) {
    case Bank::general: return mov(home(id), Reg64(index));
    case Bank::mask: return kmovw(home(id), Opmask(index));
    case Bank::vector: return vmovaps(home(id), whole(index));
  }
}

void Assembler::assign(Virtual to, Virtual from) {
  Lifetime& life = lifetimes_[to.id];
  if (life.first < 0) life.copy_of = from.id;
  if (life.assigned != Lifetime::kInMemory) {
    settle();
    const int source = lifetimes_[from.id].assigned;
    if (source == life.assigned) return;
    if (source == Lifetime::kInMemory) return load(from.id, life.assigned);
  } else if (!rehearsing_) {
    if (life.is_read) store(to.id, acquire(from, true, false));
    return;
  }
  switch (life.bank) {
    case Bank::general: return mov(out<Reg64>(to), in<Reg64>(from));
    case Bank::mask: return kmovw(out<Opmask>(to), in<Opmask>(from));
    case Bank::vector: return vmovaps(out<Whole>(to), in<Whole>(from));
  }
}

Virtual Assembler::copy(Virtual from) {
  const Virtual to = fresh(lifetimes_[from.id].bank);
  assign(to, from);
  return to;
}

Virtual Assembler::lane_numbers(bool upper) {
  const Virtual numbers = fresh(Bank::vector);
  vmovaps(out<Whole>(numbers), ptr[rip + lane_numbers_ + (upper ? vector_bytes() : 0)]);
  return numbers;
}

Virtual Assembler::narrow_lane_numbers() {
  const Virtual numbers = fresh(Bank::vector);
  vmovaps(out<Whole>(numbers), ptr[rip + lane_numbers_ + kPack * 8]);
  return numbers;
}

Virtual Assembler::address_of_zero() {
  const Virtual address = fresh(Bank::general);
  lea(out<Reg64>(address), ptr[rip + lane_numbers_]);
  return address;
}

void Assembler::call_with_frame(uintptr_t function, const std::array<int, 4>& offsets, int number) {
  settle();
  call_times_.push_back(time_);
  // With the return address, an odd number of pushes aligns the stack.
  const bool pads = saved_registers().size() % 2 == 0;
  push(rdi);
  push(rsi);
  if (pads) push(rsi);
  mov(r8d, number);
  lea(rcx, ptr[rsi + offsets[3]]);
  lea(rdx, ptr[rsi + offsets[2]]);
  lea(rdi, ptr[rsi + offsets[0]]);
  lea(rsi, ptr[rsi + offsets[1]]);
  mov(rax, function);
  call(rax);
  if (pads) pop(rsi);
  pop(rsi);
  pop(rdi);
}

void Assembler::bind(Label& label) {
  settle();
  L(label);
}

void Assembler::jump(Condition condition, const Label& label) {
  settle();
  switch (condition) {
    case Condition::always: return jmp(label);
    case Condition::zero: return jz(label);
    case Condition::nonzero: return jnz(label);
    case Condition::less: return jl(label);
    case Condition::not_less: return jge(label);
    case Condition::greater: return jg(label);
    case Condition::not_greater: return jle(label);
    case Condition::above: return ja(label);
    case Condition::not_above: return jbe(label);
  }
}

void Assembler::begin_loop(Label& start, double trips) {
  bind(start);
  open_loops_.push_back({time_, weight_});
  weight_ *= trips;
}

void Assembler::end_loop() {
  settle();
  loops_.push_back({open_loops_.back().first, time_ - 1});
  weight_ = open_loops_.back().outer_weight;
  open_loops_.pop_back();
}

}  // namespace tenon::cpu
