// A convolution and its two gradients: by a plugin's primitive, or else by columns.
#pragma once

#include "pooling/window.h"

namespace tenon {

// Checked arguments. The input has a batch axis, and the bias may be undefined.
struct Convolution {
  Tensor input;
  Tensor weight;
  Tensor bias;
  Window window;
  int64_t groups;
};

// Each result is contiguous or channels-last, and its sizes say how many places there are.
void convolve(const Convolution& convolution, const Tensor& result);
// Also the gradient of a convolution's input, from that of its result.
void convolve_transposed(const Convolution& convolution, const Tensor& result);
// Reads only the convolution's input, window and groups. The batch is not empty.
void write_weight_gradient(const Convolution& convolution, const Tensor& grad_output,
                           const Tensor& result);

}  // namespace tenon
