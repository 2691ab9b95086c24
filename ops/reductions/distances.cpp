// Distances between vectors.
#include "norms.h"

namespace tenon {
namespace {

// Between each row of x1 and each of x2. The differences are never stored.
Tensor all_distances(Results& results, const Tensor& x1, const Tensor& x2, double p,
                     std::optional<int64_t> /*compute_mode*/) {
  require_dtype(x1.dtype(), kFloats);
  require<TypeError>(x1.dtype() == x2.dtype(), "dtypes differ: x1 is {}, x2 is {}", x1, x2);
  require(x1.dim() >= 2 && x2.dim() >= 2 && x1.size(-1) == x2.size(-1),
          "x1 and x2 must be matrices with rows of one length, but are {} and {}", x1, x2);
  require(p >= 0, "p can't be negative, but is {}", p);
  const Tensor a = unsqueeze(x1, -2);
  const Tensor b = unsqueeze(x2, -3);
  const Shape sizes = broadcast_sizes(a.sizes(), b.sizes());
  Tensor result = results.make(0, Ints(sizes).first(sizes.size() - 1), x1.dtype(), x1.device());
  Launch(sizes, axis_bit(sizes.ssize() - 1))
      .input(a)
      .input(b)
      .option(sizes.back() == 0 ? kOne : classify_order(p, sizes.back()))
      .parameter(p)
      .row_output(result)
      .reduce("cdist", [](Trace& t) { t.output(0, norm_of(t, t.input(0) - t.input(1))); });
  return result;
}

Tensor paired_distances(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  return linalg_vector_norm(add(sub(x1, x2), eps), p, Ints{-1}, keepdim);
}

Tensor cosines(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  const DType dtype = promoted_dtype({x1, x2});
  require_dtype(dtype, kFloats);
  require(eps >= 0, "eps can't be negative, but is {}", eps);
  const Shape sizes = broadcast_sizes(x1.sizes(), x2.sizes());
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
    !t[4,7], t[5,6], 2.0, None
    !t[4,7], t[5,7], -1.0, None)";
  d.define("cdist", all_distances).samples(kDistanceSamples);
  d.define("_cdist_forward", all_distances).samples(kDistanceSamples);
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
