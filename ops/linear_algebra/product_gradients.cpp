#include "product_gradients.h"

#include <tenon/generated/functions.h>

#include "product.h"

namespace tenon {
namespace {

bool is_column_major(const Tensor& x) { return x.stride(-2) == 1 && x.stride(-1) > 1; }

// All axes but the last become rows.
Tensor rows_of(const Tensor& x) {
  if (x.dim() == 2) return x;
  return reshape(x, {element_count(x.sizes().first(x.dim() - 1)), x.size(-1)});
}

// x^T y, with the layout asked for.
Tensor crossed(const Tensor& x, const Tensor& y, bool column_major) {
  return column_major ? transposed_matrices(matmul(transposed_matrices(y), x))
                      : matmul(transposed_matrices(x), y);
}

Tensor vector_gradient(const Tensor& grad, const Tensor& rows) {
  if (rows.dim() == 1) return mul(grad, conjugated(rows));
  return matmul(reshape(grad, {grad.numel()}), rows_of(conjugated(rows)));
}

}  // namespace

Tensor left_factor_gradient(const Tensor& grad, const Tensor& a, const Tensor& b) {
  if (b.dim() == 1) return mul(unsqueeze(grad, -1), conjugated(b));
  const Tensor turned = transposed_matrices(b);
  if (a.dim() == 1) return vector_gradient(grad, turned);
  if (a.dim() == 2 && (b.dim() > 2 || is_column_major(a))) {
    return crossed(rows_of(transposed_matrices(grad)), rows_of(conjugated(turned)),
                   is_column_major(a));
  }
  return matmul(grad, conjugated(turned));
}

Tensor right_factor_gradient(const Tensor& grad, const Tensor& a, const Tensor& b) {
  if (b.dim() == 1) return vector_gradient(grad, a);
  if (a.dim() == 1) return mul(unsqueeze(conjugated(a), -1), unsqueeze(grad, -2));
  if (b.dim() > 2) return crossed(conjugated(a), grad, is_column_major(b));
  return crossed(rows_of(conjugated(a)), rows_of(grad), is_column_major(b));
}

Tensor linear_input_gradient(const Tensor& grad, const Tensor& weight) {
  return weight.dim() == 1 ? mul(unsqueeze(grad, -1), conjugated(weight))
                           : matmul(grad, conjugated(weight));
}

Tensor linear_weight_gradient(const Tensor& grad, const Tensor& input) {
  if (grad.dim() < input.dim()) return vector_gradient(grad, input);
  return crossed(rows_of(grad), rows_of(conjugated(input)), false);
}

Tensor unscaled_gradient(const Tensor& grad, const Scalar& coefficient) {
  if (coefficient.equals(1)) return grad;
  return mul(grad, coefficient.imag() == 0
                       ? Scalar(coefficient.real())
                       : Scalar::complex(coefficient.real(), -coefficient.imag()));
}

}  // namespace tenon
