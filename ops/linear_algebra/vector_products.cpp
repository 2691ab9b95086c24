// Products of vectors: dot, outer and cross, and the Vandermonde matrix of their powers.
#include <tenon/pointwise.h>

#include <algorithm>

#include "product.h"

namespace tenon {
namespace {

template <bool Conjugate>
Tensor dot_product(Results& results, const Tensor& a, const Tensor& b) {
  require_rank(a, 1, "the first factor");
  require_rank(b, 1, "the second factor");
  require_factors(a, b);
  require_dtype(a.dtype(), kNumbers);
  require(a.size(0) == b.size(0), "inner sizes differ: the first factor is {}, the second is {}", a,
          b);
  Tensor result = results.make(0, {}, a.dtype(), a.device());
  Launch(a.sizes(), axis_bit(0)).input(a).input(b).row_output(result).reduce("dot", [](Trace& t) {
    const Expr x = t.input(0);
    const bool conjugate = Conjugate && is_complex(x.type());
    t.output(0, t.sum((conjugate ? complex(real(x), -imag(x)) : x) * t.input(1)));
  });
  return result;
}

Tensor times_conjugate(const Tensor& grad, const Tensor& x) { return mul(grad, conjugated(x)); }

Tensor dot_along(const Tensor& x, const Tensor& y, int64_t dim) {
  require_factors(x, y);
  require_dtype(x.dtype(), kFloats | kComplexes);
  if (x.dim() != 1 || y.dim() != 1) return sum(mul(conjugated(x), y), {dim});
  wrap_dim(dim, 1);
  return vdot(x, y);
}

Tensor outer_product(const Tensor& self, const Tensor& vec2) {
  require_rank(self, 1, "self");
  require_rank(vec2, 1, "vec2");
  return mul(unsqueeze(self, 1), vec2);
}

Tensor add_outer(Results& results, const Tensor& self, const Tensor& vec1, const Tensor& vec2,
                 const Scalar& beta, const Scalar& alpha) {
  require_rank(vec1, 1, "vec1");
  require_rank(vec2, 1, "vec2");
  const Tensor addend = expand(self, {vec1.size(0), vec2.size(0)});
  const Tensor column = unsqueeze(vec1, 1);
  const DType dtype = promoted_dtype({addend, vec1, vec2});
  require<TypeError>(dtype == DType::Bool || !(beta.is_bool() || alpha.is_bool()),
                     "beta and alpha can't be bools for tensors of {}", dtype);
  return pointwise(results, "addr", {.operands = 3}, {addend, column, vec2, beta, alpha},
                   [](Expr x, Expr a, Expr b, Expr x_scale, Expr scale) {
                     const Expr term = scale * a * b;
                     return where(x_scale == 0, term, x_scale * x + term);
                   });
}

Tensor outer_gradient(const Tensor& grad, const Tensor& other, const Scalar& alpha) {
  return unscaled_gradient(mv(grad, to(conjugated(other), grad.dtype())), alpha);
}

Tensor cross_product(Results& results, const Tensor& a, const Tensor& b, int64_t dim) {
  require_factors(a, b);
  require_dtype(a.dtype(), kNumbers);
  require(a.dim() == b.dim() && a.size(dim) == 3 && b.size(dim) == 3,
          "the factors must have one rank, and size 3 in dimension {}, but are {} and {}", dim, a,
          b);
  const int64_t axis = wrap_dim(dim, a.dim());
  Tensor result = results.make(0, broadcast_sizes(a.sizes(), b.sizes()), a.dtype(), a.device());
  Shape sizes(result.sizes());
  sizes[axis] = 1;
  Launch launch(sizes);
  launch.indexed_input(a, axis_bit(axis)).indexed_input(b, axis_bit(axis));
  for (int64_t i = 0; i < 3; ++i) {
    const int64_t first = result.storage_offset() + i * result.stride(axis);
    launch.output(result.view_with(sizes, result.strides(), first));
  }
  launch.map("cross", [](Trace& t) {
    const auto term = [&](int i, int j) {
      return t.input_at(0, {i % 3}, true) * t.input_at(1, {j % 3}, true);
    };
    for (int i = 0; i < 3; ++i) t.output(i, term(i + 1, i + 2) - term(i + 2, i + 1));
  });
  return result;
}

Tensor cross_in_any(const Tensor& a, const Tensor& b, std::optional<int64_t> dim) {
  const Ints sizes = a.sizes();
  const int64_t first = std::ranges::find(sizes, 3) - sizes.begin();
  require(dim || first < a.dim(), "no dimension of {} has size 3", a);
  return linalg_cross(a, b, dim.value_or(first));
}

// The first `count` powers, from the zeroth, along a new last axis. Integers become int64.
Tensor powers_of(const Tensor& x, int64_t count) {
  const Tensor column = unsqueeze(is_integral(x.dtype()) ? to(x, DType::Int64) : x, -1);
  Shape sizes(column.sizes());
  sizes.back() = count;
  Tensor powers = new_ones(column, sizes);
  if (count < 2) return powers;
  const Tensor rest = narrow(powers, -1, 1, count - 1);
  copy_(rest, cumprod(expand(column, rest.sizes()), -1));
  return powers;
}

Tensor rising_powers(const Tensor& given, std::optional<int64_t> columns) {
  require<TypeError>(given.dtype() != DType::Bool && !is_half(given.dtype()), "not defined for {}",
                     given.dtype());
  const Tensor x = given.dim() == 0 ? unsqueeze(given, 0) : given;
  const int64_t count = columns.value_or(x.size(-1));
  require(count > 1, "N must be above 1, but is {}", count);
  return powers_of(x, count);
}

Tensor vandermonde(const Tensor& x, std::optional<int64_t> columns, bool increasing) {
  require_rank(x, 1, "x");
  const int64_t count = columns.value_or(x.size(0));
  require(count >= 0, "N can't be negative, but is {}", count);
  return increasing ? powers_of(x, count) : flip(powers_of(x, count), {1});
}

}  // namespace

void define_vector_products(Definitions& d) {
  constexpr const char* kDotSamples = R"(
    t[37], t[37]
    t[0], t[0]
    !t[3], t[4]
    !t[1,3], t[3])";
  d.define("dot", dot_product<false>)
      .derivative("self <- grad, tensor", times_conjugate)
      .derivative("tensor <- grad, self", times_conjugate)
      .samples(kDotSamples);
  d.define("vdot", dot_product<true>)
      .derivative("self <- grad, other",
                  [](const Tensor& grad, const Tensor& y) { return mul(conjugated(grad), y); })
      .derivative("other <- grad, self",
                  [](const Tensor& grad, const Tensor& x) { return mul(grad, x); })
      .samples(kDotSamples);
  d.define("linalg_vecdot", dot_along).samples(R"(
    t[5], t[5]
    t[3,1], t[3,4], dim=0
    !t[3], t[1])");
  d.define("outer", outer_product).samples(R"(
    t[3], t[5]
    t[3], int16[5]
    !t[3,1], t[5])");
  d.alias("ger", "outer");
  d.define("addr", add_outer)
      .derivative("self <- grad, beta", unscaled_gradient)
      .derivative("vec1 <- grad, vec2, alpha", outer_gradient)
      .derivative("vec2 <- grad, vec1, alpha",
                  [](const Tensor& grad, const Tensor& vec1, const Scalar& alpha) {
                    return outer_gradient(transposed_matrices(grad), vec1, alpha);
                  })
      .samples(R"(
    t[3,5], t[3], t[5]
    t[5], t[3], int16[5], beta=2, alpha=3
    t[3,5]:special, t[3], t[5], beta=0
    !t[3], t[3], t[5]
    !int32[3,5], int32[3], int32[5], alpha=0.5)");
  d.define("linalg_cross", cross_product)
      .derivative("self <- grad, other, dim",
                  [](const Tensor& grad, const Tensor& other, int64_t dim) {
                    return linalg_cross(conjugated(other), grad, dim);
                  })
      .derivative("other <- grad, self, dim",
                  [](const Tensor& grad, const Tensor& self, int64_t dim) {
                    return linalg_cross(grad, conjugated(self), dim);
                  })
      .samples("t[5,3], t[1,3]\n t[3,4], t[3,4], dim=0\n !t[4,3], t[3]\n !t[2], t[2]");
  d.define("cross", cross_in_any).samples("t[2,3,3], t[2,3,3]\n t[3,3], t[3,3], 1\n !t[2], t[2]");
  d.define("linalg_vander", rising_powers).samples("t[2,3]\n t[], N=4\n !t[3], N=1");
  d.define("vander", vandermonde).samples("t[4]\n t[3], 2, True\n t[3], 0\n !t[2,2]");
}

}  // namespace tenon
