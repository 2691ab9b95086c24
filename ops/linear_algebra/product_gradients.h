// The gradients of a product's factors, as operator calls.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

// For `matmul(a, b)`. Of the factor in question only the sizes and strides are read: the gradient
// of a transposed matrix is transposed too. Broadcast batch axes may be left to sum over.
Tensor left_factor_gradient(const Tensor& grad, const Tensor& a, const Tensor& b);
Tensor right_factor_gradient(const Tensor& grad, const Tensor& a, const Tensor& b);

// For `linear(input, weight)`.
Tensor linear_input_gradient(const Tensor& grad, const Tensor& weight);
Tensor linear_weight_gradient(const Tensor& grad, const Tensor& input);

// The gradient of a term, from that of the term times a coefficient.
Tensor unscaled_gradient(const Tensor& grad, const Scalar& coefficient);

}  // namespace tenon
