// Walks a launch's index space, and finds each operand's memory there.
#pragma once

#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/program.hpp>

#include <algorithm>

namespace tenon::plugin::evaluator {

// The bytes in each operand's buffer. An access outside them fails. If empty, nothing is checked.
using Bounds = std::span<const size_t>;

// One place in a launch's index space, at first the origin.
class Element {
 public:
  Element(const tenon_launch& launch, Bounds bounds)
      : launch_(launch), bounds_(bounds), coordinates_(launch.rank) {}

  const tenon_launch& launch() const { return launch_; }

  // Calls `body` at each place along axes [first, last), the last fastest, and ends at their start.
  template <class Body>
  void for_each(uint32_t first, uint32_t last, const Body& body) {
    if (std::find(launch_.sizes + first, launch_.sizes + last, 0) != launch_.sizes + last) return;
    do {
      body();
    } while (advance(first, last));
  }

  // The sum of coordinate times stride.
  int64_t place(size_t operand) const {
    uint64_t sum = 0;  // A POSITION may wrap.
    for (size_t axis = 0; axis < coordinates_.size(); ++axis) {
      sum += static_cast<uint64_t>(coordinates_[axis]) * launch_.operands[operand].strides[axis];
    }
    return static_cast<int64_t>(sum);
  }

  // The address that is `onward` elements from this one.
  std::byte* address(size_t operand, tenon_dtype dtype, int64_t onward = 0) const {
    const int size = dtype_size(dtype);
    int64_t byte = 0;
    bool wraps = __builtin_add_overflow(place(operand), onward, &byte);
    wraps |= __builtin_mul_overflow(byte, size, &byte);
    wraps |= __builtin_add_overflow(byte, launch_.operands[operand].offset, &byte);
    if (!bounds_.empty() &&
        (wraps || byte < 0 || static_cast<size_t>(byte) + size > bounds_[operand])) {
      throw Failure(TENON_ERROR_DEVICE, "out-of-bounds access to operand " +
                                            std::to_string(operand) + ": byte " +
                                            std::to_string(byte) + " of a buffer of " +
                                            std::to_string(bounds_[operand]));
    }
    return static_cast<std::byte*>(launch_.operands[operand].buffer) + byte;
  }

  // The launch goes on after a failed check, and reports the first one at its end.
  void note_failure(const Program::Check& check) const {
    if (failed_ == nullptr) failed_ = &check;
  }
  void report_failure() const {
    if (failed_ != nullptr) throw Failure(failed_->status, failed_->message);
  }

 private:
  bool advance(uint32_t first, uint32_t last) {
    for (uint32_t axis = last; axis-- > first;) {
      if (++coordinates_[axis] < launch_.sizes[axis]) return true;
      coordinates_[axis] = 0;
    }
    return false;
  }

  const tenon_launch& launch_;
  Bounds bounds_;
  std::vector<int64_t> coordinates_;
  mutable const Program::Check* failed_ = nullptr;
};

}  // namespace tenon::plugin::evaluator
