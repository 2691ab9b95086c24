// A view can stand for the conjugates or the negatives of what its memory holds. Internal.
//
// Operators and launches take care of that. Code that touches a storage itself has to ask.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

inline constexpr DispatchKeys kLazySigns =
    key_bit(DispatchKey::Conjugate) | key_bit(DispatchKey::Negative);

inline DispatchKeys signs_of(const Tensor& tensor) { return tensor.keys() & kLazySigns; }

// Changes the tensor's meaning, and not its memory.
inline Tensor with_signs(Tensor tensor, DispatchKeys signs) {
  if (signs_of(tensor) == signs) return tensor;
  for (const DispatchKey key : {DispatchKey::Conjugate, DispatchKey::Negative}) {
    tensor.set_key(key, (signs & key_bit(key)) != 0);
  }
  return tensor;
}

// The pattern's layout and signs on a storage. It has no base, and no other key.
inline Tensor same_view_of(const Storage& storage, const Tensor& pattern) {
  return with_signs(Tensor::on_storage(storage, pattern.dtype(), pattern.sizes(), pattern.strides(),
                                       pattern.storage_offset()),
                    signs_of(pattern));
}

}  // namespace tenon
