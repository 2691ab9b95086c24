// Results that a scatter adds up.
#pragma once

#include <tenon/generated/functions.h>
#include <tenon/launch.h>

namespace tenon {

// Calls `add_to` with zeros, whose sums become the result. Half floats are rounded only at the end.
template <class AddTo>
void sum_into(const Tensor& result, const AddTo& add_to) {
  const DType dtype = result.dtype();
  if (!is_half(real_dtype(dtype))) return add_to(zero_(result));
  const Tensor sums = Tensor::allocate(
      result.sizes(), strides_in_order(result.sizes(), axes_by_stride(result.strides())),
      compute_dtype(dtype), result.device());
  add_to(zero_(sums));
  launch_copy(result, sums);
}

}  // namespace tenon
