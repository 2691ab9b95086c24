// A number that is kept in a tensor, so that it needn't come to the host.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

// A view of rank 0. The tensor may be undefined.
inline Tensor single(const Tensor& tensor, const char* name) {
  if (!tensor.defined() || tensor.dim() == 0) return tensor;
  require(tensor.numel() == 1, "{} must have one element, but is {}", name, tensor);
  return tensor.view_with({}, {}, tensor.storage_offset());
}

}  // namespace tenon
