// The out= forms that, as in PyTorch, refuse tensors which the others accept.
#pragma once

#include <tenon/operator.h>

namespace tenon {

struct StrictOut {
  std::string_view function;
  bool same_dtype;  // A result is never converted.
  bool apart;       // An out tensor shares no memory with an input.

  void check_memory(Span<Value> inputs, Span<Value> outs) const;
  void check_result(Span<Value> inputs, const Tensor& out, const Tensor& result) const;
};

// Null for most.
const StrictOut* strictness_of(std::string_view function);

}  // namespace tenon
