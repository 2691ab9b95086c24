// Determinants and their logarithms, from the diagonal of U.
#include <limits>

#include "batches.h"

namespace tenon {
namespace {

// The transpose has the same determinant, and here it needs no reordering. PyTorch does the same.
TensorTriple factors_of(const Tensor& a) {
  require_square(a);
  const bool turned = a.is_contiguous() && !is_complex(a.dtype());
  return linalg_lu_factor_ex(turned ? transposed_matrices(a) : a);
}

Launch over_diagonal(const Tensor& lu, const Tensor& pivots) {
  Launch launch(pivots.sizes(), axis_bit(pivots.dim() - 1));
  launch.input(diagonal_of(lu)).input(pivots).coordinate(-1);
  return launch;
}

// Each swap of two rows changes the sign.
Expr signed_pivot(Trace& t) {
  return where(t.input(1) == t.position(0) + 1, t.input(0), -t.input(0));
}

TensorTriple determinant(const Tensor& a) {
  const auto [lu, pivots, info] = factors_of(a);
  const Tensor result = new_empty(a, batch_of(a));
  over_diagonal(lu, pivots).row_output(result).reduce("det", [](Trace& t) {
    t.output(0, t.prod(signed_pivot(t)));
  });
  return {result, lu, pivots};
}

TensorQuadruple sign_and_logarithm(const Tensor& a) {
  const auto [lu, pivots, info] = factors_of(a);
  const Tensor sign = new_empty(a, batch_of(a));
  const Tensor logarithm = new_empty(a, batch_of(a), {.dtype = real_dtype(a.dtype())});
  over_diagonal(lu, pivots).row_output(sign).row_output(logarithm).reduce("slogdet", [](Trace& t) {
    const Expr x = signed_pivot(t);
    const Expr size = abs(x);
    const Expr unit = is_complex(x.type())
                          ? where(size == 0, 0, complex(real(x) / size, imag(x) / size))
                          : cast(x > 0, x.type()) - cast(x < 0, x.type());
    const Expr product = t.prod(unit);
    const Expr total = t.sum(log(size));
    t.output(0, product);
    t.output(1, total);
  });
  return {sign, logarithm, lu, pivots};
}

Tensor for_each_element(const Tensor& x) { return unsqueeze(unsqueeze(x, -1), -1); }

Tensor times_inverse_adjoint(const Tensor& scale, const Tensor& a) {
  return for_each_element(scale) * adjoint_of(std::get<0>(linalg_inv_ex(a)));
}

// The cofactors. With no inverse they come from the singular values: each one's is the product of
// the others.
Tensor determinant_gradient(const Tensor& grad, const Tensor& a, const Tensor& det) {
  if (a.size(-1) <= 1) return expand(for_each_element(grad), a.sizes());
  if (has_values(a) && !any(det == 0).item<bool>()) {
    return times_inverse_adjoint(grad * conjugated(det), a);
  }
  const auto [u, s, vh] = _linalg_svd(a);
  const Tensor own = eye(a.size(-1), {.dtype = DType::Bool, .device = a.device()});
  const Tensor others = prod(where(own, 1, unsqueeze(s, -2)), -1);
  return for_each_element(grad * conjugated(linalg_det(u) * linalg_det(vh))) *
         matmul(scale_columns(u, others), vh);
}

Tensor logarithm_gradient(const Tensor& for_sign, const Tensor& for_logarithm, const Tensor& a,
                          const Tensor& sign) {
  if (!is_complex(a.dtype())) return times_inverse_adjoint(for_logarithm, a);
  return times_inverse_adjoint(complex(for_logarithm, imag(for_sign * conj(sign))), a);
}

Tensor log_determinant(const Tensor& a) {
  const auto [sign, logarithm] = linalg_slogdet(a);
  if (is_complex(a.dtype())) return log(sign) + logarithm;
  return where(sign == -1, std::numeric_limits<double>::quiet_NaN(), logarithm);
}

}  // namespace

void define_determinants(Definitions& d) {
  constexpr const char* kSamples = R"(
    t[4,3,3]
    t[1,1]
    float32[2,2]:{1,2,2,4}
    t[2,0,0]
    !t[3,2])";
  d.define("_linalg_det", determinant)
      .derivative("A <- grad, A, result", determinant_gradient)
      .samples(kSamples);
  d.define("linalg_det", [](const Tensor& a) {
     return std::get<0>(_linalg_det(a));
   }).samples("t[2,3,3]");
  d.alias("det", "linalg_det");
  d.define("_linalg_slogdet", sign_and_logarithm)
      .derivative("A <- grad, grad1, A, result", logarithm_gradient)
      .samples(kSamples);
  d.define("linalg_slogdet", [](const Tensor& a) {
     const auto [sign, logarithm, lu, pivots] = _linalg_slogdet(a);
     return TensorPair(sign, logarithm);
   }).samples("t[2,3,3]");
  d.alias("slogdet", "linalg_slogdet");
  d.define("logdet", log_determinant).samples(kSamples);
}

}  // namespace tenon
