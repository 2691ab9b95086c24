// Which layout a tensor has.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

inline bool is_sparse(const Tensor& tensor) {
  return tensor.defined() && tensor.has_key(DispatchKey::Sparse);
}

Layout layout_of(const Tensor& tensor);

}  // namespace tenon
