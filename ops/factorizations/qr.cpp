// A = Q R, and products with the reflectors that stand for Q.
#include "batches.h"

namespace tenon {
namespace {

TensorPair reflect(const Tensor& a) {
  require_matrices(a);
  const Tensor reflectors = new_matrices(a, a.size(-2), a.size(-1));
  const Tensor tau = new_vectors(a, shorter_side(a), a.dtype());
  factorize(TENON_FACTOR_QR, {a}, {reflectors, tau});
  return {reflectors, tau};
}

void require_reflectors(const Tensor& reflectors, const Tensor& tau) {
  require_matrices(reflectors);
  require<TypeError>(tau.dtype() == reflectors.dtype(), "tau is {}, but the reflectors are {}", tau,
                     reflectors);
  require(tau.dim() == reflectors.dim() - 1 && tau.size(-1) <= shorter_side(reflectors) &&
              tau.sizes().first(tau.dim() - 1) == batch_of(reflectors),
          "tau is {}, which doesn't fit the reflectors, {}", tau, reflectors);
}

Tensor form_q(const Tensor& reflectors, const Tensor& tau) {
  require_reflectors(reflectors, tau);
  require(reflectors.size(-2) >= reflectors.size(-1), "{} has more columns than rows", reflectors);
  if (tau.numel() == 0) return column_major(identity_like(reflectors));
  Tensor q = new_matrices(reflectors, reflectors.size(-2), reflectors.size(-1));
  factorize(TENON_FACTOR_FORM_Q, {reflectors, tau}, {q});
  return q;
}

// Q's first columns, which are at least as many as the reflectors.
Tensor columns_of_q(const Tensor& reflectors, const Tensor& tau, int64_t count) {
  const int64_t missing = count - reflectors.size(-1);
  if (missing < 0) return linalg_householder_product(narrow(reflectors, -1, 0, count), tau);
  if (missing == 0) return linalg_householder_product(reflectors, tau);
  const Tensor padded = constant_pad_nd(transposed_matrices(reflectors), {0, 0, 0, missing});
  return linalg_householder_product(transposed_matrices(padded), tau);
}

// The product of the reflectors is I - V T V^H, with T = (I + D S)^-1 D. D has tau on its diagonal,
// and S is the part of V^H V above the diagonal.
struct BlockReflector {
  Tensor v, s, ds, t;

