// Counts in bins. A bin has its left edge, and the last one its right edge too.
#include <tenon/promotion.h>

#include <cmath>

#include "sorting/bisection.h"

namespace tenon {
namespace {

using Range = OptionalSpan<double>;
using Edges = std::vector<Tensor>;

Tensor totals_at(const Tensor& places, int64_t count, const Tensor& weights) {
  const Tensor terms = weights.defined() ? weights : expand(new_ones(places, {}), places.sizes());
  return new_zeros(terms, {count}).scatter_add_(0, places, terms);
}

Tensor count_values(const Tensor& self, const Tensor& weights, int64_t minlength) {
  require_dtype(self.dtype(), kIntegers);
  require(self.dim() == 1, "self must be a vector, but is {}", self);
  require(minlength >= 0, "minlength can't be negative, but is {}", minlength);
  if (self.numel() == 0) return new_zeros(self, {minlength}, {.dtype = DType::Int64});
  const auto [smallest, largest] = aminmax(self);
  require(smallest.item<int64_t>() >= 0, "self can't have negative values, but has {}",
          smallest.item());
  const int64_t count = std::max(minlength, checked_add(largest.item<int64_t>(), 1));
  if (!weights.defined()) return totals_at(to(self, DType::Int64), count, {});
  require(weights.sizes() == self.sizes(), "sizes differ: self is {}, weights is {}", self,
          weights);
  return totals_at(to(self, DType::Int64), count,
                   weights.dtype() == DType::Float32 ? weights : to(weights, DType::Float64));
}

// A row for each point.
Tensor points_of(const Tensor& self, size_t dimensions) {
  require<TypeError>(self.dtype() == DType::Float32 || self.dtype() == DType::Float64,
                     "not defined for {}", self.dtype());
  require(self.dim() >= 2, "self must have at least 2 axes, but is {}", self);
  require(self.sizes().back() == static_cast<int64_t>(dimensions),
          "there are bins for {} dimensions, but the points are {}", dimensions, self);
  return flatten(self, 0, -2);
}

Edges even_edges(const Tensor& self, Ints bins, Range range, const Tensor& /*weight*/,
                 bool /*density*/) {
  const Tensor points = points_of(self, bins.size());
  require(!range || range->size() == 2 * bins.size(), "range must have {} numbers",
          2 * bins.size());
  Edges edges;
  for (size_t i = 0; i < bins.size(); ++i) {
    require(bins[i] > 0, "bins must be positive, but is {}", bins[i]);
    double low = range ? (*range)[2 * i] : 0;
    double high = range ? (*range)[2 * i + 1] : 1;
    if (!range && points.numel() > 0) {
      const auto [smallest, largest] = aminmax(select(points, 1, static_cast<int64_t>(i)));
      low = smallest.item<double>();
      high = largest.item<double>();
    }
    require(std::isfinite(low) && std::isfinite(high) && low <= high,
            "the range must be finite and in order, but is [{}, {}]", low, high);
    const double margin = low == high ? 0.5 : 0;
    edges.push_back(linspace(low - margin, high + margin, checked_add(bins[i], 1), self.options()));
  }
  return edges;
}

// Adds a dimension to each point's row-major bin. A point outside gets the bin after the last.
void bin_formula(Trace& t) {
  const Expr x = t.input(1);
  const Expr bins = t.input_size(0, 0) - 1;
  const Expr passed = bisect(t, 0, t.option(0), [&](const Expr& edge) { return edge <= x; });
  const Expr bin = minimum(passed, bins) - 1;
  const Expr is_inside = bin >= 0 && x >= t.input_at(0, {0}, true) &&
                         x <= t.input_at(0, {bins}, true) && t.input(2) < t.parameter(0);
  t.output(0, where(is_inside, t.input(2) * bins + bin, t.parameter(0) * bins));
}

Tensor count_between(const Tensor& self, Tensors edges, const Tensor& weight, bool density) {
  const Tensor points = points_of(self, edges.size());
  if (weight.defined()) {
    require_same_dtype(self, weight);
    require(with_an_axis(weight).sizes() == self.sizes().first(self.dim() - 1),
            "there must be a weight for each point of {}, but weight is {}", self, weight);
  }
  Shape sizes;
  Tensor places = new_zeros(self, {}, {.dtype = DType::Int64});
  for (const Tensor& ends : edges) {
    require_same_dtype(self, ends);
    require(ends.dim() == 1 && ends.numel() >= 2,
            "bins must be a vector of at least 2 edges, but is {}", ends);
    const Tensor finer = Tensor::allocate({points.size(0)}, DType::Int64, self.device());
    Launch(finer.sizes())
        .indexed_input(ends, axis_bit(0))
        .input(select(points, 1, sizes.ssize()))
        .input(places)
        .parameter(element_count(sizes))
        .option(shared_halvings(ends.numel(), finer.numel()))
        .output(finer)
        .map("histogram", bin_formula);
    places = finer;
    sizes.push_back(ends.numel() - 1);
  }
  if (edges.empty()) return new_zeros(self, {});
  const int64_t count = element_count(sizes);
  const Tensor totals =
      totals_at(places, checked_add(count, 1), weight.defined() ? flatten(weight) : weight);
  Tensor result = to(view(narrow(totals, 0, 0, count), sizes), self.dtype(), false, true);
  if (!density) return result;
  result = div(result, sum(result));
  for (int64_t i = 0; i < sizes.ssize(); ++i) {
    result = div(result, with_trailing_axes(diff(edges[i]), sizes.ssize() - 1 - i));
  }
  return result;
}

std::tuple<Tensor, Edges> with_even_bins(const Tensor& self, Ints bins, Range range,
                                         const Tensor& weight, bool density) {
  Edges edges = even_edges(self, bins, range, weight, density);
  return {count_between(self, edges, weight, density), edges};
}

Tensor as_column(const Tensor& self) { return reshape(self, {self.numel(), 1}); }
Tensor flat_if_any(const Tensor& weight) { return weight.defined() ? flatten(weight) : weight; }

}  // namespace

void define_histograms(Definitions& d) {
  d.define("bincount", count_values).data_dependent().samples(R"(
    t[19]:0..6
    int64[9]:0..4, t[9]:0..4, 7
    int64[0], None, 2
    !int64[2]:{1,-1}
    !int64[2]:0..3, float32[3])");
  d.define("histogram.bin_ct",
           [](const Tensor& self, int64_t bins, Range range, const Tensor& weight, bool density) {
             auto [counts, edges] =
                 with_even_bins(as_column(self), bins, range, flat_if_any(weight), density);
             return std::tuple(counts, edges[0]);
           })
      .data_dependent()
      .samples(R"(
    t[3,19], 5
    float32[6]:{0,1,1,2,4,inf}, 4, range=[0.0,4.0], weight=float32[6]:0..1, density=True
    float32[2]:{3,3}, 2
    float32[0], 2
    !float32[2]:{0,nan}, 2
    !float32[3], 0)");
  d.define("histogram.bins_tensor", [](const Tensor& self, const Tensor& bins, const Tensor& weight,
                                       bool density) {
     return std::tuple(count_between(as_column(self), bins, flat_if_any(weight), density),
                       clone(bins));
   }).samples(R"(
    float32[3,19], float32[5]:sorted
    float64[4]:{0,1,1,3}, float64[4]:{0,1,1,3}, weight=float64[4]
    !float32[3], float32[1])");

  constexpr const char* kEvenSamples = R"(
    float32[19,2], [3,2]
    float64[3,5,2], [2,4], range=[-3.0,3.0,0.0,2.0], weight=float64[3,5]:0..1, density=True
    !float32[5,2], [3])";
  d.define("histogramdd", with_even_bins).data_dependent().samples(kEvenSamples);
  d.define("_histogramdd_bin_edges", even_edges).data_dependent().samples(kEvenSamples);
  d.define("_histogramdd_from_bin_cts",
           [](const Tensor& self, Ints bins, Range range, const Tensor& weight, bool density) {
             return std::get<0>(with_even_bins(self, bins, range, weight, density));
           })
      .data_dependent()
      .samples(kEvenSamples);
  d.define("histogramdd.int_bins",
           [](const Tensor& self, int64_t bins, Range range, const Tensor& weight, bool density) {
             require(self.size(-1) < 64, "the points of {} have too many dimensions", self);
             return with_even_bins(self, Shape(self.size(-1), bins), range, weight, density);
           })
      .data_dependent()
      .samples("float32[19,3], 2");

  constexpr const char* kEdgeSamples = R"(
    float32[19,2], [float32[4]:sorted, float32[3]:sorted]
    !float32[5,2], [float32[4]:sorted])";
  d.define("_histogramdd_from_bin_tensors", count_between).samples(kEdgeSamples);
  d.define("histogramdd.TensorList_bins", [](const Tensor& self, Tensors bins, Range /*range*/,
                                             const Tensor& weight, bool density) {
     return std::tuple(count_between(self, bins, weight, density), Edges(bins.begin(), bins.end()));
   }).samples(kEdgeSamples);
}

}  // namespace tenon
