// A = L L^H, or U^H U, and the solves that use it.
#include "batches.h"

namespace tenon {
namespace {

TensorPair factor(const Tensor& a, bool upper, bool check_errors) {
  require_square(a);
  const Tensor lower = new_matrices(a, a.size(-1), a.size(-1));
  const Tensor info = new_info(a);
  // The transpose of a Hermitian matrix is U^T conj(U).
  factorize(TENON_FACTOR_CHOLESKY, {upper ? transposed_matrices(a) : a}, {lower, info});
  if (check_errors) require_success(info, Fault::NotPositiveDefinite);
  return {triangle_of(upper ? transposed_matrices(lower) : lower, upper), info};
}

// Among Hermitian matrices.
Tensor factor_gradient(const Tensor& grad, const Tensor& result, bool upper) {
  const Tensor l = upper ? adjoint_of(result) : result;
  const Tensor half = tril(matmul(adjoint_of(l), upper ? adjoint_of(grad) : grad)) * 0.5;
  const Tensor mirrored = half + adjoint_of(tril(half, -1));
  return linalg_solve_triangular(l, linalg_solve_triangular(adjoint_of(l), mirrored, true), false,
                                 false);
}

Tensor solve_factored(const Tensor& b, const Tensor& triangle, bool upper) {
  system_batch(triangle, b);
  const Tensor l = upper ? adjoint_of(triangle) : triangle;
  return linalg_solve_triangular(adjoint_of(l), linalg_solve_triangular(l, b, false), true);
}

// From the gradient of the matrix that was factored.
Tensor triangle_gradient(const Tensor& grad, const Tensor& triangle, bool upper) {
  const Tensor both = grad + adjoint_of(grad);
  return upper ? matmul(triangle, both) : matmul(both, triangle);
}

TensorPair solve_gradients(const Tensor& grad, const Tensor& triangle, const Tensor& x, bool upper,
                           Span<bool> needs) {
  const Tensor for_b = cholesky_solve(grad, triangle, upper);
  if (!needs[1]) return {for_b, {}};
  return {for_b, triangle_gradient(coefficient_gradient(for_b, x, true), triangle, upper)};
}

Tensor invert(const Tensor& triangle, bool upper) {
  require_square(triangle);
  require_success(to(any(diagonal_of(triangle) == 0, -1), DType::Int32), Fault::Singular);
  return solve_factored(transposed_matrices(identity_like(triangle)), triangle, upper);
}

Tensor inverse_gradient(const Tensor& grad, const Tensor& triangle, const Tensor& x, bool upper) {
  return triangle_gradient(coefficient_gradient(matmul(x, grad), x, true), triangle, upper);
}

}  // namespace

void define_cholesky(Definitions& d) {
  d.define("linalg_cholesky_ex", factor)
      .derivative("self <- grad, result, upper", factor_gradient)
      .samples(R"(
    t[3,3]:{4,1,-1,1,5,2,-1,2,6}
    t[2,2,2]:{4,1,9,5,2,-1,9,3}, upper=True
    t[2,2]:{4,1-2j,1+2j,5}, upper=True
    t[2,0,0]
    !t[2,2]:{1,2,2,1}, check_errors=True
    !t[2,3])");
  d.define("linalg_cholesky", [](const Tensor& a, bool upper) {
     return std::get<0>(linalg_cholesky_ex(a, upper, true));
   }).samples("t[2,2]:{4,1,1,5}\n !t[2,2]:{1,2,2,1}\n !float32[2,2]:{1,0,nan,1}");
  d.alias("cholesky", "linalg_cholesky");
  d.define("cholesky_solve", solve_factored)
      .derivative("self, input2 <- grad, input2, result, upper, needs", solve_gradients)
      .samples(R"(
    t[3,2], t[2,3,3]:1..2
    t[2,3,1], t[3,3]:1..2, True
    !t[2,2], t[3,3])");
  d.define("_cholesky_solve_helper", solve_factored).samples("t[2,3,2], t[2,3,3]:1..2, True");
  d.define("cholesky_inverse", invert)
      .derivative("self <- grad, self, result, upper", inverse_gradient)
      .samples(R"(
    t[3,3]:{2,0,0,1,3,0,-1,2,2}
    t[2,2,2]:{2,1,9,3,1,-1,9,2}, True
    t[2,2]:{2,0,1+1j,3}
    !t[2,2]:{1,0,1,0})");
}

}  // namespace tenon
