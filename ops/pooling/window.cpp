#include "window.h"

#include <bit>

namespace tenon {
namespace {

// In place of an unrolled size: the window is so much longer than the axis that a fold starts at
// its first element inside, and takes no more steps than the axis has.
constexpr int64_t kClipped = -1;

// How many elements from `start` on, of `length`, are within `margin` of an axis of this size.
Expr count_inside(const Expr& start, const Expr& length, const Expr& size, const Expr& margin) {
  return minimum(start + length, size + margin) - maximum(start, -margin);
}

Exprs fold_from(Exprs& point, Span<Expr> sizes, Span<Expr> values, const FoldStep& step) {
  if (sizes.empty()) return step(point, values);
  const auto visit = [&](const Expr& coordinate, Span<Expr> current) {
    point.push_back(coordinate);
    Exprs next = fold_from(point, sizes.from(1), current, step);
    point.pop_back();
    return next;
  };
  Exprs folded(values);
  if (sizes[0].is_literal()) {
    for (int64_t i = 0; i < sizes[0].literal().integer(); ++i) folded = visit(i, folded);
    return folded;
  }
  Loop loop(sizes[0], values);
  for (size_t i = 0; i < folded.size(); ++i) folded[i] = loop[i];
  loop.end(visit(loop.index(), folded));
  return folded;
}

}  // namespace

Shape per_axis(Ints values, size_t rank, const char* name, int64_t least) {
  require(values.size() == 1 || values.size() == rank,
          "{} is {}, but must have one value, or one for each of {} axes", name, values, rank);
  for (const int64_t value : values) {
    require(value >= least, "{} is {}, but must be at least {}", name, values, least);
  }
  return values.size() == rank ? Shape(values) : Shape(rank, values[0]);
}

void require_images(const Tensor& input, size_t rank) {
  const size_t own = input.sizes().size();
  require(own == rank + 1 || own == rank + 2, "the input must have rank {} or {}, but is {}",
          rank + 1, rank + 2, input);
  require(element_count(input.sizes().last(rank + 1)) > 0,
          "only the batch may be empty, but the input is {}", input);
}

Shape with_last_sizes(const Tensor& input, Ints last) {
  Shape sizes(input.sizes().first(input.sizes().size() - last.size()));
  sizes.append(last);
  return sizes;
}

Axes last_axes(const Tensor& input, size_t rank) {
  return axis_range(input.dim() - static_cast<int64_t>(rank), input.dim());
}

Shape image_strides(const Tensor& input, Ints sizes, size_t rank) {
  const bool is_batched = sizes.size() == rank + 2;
  return strides_for(sizes,
                     is_batched ? input.suggested_memory_format() : MemoryFormat::Contiguous);
}

void require_gradient(const Tensor& grad_output, Ints sizes, const Tensor& input) {
  require(grad_output.sizes() == sizes, "grad_output must have sizes {}, but is {}", sizes,
          grad_output);
  require<TypeError>(grad_output.dtype() == input.dtype(), "grad_output must be {}, but is {}",
                     input.dtype(), grad_output);
}

Tensor make_images(Results& results, const Tensor& input, Ints sizes, size_t rank) {
  return results.make(0, sizes, image_strides(input, sizes, rank), input.dtype(), input.device());
}

Tensor along_channels(const Tensor& vector, int64_t rank) {
  if (!vector.defined()) return vector;
  require(rank >= 2, "a tensor of rank {} has no channels", rank);
  Shape sizes(rank - 1, 1);
  sizes[0] = vector.size(0);
  return vector.view_with(sizes, Shape(sizes.size(), vector.stride(0)), vector.storage_offset());
}

Window Window::for_pooling(size_t rank, Ints size, Ints stride, Ints padding, Ints dilation) {
  Window window{per_axis(size, rank, "kernel_size", 1),
                per_axis(stride.empty() ? size : stride, rank, "stride", 1),
                per_axis(padding, rank, "padding", 0), per_axis(dilation, rank, "dilation", 1)};
  for (size_t axis = 0; axis < rank; ++axis) {
    require(window.padding[axis] <= window.size[axis] / 2,
            "padding is {}, but must be at most half of kernel_size, {}", padding, size);
  }
  return window;
}

int64_t Window::reach(size_t axis) const {
  return checked_add(checked_multiply(dilation[axis], size[axis] - 1), 1);
}

Shape Window::places(const Tensor& input, bool ceil_mode) const {
  Shape counts;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const int64_t end = checked_add(input.sizes().last(rank())[axis], padding[axis]);
    const int64_t room = checked_add(checked_add(end, padding[axis]) - reach(axis),
                                     ceil_mode ? stride[axis] - 1 : 0);
    require(room >= 0, "a window of {} with dilation {} doesn't fit in {} with padding {}", size,
            dilation, input, padding);
    const int64_t last = room / stride[axis];
    const bool starts_outside = ceil_mode && last * stride[axis] >= end;
    counts.push_back(starts_outside ? last : last + 1);
  }
  return counts;
}

