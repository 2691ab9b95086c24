// Distances between vectors.
#include <tenon/wants_gradient.h>

#include <algorithm>

#include "normalization/moments.h"
#include "norms.h"

namespace tenon {
namespace {

void require_rows(const Tensor& x1, const Tensor& x2, double p) {
  require_dtype(x1.dtype(), kFloats);
  require<TypeError>(x1.dtype() == x2.dtype(), "dtypes differ: x1 is {}, x2 is {}", x1, x2);
  require(x1.dim() >= 2 && x2.dim() >= 2 && x1.size(-1) == x2.size(-1),
          "x1 and x2 must be matrices with rows of one length, but are {} and {}", x1, x2);
  require(p >= 0, "p can't be negative, but is {}", p);
}

// Short rows would leave lanes idle. Laid out by columns, lanes go to neighbouring rows instead.
bool is_better_by_columns(int64_t rows, int64_t length) {
  constexpr int64_t kShortRow = 48;
  constexpr int64_t kLeastRows = 16;
  return length < kShortRow && rows >= std::max(kLeastRows, length);
}

// Along the last of the sizes, to which a and b broadcast. The differences are never stored.
void write_distances(const Tensor& result, Ints sizes, const Tensor& a, const Tensor& b, double p) {
  Launch(sizes, axis_bit(sizes.ssize() - 1))
      .borrowing()
      .input(a)
      .input(b)
      .option(sizes.back() == 0 ? kOne : classify_order(p, sizes.back()))
      .parameter(p)
      .row_output(result)
      .reduce("cdist", [](Trace& t) { t.output(0, norm_of(t, t.input(0) - t.input(1))); });
}

// Between each row of x1 and each of x2.
Tensor all_distances(Results& results, const Tensor& x1, const Tensor& x2, double p,
                     std::optional<int64_t> /*compute_mode*/) {
  require_rows(x1, x2, p);
  constexpr int64_t kRowsToRepay = 8;
  const bool by_columns =
      x1.size(-2) >= kRowsToRepay && is_better_by_columns(x2.size(-2), x2.size(-1));
  const auto by_rows = [](const Tensor& x) { return x.stride(-1) > 1 ? contiguous(x) : x; };
  const Tensor a = unsqueeze(by_columns ? x1 : by_rows(x1), -2);
  const Tensor b = unsqueeze(by_columns ? mT(contiguous(mT(x2))) : by_rows(x2), -3);
  const Shape sizes = broadcast_sizes(a.sizes(), b.sizes());
  Tensor result = results.make(0, Ints(sizes).first(sizes.size() - 1), x1.dtype(), x1.device());
  write_distances(result, sizes, a, b, p);
  return result;
}

// The distance's slope in one coordinate's difference, times the distance's gradient.
void slope_formula(Trace& t) {
  const Expr x = t.input(0) - t.input(1);
  const Expr distance = t.input(3);
  Expr slope = where(x > 0, 1, where(x < 0, -1, x));
  switch (t.option(0)) {
    case kZero: slope = constant(0, x.type()); break;
    case kOne: break;
    case kTwo: slope = where(distance == 0, 0, x / distance); break;
    case kInfinity: slope = where(abs(x) == distance, slope, 0); break;
    default:
      slope = where(x == 0 || distance == 0, 0,
                    slope * pow(abs(x) / distance, t.parameter(0, x.type()) - 1));
  }
  t.output(0, t.sum(slope * t.input(2)));
}

// With respect to x1, broadcast.
Tensor distances_gradient(const Tensor& grad, const Tensor& x1, const Tensor& x2, double p,
                          const Tensor& distances) {
  require_rows(x1, x2, p);
  const Tensor a = unsqueeze(x1, -2);
  const Tensor b = unsqueeze(x2, -3);
  const Shape sizes = broadcast_sizes(a.sizes(), b.sizes());
  const Ints pairs = Ints(sizes).first(sizes.size() - 1);
  require(grad.sizes() == pairs && distances.sizes() == pairs,
          "grad and the distances must have the sizes {}, but are {} and {}", pairs, grad,
          distances);
  if (grad.numel() == 0) return zeros_like(x1, {}, MemoryFormat::Contiguous);
  if (wants_gradient({grad, x1, x2, distances})) {
    const Tensor x = sub(a, b);
    // Unlike a norm's, this gradient isn't shared among equal extremes.
    return sum(std::isinf(p)
                   ? mul(mul(sgn(x), eq(abs(x), unsqueeze(distances, -1))), unsqueeze(grad, -1))
                   : norm_gradient(grad, x, distances, p, -1),
               -2);
  }
  Shape kept = sizes;
  kept.erase(kept.size() - 2);
  Tensor result = Tensor::allocate(kept, x1.dtype(), x1.device());
  Launch(sizes, axis_bit(sizes.ssize() - 2))
      .input(a)
      .input(b)
      .input(unsqueeze(grad, -1))
      .input(unsqueeze(distances, -1))
      .option(classify_order(p, 0))
      .parameter(p)
      .row_output(result)
      .reduce("cdist_backward", slope_formula);
  return result;
}

// The pairs above the diagonal, row by row.
std::vector<Tensor> pairs_of_rows(const Tensor& self) {
  require(self.dim() == 2, "self must be a matrix, but is {}", self);
  return unbind(triu_indices(self.size(0), self.size(0), 1,
                             {.dtype = DType::Int64, .device = self.device()}));
}

// The same pair, from how many come after it. Counting back, row n has n + 1 pairs, so the root of
// twice that number is near n + 0.5 to n + 1.5, which a float tells for a million rows.
std::pair<Expr, Expr> pair_before(const Expr& later, const Expr& rows) {
  const auto pairs_in = [](const Expr& n) { return (n * (n + 1)) >> 1; };
  Expr n = cast(sqrt(cast(later + later, DType::Float32)), DType::Int64);
  n = n - cast(pairs_in(n) > later, DType::Int64);
  return {rows - 2 - n, rows - 1 - (later - pairs_in(n))};
}

// Each row meets the half of the rows that follow it, going round. Those are all the pairs.
Tensor distances_within(Results& results, const Tensor& self, double p) {
  require(self.dim() == 2, "self must be a matrix, but is {}", self);
  require_rows(self, self, p);
  constexpr int64_t kMostRows = 1 << 20;  // Their distances take terabytes.
  require(self.size(0) <= kMostRows || self.device().is_meta(),
          "self can have at most {} rows, but is {}", kMostRows, self);
  const int64_t rows = self.size(0);
  const int64_t length = self.size(1);
  const int64_t count = checked_multiply(rows, rows - 1) / 2;
  Tensor result = results.make(0, {count}, self.dtype(), self.device());
  if (count == 0) return result;
  const bool by_columns = is_better_by_columns(rows / 2, length);
  const int64_t down = by_columns ? 1 : length;
  const int64_t along = by_columns ? 2 * rows : 1;
  const Tensor twice = Tensor::allocate(
      {2, rows, length}, {checked_multiply(rows, down), down, along}, self.dtype(), self.device());
  launch_copy(twice, self);
  const Shape sizes{rows, rows / 2, length};
  const Tensor ring = Tensor::allocate({rows, rows / 2}, self.dtype(), self.device());
  write_distances(ring, sizes, twice.view_with(sizes, {down, 0, along}, 0),
                  twice.view_with(sizes, {down, down, along}, down), p);
  Launch launch({count});
  launch.indexed_input(ring, axis_range(0, 2)).coordinate(0).parameter(count - 1);
  launch.output(result).map("pdist", [](Trace& t) {
    const Expr total = t.input_size(0, 0);
    const auto [i, j] = pair_before(t.parameter(0) - t.position(0), total);
    const Expr is_near = j - i <= t.input_size(0, 1);
    t.output(
        0, t.input_at(0, {where(is_near, i, j), where(is_near, j - i, total - (j - i)) - 1}, true));
  });
  return result;
}

Tensor distances_within_gradient(const Tensor& grad, const Tensor& self, double p,
                                 const Tensor& distances) {
  const std::vector<Tensor> pairs = pairs_of_rows(self);
  const auto symmetric = [&](const Tensor& x) {
    const Tensor upper = index_put(new_zeros(self, {self.size(0), self.size(0)}), pairs, x);
    return add(upper, t(upper));
  };
  return _cdist_backward(symmetric(grad), self, self, p, symmetric(distances));
}

Tensor paired_distances(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  return linalg_vector_norm(add(sub(x1, x2), eps), p, Ints{-1}, keepdim);
}

// Each side is scaled before the product, which then overflows no sooner than the norms do.
Tensor fused_cosines(const Tensor& x1, const Tensor& x2, int64_t dim, double eps, DType dtype) {
  const Reduction reduction(x1, std::optional(dim), false);
  Tensor result = Tensor::allocate(reduction.result_sizes(), dtype, x1.device());
  Launch(x1.sizes(), reduction.axes())
      .input(x1)
      .input(x2)
      .parameter(eps)
      .row_output(result)
      .reduce("cosine_similarity", [](Trace& t) {
        const Expr a = t.input(0, t.output_dtype(0));
        const Expr b = t.input(1, t.output_dtype(0));
        const Exprs squares = sum_both(t, a * a, b * b);
        const auto norm = [&](int i) {
          return maximum(sqrt(squares[i]), t.parameter(0, a.type()));
        };
        t.output(0, t.sum(a / norm(0) * (b / norm(1))));
      });
  return result;
}

Tensor cosines(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  const DType dtype = promoted_dtype({x1, x2});
  require_dtype(dtype, kFloats);
  require(eps >= 0, "eps can't be negative, but is {}", eps);
  const Shape sizes = broadcast_sizes(x1.sizes(), x2.sizes());
  if (!wants_gradient({x1, x2}) && element_count(sizes) > 0) {
    return fused_cosines(expand(x1, sizes), x2, dim, eps, dtype);
  }
  const auto direction = [&](const Tensor& x) {
    const Tensor whole = expand(to(x, compute_dtype(dtype)), sizes);
    return div(whole, clamp_min(linalg_vector_norm(whole, 2, Ints{dim}, true), eps));
  };
  return to(sum(mul(direction(x1), direction(x2)), Ints{dim}), dtype);
}

}  // namespace

void define_distances(Definitions& d) {
  constexpr const char* kDistanceSamples = R"(
    t[4,7], t[5,7], 2.0, None
    t[2,1,4,7], t[3,5,7], 1.0, None
    t[4,7], t[5,7], inf, None
    t[4,7], t[5,7], 1.5, 2
    t[4,0], t[5,0], inf, None
    float64[8,2], float64[17,2], 2.0, 2
    !t[4,7], t[5,6], 2.0, None
    !t[4,7], t[5,7], -1.0, None)";
  for (const char* name : {"cdist", "_cdist_forward"}) {
    d.define(name, all_distances)
        .derivative("x1 <- grad, x1, x2, p, result", distances_gradient)
        .derivative("x2 <- grad, x1, x2, p, result",
                    [](const Tensor& grad, const Tensor& x1, const Tensor& x2, double p,
                       const Tensor& result) {
                      return distances_gradient(transpose(grad, -1, -2), x2, x1, p,
                                                transpose(result, -1, -2));
                    })
        .samples(kDistanceSamples);
  }
  d.define("_cdist_backward", distances_gradient).samples(R"(
    float32[2,4,5], float32[2,4,3], float32[2,5,3], 2.0, float32[2,4,5]:1..2
    float64[4,5], float64[4,3], float64[5,3], 1.5, float64[4,5]:1..2)");
  d.define("_euclidean_dist", [](const Tensor& x1, const Tensor& x2) {
     return cdist(x1, x2);
   }).samples("float64[4,7], float64[5,7]");
  for (const char* name : {"pdist", "_pdist_forward"}) {
    d.define(name, distances_within)
        .derivative("self <- grad, self, p, result", _pdist_backward)
        .samples(R"(
    t[5,7]
    float32[4,3], 1.5
    float32[4,3], inf
    float32[1,3]
    float32[34,2], 1.0
    float32[3,0]
    !float32[3])");
  }
  d.define("_pdist_backward", distances_within_gradient)
      .samples("float32[6], float32[4,3], 2.0, float32[6]:1..2");
  d.define("dist", [](const Tensor& self, const Tensor& other, const Scalar& p) {
     return linalg_vector_norm(sub(self, other), p);
   }).samples(R"(
    t[3,5], t[5]
    float32[4], float32[4], inf)");
  d.define("pairwise_distance", paired_distances).samples(R"(
    t[4,7], t[4,7]
    t[4,7], t[7], 1.0, 0.5, True)");
  d.define("cosine_similarity", cosines).samples(R"(
    t[4,7], t[4,7]
    t[4,1,7], t[5,7], -1
    t[4,7], t[4,1]
    float32[1,2]:{0,0}, float32[1,2]
    !t[4,7], t[4,6])");
}

}  // namespace tenon
