// An x86-64 assembler with unlimited registers.
#pragma once

#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <array>
#include <map>
#include <optional>

#include "compiler/allocator.hpp"
#include "compiler/machine_code.hpp"

namespace tenon::cpu {

using Xbyak::Label;
using Xbyak::Opmask;
using Xbyak::Reg32;
using Xbyak::Reg64;
using Xbyak::Xmm;
using Xbyak::Ymm;
using Xbyak::Zmm;

// A virtual register.
struct Virtual {
  int id = -1;
  explicit operator bool() const { return id >= 0; }
};

// Stands for Ymm or Zmm, whichever is the processor's widest.
struct Whole;

// base + index * scale + displacement. With no base, it is in the frame.
struct Place {
  Virtual base;
  Virtual index;
  int scale = 1;
  int displacement = 0;
  int extent = 128;  // A power of two. No lane that matters is beyond this many bytes.

  Place operator+(int bytes) const { return {base, index, scale, displacement + bytes, extent}; }
};

// Keeps Xbyak's buffer as ordinary memory. `MachineCode` makes the executable copy.
struct PlainMemory : Xbyak::Allocator {
  bool useProtect() const override { return false; }
};

// A function is emitted twice, by the same calls. The rehearsal only shows when each virtual
// register is live; `allocate` then assigns real ones for the second time.
//
// Instructions name virtual registers through `in`, `out` and the like, whose results are good for
// the next instruction only: one that lives in memory is loaded into a scratch register (rax, rcx,
// rdx, k0, k7 and the first vectors), and saved at the next use of any method declared here. rsi
// points to the frame, and rdi, the first argument, is the caller's to use.
class Assembler : private PlainMemory, public Xbyak::CodeGenerator {
  Ymm whole(int index) const { return avx512_ ? Ymm(Zmm(index)) : Ymm(index); }

  template <class Register>
  auto named(int index) const {
    if constexpr (std::is_same_v<Register, Whole>) {
      return whole(index);
    } else {
      return Register(index);
    }
  }

 public:
  // The frame starts with this much for the caller.
  static constexpr int kStagingBytes = 1600;

  enum class Condition : uint8_t {
    always,
    zero,
    nonzero,
    less,
    not_less,
    greater,
    not_greater,
    above,
    not_above
  };

  // Without AVX-512, it is AVX2, and masks are vectors.
  explicit Assembler(bool avx512);

  int vector_bytes() const { return avx512_ ? 64 : 32; }
  int lanes() const { return vector_bytes() / 4; }
  // The smallest register that has the first `bytes` of this one, or else all of it.
  Xmm part(const Ymm& whole, int bytes) const;

  void begin_function();
  // Returns eax.
  void return_from_function();
  // Emits the constants.
  void end_function();
  // Ends the rehearsal.
  void allocate();
  // How many vectors and masks `allocate` left in memory, of those made in loops whose trips
  // multiply to `least_weight` or more. Those that only a call keeps there don't count.
  int spills_within(double least_weight) const;
  // Right only after `allocate`.
  int frame_bytes() const { return frame_bytes_; }
  MachineCode finish();

  Virtual fresh(Bank bank);
  // Has these bits in each 64.
  Virtual constant(Bank bank, int64_t bits);
  // Has these bits in each lane of 32 or 64.
  Virtual splat(int64_t bits, bool wide);
  bool is_constant(Virtual value) const { return constant_bits_.contains(value.id); }
  int64_t constant_bits(Virtual value) const { return constant_bits_.at(value.id); }
  // False if nothing reads it, so that the code to write it can be left out. That code must not
  // make any virtual registers.
  bool is_needed(Virtual value) const { return rehearsing_ || lifetimes_[value.id].is_read; }
  // Always true in the rehearsal.
  bool is_in_memory(Virtual value) const {
    return lifetimes_[value.id].assigned == Lifetime::kInMemory;
  }

  template <class Register>
  auto in(Virtual value) {
    return named<Register>(acquire(value, true, false));
  }
  template <class Register>
  auto out(Virtual value) {
    return named<Register>(acquire(value, false, true));
  }
  template <class Register>
  auto in_out(Virtual value) {
    return named<Register>(acquire(value, true, true));
  }
  // A whole register or its memory. For a vector, the instruction must allow a broadcast.
  const Xbyak::Operand& operand(Virtual value);
  Xbyak::RegExp at(const Place& place);

  // One register of the 64-bit numbers from 0 up to `lanes()`.
  Virtual lane_numbers(bool upper);
  // The same numbers in 32 bits.
  Virtual narrow_lane_numbers();
  // Of 64 zero bits.
  Virtual address_of_zero();

  void assign(Virtual to, Virtual from);
  Virtual copy(Virtual from);

  // Calls a C function with four addresses in the frame, and a number.
  void call_with_frame(uintptr_t function, const std::array<int, 4>& offsets, int number);

  void bind(Label& label);
  void jump(Condition condition, const Label& label);
  // Every jump backwards goes to a `start`, from before the matching `end_loop`.
  void begin_loop(Label& start, double trips);
  void end_loop();

 private:
  struct OpenLoop {
    int first;
    double outer_weight;
  };

  // AVX2's instructions can't broadcast from memory.
  int constant_bytes() const { return avx512_ ? 8 : 32; }
  void settle();
  void record(Virtual value, bool reads, bool writes);
  int acquire(Virtual value, bool reads, bool writes);
  Xbyak::Address home(int id, bool broadcast = false);
  void load(int id, int index);
  void store(int id, int index);
  std::vector<Reg64> saved_registers() const;

  bool avx512_;
  bool rehearsing_ = true;
  int count_ = 0;
  std::vector<Lifetime> lifetimes_;
  std::vector<double> birth_weights_;
  std::vector<LoopSpan> loops_;
  std::vector<OpenLoop> open_loops_;
  std::vector<int> call_times_;
  int time_ = 2;  // An instruction reads at an even time, and writes at the next.
  double weight_ = 1;

  std::map<std::pair<Bank, int64_t>, Virtual> constants_;
  std::map<int, int64_t> constant_bits_;
  std::vector<int> offsets_;  // In the frame, or among the constants.
  int frame_bytes_ = kStagingBytes;
  Label pool_;
  Label lane_numbers_;

  // The instruction that is being put together.
  size_t settled_size_ = 0;
  int scratch_used_[3] = {};
  std::vector<std::pair<int, int>> unsaved_;  // Virtual and scratch registers.
  std::optional<Xbyak::Address> memory_operand_;
  Xbyak::Reg register_operand_;
};

}  // namespace tenon::cpu
