// Ranks, pseudo-inverses and least squares: all that drops the small singular values.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "batches.h"

namespace tenon {
namespace {

double usual_rtol(const Tensor& a) {
  return epsilon_of(a.dtype()) * static_cast<double>(std::max(a.size(-2), a.size(-1)));
}

void require_operands(const Tensor& a, const Tensor& atol, const Tensor& rtol, bool hermitian) {
  hermitian ? require_square(a) : require_matrices(a);
  for (const Tensor& tolerance : {atol, rtol}) {
    require<TypeError>(!tolerance.defined() || !is_complex(tolerance.dtype()),
                       "a tolerance must be real");
  }
}

// Which of these magnitudes are above both tolerances. With a positive atol, rtol defaults to 0.
Tensor significant(const Tensor& sizes, const Tensor& a, const Tensor& atol, const Tensor& rtol) {
  const Tensor largest = amax(sizes, {-1}, true);
  const Tensor relative = rtol.defined() ? largest * unsqueeze(rtol, -1) : largest * usual_rtol(a);
  if (!atol.defined()) return sizes > relative;
  const Tensor absolute = unsqueeze(atol, -1);
  return sizes >
         (rtol.defined() ? maximum(absolute, relative) : where(absolute > 0, absolute, relative));
}

Tensor rank_of(const Tensor& a, const Tensor& atol, const Tensor& rtol, bool hermitian) {
  require_operands(a, atol, rtol, hermitian);
  if (a.numel() == 0) return new_zeros(a, batch_of(a), {.dtype = DType::Int64});
  const Tensor sizes = hermitian ? abs(linalg_eigvalsh(a)) : linalg_svdvals(a);
  return sum(significant(sizes, a, atol, rtol), {-1});
}

Tensor pseudo_inverse(const Tensor& a, const Tensor& atol, const Tensor& rtol, bool hermitian) {
  require_operands(a, atol, rtol, hermitian);
  if (a.numel() == 0) return new_zeros(a, in_batch(batch_of(a), {a.size(-1), a.size(-2)}));
  const auto inverted = [&](const Tensor& u, const Tensor& s, const Tensor& v) {
    const Tensor scales = where(significant(abs(s), a, atol, rtol), reciprocal(s), 0);
    return matmul(scale_columns(v, scales), adjoint_of(u));
  };
  if (hermitian) {
    const auto [values, v] = linalg_eigh(a);
    return inverted(v, values, v);
  }
  const auto [u, s, vh] = _linalg_svd(a);
  return inverted(u, s, adjoint_of(vh));
}

// At a constant rank. No intermediate is larger than the matrix.
Tensor pseudo_inverse_gradient(const Tensor& grad, const Tensor& a, const Tensor& x) {
  if (a.size(-2) < a.size(-1)) {
    return adjoint_of(pseudo_inverse_gradient(adjoint_of(grad), adjoint_of(a), adjoint_of(x)));
  }
  const Tensor xh = adjoint_of(x);
  const Tensor overlaps = matmul(grad, xh);
  const Tensor out_of_range = matmul(adjoint_of(grad), matmul(x, xh));
  const Tensor in_null_space = adjoint_of(overlaps) - matmul(adjoint_of(overlaps), matmul(x, a));
  return matmul(xh, in_null_space - overlaps) + out_of_range - matmul(a, matmul(x, out_of_range));
}

Tensor tolerance_for(const Tensor& a, std::optional<double> value) {
  if (!value) return {};
  return full({}, *value, {.dtype = real_dtype(a.dtype()), .device = a.device()});
}

// By QR, for a matrix that is far from losing rank; undefined for any other.
Tensor solve_full_rank(const Tensor& a, const Tensor& b, Ints batch, double rcond) {
  const int64_t n = a.size(-1);
  if (a.size(-2) < n || batch_of(a) != batch || batch_of(b) != batch) return {};
  // Beside R, this leaves Q^H b.
  const Tensor both =
      transposed_matrices(cat({transposed_matrices(a), transposed_matrices(b)}, -2));
  const Tensor top = narrow(std::get<0>(geqrf(both)), -2, 0, n);
  const Tensor r = triangle_of(narrow(top, -1, 0, n), true);
  const Tensor inverse = linalg_solve_triangular(r, transposed_matrices(identity_like(r)), true);
  // Times sqrt(n), this is at least the condition number.
  const Tensor condition = amax(linalg_vector_norm(r, 2, {-2}), {-1}) * linalg_matrix_norm(inverse);
  if (!all(condition * (rcond * std::sqrt(static_cast<double>(n))) < 1).item<bool>()) return {};
  return linalg_solve_triangular(r, slice(top, -1, n), true);
}

std::string driver_named(std::optional<std::string_view> given) {
  std::string name(given.value_or("gelsy"));
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  require(name == "gels" || name == "gelsy" || name == "gelsd" || name == "gelss",
          "driver is 'gels', 'gelsy', 'gelsd' or 'gelss', not '{}'", name);
  return name;
}

// The driver decides which results there are. The solution is always the shortest best one.
TensorQuadruple solve_least_squares(const Tensor& a, const Tensor& given,
                                    std::optional<double> given_rcond,
                                    std::optional<std::string_view> given_driver) {
  require_matrices(a);
  require_factors(a, given);
  const bool vectors = is_vectors(a, given);
  const Tensor b = vectors ? unsqueeze(given, -1) : given;
  require(b.dim() == a.dim() && b.size(-2) == a.size(-2),
          "A and B must have one rank and one number of rows, but are {} and {}", a, given);
  const Shape batch = broadcast_sizes(batch_of(a), batch_of(b));
  const std::string driver = driver_named(given_driver);
  const bool with_values = driver == "gelsd" || driver == "gelss";
  const int64_t m = a.size(-2);
  const int64_t n = a.size(-1);
  const DType part = real_dtype(a.dtype());
  double rcond = given_rcond.value_or(usual_rtol(a));
  if (rcond < 0 || driver == "gels") rcond = epsilon_of(part) / 2;

  Tensor x = with_values || a.numel() == 0 ? Tensor() : solve_full_rank(a, b, batch, rcond);
  Tensor rank = new_full(a, batch_of(a), n, {.dtype = DType::Int64});
  Tensor values = left_out(a, part);
  if (!x.defined()) {
    const auto [u, s, vh] = _linalg_svd(a);
    const Tensor kept = s > slice(s, -1, 0, 1) * rcond;
    x = matmul(adjoint_of(vh),
               unsqueeze(where(kept, reciprocal(s), 0), -1) * matmul(adjoint_of(u), b));
    rank = sum(kept, {-1});
    if (with_values) values = s;
  }
  const bool with_residuals =
      m > n && (driver == "gels" || (with_values && all(rank == n).item<bool>()));
  const Tensor residuals =
      with_residuals ? sum(square(abs(matmul(a, x) - b)), {-2}) : left_out(a, part);
  // As LAPACK leaves it: in the first rows of the right-hand sides.
  const Tensor solution =
      copy_(narrow(zero_(new_matrices(x, std::max(m, n), b.size(-1))), -2, 0, n), x);
  return {vectors ? squeeze(solution, -1) : solution, residuals,
          driver == "gels" ? left_out(a, DType::Int64) : rank, values};
}

TensorPair least_squares_gradients(const Tensor& for_x, const Tensor& for_residuals,
                                   const Tensor& a, const Tensor& given, const Tensor& x,
                                   std::optional<double> rcond, Span<bool> needs) {
  const bool vectors = is_vectors(a, given);
  const auto columns = [&](const Tensor& y) { return vectors ? unsqueeze(y, -1) : y; };
  const Tensor b = columns(given);
  const Tensor inverse = linalg_pinv(a, std::nullopt, rcond >= 0 ? rcond : std::nullopt);
  Tensor for_b = matmul(adjoint_of(inverse), columns(for_x));
  Tensor for_a;
  if (needs[0]) for_a = pseudo_inverse_gradient(matmul(columns(for_x), adjoint_of(b)), a, inverse);
  if (for_residuals.defined() && for_residuals.numel() > 0) {
    const Tensor errors = scale_columns(matmul(a, columns(x)) - b, 2 * for_residuals);
    for_b = for_b - errors;
    if (needs[0]) for_a = for_a + matmul(errors, adjoint_of(columns(x)));
  }
  return {for_a, vectors ? squeeze(for_b, -1) : for_b};
}

}  // namespace

void define_least_squares(Definitions& d) {
  using Tolerance = std::optional<double>;
  constexpr const char* kTensorSamples = R"(
    t[2,4,3]
    t[2,3,5], atol=float32[2]:{1,4}
    t[3,3], rtol=float64[]:{0.5}, hermitian=True
    t[2,0,3]
    !t[3,2], hermitian=True
    !t[3,3], atol=complex64[])";
  constexpr const char* kFloatSamples = R"(
    t[3,2]:{1,2,2,4,3,6}
    t[3,4], atol=2
    t[3,4], atol=0.1, rtol=0.5)";
  d.define("linalg_matrix_rank.atol_rtol_tensor", rank_of).no_derivative().samples(kTensorSamples);
  d.define("linalg_matrix_rank.atol_rtol_float", [](const Tensor& a, Tolerance atol, Tolerance rtol,
                                                    bool hermitian) {
     return linalg_matrix_rank(a, tolerance_for(a, atol), tolerance_for(a, rtol), hermitian);
   }).samples(kFloatSamples);
  d.define("linalg_matrix_rank.tol_tensor", [](const Tensor& a, const Tensor& tol, bool hermitian) {
     return linalg_matrix_rank(a, tol, tolerance_for(a, 0), hermitian);
   }).samples("t[2,3,4], float32[2]:{0,4}");
  d.define("linalg_matrix_rank", [](const Tensor& a, double tol, bool hermitian) {
     return linalg_matrix_rank(a, Tolerance(tol), Tolerance(0), hermitian);
   }).samples("t[3,3], 2.5, True");

  d.define("linalg_pinv.atol_rtol_tensor", pseudo_inverse)
      .derivative("self <- grad, self, result", pseudo_inverse_gradient)
      .no_derivative("atol, rtol")
      .samples(kTensorSamples);
  d.define("linalg_pinv.atol_rtol_float", [](const Tensor& a, Tolerance atol, Tolerance rtol,
                                             bool hermitian) {
     return linalg_pinv(a, tolerance_for(a, atol), tolerance_for(a, rtol), hermitian);
   }).samples(kFloatSamples);
  d.define("linalg_pinv.rcond_tensor", [](const Tensor& a, const Tensor& rcond, bool hermitian) {
     return linalg_pinv(a, Tensor(), rcond, hermitian);
   }).samples("t[2,3,4], float32[2]:{0,0.5}");
  d.define("linalg_pinv", [](const Tensor& a, double rcond, bool hermitian) {
     return linalg_pinv(a, Tolerance(), Tolerance(rcond), hermitian);
   }).samples("t[3,4], 0.01");
  d.define("pinverse", [](const Tensor& a, double rcond) {
     return linalg_pinv(a, rcond, false);
   }).samples("t[4,3], 0.001\n !t[3]");

  d.define("linalg_lstsq", solve_least_squares)
      .data_dependent()
      .derivative("self, b <- grad, grad1?, self, b, result, rcond, needs", least_squares_gradients)
      .samples(R"(
    t[2,5,3], t[2,5,2]
    t[5,3], t[5], driver='gels'
    t[1,4,2], t[2,4,2], driver='gelsd'
    t[2,4], t[2,2], driver='gelss'
    float64[3,2]:{1,2,2,4,3,6}, float64[3,1], driver='gelsd'
    t[3,0], t[3,2], driver='gelsd'
    !t[5,3], t[4,2]
    !t[5,3], t[5,2], driver='qr')");
}

}  // namespace tenon