  BlockReflector(const Tensor& reflectors, const Tensor& tau)
      : v(tril(narrow(reflectors, -1, 0, tau.size(-1)), -1) +
          eye(reflectors.size(-2), tau.size(-1), tau.options())),
        s(triu(matmul(adjoint_of(v), v), 1)),
        ds(unsqueeze(tau, -1) * s),
        t(linalg_solve_triangular(ds, diag_embed(tau), true, true, true)) {}
};

TensorPair form_q_gradients(const Tensor& grad, const Tensor& reflectors, const Tensor& tau) {
  const auto [v, s, ds, t] = BlockReflector(reflectors, tau);
  const int64_t n = reflectors.size(-1);
  const Tensor top = narrow(v, -2, 0, n);
  const Tensor th = adjoint_of(t);
  const Tensor projected = -matmul(adjoint_of(v), grad);
  const Tensor for_t = matmul(projected, top);
  const Tensor for_s = -triu(matmul(matmul(th, for_t), th), 1);
  const Tensor for_top = matmul(adjoint_of(projected), t);
  const Tensor for_v = matmul(v, for_s + adjoint_of(for_s)) - matmul(grad, matmul(top, th)) +
                       constant_pad_nd(for_top, {0, 0, 0, v.size(-2) - n});
  const Tensor for_d = linalg_solve_triangular(
      adjoint_of(ds), for_t - matmul(for_t, adjoint_of(matmul(s, t))), false, true, true);
  return {constant_pad_nd(tril(for_v, -1), {0, n - tau.size(-1)}), diagonal_of(for_d)};
}

Tensor multiply_by_q(const Tensor& reflectors, const Tensor& tau, const Tensor& other, bool left,
                     bool transpose) {
  require_reflectors(reflectors, tau);
  require_matrices(other);
  require(batch_of(other) == batch_of(reflectors) && tau.size(-1) == shorter_side(reflectors) &&
              other.size(left ? -2 : -1) == reflectors.size(-2),
          "the sizes don't fit: the reflectors are {}, tau is {}, other is {}", reflectors, tau,
          other);
  // The transpose of the result is computed, so that the result is column-major.
  const Tensor turned = transposed_matrices(other);
  // Forming Q costs least, unless it is far larger than the reflectors.
  if (reflectors.size(-2) <= 2 * tau.size(-1) + 16) {
    require_factors(reflectors, other);
    const Tensor q = columns_of_q(reflectors, tau, reflectors.size(-2));
    const Tensor factor = transpose ? conjugated(q) : transposed_matrices(q);
    return transposed_matrices(left ? matmul(turned, factor) : matmul(factor, turned));
  }
  const auto [v, s, ds, t] = BlockReflector(reflectors, tau);
  const Tensor u = conjugated(v);
  const Tensor middle = transpose ? conjugated(t) : transposed_matrices(t);
  const Tensor change = left ? matmul(matmul(matmul(turned, u), middle), adjoint_of(u))
                             : matmul(u, matmul(middle, matmul(adjoint_of(u), turned)));
  return transposed_matrices(rsub(change, contiguous(turned)));
}

TensorPair decompose(const Tensor& a, std::string_view mode) {
  require(mode == "reduced" || mode == "complete" || mode == "r",
          "mode is 'reduced', 'complete' or 'r', not '{}'", mode);
  const auto [reflectors, tau] = reflect(a);
  const int64_t kept = mode == "complete" ? a.size(-2) : shorter_side(a);
  const Tensor r =
      triangle_of(kept < a.size(-2) ? narrow(reflectors, -2, 0, kept) : reflectors, true);
  if (mode == "r") return {left_out(a), r};
  return {columns_of_q(reflectors, tau, kept), r};
}

// In a wide matrix, the columns beyond the leading square are just multiplied by Q^H.
Tensor decomposition_gradient(const Tensor& for_q, const Tensor& for_r, const Tensor& q,
                              const Tensor& r, std::string_view mode) {
  require(mode != "r", "the derivative needs Q, which mode 'r' leaves out");
  const int64_t k = r.size(-2);
  require(k <= r.size(-1), "the complete Q of a tall matrix isn't unique, and has no derivative");
  const Tensor r1 = slice(r, -1, 0, k);
  const Tensor for_r2 = slice(for_r, -1, k);
  const Tensor total = for_q + matmul(q, matmul(slice(r, -1, k), adjoint_of(for_r2)));
  const Tensor m = matmul(slice(for_r, -1, 0, k), adjoint_of(r1)) - matmul(adjoint_of(q), total);
  const Tensor above = triu(m, 1);
  const Tensor mirrored = above + adjoint_of(above) + diag_embed(real_part(diagonal_of(m)));
  const Tensor square =
      linalg_solve_triangular(adjoint_of(r1), total + matmul(q, mirrored), false, false);
  return k == r.size(-1) ? square : cat({square, matmul(q, for_r2)}, -1);
}

}  // namespace

void define_qr(Definitions& d) {
  d.define("geqrf", reflect).samples("t[2,4,3]\n t[3,5]\n t[0,2]\n !t[3]");
  d.define("linalg_householder_product", form_q)
      .derivative("input, tau <- grad, input, tau", form_q_gradients)
      .samples(R"(
    t[2,4,3]:-1..1, t[2,2]:0..1
    t[3,3]:-1..1, t[3]:{1,0,0.5}
    t[3,2], t[0]
    !t[3,4], t[2]
    !t[4,2], t[3])");
  d.alias("orgqr", "linalg_householder_product");
  d.define("ormqr", multiply_by_q).samples(R"(
    t[2,4,3]:-1..1, t[2,3]:0..1, t[2,4,2]
    t[3,4]:-1..1, t[3]:0..1, t[3,2], True, True
    t[4,3]:-1..1, t[3]:0..1, t[2,4], False
    t[3,3]:-1..1, t[3]:0..1, t[2,3], False, True
    t[21,2]:-1..1, t[2]:0..0.2, t[21,1]
    t[21,2]:-1..1, t[2]:0..0.2, t[2,21], False, True
    !t[4,3], t[3], t[3,2])");
  d.define("linalg_qr", decompose)
      .derivative("A <- grad, grad1, result, result1, mode", decomposition_gradient)
      .samples(R"(
    t[2,4,3]
    t[3,5], 'complete'
    t[4,2], 'complete'
    t[4,3], 'r'
    t[3,0], 'complete'
    !t[3,3], 'raw')");
  d.define("qr", [](const Tensor& a, bool some) {
     return linalg_qr(a, some ? "reduced" : "complete");
   }).samples("t[4,3]\n t[4,3], False");
}

}  // namespace tenon
