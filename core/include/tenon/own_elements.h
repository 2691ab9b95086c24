// A sparse, quantized or nested tensor is a shell: its elements are in its parts, and not in its
// own storage. Internal.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

inline constexpr DispatchKeys kShellKeys =
    key_bit(DispatchKey::Sparse) | key_bit(DispatchKey::Quantized) | key_bit(DispatchKey::Nested);

inline bool is_shell(const Tensor& tensor) {
  return tensor.defined() && (tensor.keys() & kShellKeys) != 0;
}

// For messages.
struct ShellKind {
  const char* name;
  const char* way_to_dense;
};

inline ShellKind shell_kind(const Tensor& tensor) {
  if (tensor.has_key(DispatchKey::Sparse)) return {"sparse", "to_dense"};
  if (tensor.has_key(DispatchKey::Quantized)) return {"quantized", "dequantize"};
  if (tensor.has_key(DispatchKey::Nested)) return {"nested", "to_padded_tensor"};
  return {"strided", "clone"};
}

inline void require_own_elements(const Tensor& tensor, const char* purpose) {
  if ((tensor.keys() & kShellKeys) != 0) [[unlikely]] {
    fail<NotImplementedError>("{} is {}, so it can't be {}; use {} first", tensor,
                              shell_kind(tensor).name, purpose, shell_kind(tensor).way_to_dense);
  }
}

}  // namespace tenon
