#include "shell.h"

#include <fmt/format.h>
#include <tenon/generated/functions.h>
#include <tenon/recorder.h>
#include <tenon/wants_gradient.h>

#include <bit>

#include "nested/members.h"
#include "sparse/parts.h"

namespace tenon {
namespace {

using Held = std::shared_ptr<const void>;

DispatchKey key_of(const Tensor& shell) {
  return static_cast<DispatchKey>(std::countr_zero<DispatchKeys>(shell.keys() & kShellKeys));
}

const Held& held_by(const Tensor& shell) {
  return *static_cast<const Held*>(shell.annotation(key_of(shell)));
}

void fill_shell(const Tensor& shell, Shape sizes, int64_t numel, Held parts) {
  require_not_recording(shell);
  require(sizes.size() <= TENON_MAX_RANK, "rank {} is over the limit of {}", sizes.size(),
          int{TENON_MAX_RANK});
  tenon_tensor& body = *shell.handle();
  body.strides = Shape(sizes.size(), 0);
  body.sizes = std::move(sizes);
  body.numel = numel;
  shell.annotate(key_of(shell), std::make_shared<Held>(std::move(parts)));
}

}  // namespace

void require_not_recording(const Tensor& shell) {
  if (this_thread.recorder == nullptr) return;
  throw Unrecordable(
      fmt::format("a recording can't make or capture a {} tensor; pass it as an argument instead",
                  shell_kind(shell).name));
}

Tensor own_part(const Tensor& tensor) {
  require_own_elements(tensor, "part of another tensor");
  require<NotImplementedError>(!wants_gradient({tensor}),
                               "a sparse, quantized or nested tensor can't have a gradient, but "
                               "its part {} would; detach it",
                               tensor);
  return detach(tensor);
}

// With no bytes it has no view, and as a placeholder nothing reads or writes it. So code that
// forgets to look for the key gets an error too.
Tensor make_shell(DispatchKey key, Ints sizes, int64_t numel, const Tensor& values, Held parts) {
  Tensor shell =
      Tensor::on_storage(StorageBody::placeholder(0, values.device()), values.dtype(), {0}, {0}, 0);
  shell.handle()->contiguous = false;
  shell.set_key(key);
  fill_shell(shell, sizes, numel, std::move(parts));
  return shell;
}

const void* shell_parts(const Tensor& shell) { return held_by(shell).get(); }

Layout layout_of(const Tensor& tensor) {
  if (is_sparse(tensor)) return static_cast<const sparse::Parts*>(shell_parts(tensor))->layout;
  const bool is_jagged =
      is_nested(tensor) && static_cast<const nested::Parts*>(shell_parts(tensor))->jagged;
  return is_jagged ? Layout::Jagged : Layout::Strided;
}

std::string layout_name(const Tensor& shell) {
  return is_sparse(shell) ? to_string(layout_of(shell)) : shell_kind(shell).name;
}

Tensor share_parts(const Tensor& shell) {
  return make_shell(key_of(shell), shell.sizes(), shell.numel(), shell, held_by(shell));
}

void take_parts(const Tensor& to, const Tensor& from) {
  require<TypeError>(((to.keys() ^ from.keys()) & kShellKeys) == 0 && to.dtype() == from.dtype(),
                     "a {} {} can't be written to a {} {}", shell_kind(from).name, from,
                     shell_kind(to).name, to);
  fill_shell(to, from.sizes(), from.numel(), held_by(from));
}

}  // namespace tenon
