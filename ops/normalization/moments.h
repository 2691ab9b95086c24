// What normalising by a mean and a variance needs.
#pragma once

#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "widened.h"

namespace tenon {

struct Moments {
  Expr mean;
  Expr deviation;  // Of this element from the mean.
  Expr squares;    // The sum of the squared deviations.
};

// Two stages of a reduce, so that a large mean cancels nothing.
inline Moments moments(Trace& t, const Expr& x, const Expr& count) {
  const Expr mean = t.sum(x) / count;
  const Expr deviation = x - mean;
  return {mean, deviation, t.sum(deviation * deviation)};
}

// The sums of two real values, in one stage.
inline Exprs sum_both(Trace& t, const Expr& a, const Expr& b) {
  const DType type = common_type(a, b);
  return t.combine({cast(a, type), cast(b, type)}, {0, 0},
                   [](Span<Expr> x, Span<Expr> y) { return Exprs{x[0] + y[0], x[1] + y[1]}; });
}

// Either of the weight and the bias may be undefined.
inline Expr affine(const Expr& x, const Expr& weight, const Expr& bias) {
  if (!weight.defined()) return bias.defined() ? x + bias : x;
  return bias.defined() ? fma(x, weight, bias) : x * weight;
}

// Such a launch needs a tag of its own: its inputs look like those of one with only a weight.
inline bool is_bias_only(const Tensor& weight, const Tensor& bias) {
  return bias.defined() && !weight.defined();
}

// Checks that the parameters that are defined have these sizes and one dtype, which it returns. It
// is the input's, or float32 for a half type.
inline DType parameter_dtype(const Tensor& input, Ints sizes, Tensors parameters) {
  require_dtype(input.dtype(), kFloats);
  std::optional<DType> dtype;
  for (const Tensor& parameter : parameters) {
    if (!parameter.defined()) continue;
    require(parameter.sizes() == sizes,
            "weights, biases and statistics must have sizes {}, but one is {}", sizes, parameter);
    if (!dtype) dtype = parameter.dtype();
    require<TypeError>(
        parameter.dtype() == *dtype &&
            (*dtype == input.dtype() || *dtype == compute_dtype(input.dtype())),
        "weights, biases and statistics must share a dtype that suits {}, but one is {}", input,
        parameter);
  }
  return dtype.value_or(input.dtype());
}

inline Shape axes_in(Axes axes, int64_t rank) {
  Shape list;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (has_axis(axes, axis)) list.push_back(axis);
  }
  return list;
}

inline Axes trailing_axes(const Tensor& input, Ints normalized_shape) {
  const int64_t first = input.dim() - normalized_shape.ssize();
  require(!normalized_shape.empty() && first >= 0 && input.sizes().from(first) == normalized_shape,
          "normalized_shape is {}, but must be one or more of the last sizes of {}",
          normalized_shape, input);
  return axis_range(first, input.dim());
}

inline void require_rms_arguments(const Tensor& input, Ints normalized_shape,
                                  const Tensor& weight) {
  require_dtype(input.dtype(), kFloats | kComplexes);
  require(!weight.defined() || weight.sizes() == normalized_shape,
          "weight must have sizes {}, but is {}", normalized_shape, weight);
}

inline void require_channels(const Tensor& input) {
  require(input.dim() >= 2, "input needs axes for the batch and the channels, but is {}", input);
}

inline Axes all_but_channels(const Tensor& input) {
  return axis_bit(0) | axis_range(2, input.dim());
}

inline void require_groups(const Tensor& input, int64_t groups) {
  require(input.dim() >= 2 && groups > 0 && input.size(1) % groups == 0,
          "the channels of {} can't be split into {} groups", input, groups);
  require(element_count(input.sizes().from(1)) > 0, "each sample of {} is empty", input);
}

inline void require_group_sizes(const Tensor& input, int64_t batch, int64_t channels,
                                int64_t places) {
  require(input.dim() >= 2 && input.size(0) == batch && input.size(1) == channels &&
              element_count(input.sizes().from(2)) == places,
          "N, C and HxW are {}, {} and {}, but input is {}", batch, channels, places, input);
}

// Splits the channels, which are axis `axis`, into groups, and pads the sizes with ones to `rank`.
inline Tensor grouped_channels(const Tensor& tensor, size_t axis, int64_t groups, int64_t rank) {
  if (!tensor.defined()) return tensor;
  Shape sizes(tensor.sizes());
  Shape strides(tensor.strides());
  sizes[axis] /= groups;
  strides.insert(axis, strides[axis] * sizes[axis]);
  sizes.insert(axis, groups);
  sizes.resize(rank, 1);
  strides.resize(rank, 1);
  return tensor.view_with(sizes, strides, tensor.storage_offset());
}

}  // namespace tenon
