// A sparse, quantized or nested tensor is a shell: it has the sizes, dtype and device, and a
// storage with no memory. Its key's annotation holds its parts, which are made of strided tensors.
#pragma once

#include <tenon/own_elements.h>

namespace tenon {

// A new handle, so that resizing the caller's tensor or giving it a history changes nothing here.
// An error if it is a shell itself, or would have a gradient.
Tensor own_part(const Tensor& tensor);

// It has the dtype and device of `values`.
Tensor make_shell(DispatchKey key, Ints sizes, int64_t numel, const Tensor& values,
                  std::shared_ptr<const void> parts);
// They last until the shell takes others.
const void* shell_parts(const Tensor& shell);
// For messages: "sparse_csr", "quantized" or "nested".
std::string layout_name(const Tensor& shell);
// Another shell around the same parts.
Tensor share_parts(const Tensor& shell);
// Changes `to` as all its handles see it. An error unless the two have one key and one dtype.
void take_parts(const Tensor& to, const Tensor& from);

// A replay would go on using parts that a shell has since replaced.
void require_not_recording(const Tensor& shell);

}  // namespace tenon
