// Exponentials, powers and square roots of matrices, and the polar decomposition.
#include <tenon/promotion.h>

#include <cmath>

#include "batches.h"

namespace tenon {
namespace {

void require_any_square(const Tensor& a) {
  require(a.dim() >= 2 && a.size(-2) == a.size(-1), "expected square matrices, but got {}", a);
}

// Taylor's series, to a degree that is a multiple of 4: Horner's rule in x^4, on cubics in x.
Tensor exponential_series(const Tensor& x, int degree) {
  const Tensor x2 = matmul(x, x);
  const Tensor x3 = matmul(x2, x);
  const Tensor x4 = matmul(x2, x2);
  const auto coefficient = [](int power) { return 1 / std::tgamma(power + 1); };
  Tensor total;
  for (int first = degree - 4; first >= 0; first -= 4) {
    const Tensor higher = total.defined() ? matmul(total, x4) : x4;
    Launch launch(x.sizes());
    launch.input(x).input(x2).input(x3).input(higher).coordinate(-2).coordinate(-1);
    for (int power = first; power < first + 4; ++power) launch.parameter(coefficient(power));
    launch.parameter(total.defined() ? 1 : coefficient(degree));
    total = new_empty(x, x.sizes());
    launch.output(total).map("matrix_exp", [](Trace& t) {
      const DType part = real_dtype(t.output_dtype(0));
      Expr terms = t.parameter(4, part) * t.input(3);
      for (int i = 2; i >= 0; --i) terms = terms + t.parameter(i + 1, part) * t.input(i);
      t.output(0, terms + where(t.position(0) == t.position(1), t.parameter(0, part), 0));
    });
  }
  return total;
}

// exp(a) is exp(a / 2^s), squared s times. Each matrix has its own s, since squaring loses
// accuracy.
Tensor exponentiate(const Tensor& a) {
  require_any_square(a);
  require_dtype(a.dtype(), kFloats | kComplexes);
  if (a.numel() == 0 || a.size(-1) == 1) return exp(contiguous(a));
  if (is_half(a.dtype())) return to(exponentiate(to(a, DType::Float32)), a.dtype());
  // Up to these norms, the series' remainder is below the rounding error.
  const bool is_double = real_dtype(a.dtype()) == DType::Float64;
  const int degree = is_double ? 24 : 16;
  const double reach = is_double ? 2.2 : 2.4;
  const Tensor norms = linalg_matrix_norm(a, 1, {-2, -1}, true);
  const Tensor squarings = clamp_min(ceil(log2(norms / reach)), 0);
  Tensor result = exponential_series(a * exp2(-squarings), degree);
  // Where the norm isn't finite, the result is NaN already.
  const auto most = amax(nan_to_num(squarings, 0, 0)).item<int64_t>();
  for (int64_t done = 0; done < most; ++done) {
    const Tensor squared = matmul(result, result);
    result = squarings.numel() == 1 ? squared : where(squarings > done, squared, result);
  }
  return result;
}

// The exponential of [[X, E], [0, X]] has, beside exp(X), its derivative along E.
Tensor exponential_gradient(const Tensor& a, const Tensor& grad) {
  require_any_square(a);
  require(grad.sizes() == a.sizes(), "the gradient is {}, but self is {}", grad, a);
  const int64_t n = a.size(-1);
  const Tensor x = adjoint_of(a);
  const Tensor blocks = cat({cat({x, grad}, -1), constant_pad_nd(x, {n, 0})}, -2);
  return narrow(narrow(linalg_matrix_exp(blocks), -2, 0, n), -1, n, n);
}

Tensor power(const Tensor& a, int64_t exponent) {
  require_any_square(a);
  if (exponent == 1) return clone(a, MemoryFormat::Contiguous);
  // By way of a clone, so that the result has a gradient, though it is zero.
  if (exponent == 0) return copy_(clone(a, MemoryFormat::Contiguous), identity_like(a));
  Tensor base = exponent < 0 ? linalg_inv(a) : a;
  Tensor result;
  const auto bits = static_cast<uint64_t>(exponent);
  for (uint64_t rest = exponent < 0 ? -bits : bits; rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result = result.defined() ? matmul(result, base) : base;
    if (rest > 1) base = matmul(base, base);
  }
  return result;
}

Tensor hermitian_part(const Tensor& a) { return contiguous((a + adjoint_of(a)) * 0.5); }

Tensor square_root(const Tensor& a) {
  const auto [values, v] = linalg_eigh(a);
  return hermitian_part(matmul(scale_columns(v, sqrt(clamp_min(values, 0))), adjoint_of(v)));
}

// The gradient of H^2, among Hermitian matrices, from that of H: the X with H X + X H = grad.
Tensor square_root_gradient(const Tensor& grad, const Tensor& root) {
  const auto solve = [values_and_v = linalg_eigh(detach(root))](const Tensor& right) {
    const auto& [values, v] = values_and_v;
    const Tensor sums = unsqueeze(values, -1) + unsqueeze(values, -2);
    return matmul(matmul(v, matmul(matmul(adjoint_of(v), right), v) / sums), adjoint_of(v));
  };
  const Tensor right = hermitian_part(grad);
  Tensor x = solve(right);
  // Eigenvectors have no derivative where eigenvalues repeat, but X has. Each step of refinement
  // changes no value, and makes one more derivative with respect to H exact.
  constexpr int kExactOrders = 3;
  for (int order = 0; order < kExactOrders && wants_gradient(root); ++order) {
    const Tensor change = root - detach(root);
    x = solve(right - matmul(change, x) - matmul(x, change));
  }
  return x;
}

TensorPair polar_factors(const Tensor& a) {
  require_matrices(a);
  require(a.size(-2) >= a.size(-1), "{} has more columns than rows", a);
  const auto [u, s, vh] = _linalg_svd(a);
  return {matmul(u, vh), hermitian_part(matmul(scale_columns(adjoint_of(vh), s), vh))};
}

// H is the square root of A^H A, and U is A H^-1.
Tensor polar_gradient(const Tensor& for_u, const Tensor& for_h, const Tensor& u, const Tensor& h) {
  const Tensor direct = matmul(for_u, std::get<0>(linalg_inv_ex(h)));
  const Tensor for_square = square_root_gradient(for_h - matmul(adjoint_of(u), direct), h);
  return direct + matmul(u, matmul(h, 2 * for_square));
}

}  // namespace

void define_matrix_functions(Definitions& d) {
  d.define("linalg_matrix_exp", exponentiate)
      .data_dependent()
      .derivative("self <- self, grad", exponential_gradient)
      .samples(R"(
    t[3,3]:-0.5..0.5
    t[3,4,4]:-1..1
    t[2,1,1]
    t[0,0]
    !t[3,2])");
  d.alias("matrix_exp", "linalg_matrix_exp");
  d.define("matrix_exp_backward", exponential_gradient)
      .data_dependent()
      .samples("t[2,3,3]:-0.5..0.5, t[2,3,3]:-0.5..0.5");
  d.define("linalg_matrix_power", power).samples(R"(
    t[2,3,3]:-1..2, 5
    t[3,3], 0
    t[3,3], 1
    t[3,3], -1
    t[2,2]:{2,1,-1,3}, -4
    !t[3,2], 2)");
  d.alias("matrix_power", "linalg_matrix_power");
  d.define("linalg_matrix_sqrth", square_root)
      .derivative("self <- grad, result", square_root_gradient)
      .samples(R"(
    t[3,3]:{4,1,-1,1,5,2,-1,2,6}
    t[2,2,2]:{2,0,0,2,4,1-2j,1+2j,5}
    t[0,0]
    !t[3,2])");
  d.define("linalg_polar", polar_factors)
      .derivative("A <- grad, grad1, result, result1", polar_gradient)
      .samples("t[2,4,3]\n t[2,2]:{0,1,-1,0}\n t[2,0]\n !t[3,4]");
}

}  // namespace tenon
