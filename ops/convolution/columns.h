// Convolutions as a matrix product and a map, for any device and dtype.
#pragma once

#include "passes.h"

namespace tenon {

// The columns are [batch, channels, window..., places...].
void gather_columns(const Tensor& columns, const Tensor& input, const Window& window);
// Adds up overlapping windows. The columns are [batch, groups, places..., window..., the filters of
// a group], and the bias may be undefined.
void sum_columns(const Tensor& result, const Tensor& columns, const Window& window,
                 const Tensor& bias);

// The defaults of the three passes.
void convolve_by_columns(const Convolution& convolution, const Tensor& result);
void convolve_transposed_by_columns(const Convolution& convolution, const Tensor& result);
void write_weight_gradient_by_columns(const Convolution& convolution, const Tensor& grad_output,
                                      const Tensor& result);

}  // namespace tenon
