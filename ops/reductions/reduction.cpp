#include "reduction.h"

namespace tenon {

Reduction::Reduction(const Tensor& self, OptionalInts dims, bool keepdim) : self_(self) {
  const Axes all = axis_range(0, self.dim());
  for (const int64_t dim : dims.value_or(Ints())) {
    const int64_t axis = wrap_dim(dim, self.dim());
    require(!has_axis(axes_, axis), "dimension {} is repeated in {}", axis, *dims);
    axes_ |= axis_bit(axis);
  }
  axes_ = axes_ == 0 ? all : axes_ & all;
  for (int64_t axis = 0; axis < self.dim(); ++axis) {
    const bool is_reduced = has_axis(axes_, axis);
    if (is_reduced) count_ = checked_multiply(count_, self.sizes()[axis]);
    if (!is_reduced || keepdim) sizes_.push_back(is_reduced ? 1 : self.sizes()[axis]);
  }
}

void Reduction::require_elements() const {
  require<IndexError>(count_ > 0, "an empty axis of {} can't be reduced this way", self_);
}

Shape Reduction::place_strides() const {
  Shape strides(self_.dim());
  int64_t stride = 1;
  for (int64_t axis = self_.dim() - 1; axis >= 0; --axis) {
    if (!has_axis(axes_, axis)) continue;
    strides[axis] = stride;
    stride *= self_.sizes()[axis];
  }
  return strides;
}

Shape Reduction::dims() const {
  Shape dims;
  for (int64_t axis = 0; axis < self_.dim(); ++axis) {
    if (has_axis(axes_, axis)) dims.push_back(axis);
  }
  return dims;
}

Tensor Reduction::restored(const Tensor& reduced) const {
  if (reduced.dim() == self_.dim()) return reduced;
  Shape sizes(self_.sizes());
  for (const int64_t axis : dims()) sizes[axis] = 1;
  return reshape(reduced, sizes);
}

Tensor shared_among_equals(const Tensor& grad, const Tensor& self, const Tensor& value) {
  const Tensor chosen = where(isnan(value), isnan(self), eq(self, value));
  return where(chosen, div(grad, clamp_min(sum(chosen), 1)), 0);
}

}  // namespace tenon
