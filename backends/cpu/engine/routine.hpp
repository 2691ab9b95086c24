// A recipe, with the kernels made from it so far. Any number of threads may share one.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "compiler/compiler.hpp"
#include "engine/schedule.hpp"
#include "engine/scratch.hpp"
#include "interpreter/interpreter.hpp"

namespace tenon::cpu {

// The product of the sizes of axes [first, last).
inline int64_t elements_in(const tenon_launch& launch, uint32_t first, uint32_t last) {
  int64_t product = 1;
  for (uint32_t axis = first; axis < last; ++axis) product *= launch.sizes[axis];
  return product;
}

// A recipe specialised on its operands' `Access`. It is interpreted until it gets hot.
class Kernel {
 public:
  Kernel(const Recipe& recipe, std::vector<Access> access);

  // Throws if a check fails.
  void run(const Tile& tile) const {
    const MachineCode::Entry entry = entry_.load(std::memory_order_acquire);
    const int outcome = entry != nullptr ? run_compiled(entry, tile) : interpreter_.run(tile);
    if (outcome != kPassed) [[unlikely]]
      fail(outcome);
  }

 private:
  friend class Routine;

  int run_compiled(MachineCode::Entry entry, const Tile& tile) const {
    Scratch scratch(code_.frame_bytes() +
                    Schedule::row_buffer_offset(schedule_.row_buffers, tile.columns));
    return entry(&tile, scratch.data());
  }
  [[noreturn]] void fail(int check) const;
  void warm(int64_t elements);

  std::atomic<MachineCode::Entry> entry_{nullptr};
  std::atomic<int64_t> chill_;  // The work left to do before compiling is worth while.
  Kernel* next_ = nullptr;
  MachineCode code_;
  const Recipe& recipe_;
  const Schedule schedule_;
  const Interpreter interpreter_;
};

class Routine {
 public:
  // Reads TENON_CPU_ENGINE.
  explicit Routine(Recipe recipe);
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  ~Routine();

  const Recipe& recipe() const { return recipe_; }
  std::span<const int64_t> element_sizes() const { return element_sizes_; }
  // The fewest contiguous elements that are worth a thread, and the same where each takes `extra`
  // besides the recipe's work.
  int64_t grain() const { return grain_; }
  int64_t grain(int64_t extra) const { return grain_for(work_ + extra); }

  // The kernel for these cursors' column steps, which is about to be run on `elements`.
  const Kernel& kernel(const Cursor* cursors, int64_t elements) const {
    Kernel* found = kernels_.load(std::memory_order_acquire);
    while (found != nullptr && !suits(*found, cursors)) found = found->next_;
    if (found == nullptr) [[unlikely]]
      found = add_kernel(cursors);
    if (found->chill_.load(std::memory_order_relaxed) > 0) [[unlikely]]
      found->warm(elements);
    return *found;
  }

  void run(const Tile& tile) const { kernel(tile.cursors, tile.rows * tile.columns).run(tile); }

  // Whether the launch is too small for anything but `run_directly` to pay.
  bool is_small(const tenon_launch& launch, int64_t most = kMostDirectElements) const {
    if (element_sizes_.size() > kMostDirectOperands) return false;
    if (launch.rank == 1) return launch.sizes[0] <= std::min(grain_, kLongestDirectRow);
    return launch.rank <= kMostDirectAxes && elements_in(launch, 0, launch.rank) <= most;
  }

  // In order, with the last axis as columns.
  void run_directly(const tenon_launch& launch) const {
    const uint32_t inner = launch.rank - 1;
    const uint32_t row_axis = inner == 0 ? 0 : inner - 1;
    const int64_t columns = launch.sizes[inner];
    Cursor cursors[kMostDirectOperands];
    for (size_t index = 0; index < element_sizes_.size(); ++index) {
      const tenon_operand& operand = launch.operands[index];
      const int64_t size = element_sizes_[index];
      cursors[index] = {address_of(operand.buffer) + operand.offset,
                        operand.strides[row_axis] * size,
                        columns == 1 ? 0 : operand.strides[inner] * size};
    }
    const Tile tile{cursors, inner == 0 ? 1 : launch.sizes[row_axis], columns, launch.parameters};
    row_axis == 0 ? run(tile) : run_stack(launch, tile, cursors);
  }

 private:
  static constexpr size_t kMostDirectOperands = 32;
  static constexpr uint32_t kMostDirectAxes = 10;
  static constexpr int64_t kMostDirectElements = 512;
  static constexpr int64_t kLongestDirectRow = 8192;

  // About two microseconds. Waking the threads and waiting for them takes one and a half.
  static int64_t grain_for(int64_t work) { return std::max<int64_t>((1 << 19) / work, 64); }

  Access access(const Cursor* cursors, size_t operand) const {
    const int64_t step = cursors[operand].column_step;
    if (step == element_sizes_[operand]) return Access::contiguous;
    if (step == 0) return Access::broadcast;
    return step == 8 && element_sizes_[operand] == 4 ? Access::alternate : Access::strided;
  }
  bool suits(const Kernel& kernel, const Cursor* cursors) const {
    for (size_t operand = 0; operand < element_sizes_.size(); ++operand) {
      if (kernel.schedule_.access[operand] != access(cursors, operand)) return false;
    }
    return true;
  }
  Kernel* add_kernel(const Cursor* cursors) const;
  void run_stack(const tenon_launch& launch, const Tile& tile, Cursor* cursors) const;

  mutable std::atomic<Kernel*> kernels_{nullptr};
  std::vector<int64_t> element_sizes_;
  int64_t work_;
  int64_t grain_;
  int64_t initial_chill_;
  Recipe recipe_;
};

}  // namespace tenon::cpu
