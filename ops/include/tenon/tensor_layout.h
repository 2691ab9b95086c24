// Which layout a tensor has.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

inline bool is_sparse(const Tensor& tensor) {
  return tensor.defined() && tensor.has_key(DispatchKey::Sparse);
}

inline bool is_quantized(const Tensor& tensor) {
  return tensor.defined() && tensor.has_key(DispatchKey::Quantized);
}
inline bool is_nested(const Tensor& tensor) {
  return tensor.defined() && tensor.has_key(DispatchKey::Nested);
}

// As in PyTorch, a quantized tensor's is strided, and so is a nested one's unless it is jagged.
Layout layout_of(const Tensor& tensor);

}  // namespace tenon
