// Convolution problems, and their answers.
#pragma once

#include "../../conformance/cases/convolution.hpp"
#include "../cpu/product_runner.hpp"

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

// Leaves out the epilogue.
inline GuardedArray reference_convolution(const Product& product) {
  return convolve(product.options.primitive, product.options, product.operands[0],
                  product.operands[1], product.operands.back());
}

}  // namespace tenon::testing