Launch& Window::add_to(Launch&& launch, const Tensor& input, Ints sizes) const {
  const bool unrolled = element_count(size) <= kLargestUnrolled;
  launch.indexed_input(input, last_axes(input, rank())).option(size.ssize());
  for (size_t axis = 0; axis < rank(); ++axis) {
    Shape steps(input.dim());
    steps[steps.size() - rank() + axis] = stride[axis];
    const bool is_clipped = size[axis] / kLargestUnrolled > input.sizes().last(rank())[axis];
    const int64_t looped = is_clipped ? kClipped : 0;
    const int64_t last_start = (sizes.last(rank())[axis] - 1) * stride[axis];
    const bool stays_inside =
        padding[axis] == 0 && reach(axis) <= input.sizes().last(rank())[axis] - last_start;
    launch.position(steps).option(unrolled ? size[axis] : looped).option(stays_inside ? 1 : 0);
    launch.parameter(size[axis]).parameter(padding[axis]).parameter(dilation[axis]);
  }
  return launch;
}

Shape Window::overlaps() const {
  Shape counts;
  for (size_t axis = 0; axis < rank(); ++axis)
    counts.push_back((reach(axis) - 1) / stride[axis] + 1);
  return counts;
}

Launch& Window::add_cover_to(Launch&& launch, const Tensor& pooled, Ints input_sizes) const {
  const Shape counts = overlaps();
  const bool unrolled = element_count(counts) <= kLargestUnrolled;
  launch.indexed_input(pooled, last_axes(pooled, rank())).option(size.ssize());
  for (size_t axis = 0; axis < rank(); ++axis) {
    const auto step = static_cast<uint64_t>(stride[axis]);
    launch.coordinate(static_cast<int64_t>(input_sizes.size() - rank() + axis));
    launch.option(unrolled ? counts[axis] : 0);
    launch.option(std::has_single_bit(step) ? std::countr_zero(step) : -1);
    launch.parameter(reach(axis)).parameter(stride[axis]).parameter(padding[axis]);
    launch.parameter(input_sizes.last(rank())[axis]).parameter(counts[axis]);
  }
  return launch;
}

Exprs fold_box(Span<Expr> sizes, Span<Expr> initial, const FoldStep& step) {
  Exprs point;
  return fold_from(point, sizes, initial, step);
}

WindowTrace::WindowTrace(Trace& t) : t_(t), rank_(static_cast<int>(t.option(0))) {
  for (int axis = 0; axis < rank_; ++axis) {
    const int64_t unrolled_size = t.option(1 + 2 * axis);
    sizes_.push_back(unrolled_size > 0 ? Expr(unrolled_size) : t.parameter(3 * axis));
    paddings_.push_back(t.parameter(3 * axis + 1));
    dilations_.push_back(t.parameter(3 * axis + 2));
    starts_.push_back(t.position(axis) - paddings_.back());
  }
}

Exprs WindowTrace::fold(Span<Expr> initial, const Step& step, bool backwards) const {
  return fold_from({}, {.value = {}, .is_inside = true, .place = {}}, initial, step, backwards);
}

