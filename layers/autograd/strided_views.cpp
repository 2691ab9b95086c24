// Gradients through any view, from the layouts alone: the gradient is laid out in a scratch buffer
// as one tensor is in memory, and read back as the other is.
#include <tenon/generated/functions.h>

#include <algorithm>

#include "history.h"

namespace tenon::autograd {
namespace {

// Where a tensor's elements are in memory, counted in real numbers.
class Placement {
 public:
  explicit Placement(const Tensor& tensor)
      : sizes(tensor.sizes()),
        strides(tensor.strides()),
        offset(tensor.storage_offset()),
        complex_(is_complex(tensor.dtype())),
        conjugate_(tensor.has_key(DispatchKey::Conjugate)),
        negative_(tensor.has_key(DispatchKey::Negative)) {
    if (!complex_) return;
    for (int64_t& stride : strides) stride *= 2;
    offset *= 2;
    sizes.push_back(2);
    strides.push_back(1);
  }

  int64_t count() const { return element_count(sizes); }
  int64_t end() const { return count() == 0 ? offset : offset + extent(sizes, strides); }

  // False unless each axis clears all the faster ones.
  bool is_distinct() const {
    const Shape order = axes_by_stride(strides);
    int64_t reach = 0;
    for (size_t i = order.size(); i-- > 0;) {
      const int64_t axis = order[i];
      if (sizes[axis] > 1 && strides[axis] <= reach) return false;
      reach += (sizes[axis] - 1) * strides[axis];
    }
    return true;
  }

  // Between the tensor's gradient and that of the real numbers in memory.
  Tensor to_memory(const Tensor& grad) const {
    const Tensor stored = with_signs(grad);
    return complex_ ? view_as_real(resolve_conj(stored)) : stored;
  }
  Tensor from_memory(const Tensor& grad) const {
    return with_signs(complex_ ? view_as_complex(grad.clone(MemoryFormat::Contiguous)) : grad);
  }

  // This layout in a flat buffer that starts at `origin`.
  Tensor in(const Tensor& buffer, int64_t origin) const {
    return buffer.view_with(sizes, strides, buffer.storage_offset() + offset - origin);
  }

  Shape sizes;
  Shape strides;
  int64_t offset;

 private:
  Tensor with_signs(const Tensor& grad) const {
    const Tensor signed_grad = negative_ ? neg(grad) : grad;
    return conjugate_ ? conj(signed_grad) : signed_grad;
  }

  bool complex_;
  bool conjugate_;
  bool negative_;
};

// The stretch of memory that two placements lie in.
struct Stretch {
  Stretch(const Placement& a, const Placement& b)
      : origin(std::min(a.offset, b.offset)), length(std::max(a.end(), b.end()) - origin) {}

  // A buffer in which each element has the sum of the values placed on it.
  Tensor gather(Placement placement, Tensor values) const {
    for (size_t axis = 0; axis < placement.sizes.size(); ++axis) {
      if (placement.strides[axis] != 0 || placement.sizes[axis] <= 1) continue;
      values = sum(values, {static_cast<int64_t>(axis)}, true);
      placement.sizes[axis] = 1;
    }
    if (!placement.is_distinct()) {
      const Tensor places = arange(length, {.dtype = DType::Int64, .device = values.device()});
      return index_add(zeros({length}, values.options()), 0,
                       reshape(placement.in(places, origin), {-1}), reshape(values, {-1}));
    }
    const bool covers = placement.count() == length;
    Tensor buffer = covers ? empty({length}, values.options()) : zeros({length}, values.options());
    placement.in(buffer, origin).copy_(values);
    return buffer;
  }

  int64_t origin;
  int64_t length;
};

bool have_one_real_dtype(const Tensor& a, const Tensor& b) {
  return is_differentiable(a.dtype()) && real_dtype(a.dtype()) == real_dtype(b.dtype());
}

class ViewNode : public Node {
 public:
  ViewNode(const Tensor& source, const Tensor& view) : source_(source), view_(view) {}

  std::string name() const override { return "a view"; }

  std::vector<Tensor> apply(Tensors grads, Span<bool> /*needed*/) override {
    if (source_.count() == 0 || view_.count() == 0) return {{}};
    const Tensor grad = view_.to_memory(grads[0]);
    const Stretch stretch(source_, view_);
    // A reshape or permutation of a gradient that is laid out like the view moves nothing.
    if (view_.count() == stretch.length && source_.count() == stretch.length &&
        is_dense(view_.sizes, view_.strides) && is_dense(source_.sizes, source_.strides) &&
        same_strides(view_.sizes, view_.strides, grad.strides())) {
      return {source_.from_memory(source_.in(grad, stretch.origin))};
    }
    Tensor buffer = stretch.gather(view_, grad);
    if (!source_.is_distinct()) {
      // Elements that share memory share its gradient.
      buffer =
          div(buffer, clamp_min(stretch.gather(source_, ones(source_.sizes, grad.options())), 1));
    }
    return {source_.from_memory(source_.in(buffer, stretch.origin))};
  }

 private:
  Placement source_;
  Placement view_;
};

// Its inputs are the old base, and the new contents of the view.
class PatchNode : public Node {
 public:
  PatchNode(const Tensor& base, const Tensor& view) : base_(base), view_(view) {}

  std::string name() const override { return "a write through a view"; }

  std::vector<Tensor> apply(Tensors grads, Span<bool> needed) override {
    if (base_.count() == 0 || view_.count() == 0) return {grads[0], {}};
    const Stretch stretch(base_, view_);
    const Tensor buffer = stretch.gather(base_, base_.to_memory(grads[0]));
    const Tensor part = view_.in(buffer, stretch.origin);
    if (!needed[0]) return {{}, view_.from_memory(part)};
    const Tensor of_view = needed[1] ? view_.from_memory(part.clone()) : Tensor();
    part.zero_();
    return {base_.from_memory(base_.in(buffer, stretch.origin)), of_view};
  }

 private:
  Placement base_;
  Placement view_;
};

}  // namespace

Edge strided_view_edge(const Tensor& source, Edge source_edge, const Tensor& view) {
  if (!source_edge || !have_one_real_dtype(source, view)) return {};
  const auto node = std::make_shared<ViewNode>(source, view);
  node->inputs.push_back(std::move(source_edge));
  return node->add_output(view);
}

Edge patched_edge(const Tensor& base, Edge base_edge, const Tensor& view, Edge view_edge) {
  if (!have_one_real_dtype(base, view)) return {};
  const auto node = std::make_shared<PatchNode>(base, view);
  node->inputs.push_back(std::move(base_edge));
  node->inputs.push_back(std::move(view_edge));
  return node->add_output(base);
}

}  // namespace tenon::autograd
