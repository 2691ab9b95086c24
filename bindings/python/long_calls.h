// Letting other threads run during a call.
#pragma once

#include <algorithm>
#include <cmath>

#include "binding.h"

namespace tenon::python {

// A generous guess at whether a call waits for a device or touches many elements.
inline bool may_be_long(Span<Value> arguments) {
  constexpr double kManyElements = 1 << 15;
  const auto at_least_one = [](int64_t n) {
    return std::max(std::abs(static_cast<double>(n)), 1.0);
  };
  const auto is_remote = [](Device device) { return !device.is_cpu() && !device.is_meta(); };
  const Tensor* first = nullptr;
  bool has_sizes = false;
  double elements = 1;
  for (const Value& argument : arguments) {
    if (argument.is_tensor()) {
      const Tensor& tensor = argument.tensor();
      if (is_remote(tensor.device())) return true;
      // Operands of different shapes may broadcast to the product of their sizes.
      if (first == nullptr || tensor.sizes() != first->sizes())
        elements *= at_least_one(tensor.numel());
      if (first == nullptr) first = &tensor;
    } else if (argument.kind == TENON_VALUE_TENSORS) {
      has_sizes = true;
      int64_t total = 0;
      for (const Tensor& tensor : argument.tensors()) {
        if (!tensor.defined()) continue;
        if (is_remote(tensor.device()) || at_least_one(tensor.numel()) >= kManyElements)
          return true;
        total += tensor.numel();
      }
      elements *= at_least_one(total);
    } else if (argument.kind == TENON_VALUE_INTS) {
      has_sizes = true;
      for (const int64_t size : argument.list<int64_t>()) elements *= at_least_one(size);
    } else if (argument.kind == TENON_VALUE_INT) {
      elements *= at_least_one(argument.integer());
    } else if (argument.kind == TENON_VALUE_DEVICE && is_remote(argument.device())) {
      return true;
    }
  }
  // Nothing bounds the result of a factory such as `arange` or `eye`.
  return elements >= kManyElements || (first == nullptr && !has_sizes);
}

// Taking the interpreter lock back can cost milliseconds, so a short call keeps it.
template <class Work>
auto unlocked_if(bool is_long, const Work& work) {
  if (!is_long) return work();
  const nb::gil_scoped_release unlocked;
  return work();
}

}  // namespace tenon::python
