// Values at fractions of the way through each row's order.
#include "indexing/selection.h"
#include "reductions/reduction.h"
#include "value_check.h"
#include "views/axes.h"

namespace tenon {
namespace {

enum Nans : uint8_t { kPropagate, kIgnore };

// The place of each sorted row's last number, or -1. NaN sorts to the end.
Tensor last_numbers(const Tensor& sorted) {
  Shape sizes(sorted.sizes());
  sizes.back() = 1;
  Tensor places = Tensor::allocate(sizes, DType::Int64, sorted.device());
  Launch(sizes)
      .indexed_input(detach(sorted), axis_bit(sorted.dim() - 1))
      .output(places)
      .map("quantile", [](Trace& t) {
        t.output(0, count_leading(t, 0, [](const Expr& x) { return !isnan(x); }) - 1);
      });
  return places;
}

// Between each row's sorted elements, at fractional ranks.
Tensor interpolated(const Tensor& sorted, const Tensor& ranks, std::string_view how) {
  const auto at = [&](const Tensor& whole) { return gather(sorted, -1, to(whole, DType::Int64)); };
  if (how == "lower") return at(ranks);
  if (how == "higher") return at(ceil(ranks));
  if (how == "nearest") return at(round(ranks));
  if (how == "midpoint") return lerp(at(ranks), at(ceil(ranks)), 0.5);
  require(how == "linear",
          "interpolation must be 'linear', 'lower', 'higher', 'midpoint' or 'nearest', but is '{}'",
          how);
  return lerp(at(ranks), at(ceil(ranks)), to(frac(ranks), sorted.dtype()));
}

constexpr char kNotFractions[] = "q must be from 0 to 1";

template <Nans What>
Tensor quantiles_of(const Tensor& self, const Tensor& q, std::optional<int64_t> dim, bool keepdim,
                    std::string_view how) {
  require<TypeError>(self.dtype() == DType::Float32 || self.dtype() == DType::Float64,
                     "not defined for {}", self.dtype());
  require<TypeError>(q.dtype() == self.dtype(), "dtypes differ: self is {}, q is {}", self, q);
  require(self.numel() > 0, "{} is empty", self);
  require(q.dim() <= 1, "q must be a number or a vector, but is {}", q);
  check_all<kNotFractions>(logical_and(ge(q, 0), le(q, 1)));
  const Tensor rows = dim ? movedim(with_an_axis(self), *dim, -1) : flatten(self);
  const Tensor sorted = std::get<0>(sort(rows));
  const Tensor last = last_numbers(sorted);
  Tensor ranks = mul(to(q, DType::Float64), clamp_min(last, 0));
  if (What == kPropagate)
    ranks = masked_fill(ranks, lt(last, rows.size(-1) - 1), rows.size(-1) - 1);

  Shape sizes = Reduction(self, dim, keepdim).result_sizes();
  if (q.dim() > 0) sizes.push_back(q.numel());
  const Tensor result = reshape(interpolated(sorted, ranks, how), sizes);
  return q.dim() > 0 ? movedim(result, -1, 0) : result;
}

template <Nans What>
void define_forms(Definitions& d, const std::string& prefix) {
  d.define(prefix + "quantile", quantiles_of<What>).samples(R"(
    t[2,7,3], t[3]:0..1, 1
    float32[2,4]:{1,nan,0,3,2,5,4,7}, float32[3]:{0,0.5,1}, -1, True, interpolation='midpoint'
    float64[2,2]:{nan,nan,1,2}, float64[]:{0.3}, 1, interpolation='higher'
    float32[3,4], float32[2]:0..1, None, True, interpolation='nearest'
    !float32[3], float32[1]:{1.5}
    !float32[0], float32[1]:{0.5})");
  d.define(prefix + "quantile.scalar", [](const Tensor& self, double q, std::optional<int64_t> dim,
                                          bool keepdim, std::string_view how) {
     require(q >= 0 && q <= 1, "q must be from 0 to 1, but is {}", q);
     return quantiles_of<What>(self, full({}, q, self.options()), dim, keepdim, how);
   }).samples(R"(
    float32[3,7], 0.4, 1
    float32[11], 0.7, interpolation='lower'
    float32[11], 0.3, interpolation='higher'
    float64[], 1.0
    !float32[3], 0.5, interpolation='cubic')");
}

}  // namespace

void define_quantiles(Definitions& d) {
  define_forms<kPropagate>(d, "");
  define_forms<kIgnore>(d, "nan");
}

}  // namespace tenon
