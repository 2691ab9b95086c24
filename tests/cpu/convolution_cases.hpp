// Convolution problems, and their answers.
#pragma once

#include "../../conformance/cases/convolution.hpp"
#include "product_runner.hpp"

namespace tenon::testing {

// Small integers in square images, with channels-last activations and "same" padding.
inline Product image_convolution(Random& random, int64_t batch, int64_t channels, int64_t filters,
                                 int64_t side, int64_t window, int64_t groups = 1) {
  Product product;
  product.options = {.primitive = TENON_CONVOLUTION,
                     .b_is_constant = 1,
                     .threads = 2,
                     .groups = groups,
                     .stride = {1, 1},
                     .padding = {window / 2, window / 2},
                     .dilation = {1, 1}};
  const Sizes input = {batch, channels, side, side};
  const Sizes weights = {filters, channels / groups, window, window};
  const Sizes result = convolved_sizes(product.options, input, weights);
  product.operands = {
      GuardedArray(TENON_FLOAT32, input, channels_last_strides(input)).fill_small_integers(random),
      GuardedArray(TENON_FLOAT32, weights).fill_small_integers(random),
      GuardedArray(TENON_FLOAT32, result, channels_last_strides(result))};
  return product;
}

template <int32_t kPrimitive>
Product random_convolution(Random& random, tenon_dtype dtype, tenon_dtype result_dtype) {
  Product product;
  tenon_problem& options = product.options;
  options.primitive = kPrimitive;
  options.b_is_constant = between(random, 0, 1);
  options.threads = static_cast<int32_t>(between(random, 1, 2));
  const bool depthwise = between(random, 0, 4) == 0;
  options.groups =
      depthwise ? between(random, 2, 20) : std::max<int64_t>(between(random, -2, 3), 1);
  const auto per_group = [&] { return depthwise ? 1 : between(random, 1, 20); };
  Sizes filters = {options.groups * per_group(), per_group()};
  Sizes input = {between(random, 1, 3), options.groups * filters[1]};
  const int64_t axes = between(random, 1, 3);
  for (int64_t axis = 0; axis < axes; ++axis) {
    options.stride[axis] = between(random, 1, 3);
    options.padding[axis] = std::max<int64_t>(between(random, -1, 2), 0);
    options.dilation[axis] = std::max<int64_t>(between(random, -1, 2), 1);
    filters.push_back(between(random, 1, 3));
    input.push_back((filters.back() - 1) * options.dilation[axis] + between(random, 1, 12 / axes));
  }
  const auto add = [&](tenon_dtype element, const Sizes& sizes) -> GuardedArray& {
    return product.operands.emplace_back(element, sizes,
                                         between(random, 0, 2) == 0
                                             ? channels_last_strides(sizes)
                                             : random_strides(random, sizes, false));
  };
  const auto [a, b, result] = operand_sizes(kPrimitive, options, input, filters);
  add(dtype, a).fill_small_integers(random);
  add(dtype, b).fill_small_integers(random);
  add(result_dtype, result);
  return product;
}

// Leaves out the epilogue.
inline GuardedArray reference_convolution(const Product& product) {
  return convolve(product.options.primitive, product.options, product.operands[0],
                  product.operands[1], product.operands.back());
}

}  // namespace tenon::testing
