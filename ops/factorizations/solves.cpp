// Solutions and inverses of general square systems.
#include <numeric>

#include "batches.h"

namespace tenon {
namespace {

TensorQuadruple solve_system(const Tensor& a, const Tensor& b, bool left, bool check_errors) {
  require_square(a);
  const bool vectors = is_vectors(a, b);
  const Tensor sides = vectors ? unsqueeze(b, -1) : b;
  system_batch(a, sides, left);
  require(left || !vectors, "XA = B takes matrices, but for A of {}, B of {} means vectors", a, b);
  const auto [lu, pivots, info] = linalg_lu_factor_ex(a, true, check_errors);
  const Tensor x = linalg_lu_solve(lu, pivots, sides, left);
  if (!vectors) return {x, lu, pivots, info};
  // PyTorch lays a batch of vectors out as one column-major matrix.
  return {x.dim() > 2 ? column_major(squeeze(x, -1)) : squeeze(x, -1), lu, pivots, info};
}

TensorPair solve_gradients(const Tensor& grad, const Tensor& a, const Tensor& b, const Tensor& x,
                           const Tensor& lu, const Tensor& pivots, bool left, Span<bool> needs) {
  const bool vectors = is_vectors(a, b);
  const auto columns = [&](const Tensor& y) { return vectors ? unsqueeze(y, -1) : y; };
  // The saved factors have no history, which a higher derivative needs.
  const Tensor factors = wants_gradient(a) ? std::get<0>(linalg_lu_factor_ex(a)) : lu;
  const Tensor for_b = linalg_lu_solve(factors, pivots, columns(grad), left, true);
  return {needs[0] ? coefficient_gradient(for_b, columns(x), left) : Tensor(),
          vectors ? squeeze(for_b, -1) : for_b};
}

TensorPair invert(const Tensor& a, bool check_errors) {
  require_square(a);
  const auto [lu, pivots, info] = linalg_lu_factor_ex(a, true, check_errors);
  return {linalg_lu_solve(lu, pivots, transposed_matrices(identity_like(a))), info};
}

Tensor inverse_gradient(const Tensor& grad, const Tensor& inverse) {
  return coefficient_gradient(matmul(adjoint_of(inverse), grad), inverse, true);
}

// The first `count` axes are a square matrix's rows, and the rest its columns.
Tensor as_square(const Tensor& self, int64_t count) {
  require(count <= self.dim(), "{} doesn't have {} axes", self, count);
  const int64_t side = element_count(self.sizes().first(count));
  require(side == element_count(self.sizes().from(count)),
          "the first {} axes of {} must have as many elements as the rest", count, self);
  return reshape(self, {side, side});
}

Tensor invert_tensor(const Tensor& self, int64_t count) {
  require(count > 0, "ind must be positive, but is {}", count);
  const Tensor inverse = linalg_inv(as_square(self, count));
  return reshape(inverse, in_batch(self.sizes().from(count), self.sizes().first(count)));
}

Tensor solve_tensor(const Tensor& self, const Tensor& other, OptionalInts dims) {
  const Ints moved = dims.value_or(Ints());
  Shape ends(moved.size());
  std::iota(ends.begin(), ends.end(), -moved.ssize());
  const Tensor a = movedim(self, moved, ends);
  const Tensor x = linalg_solve(as_square(a, other.dim()), flatten(other));
  return reshape(x, a.sizes().from(other.dim()));
}

void check_info(const Tensor& info, std::string_view name, bool /*is_matrix*/) {
  require<TypeError>(info.dtype() == DType::Int32, "info must be int32, but is {}", info);
  const auto names = [&](const char* part) { return name.find(part) != std::string_view::npos; };
  try {
    require_success(info, names("eig") || names("svd")         ? Fault::NoConvergence
                          : names("cholesky") && !names("inv") ? Fault::NotPositiveDefinite
                                                               : Fault::Singular);
  } catch (ValueError& error) {
    error.add_context(name);
    throw;
  }
}

}  // namespace

void define_solves(Definitions& d) {
  d.define("_linalg_solve_ex", solve_system)
      .derivative("A, B <- grad, A, B.meta, result, result1, result2, left, needs", solve_gradients)
      .samples(R"(
    t[2,3,3], t[3,2]
    t[3,3], t[2,2,3], left=False
    t[2,3,3], t[2,3]
    t[3,3], t[3]
    t[0,0], t[0,2]
    !t[3,3], t[2,3]
    !t[2,2]:{1,2,2,4}, t[2], check_errors=True)");
  d.define("linalg_solve_ex", [](const Tensor& a, const Tensor& b, bool left, bool check_errors) {
     const auto [x, lu, pivots, info] = _linalg_solve_ex(a, b, left, check_errors);
     return TensorPair(x, info);
   }).samples("t[3,3], t[3,2]\n !t[3,2], t[3]");
  d.define("linalg_solve", [](const Tensor& a, const Tensor& b, bool left) {
     return std::get<0>(_linalg_solve_ex(a, b, left, true));
   }).samples("t[3,3], t[3,2]\n !t[2,2]:{1,2,2,4}, t[2]");
  d.define("linalg_inv_ex", invert)
      .derivative("A <- grad, result", inverse_gradient)
      .samples("t[2,3,3]\n t[0,0]\n !t[3,2]");
  d.define("linalg_inv", [](const Tensor& a) {
     return std::get<0>(linalg_inv_ex(a, true));
   }).samples("t[3,3]\n !t[2,2]:{1,2,2,4}");
  d.alias("inverse", "linalg_inv");
  d.define("linalg_tensorinv", invert_tensor).samples("t[2,2,4]\n t[4,2,2], 1\n !t[2,3,4]");
  d.define("linalg_tensorsolve", solve_tensor).samples(R"(
    t[2,2,4], t[2,2]
    t[2,4,2], t[4], [0,2]
    !t[2,3,4], t[2,3])");
  d.define("_linalg_check_errors", check_info).samples(R"(
    int32[2]:{0,0}, 'linalg.inv', is_matrix=False
    !int32[]:{2}, 'linalg.cholesky', is_matrix=True)");
}

}  // namespace tenon
