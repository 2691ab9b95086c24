// A = U S V^H, and condition numbers.
#include <cmath>
#include <limits>

#include "batches.h"

namespace tenon {
namespace {

using Driver = std::optional<std::string_view>;

TensorTriple decompose(const Tensor& a, bool full, bool with_vectors, Driver driver) {
  require_matrices(a);
  require(!driver, "there is no choice of driver, but '{}' was given", driver.value_or(""));
  const int64_t m = a.size(-2);
  const int64_t n = a.size(-1);
  const int64_t k = std::min(m, n);
  const Tensor info = new_info(a);
  const Tensor s = new_vectors(a, k, real_dtype(a.dtype()));
  const Tensor u = with_vectors ? new_matrices(a, m, full ? m : k) : left_out(a);
  const Tensor vh = with_vectors ? new_matrices(a, full ? n : k, n) : left_out(a);
  if (with_vectors && k == 0) return {copy_(u, identity_like(u)), s, copy_(vh, identity_like(vh))};
  const std::array outputs{info, s, u, vh};
  factorize(TENON_FACTOR_SVD, {a}, Tensors(outputs).first(with_vectors ? 4 : 2));
  require_success(info, Fault::NoConvergence);
  return {u, s, vh};
}

// Only the first k vectors count, since the rest are arbitrary. The singular values' part exists
// even where they repeat.
Tensor decomposition_gradient(const Tensor& for_whole_u, const Tensor& for_s,
                              const Tensor& for_whole_vh, const Tensor& whole_u, const Tensor& s,
                              const Tensor& whole_vh) {
  require(whole_u.dim() >= 2, "the derivative needs U and Vh, which weren't computed");
  const int64_t k = s.size(-1);
  const Tensor u = narrow(whole_u, -1, 0, k);
  const Tensor vh = narrow(whole_vh, -2, 0, k);
  if (!for_whole_u.defined() && !for_whole_vh.defined()) return matmul(scale_columns(u, for_s), vh);

  // V^H times V's gradient, and what that leaves of the gradient, over S.
  const auto split = [&](const Tensor& v, const Tensor& whole) -> TensorPair {
    if (!whole.defined()) return {new_zeros(v, in_batch(batch_of(v), {k, k})), {}};
    const Tensor grad = narrow(whole, -1, 0, k);
    const Tensor overlaps = matmul(adjoint_of(v), grad);
    return {overlaps, v.size(-2) > k ? (grad - matmul(v, overlaps)) / unsqueeze(s, -2) : Tensor()};
  };
  const auto [in_u, beyond_u] = split(u, for_whole_u);
  const auto [in_v, beyond_v] =
      split(adjoint_of(vh), for_whole_vh.defined() ? adjoint_of(for_whole_vh) : Tensor());
  require_phase_free(diagonal_of(in_u) + diagonal_of(in_v));
  const Tensor own = eye(k, {.dtype = DType::Bool, .device = s.device()});
  const Tensor across = unsqueeze(s, -2);
  const Tensor down = unsqueeze(s, -1);
  const Tensor turn_u = in_u - adjoint_of(in_u);
  const Tensor turns = (turn_u * across + down * (in_v - adjoint_of(in_v))) /
                       where(own, 1, (across - down) * (across + down));
  const bool has_phase = is_complex(u.dtype()) && for_whole_u.defined() && for_whole_vh.defined();
  const Tensor diagonal = has_phase ? for_s + diagonal_of(turn_u) / (2 * s) : for_s;
  const Tensor left = matmul(u, where(own, unsqueeze(diagonal, -1), turns));
  const Tensor gradient = matmul(beyond_u.defined() ? left + beyond_u : left, vh);
  return beyond_v.defined() ? gradient + matmul(u, adjoint_of(beyond_v)) : gradient;
}

TensorTriple decompose_with_v(const Tensor& a, bool some, bool with_vectors) {
  if (with_vectors) {
    const auto [u, s, vh] = _linalg_svd(a, !some);
    return {u, s, adjoint_of(vh)};
  }
  const Tensor s = linalg_svdvals(a);
  const auto zeros_of = [&](int64_t n) { return new_zeros(a, in_batch(batch_of(a), {n, n})); };
  return {zeros_of(a.size(-2)), s, transposed_matrices(zeros_of(a.size(-1)))};
}

Tensor no_condition(const Tensor& a) {
  return new_zeros(a, batch_of(a), {.dtype = real_dtype(a.dtype())});
}

template <class Order>
Tensor condition_by_inverse(const Tensor& a, const Order& order) {
  require_square(a);
  if (a.numel() == 0) return no_condition(a);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto [inverse, info] = linalg_inv_ex(a);
  const Tensor product = linalg_matrix_norm(a, order) * linalg_matrix_norm(inverse, order);
  return where((info != 0) | isnan(product), kInfinity, product);
}

Tensor condition(const Tensor& a, const std::optional<Scalar>& given) {
  require_matrices(a);
  const Scalar order = given.value_or(2);
  const double size = std::abs(order.real());
  require(!order.is_complex() && (size == 1 || size == 2 || std::isinf(size)),
          "a matrix's norm has no order {}", order);
  if (a.numel() == 0) return no_condition(a);
  if (size != 2) return condition_by_inverse(a, order);
  const Tensor s = linalg_svdvals(a);
  const Tensor largest = select(s, -1, 0);
  const Tensor smallest = select(s, -1, -1);
  return order.real() > 0 ? largest / smallest : smallest / largest;
}

Tensor condition_by_name(const Tensor& a, std::string_view order) {
  require(order == "fro" || order == "nuc", "p is 'fro' or 'nuc', not '{}'", order);
  if (order == "fro") return condition_by_inverse(a, order);
  require_square(a);
  const Tensor s = linalg_svdvals(a);
  return sum(s, {-1}) * sum(reciprocal(s), {-1});
}

}  // namespace

// Singular vectors have no fixed sign or phase.
void define_singular_values(Definitions& d) {
  d.define("_linalg_svd", decompose)
      .derivative("A <- grad?, grad1, grad2?, result, result1, result2", decomposition_gradient)
      .samples(R"(
    ~t[2,4,3]
    ~t[3,5]
    ~t[3,3], True
    t[2,3,4], True, False
    t[2,0], True
    !t[3]
    !float32[2,2]:{1,nan,0,1})");
  d.define("linalg_svd", [](const Tensor& a, bool full, Driver driver) {
     return _linalg_svd(a, full, true, driver);
   }).samples("~t[3,3]\n ~t[4,2], False");
  d.define("linalg_svdvals", [](const Tensor& a, Driver driver) {
     return std::get<1>(_linalg_svd(a, false, wants_gradient(a), driver));
   }).samples("t[2,4,3]\n t[0,3]\n !t[3,3], driver='gesvd'");
  d.define("svd", decompose_with_v).samples("~t[2,4,3]\n t[4,3], True, False");
  d.define("linalg_cond", condition).samples(R"(
    t[2,4,3]
    t[3,3], -2
    t[2,3,3], 1
    float32[2,2]:{1,2,2,4}, -inf
    t[0,0]
    !t[3,2], 1
    !t[3,3], 3)");
  d.define("linalg_cond.p_str", condition_by_name)
      .samples("t[2,3,3], 'fro'\n t[3,3], 'nuc'\n !t[3,3], 'max'");
}

}  // namespace tenon