// Each axis's work is traced outside the loops of the later ones.
Exprs WindowTrace::fold_from(const Exprs& indices, const Element& element, Span<Expr> initial,
                             const Step& step, bool backwards) const {
  const auto axis = static_cast<int>(indices.size());
  if (axis == rank_) {
    return step({t_.input_at(0, indices, element.is_inside), element.is_inside, element.place},
                initial);
  }
  const Expr size = t_.input_size(0, axis);
  const bool is_clipped = t_.option(1 + 2 * axis) == kClipped;
  const Expr& steps = is_clipped ? size : sizes_[axis];
  return fold_box({steps}, initial, [&](Span<Expr> point, Span<Expr> values) {
    Expr number = backwards ? steps - 1 - point[0] : point[0];
    if (is_clipped) {
      number = number + where(starts_[axis] < 0, (-starts_[axis] - 1) / dilations_[axis] + 1, 0);
    }
    const Expr index = starts_[axis] + number * dilations_[axis];
    Expr is_inside = element.is_inside;
    if (t_.option(2 + 2 * axis) == 0) {
      const Expr is_on_axis = index >= 0 && index < size;
      is_inside = is_inside.is_literal() ? is_on_axis : is_inside && is_on_axis;
    }
    if (is_clipped) is_inside = is_inside && number < sizes_[axis];
    Exprs longer(indices);
    longer.push_back(index);
    return fold_from(longer,
                     {.value = {},
                      .is_inside = is_inside,
                      .place = axis == 0 ? index : element.place * size + index},
                     values, step, backwards);
  });
}

Expr WindowTrace::count(bool with_padding) const {
  Expr count = 1;
  for (int axis = 0; axis < rank_; ++axis) {
    count = count * count_inside(starts_[axis], sizes_[axis], t_.input_size(0, axis),
                                 with_padding ? paddings_[axis] : 0);
  }
  return count;
}

CoverTrace::CoverTrace(Trace& t) : t_(t), rank_(static_cast<int>(t.option(0))) {}

Expr CoverTrace::sum(const Term& term) const {
  Exprs counts, padded, lasts;
  for (int axis = 0; axis < rank_; ++axis) {
    const int64_t unrolled = t_.option(1 + 2 * axis);
    const int64_t shift = t_.option(2 + 2 * axis);
    counts.push_back(unrolled != 0 ? Expr(unrolled) : parameter(axis, kOverlaps));
    padded.push_back(t_.position(axis) + parameter(axis, kPadding));
    lasts.push_back(shift >= 0 ? padded.back() >> shift : padded.back() / parameter(axis, kStride));
    if (unrolled == 0) {  // A huge window has far more overlaps than there are places.
      counts.back() = minimum(counts.back(), t_.input_size(0, axis));
      lasts.back() = minimum(lasts.back(), t_.input_size(0, axis) - 1);
    }
  }
  const Expr zero = constant(0, t_.input_dtype(0));
  return fold_box(counts, {zero}, [&](Span<Expr> point, Span<Expr> total) {
    Exprs window;
    Expr is_window = true;
    for (int axis = 0; axis < rank_; ++axis) {
      const Expr index = lasts[axis] + (point[axis] + 1 - counts[axis]);
      const Expr distance = padded[axis] - index * parameter(axis, kStride);
      is_window = is_window && (index >= 0 && index < t_.input_size(0, axis) &&
                                distance < parameter(axis, kReach));
      window.push_back(index);
    }
    return Exprs{total[0] + term(window, is_window)};
  })[0];
}

Expr CoverTrace::place() const {
  Expr place = t_.position(0);
  for (int axis = 1; axis < rank_; ++axis) {
    place = place * parameter(axis, kInputSize) + t_.position(axis);
  }
  return place;
}

Expr CoverTrace::count(Span<Expr> window, bool with_padding) const {
  Expr count = 1;
  for (int axis = 0; axis < rank_; ++axis) {
    const Expr padding = parameter(axis, kPadding);
    count = count * count_inside(window[axis] * parameter(axis, kStride) - padding,
                                 parameter(axis, kReach), parameter(axis, kInputSize),
                                 with_padding ? padding : 0);
  }
  return count;
}

}  // namespace tenon
