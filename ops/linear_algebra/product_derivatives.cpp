// The gradients of the products with a matrix. Each is a product too, with no copy made for it.
#include <tenon/definitions.h>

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

// For `matmul(a, b)`. Of the factor in question only the sizes and strides are read: the gradient
// of a transposed matrix is transposed too. Broadcast batch axes may be left to sum over.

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

// The result may be wider than the factors.
template <auto Gradient>
Tensor term_gradient(const Tensor& grad, const Tensor& a, const Tensor& b, const Scalar& alpha) {
  const Tensor narrowed = grad.dtype() == a.dtype() ? grad : to(grad, a.dtype());
  return unscaled_gradient(Gradient(narrowed, a, b), alpha);
}

template <auto Gradient>
Tensor plain_gradient(const Tensor& grad, const Tensor& a, const Tensor& b) {
  return term_gradient<Gradient>(grad, a, b, 1);
}

void require_gradient(const Tensor& grad, const Tensor& result) {
  require(grad.sizes() == result.sizes(), "the gradient is {}, but the result is {}", grad, result);
}

Tensor on_meta(const Tensor& x) { return Tensor::allocate(x.sizes(), x.dtype(), Device::meta()); }

std::tuple<Tensor, Tensor> matmul_gradients(const Tensor& grad, const Tensor& a, const Tensor& b,
                                            Span<bool> mask) {
  require_gradient(grad, matmul(on_meta(a), on_meta(b)));
  require(mask.size() == 2, "the mask must have two values");
  return {mask[0] ? sum_to_size(left_factor_gradient(grad, a, b), a.sizes()) : Tensor(),
          mask[1] ? sum_to_size(right_factor_gradient(grad, a, b), b.sizes()) : Tensor()};
}

std::tuple<Tensor, Tensor, Tensor> linear_gradients(const Tensor& input, const Tensor& grad,
                                                    const Tensor& weight, Span<bool> mask) {
  require_rank(weight, 2, "weight");
  require_gradient(grad, linear(on_meta(input), on_meta(weight)));
  require(mask.size() == 3, "the mask must have three values");
  return {mask[0] ? linear_input_gradient(grad, weight) : Tensor(),
          mask[1] ? linear_weight_gradient(grad, input) : Tensor(),
          mask[2] ? sum(rows_of(grad), {0}) : Tensor()};
}

}  // namespace

void define_product_derivatives(Definitions& d) {
  const auto plain = [&](const char* name, const char* left, const char* right) {
    d[name]
        .derivative(left, plain_gradient<left_factor_gradient>)
        .derivative(right, plain_gradient<right_factor_gradient>);
  };
  for (const char* name : {"mm", "mm.dtype", "bmm", "bmm.dtype"}) {
    plain(name, "self <- grad, self.meta, mat2", "mat2 <- grad, self, mat2.meta");
  }
  plain("mv", "self <- grad, self.meta, vec", "vec <- grad, self, vec.meta");
  plain("matmul", "self <- grad, self.meta, other", "other <- grad, self, other.meta");
  const auto added = [&](const char* name, const char* left, const char* right) {
    d[name]
        .derivative("self <- grad, beta", unscaled_gradient)
        .derivative(left, term_gradient<left_factor_gradient>)
        .derivative(right, term_gradient<right_factor_gradient>);
  };
  for (const char* name : {"addmm", "addmm.dtype"}) {
    added(name, "mat1 <- grad, mat1.meta, mat2, alpha", "mat2 <- grad, mat1, mat2.meta, alpha");
  }
  for (const char* name : {"baddbmm", "baddbmm.dtype"}) {
    added(name, "batch1 <- grad, batch1.meta, batch2, alpha",
          "batch2 <- grad, batch1, batch2.meta, alpha");
  }
  added("addmv", "mat <- grad, mat.meta, vec, alpha", "vec <- grad, mat, vec.meta, alpha");
  d["linear"]
      .derivative("input <- grad, weight", linear_input_gradient)
      .derivative("weight <- grad, input", linear_weight_gradient)
      .derivative("bias <- grad", [](const Tensor& grad) { return grad; });

  d.define("matmul_backward", matmul_gradients).samples(R"(
    t[2,3,5], t[3,4], t[2,4,5], [True,True]
    t[2,3], t[2,3,4], t[4], [True,True]
    !t[3,4], t[3,4], t[4,5], [True,True])");
  d.define("linear_backward", linear_gradients).samples(R"(
    t[2,3,4], t[2,3,5], t[5,4], [True,True,True]
    !t[3,4], t[3,4], t[5,4], [True,True,True])");
}

}  // namespace tenon
