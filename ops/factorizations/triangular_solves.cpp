// Systems with a triangular matrix.
#include "batches.h"

namespace tenon {
namespace {

Tensor solve_on_left(const Tensor& a, const Tensor& b, Ints batch, bool upper, bool unit) {
  const int32_t variant =
      unit ? (upper ? TENON_FACTOR_SOLVE_UNIT_UPPER : TENON_FACTOR_SOLVE_UNIT_LOWER)
           : (upper ? TENON_FACTOR_SOLVE_UPPER : TENON_FACTOR_SOLVE_LOWER);
  const Tensor sides = column_major(b, batch);
  const int64_t n = b.size(-2);
  Tensor x = new_matrices(sides, n, b.size(-1));
  if (batch.empty() || element_count(batch_of(a)) != 1 || x.numel() == 0) {
    factorize(variant, {column_major(a, batch), sides}, {x});
    return x;
  }
  // With one matrix, the whole batch is so many more columns.
  const auto joined = [&](const Tensor& y) {
    return y.view_with({n, y.numel() / n}, {1, n}, y.storage_offset());
  };
  factorize(variant, {view(a, {n, n}), joined(sides)}, {joined(x)});
  return x;
}

Tensor solve_triangle(const Tensor& a, const Tensor& given, bool upper, bool left, bool unit) {
  require_square(a);
  require(given.dim() >= 2, "B must be a matrix or a batch of them, but is {}", given);
  const Tensor b = given.dtype() == a.dtype() ? given : to(given, a.dtype());
  const Shape batch = system_batch(a, b, left);
  if (left) return solve_on_left(a, b, batch, upper, unit);
  return column_major(transposed_matrices(
      solve_on_left(transposed_matrices(a), transposed_matrices(b), batch, !upper, unit)));
}

TensorPair solve_gradients(const Tensor& grad, const Tensor& a, const Tensor& x, bool upper,
                           bool left, bool unit, Span<bool> needs) {
  const Tensor for_b = linalg_solve_triangular(adjoint_of(a), grad, !upper, left, unit);
  if (!needs[0]) return {Tensor(), for_b};
  const Tensor whole = coefficient_gradient(for_b, x, left);
  const int64_t skipped = unit ? 1 : 0;
  return {upper ? triu(whole, skipped) : tril(whole, -skipped), for_b};
}

TensorPair solve_and_copy(const Tensor& b, const Tensor& a, bool upper, bool transpose, bool unit) {
  const Shape batch = system_batch(a, b);
  const Tensor x = linalg_solve_triangular(transpose ? transposed_matrices(a) : a, b,
                                           upper != transpose, true, unit);
  return {x, copy_(new_matrices(x, a.size(-1), a.size(-1)), a)};
}

}  // namespace

void define_triangular_solves(Definitions& d) {
  d.define("linalg_solve_triangular", solve_triangle)
      .derivative("self, B <- grad, self, result, upper, left, unitriangular, needs",
                  solve_gradients)
      .samples(R"(
    t[3,3]:1..3, t[3,4], upper=True
    t[1,3,3]:1..3, t[2,3,1], upper=False
    t[2,3,3]:-1..1, t[4,3], upper=True, left=False, unitriangular=True
    t[2,3,3]:-1..1, t[2,3,2], upper=False, unitriangular=True
    t[0,0], t[2,0,2], upper=True
    !t[3,3], t[2,3], upper=True
    !t[3,2], t[3,3], upper=True)");
  d.define("triangular_solve", solve_and_copy).samples(R"(
    t[2,3,2], t[3,3]:1..3
    t[3,2], t[2,3,3]:-1..1, False, True, True
    !t[3], t[3,3])");
}

}  // namespace tenon
