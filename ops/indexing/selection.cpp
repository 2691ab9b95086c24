#include "selection.h"

#include <algorithm>
#include <bit>

namespace tenon {
namespace {

// The indices are a launch's first inputs. Its first options are their count, `Negatives`, and the
// count of axes.
Launch& add_indices(Launch& launch, const Selection& selection) {
  for (const Tensor& index : selection.indices) launch.input(index);
  return launch.option(selection.indices.ssize())
      .option(static_cast<int64_t>(selection.negatives))
      .option(std::popcount(selection.axes));
}

struct Place {
  Exprs indices;
  Expr valid = true;
};

template <class SizeOf>
Place trace_place(const Trace& t, const SizeOf& size_of) {
  const auto count = static_cast<int>(t.option(0));
  const auto rank = static_cast<int>(t.option(2));
  Place place;
  for (int n = 0; n < count; ++n) {
    Expr size = size_of(n);
    for (int later = count; later < rank; ++later) size = size * size_of(later);
    Expr index = t.input(n, DType::Int64);
    if (static_cast<Negatives>(t.option(1)) == Negatives::FromTheEnd) {
      index = where(index < 0, index + size, index);
    }
    const Expr valid = check_index(index, size);
    place.valid = n == 0 ? valid : place.valid && valid;
    place.indices.push_back(index);
  }
  for (int axis = rank - 1; axis >= count; --axis) {
    const Expr outer = place.indices[0] / size_of(axis);
    const Expr inner = place.indices[0] - outer * size_of(axis);
    place.indices[0] = outer;
    place.indices.insert(1, inner);
  }
  return place;
}

// Between equal selections from two tensors. It copies the other elements too if that is less work.
void copy_chosen(const Selection& to, const Selection& from) {
  constexpr int64_t kLeastSkipped = 4096;
  constexpr int64_t kCopiesForChosen = 16;
  if ((to.tensor.numel() - kLeastSkipped) / kCopiesForChosen < element_count(to.sizes)) {
    return launch_copy(to.tensor, from.tensor);
  }
  const Tensor chosen = Tensor::allocate(to.sizes, to.tensor.dtype(), to.tensor.device());
  from.read("index", chosen);
  to.write("index_put", chosen, TENON_SCATTER_SET);
}

// An axis before the last along which both the tensor and the values are contiguous, or -1. With
// one indexed axis, only writes along that can meet, so the axes' order decides nothing.
int64_t better_last_axis(const Selection& selection, const Value& values) {
  const Tensor& tensor = selection.tensor;
  const int64_t rank = selection.sizes.ssize();
  if (tensor.dim() != rank || rank < 2 || !std::has_single_bit(selection.axes) ||
      tensor.stride(-1) == 1 || !values.is_tensor() || values.tensor().sizes() != selection.sizes) {
    return -1;
  }
  for (int64_t axis = 0; axis < rank - 1; ++axis) {
    if (tensor.stride(axis) == 1 && values.tensor().stride(axis) == 1 && selection.sizes[axis] > 1)
      return axis;
  }
  return -1;
}

}  // namespace

Expr check_index(const Expr& index, const Expr& size) {
  const Expr valid = index >= 0 && index < size;
  check(valid, TENON_ERROR_INDEX, "an index is out of range");
  return valid;
}

Expr count_leading(const Trace& t, int input, const std::function<Expr(const Expr&)>& holds,
                   const Expr& least, const Expr& most) {
  constexpr int kMostHalvings = 64;
  Loop loop(kMostHalvings, {least.defined() ? least : constant(0, DType::Int64),
                            most.defined() ? most : t.input_size(input, 0)});
  const Expr open = loop[0] < loop[1];
  const Expr middle = (loop[0] + loop[1]) >> 1;
  const Expr leads = open && holds(t.input_at(input, {middle}, open));
  const Expr low = where(leads, middle + 1, loop[0]);
  const Expr high = where(leads, loop[1], middle);
  loop.end({low, high}, low < high);
  return loop[0];
}

Expr count_at_most(const Trace& t, int input, const Expr& value) {
  return count_leading(t, input, [&](const Expr& element) { return element <= value; });
}

void Selection::read(const char* tag, const Tensor& result) const {
  Launch launch(sizes);
  add_indices(launch.borrowing(), *this)
      .indexed_input(tensor, axes)
      .output(result)
      .map(tag, [](Trace& t) {
        const auto source = static_cast<int>(t.option(0));
        const Place place = trace_place(t, [&](int n) { return t.input_size(source, n); });
        t.output(0, t.input_at(source, place.indices, place.valid));
      });
}

void Selection::write(const char* tag, const Value& values, uint8_t rule,
                      const Scalar& scale) const {
  // A sum in half precision would round at each step, and a long one would stall.
  const auto may_repeat = [](const Tensor& index) { return index.numel() > 1; };
  if (rule == TENON_SCATTER_ADD && is_half(tensor.dtype()) &&
      std::ranges::any_of(indices, may_repeat)) {
    Selection wide = *this;
    wide.tensor = Tensor::allocate(tensor.sizes(), DType::Float32, tensor.device());
    copy_chosen(wide, *this);
    wide.write(tag, values, rule, scale);
    return copy_chosen(*this, wide);
  }
  if (const int64_t axis = better_last_axis(*this, values); axis >= 0) {
    const auto turned = [&](const Tensor& x) { return transpose(x, axis, -1); };
    const Tensor source = turned(values.tensor());
    const int64_t last = sizes.ssize() - 1;
    const Axes both = axis_bit(axis) | axis_bit(last);
    const Selection other{source.sizes(),
                          turned(tensor),
                          (axes & both) != 0 ? axes ^ both : axes,
                          {turned(expand(indices[0], sizes))},
                          negatives};
    return other.write(tag, source, rule, scale);
  }
  Launch launch(sizes);
  add_indices(launch.borrowing(), *this)
      .input(values)
      .input(scale.equals(1) ? Value() : Value(scale));
  launch.option(rule).indexed_output(tensor, axes).scatter(tag, [](Trace& t) {
    const auto source = static_cast<int>(t.option(0));
    const DType dtype = t.output_dtype(0);
    const Place place = trace_place(t, [&](int n) { return t.output_size(0, n); });
    Expr value = t.input(source, dtype);
    if (t.input_is_number(source)) value = convert(value, dtype);
    if (const Expr scale = t.input(source + 1, dtype); scale.defined()) {
      value = convert(value * convert(scale, dtype), dtype);
    }
    t.output_at(0, place.indices, place.valid, value, static_cast<uint8_t>(t.option(3)));
  });
}

Tensor used_part(const Tensor& source, const Tensor& index) {
  ViewLayout layout(with_an_axis(source));
  const Tensor places = with_an_axis(index);
  bool fits = places.dim() == layout.sizes.ssize();
  for (int64_t axis = 0; fits && axis < places.dim(); ++axis) {
    fits = places.size(axis) <= std::exchange(layout.sizes[axis], places.size(axis));
  }
  require(fits, "the index {} doesn't fit within the source {}", index, source);
  return layout.of(source);
}

Selection select_slices(const Tensor& self, int64_t dim, const Tensor& index) {
  const int64_t axis = wrap_dim(dim, self.dim());
  require_index(index);
  require<IndexError>(index.dim() <= 1, "the index must be a vector, not {}", index);
  Tensor tensor = with_an_axis(self);
  require<IndexError>(tensor.size(axis) > 0 || index.numel() == 0,
                      "dimension {} of {} has nothing to index", dim, self);
  Shape sizes(tensor.sizes());
  sizes[axis] = index.numel();
  const int64_t later_axes = tensor.dim() - 1 - axis;
  return {sizes, std::move(tensor), axis_bit(axis), {with_trailing_axes(index, later_axes)}};
}

Selection select_elements(const Tensor& self, int64_t dim, const Tensor& index) {
  const int64_t axis = wrap_dim(dim, self.dim());
  require_index(index);
  const Tensor places = with_an_axis(index);
  ViewLayout layout(with_an_axis(self));
  require(places.dim() == layout.sizes.ssize(), "ranks differ: self is {}, the index is {}", self,
          index);
  for (int64_t other = 0; other < places.dim(); ++other) {
    if (other == axis) continue;
    require(places.size(other) <= layout.sizes[other],
            "the index {} is larger than self {} in dimension {}", index, self, other);
    layout.sizes[other] = places.size(other);
  }
  return {places.sizes(), layout.of(self), axis_bit(axis), {places}};
}

}  // namespace tenon
