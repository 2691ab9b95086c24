// A = P L U, and the solves that use it.
#include "batches.h"

namespace tenon {
namespace {

TensorTriple factor(const Tensor& a, bool pivot, bool check_errors) {
  require_matrices(a);
  require<NotImplementedError>(pivot, "LU without pivoting is not implemented");
  const Tensor lu = new_matrices(a, a.size(-2), a.size(-1));
  const Tensor pivots = new_vectors(a, shorter_side(a), DType::Int32);
  const Tensor info = new_info(a);
  factorize(TENON_FACTOR_LU, {a}, {lu, pivots, info});
  if (check_errors) require_success(info, Fault::Singular);
  return {lu, pivots, info};
}

void require_pivots(const Tensor& lu, const Tensor& pivots) {
  require<TypeError>(pivots.dtype() == DType::Int32, "the pivots must be int32, but are {}",
                     pivots);
  require(pivots.sizes() == in_batch(batch_of(lu), {shorter_side(lu)}),
          "the pivots are {}, which doesn't fit the factors, {}", pivots, lu);
}

// For each row of P^T x, or else of P x, the row of x that it is. Each follows the swaps alone.
Tensor row_sources(const Tensor& pivots, int64_t rows, bool transposed) {
  Shape sizes(pivots.sizes());
  sizes.back() = rows;
  Tensor sources = Tensor::allocate(sizes, DType::Int32, pivots.device());
  Launch(sizes)
      .indexed_input(pivots, axis_bit(pivots.dim() - 1))
      .coordinate(-1)
      .parameter(rows)
      .option(transposed ? 1 : 0)
      .output(sources)
      .map("lu_unpack", [](Trace& t) {
        const Expr count = t.input_size(0, 0);
        const Expr own = t.position(0);
        const Expr pivot = t.input_at(0, {own}, own < count);
        check(own >= count || (pivot >= 1 && pivot <= t.parameter(0)), TENON_ERROR_VALUE,
              "a pivot must be a row's number, counted from 1");
        Loop loop(count, {cast(own, DType::Int32)});
        const Expr step = t.option(0) != 0 ? count - 1 - loop.index() : loop.index();
        const Expr first = cast(step, DType::Int32);
        const Expr second = t.input_at(0, {step}, true) - 1;
        loop.end({where(loop[0] == first, second, where(loop[0] == second, first, loop[0]))});
        t.output(0, loop[0]);
      });
  return sources;
}

// P^T x, or else P x.
Tensor permuted(const Tensor& x, const Tensor& pivots, bool transposed) {
  const Tensor sources = unsqueeze(row_sources(pivots, x.size(-2), transposed), -1);
  Tensor result = new_matrices(x, x.size(-2), x.size(-1));
  Launch(x.sizes())
      .indexed_input(x, axis_bit(x.dim() - 2))
      .input(sources)
      .output(result)
      .map("gather", [](Trace& t) {
        const Expr row = t.input(1, DType::Int64);
        t.output(0, t.input_at(0, {row}, row >= 0 && row < t.input_size(0, 0)));
      });
  return result;
}

TensorTriple unpack(const Tensor& lu, const Tensor& pivots, bool data, bool permutation) {
  require(lu.dim() >= 2, "expected a matrix or a batch of them, but got {}", lu);
  const int64_t m = lu.size(-2);
  const int64_t k = shorter_side(lu);
  Tensor p = left_out(lu), l = left_out(lu), u = left_out(lu);
  if (permutation) {
    require_pivots(lu, pivots);
    p = new_empty(lu, in_batch(batch_of(lu), {m, m}));
    Launch(p.sizes())
        .input(unsqueeze(row_sources(pivots, m, false), -1))
        .coordinate(-1)
        .output(p)
        .map("lu_unpack", [](Trace& t) { t.output(0, t.input(0) == t.position(0)); });
  }
  if (data) {
    u = triu(narrow(lu, -2, 0, k));
    l = tril(narrow(lu, -1, 0, k));
    fill_(diagonal_of(l), 1);
  }
  return {p, l, u};
}

Tensor packed_gradient(const Tensor& for_l, const Tensor& for_u, Ints sizes, bool unpacked) {
  if (!unpacked) return {};
  const int64_t excess = sizes.back() - sizes[sizes.size() - 2];
  return constant_pad_nd(tril(for_l, -1), {0, std::max<int64_t>(excess, 0)}) +
         constant_pad_nd(triu(for_u), {0, 0, 0, std::max<int64_t>(-excess, 0)});
}

// What lies beyond the leading square is U's alone in a wide matrix, and L's alone in a tall one.
Tensor factor_gradient(const Tensor& grad, const Tensor& lu, const Tensor& pivots) {
  const int64_t k = shorter_side(lu);
  const auto square = [&](const Tensor& x) { return slice(slice(x, -2, 0, k), -1, 0, k); };
  const auto beside = [&](const Tensor& x) { return slice(slice(x, -2, 0, k), -1, k); };
  const auto below = [&](const Tensor& x) { return slice(slice(x, -2, k), -1, 0, k); };
  const auto [p, l, u] = lu_unpack(lu, pivots);
  const Tensor lh = adjoint_of(square(l));
  const Tensor uh = adjoint_of(square(u));
  const Tensor core =
      tril(matmul(lh, square(grad)) - matmul(beside(grad), adjoint_of(beside(lu))), -1) +
      triu(matmul(square(grad), uh) - matmul(adjoint_of(below(lu)), below(grad)));
  const auto over_u = [&](const Tensor& x) { return linalg_solve_triangular(uh, x, false, false); };
  const Tensor top =
      linalg_solve_triangular(lh, cat({over_u(core), beside(grad)}, -1), true, true, true);
  return matmul(p, lu.size(-2) > k ? cat({top, over_u(below(grad))}, -2) : top);
}

Tensor solve_factored(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left,
                      bool adjoint) {
  const Shape batch = system_batch(lu, b, left);
  require_pivots(lu, pivots);
  if (!left) return adjoint_of(solve_factored(lu, pivots, adjoint_of(b), true, !adjoint));
  const Tensor factors = column_major(adjoint ? adjoint_of(lu) : lu);
  const auto substitute = [&](const Tensor& x) {
    const Tensor halfway = linalg_solve_triangular(factors, x, false, true, !adjoint);
    return linalg_solve_triangular(factors, halfway, true, true, adjoint);
  };
  if (adjoint) return permuted(substitute(b), pivots, false);
  return substitute(permuted(expand(b, in_batch(batch, b.sizes().last(2))), pivots, true));
}

TensorPair solve_gradients(const Tensor& grad, const Tensor& lu, const Tensor& pivots,
                           const Tensor& x, bool left, bool adjoint, Span<bool> needs) {
  const Tensor for_b = linalg_lu_solve(lu, pivots, grad, left, !adjoint);
  if (!needs[0]) return {Tensor(), for_b};
  const Tensor for_matrix = coefficient_gradient(for_b, x, left);
  const auto [p, l, u] = lu_unpack(lu, pivots);
  const Tensor for_product = matmul(adjoint_of(p), adjoint ? adjoint_of(for_matrix) : for_matrix);
  return {tril(matmul(for_product, adjoint_of(u)), -1) + triu(matmul(adjoint_of(l), for_product)),
          for_b};
}

}  // namespace

void define_lu(Definitions& d) {
  constexpr const char* kSamples = R"(
    t[4,4]
    t[2,3,5]
    t[2,5,3]
    t[2,0,3]
    !t[3])";
  d.define("linalg_lu_factor_ex", factor)
      .derivative("A <- grad, result, result1", factor_gradient)
      .samples(kSamples);
  d.define("linalg_lu_factor", [](const Tensor& a, bool pivot) {
     const auto [lu, pivots, info] = linalg_lu_factor_ex(a, pivot, true);
     return TensorPair(lu, pivots);
   }).samples("t[2,3,4]\n !t[2,2]:{1,2,2,4}");
  // As in PyTorch, it checks nothing.
  d.define("_lu_with_info", [](const Tensor& a, bool pivot, bool /*check_errors*/) {
     return linalg_lu_factor_ex(a, pivot);
   }).samples("t[2,3,4]\n float32[2,2]:{1,2,2,4}");
  d.define("linalg_lu", [](const Tensor& a, bool pivot) {
     const auto [lu, pivots, info] = linalg_lu_factor_ex(a, pivot);
     return lu_unpack(lu, pivots);
   }).samples(kSamples);
  d.define("lu_unpack", unpack)
      .derivative("LU_data <- grad1, grad2, LU_data.sizes, unpack_data", packed_gradient)
      .samples(R"(
    t[2,4,3], int32[2,3]:1..5
    t[3,5], int32[3]:1..4, True, False
    t[3,3], int32[3]:1..4, False
    !t[3,3], int32[3]:{1,2,4}
    !t[3,3], int64[3]:{1,2,3})");
  d.define("linalg_lu_solve", solve_factored)
      .derivative("LU, B <- grad, LU, pivots, result, left, adjoint, needs", solve_gradients)
      .samples(R"(
    t[2,3,3]:1..2, int32[2,3]:1..4, t[3,2]
    t[3,3]:1..2, int32[3]:1..4, t[2,3,1], adjoint=True
    t[3,3]:1..2, int32[3]:1..4, t[2,3], left=False
    t[2,3,3]:1..2, int32[2,3]:1..4, t[2,2,3], left=False, adjoint=True
    !t[3,3], int32[3]:{0,2,3}, t[3,2]
    !t[3,3], int32[2]:{1,2}, t[3,2])");
  d.define("lu_solve", [](const Tensor& b, const Tensor& lu, const Tensor& pivots) {
     return linalg_lu_solve(lu, pivots, b);
   }).samples("t[3,2], t[3,3]:1..2, int32[3]:1..4\n !t[2,2], t[3,3], int32[3]:1..4");
}

}  // namespace tenon
