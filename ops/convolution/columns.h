// Convolutions as a matrix product and a map, for any device and dtype.
#pragma once

#include "passes.h"

namespace tenon {

// The columns are [batch, channels, window..., places...].
void gather_columns(const Tensor& columns, const Tensor& input, const Window& window);

// The defaults of the three passes.
void convolve_by_columns(const Convolution& convolution, const Tensor& result);
void convolve_transposed_by_columns(const Convolution& convolution, const Tensor& result);
void write_weight_gradient_by_columns(const Convolution& convolution, const Tensor& grad_output,
                                      const Tensor& result);

}  // namespace tenon
