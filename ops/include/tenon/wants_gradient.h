// For definitions with one fused launch that is fast, and another way that differentiates.
// Internal.
#pragma once

#include <tenon/tensor.h>
#include <tenon/thread_state.h>

#include <algorithm>

namespace tenon {

// Whether autograd would record a call on these tensors, which may be undefined.
inline bool wants_gradient(Tensors tensors) {
  return (this_thread.keys_off & key_bit(DispatchKey::Autograd)) == 0 &&
         std::ranges::any_of(tensors, [](const Tensor& tensor) {
           return tensor.defined() && tensor.has_key(DispatchKey::Autograd);
         });
}

}  // namespace tenon
