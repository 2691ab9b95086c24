// The shapes of convolutions, and their answers by a plain float64 loop.
#pragma once

#include <array>

#include "guarded_array.hpp"

namespace tenon::conformance {

inline Sizes channels_last_strides(const Sizes& sizes) {
  Sizes order = natural_order(sizes.size());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return strides_in_order(sizes, order);
}

inline Sizes convolved_sizes(const tenon_problem& options, const Sizes& input,
                             const Sizes& filters) {
  Sizes sizes = {input[0], filters[0]};
  for (size_t axis = 0; axis + 2 < input.size(); ++axis) {
    const int64_t reach = (filters[axis + 2] - 1) * options.dilation[axis] + 1;
    sizes.push_back((input[axis + 2] + 2 * options.padding[axis] - reach) / options.stride[axis] +
                    1);
  }
  return sizes;
}

inline Sizes coordinates(int64_t index, const Sizes& sizes) {
  Sizes place(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 0; index /= sizes[axis])
    place[axis] = index % sizes[axis];
  return place;
}

inline std::vector<double> values_of(const GuardedArray& array) {
  std::vector<double> values(array.count());
  for (int64_t index = 0; index < std::ssize(values); ++index) values[index] = array.get(index);
  return values;
}

// Where a primitive has a convolution's input, weights and output, among its a, b and result.
inline std::array<size_t, 3> convolution_roles(int32_t primitive) {
  if (primitive == TENON_CONVOLUTION_INPUT_GRADIENT) return {2, 1, 0};
  if (primitive == TENON_CONVOLUTION_WEIGHT_GRADIENT) return {0, 2, 1};
  return {0, 1, 2};
}

// Returns `result` with its elements filled in. There is no epilogue. Each term of a convolution
// joins three elements, and each of the three primitives adds two of them into the other.
inline GuardedArray convolve(int32_t primitive, const tenon_problem& options, const GuardedArray& a,
                             const GuardedArray& b, GuardedArray result) {
  const auto [images, weights, outputs] = convolution_roles(primitive);
  const std::array sizes{a.sizes, b.sizes, result.sizes};
  const Sizes& input = sizes[images];
  const Sizes& filters = sizes[weights];
  std::array values{values_of(a), values_of(b), std::vector<double>(result.count())};
  const int64_t filter_size = std::ssize(values[weights]) / filters[0];
  std::vector<Sizes> taps(filter_size);
  for (int64_t tap = 0; tap < filter_size; ++tap) taps[tap] = coordinates(tap, filters);

  for (int64_t index = 0; index < std::ssize(values[outputs]); ++index) {
    const Sizes at = coordinates(index, sizes[outputs]);
    const int64_t first_channel = at[1] / (filters[0] / options.groups) * filters[1];
    for (int64_t tap = 0; tap < filter_size; ++tap) {
      int64_t source = at[0] * input[1] + first_channel + taps[tap][1];
      bool inside = true;
      for (size_t axis = 2; axis < input.size(); ++axis) {
        const int64_t place = at[axis] * options.stride[axis - 2] - options.padding[axis - 2] +
                              taps[tap][axis] * options.dilation[axis - 2];
        inside = inside && place >= 0 && place < input[axis];
        source = source * input[axis] + place;
      }
      if (!inside) continue;
      std::array<int64_t, 3> term{};
      term[images] = source;
      term[weights] = at[1] * filter_size + tap;
      term[outputs] = index;
      values[2][term[2]] += values[0][term[0]] * values[1][term[1]];
    }
  }
  for (int64_t index = 0; index < result.count(); ++index) result.set(index, values[2][index]);
  return result;
}

// The sizes of a primitive's a, b and result.
inline std::array<Sizes, 3> operand_sizes(int32_t primitive, const tenon_problem& options,
                                          const Sizes& input, const Sizes& filters) {
  const auto [images, weights, outputs] = convolution_roles(primitive);
  std::array<Sizes, 3> sizes;
  sizes[images] = input;
  sizes[weights] = filters;
  sizes[outputs] = convolved_sizes(options, input, filters);
  return sizes;
}

}  // namespace tenon::conformance
