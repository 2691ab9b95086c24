// Matrices that are zero on one or both sides of a diagonal.
#include <algorithm>

#include "options.h"

namespace tenon {
namespace {

Tensor make_identity(Results& results, int64_t rows, int64_t columns,
                     const TensorOptions& options) {
  Tensor result = make_new(results, {rows, columns}, options);
  constexpr int64_t kWorthTwoLaunches = 4096;
  if (result.numel() >= kWorthTwoLaunches) {
    fill_(diagonal(zero_(result)), 1);
    return result;
  }
  Launch(result.sizes()).coordinate(0).coordinate(1).output(result).map("eye", [](Trace& t) {
    t.output(0, t.position(0) == t.position(1));
  });
  return result;
}

template <bool kLower>
Tensor keep_triangle(Results& results, const Tensor& self, int64_t diagonal) {
  require(self.dim() >= 2, "self must be a matrix or a batch of them, but is {}", self);
  const Ints sizes = self.sizes();
  Tensor result =
      map_result(results, sizes, contiguous_strides(sizes), self.dtype(), self.device());
  Launch(sizes).input(self).coordinate(-2).coordinate(-1).parameter(diagonal).output(result).map(
      kLower ? "tril" : "triu", [](Trace& t) {
        const Expr own = t.position(1) - t.position(0);
        t.output(0, where(kLower ? own <= t.parameter(0) : own >= t.parameter(0), t.input(0), 0));
      });
  return result;
}

Tensor embed_diagonals(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  require(self.dim() > 0, "self needs an axis, but is {}", self);
  const int64_t rank = self.dim() + 1;
  const int64_t rows = wrap_dim(dim1, rank);
  const int64_t columns = wrap_dim(dim2, rank);
  require(rows != columns, "dim1 and dim2 are both dimension {}", rows);
  const int64_t side = checked_add(self.size(-1), checked_multiply(offset, offset < 0 ? -1 : 1));
  Shape sizes(self.sizes().first(rank - 2));
  sizes.insert(std::min(rows, columns), side);
  sizes.insert(std::max(rows, columns), side);
  Tensor result = new_zeros(self, sizes);
  copy_(diagonal(result, offset, rows, columns), self);
  return result;
}

Tensor to_or_from_diagonal(const Tensor& self, int64_t offset) {
  require(self.dim() == 1 || self.dim() == 2, "self must be a vector or a matrix, but is {}", self);
  return self.dim() == 1 ? diag_embed(self, offset) : diagonal_copy(self, offset);
}

// When it wraps in a tall matrix, the diagonal starts again after a row's gap.
Tensor fill_main_diagonal(const Tensor& self, const Scalar& value, bool wrap) {
  require(self.dim() == 2 ||
              (self.dim() > 2 && std::ranges::count(self.sizes(), self.size(0)) == self.dim()),
          "self must be a matrix, or have more axes of one size, but is {}", self);
  Tensor rest = self;
  if (wrap && self.dim() == 2 && self.size(0) > self.size(1)) {
    const int64_t period = self.size(1) + 1;
    const int64_t periods = self.size(0) / period;
    const Tensor whole = unflatten(narrow(self, 0, 0, periods * period), 0, {periods, period});
    fill_(diagonal(whole, 0, 1, 2), value);
    rest = slice(self, 0, periods * period);
  }
  while (rest.dim() > 1) rest = diagonal(rest);
  fill_(rest, value);
  return self;
}

}  // namespace

void define_triangles(Definitions& d) {
  d.define("eye.m", make_identity).samples(R"(
    3, 5
    5, 2, dtype='bool'
    70, 65, dtype='bool'
    0, 2, dtype='complex64'
    !2, -1)");
  d.define("eye", [](Results& results, int64_t size, const TensorOptions& options) {
     return make_identity(results, size, size, options);
   }).samples("4, dtype='int16'");
  constexpr const char* kSamples = R"(
    t[5,37]:special
    t[2,4,3], 1
    t[4,4]:transposed, -2
    t[3,3], 100
    t[0,3]
    !t[3])";
  d.define("diag_embed", embed_diagonals)
      .samples("t[2,3]\n t[2,3], -1, 2, 0\n !t[2,3], 0, 1, -2")
      .derivative("self <- grad, offset, dim1, dim2",
                  [](const Tensor& grad, int64_t offset, int64_t dim1, int64_t dim2) {
                    return diagonal(grad, offset, dim1, dim2);
                  });
  d.define("diag", to_or_from_diagonal).samples("t[3], 1\n t[3,5], -1\n !t[2,3,4]");
  d.define("tril", keep_triangle<true>)
      .samples(kSamples)
      .derivative("self <- grad, diagonal",
                  [](const Tensor& grad, int64_t diagonal) { return tril(grad, diagonal); });
  d.define("triu", keep_triangle<false>)
      .samples(kSamples)
      .derivative("self <- grad, diagonal",
                  [](const Tensor& grad, int64_t diagonal) { return triu(grad, diagonal); });
  d.define("diagflat", [](const Tensor& self, int64_t offset) {
     return diag_embed(reshape(self, {-1}), offset);
   }).samples("t[2,2], 1\n t[]\n t[0], -2");
  d.define("fill_diagonal_", fill_main_diagonal).samples(R"(
    t[3,5], 2.5
    t[7,2], 1
    t[7,2], 1, True
    t[3,3,3], 1
    t[3,0], 1, True
    !t[2,2,3], 1
    !t[3], 1)");
}

}  // namespace tenon
