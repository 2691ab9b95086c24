// Primitives read memory as it is, so they can't be given a tensor whose keys say more.
#include <algorithm>

#include "plan.h"

namespace tenon {

namespace {

// A primitive would cut the tensor off from its history, and the gradient would be wrong.
void require_untracked(const Tensor& tensor) {
  require<NotImplementedError>(
      (tensor.keys() & ~this_thread.keys_off & key_bit(DispatchKey::Autograd)) == 0,
      "it has no derivative, but {} requires a gradient; detach it", tensor);
}

}  // namespace

Tensor plain_input(const Tensor& tensor) {
  require_untracked(tensor);
  return tensor;
}

void Launch::settle_keys() {
  const bool differentiable = std::ranges::any_of(outputs_, [](const Item& output) {
    return is_floating(output.tensor().dtype()) || is_complex(output.tensor().dtype());
  });
  for (const Span<Item> items : {Span<Item>(inputs_), Span<Item>(outputs_)}) {
    for (const Item& item : items) {
      if (differentiable && item.tensor().defined()) require_untracked(item.tensor());
    }
  }
}

}  // namespace tenon
