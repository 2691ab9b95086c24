// A sparse tensor's elements are in its parts, and not in its own storage. Internal.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

inline void require_own_elements(const Tensor& tensor, const char* purpose) {
  require<NotImplementedError>(!tensor.has_key(DispatchKey::Sparse),
                               "{} is sparse, so it can't be {}; use to_dense first", tensor,
                               purpose);
}

}  // namespace tenon
