// Order statistics. Of equal elements, they choose as a stable sort would.
#include <limits>

#include "reductions/recurrence.h"
#include "reductions/reduction.h"
#include "value_check.h"
#include "views/axes.h"

namespace tenon {
namespace {

using Chosen = std::tuple<Tensor, Tensor>;

enum Nans : uint8_t { kPropagate, kIgnore };

// `choose` takes the rows, along the last axis, and gives a place in each.
template <class Choose>
Chosen choose_in_order(const Tensor& self, int64_t dim, bool keepdim, const Choose& choose) {
  const Reduction reduction(self, std::optional(dim), keepdim);
  reduction.require_elements();
  const Tensor rows = movedim(with_an_axis(self), dim, -1);
  const Tensor places = choose(rows);
  const auto shaped = [&](const Tensor& x) {
    return clone(reshape(x, reduction.result_sizes()), MemoryFormat::Contiguous);
  };
  return {shaped(gather(rows, -1, places)), shaped(places)};
}

Tensor one_place_for_each(const Tensor& rows) {
  Shape sizes(rows.sizes());
  sizes.back() = 1;
  return Tensor::allocate(sizes, DType::Int64, rows.device());
}

Chosen kth_smallest(const Tensor& self, int64_t k, int64_t dim, bool keepdim) {
  require_dtype(self.dtype(), kReals);
  return choose_in_order(self, dim, keepdim, [k](const Tensor& rows) {
    require(k >= 1 && k <= rows.size(-1), "k is {}, but must be from 1 to {}", k, rows.size(-1));
    return narrow(std::get<1>(topk(rows, k, -1, false)), -1, k - 1, 1);
  });
}

// The lower of the two middle elements, or else the first NaN.
template <Nans What>
Chosen median_along(const Tensor& self, int64_t dim, bool keepdim) {
  require_dtype(self.dtype(), kReals);
  return choose_in_order(self, dim, keepdim, [](const Tensor& rows) {
    const Tensor ranks = one_place_for_each(rows);
    Launch(rows.sizes(), axis_bit(rows.dim() - 1))
        .input(rows)
        .parameter(rows.size(-1))
        .row_output(ranks)
        .reduce("median", [](Trace& t) {
          const Expr numbers = t.sum(cast(!isnan(t.input(0)), DType::Int64));
          const Expr middle = maximum(numbers - 1, 0) / 2;
          t.output(0, What == kIgnore ? middle : where(numbers < t.parameter(0), numbers, middle));
        });
    return gather(argsort(rows), -1, ranks);
  });
}

template <Nans What>
Tensor median_of_all(const Tensor& self) {
  if (self.numel() > 0) return std::get<0>(median_along<What>(flatten(self), 0, false));
  // PyTorch's NaN, as it comes out in each dtype.
  if (!is_integral(self.dtype()) || self.dtype() == DType::Bool)
    return full({}, std::numeric_limits<double>::quiet_NaN(), self.options());
  return full({}, item_size(self.dtype()) < 4 ? Scalar(0) : lowest_value(self.dtype()),
              self.options());
}

// The smallest of the commonest values, and the last place that has it.
Chosen commonest(const Tensor& self, int64_t dim, bool keepdim) {
  require_dtype(self.dtype(), kOrdered);
  return choose_in_order(self, dim, keepdim, [](const Tensor& rows) {
    const auto [sorted, order] = sort(rows);
    const Tensor repeats = Tensor::allocate(rows.sizes(), DType::Int64, rows.device());
    Launch(rows.sizes(), axis_bit(rows.dim() - 1))
        .input(sorted)
        .input(shifted(sorted, -1, 1, 0))
        .coordinate(rows.dim() - 1)
        .output(repeats)
        .scan("mode", [](Trace& t) {
          const Expr place = t.position(0);
          t.output(0, place - t.max(where(t.input(0) == t.input(1), 0, place)));
        });
    return gather(order, -1, argmax(repeats, -1, true));
  });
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
  const Tensor last = sub(sum(eq(sorted, sorted), -1, true), 1);
  Tensor ranks = mul(to(q, DType::Float64), clamp_min(last, 0));
  // NaN sorts to the end.
  if (What == kPropagate)
    ranks = masked_fill(ranks, lt(last, rows.size(-1) - 1), rows.size(-1) - 1);

  Shape sizes = Reduction(self, dim, keepdim).result_sizes();
  if (q.dim() > 0) sizes.push_back(q.numel());
  const Tensor result = reshape(interpolated(sorted, ranks, how), sizes);
  return q.dim() > 0 ? movedim(result, -1, 0) : result;
}

template <Nans What>
void define_middles(Definitions& d, const std::string& prefix) {
  d.define(prefix + "median", median_of_all<What>)
      .derivative("self <- grad, self, result", shared_among_equals)
      .samples(R"(
    t[3,6]:0..4
    float32[4]:{1,nan,0,3}
    float32[2]:{nan,nan}
    t[]
    t[0])");
  d.define(prefix + "median.dim", median_along<What>).samples(R"(
    t[3,8]:0..3, 1
    float32[4,3]:{1,nan,2,nan,nan,inf,0,nan,1,nan,nan,3}, 0, True
    float32[], 0
    float32[0,3], 1
    !t[0,3], 0)");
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
  d.define("kthvalue", kth_smallest).samples(R"(
    t[3,9]:distinct, 4
    float32[5,1]:{1,nan,-inf,inf,0}, 5, 0, True
    float32[], 1
    !t[3], 0
    !t[3], 4)");
  d.define("mode", commonest).samples(R"(
    t[2,5]:{2,1,2,1,3,0,3,3,1,2}
    t[3,2]:{1,0,1,1,0,1}, 0, True
    float32[]
    !t[3,0])");
  define_middles<kPropagate>(d, "");
  define_middles<kIgnore>(d, "nan");
}

}  // namespace tenon
