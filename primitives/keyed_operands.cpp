// Primitives read memory as it is, so they can't be given a tensor whose keys say more.
#include <tenon/lazy_signs.h>
#include <tenon/own_elements.h>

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

Expr signed_value(Expr x, int64_t signs, DType dtype) {
  if ((signs & key_bit(DispatchKey::Conjugate)) != 0 && is_complex(dtype)) {
    x = complex(real(x), -imag(x));
  }
  return (signs & key_bit(DispatchKey::Negative)) != 0 ? convert(-x, dtype) : x;
}

void copy_with_signs(const Tensor& to, const Tensor& from) {
  const auto stored = [](const Tensor& tensor) {
    return tensor.is_number() ? tensor : with_signs(same_view_of(tensor.storage(), tensor), 0);
  };
  Launch(to.sizes())
      .input(stored(from))
      .option(signs_of(from))
      .option(signs_of(to))
      .output(stored(to))
      .map("signed_copy", [](Trace& t) {
        const DType dtype = t.output_dtype(0);
        const Expr value =
            t.option(0) == 0 ? t.input(0, dtype)
                             : cast(signed_value(t.input(0), t.option(0), t.input_dtype(0)), dtype);
        t.output(0, signed_value(value, t.option(1), dtype));
      });
}

Tensor resolved(const Tensor& tensor) {
  if (signs_of(tensor) == 0) return tensor;
  const Ints sizes = tensor.sizes();
  Tensor copy = Tensor::allocate(sizes, strides_in_order(sizes, axes_by_stride(tensor.strides())),
                                 tensor.dtype(), tensor.device());
  copy_with_signs(copy, tensor);
  return copy;
}

}  // namespace

Tensor plain_input(const Tensor& tensor) {
  require_own_elements(tensor, "a primitive's operand");
  require_untracked(tensor);
  return resolved(tensor);
}

void launch_signed_copy(const Tensor& to, const Tensor& from) {
  if (is_floating(to.dtype()) || is_complex(to.dtype())) {
    require_untracked(to);
    require_untracked(from);
  }
  copy_with_signs(to, from);
}

void Launch::settle_keys() {
  const bool differentiable = std::ranges::any_of(outputs_, [](const Item& output) {
    return is_floating(output.tensor().dtype()) || is_complex(output.tensor().dtype());
  });
  for (const Span<Item> items : {Span<Item>(inputs_), Span<Item>(outputs_)}) {
    for (const Item& item : items) {
      if (!item.tensor().defined()) continue;
      require_own_elements(item.tensor(), "a primitive's operand");
      if (differentiable) require_untracked(item.tensor());
    }
  }
  if ((keys_ & kLazySigns) == 0) return;
  for (const Item& output : outputs_) {
    require(signs_of(output.tensor()) == 0, "a primitive can't write to the lazy view {}",
            output.tensor());
  }
  for (Item& input : inputs_) {
    if (input.tensor().defined()) input.held = owned_.emplace_back(resolved(input.tensor()));
  }
}

}  // namespace tenon
