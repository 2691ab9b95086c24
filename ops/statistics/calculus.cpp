// Integrals and slopes of sampled functions.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "views/axes.h"

namespace tenon {
namespace {

// Each element from the second on, and the one before it.
std::pair<Tensor, Tensor> neighbours(const Tensor& x, int64_t axis) {
  return {slice(x, axis, 1), slice(x, axis, 0, -1)};
}

// A vector lies along the axis; anything else broadcasts.
Tensor steps_between(const Tensor& x, const Tensor& y, int64_t axis) {
  require_dtype(x.dtype(), kNumbers);
  Shape sizes(x.sizes());
  if (x.dim() == 1) {
    require(x.numel() == y.size(axis), "x is {}, but axis {} of {} has the samples", x, axis, y);
    sizes.resize(y.dim() - axis, 1);
  }
  while (sizes.ssize() < y.dim()) sizes.insert(0, 1);
  const auto [right, left] = neighbours(reshape(x, sizes), axis);
  return sub(right, left);
}

Tensor steps_between(const Scalar& dx, const Tensor& y, int64_t /*axis*/) {
  require<TypeError>(!dx.is_complex() && !dx.is_bool(),
                     "dx must be a real number, but is {} for {}", dx, y);
  return Tensor::from_number(dx.real());
}

template <bool Running, class Spacing>
Tensor integral(const Tensor& y, const Spacing& spacing, int64_t dim) {
  require_dtype(y.dtype(), kNumbers);
  const int64_t axis = axis_of(y, dim);
  if (!Running && y.size(axis) == 0) return sum(y, axis, false, y.dtype());
  const Tensor steps = steps_between(spacing, y, axis);
  if (!Running && steps.dim() == 0 && y.size(axis) > 1) {
    const Tensor ends = add(mul(select(y, axis, 0), 0.5), select(y, axis, -1), 0.5);
    return mul(add(sum(slice(y, axis, 1, -1), axis), ends), steps);
  }
  const auto [right, left] = neighbours(y, axis);
  const Tensor doubled = mul(add(left, right), steps);
  return div(Running ? cumsum(doubled, axis) : sum(doubled, axis), 2);
}

// The slope at each sample of the parabola through it and its neighbours. At the ends it is that
// of the nearest line or parabola. `steps` is one number, or has one for each interval.
Tensor slopes_along(const Tensor& y, int64_t axis, const Tensor& steps, int64_t edge_order) {
  const int64_t n = y.size(axis);
  const auto part = [&](const Tensor& x, int64_t start, int64_t length) {
    return x.dim() == 0 ? x : narrow(x, axis, start, length);
  };
  const auto chords = [&](int64_t start, int64_t length) {
    return div(sub(part(y, start + 1, length), part(y, start, length)), part(steps, start, length));
  };
  Tensor inner;
  if (steps.dim() == 0) {
    inner = div(div(sub(part(y, 2, n - 2), part(y, 0, n - 2)), steps), 2);
  } else {
    const Tensor all = chords(0, n - 1);
    const Tensor before = part(steps, 0, n - 2);
    const Tensor after = part(steps, 1, n - 2);
    inner = div(add(mul(part(all, 0, n - 2), after), mul(part(all, 1, n - 2), before)),
                add(before, after));
  }
  Tensor first = chords(0, 1);
  Tensor last = chords(n - 2, 1);
  if (edge_order == 2) {
    // A parabola's chord has the mean of the slopes at its ends.
    first = sub(mul(first, 2), part(inner, 0, 1));
    last = sub(mul(last, 2), part(inner, n - 3, 1));
  }
  return cat({first, inner, last}, axis);
}

// `steps_for` takes a place in `dims`, and its axis.
template <class Steps>
std::vector<Tensor> slopes(const Tensor& self, Ints dims, size_t spacings, int64_t edge_order,
                           const Steps& steps_for) {
  require<TypeError>(self.dtype() != DType::UInt8, "not defined for uint8");
  require(edge_order == 1 || edge_order == 2, "edge_order must be 1 or 2, but is {}", edge_order);
  require(spacings == dims.size(), "there are {} spacings for the dimensions {}", spacings, dims);
  distinct_axes(dims, self.dim());
  std::vector<Tensor> results;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t axis = axis_of(self, dims[i]);
    require(self.size(axis) > edge_order, "axis {} of {} is too short for edge_order {}", axis,
            self, edge_order);
    results.push_back(slopes_along(self, axis, steps_for(i, axis), edge_order));
  }
  return results;
}

std::vector<Tensor> evenly_spaced(const Tensor& self, const Scalar& spacing, Ints dims,
                                  int64_t edge_order) {
  return slopes(self, dims, dims.size(), edge_order,
                [&](size_t, int64_t) { return Tensor::from_number(spacing); });
}

std::vector<Tensor> spaced_by_axis(const Tensor& self, Span<Value> spacings, Ints dims,
                                   int64_t edge_order) {
  return slopes(self, dims, spacings.size(), edge_order,
                [&](size_t i, int64_t) { return Tensor::from_number(spacings[i].scalar()); });
}

std::vector<Tensor> at_coordinates(const Tensor& self, Tensors coordinates, Ints dims,
                                   int64_t edge_order) {
  return slopes(self, dims, coordinates.size(), edge_order, [&](size_t i, int64_t axis) {
    require(coordinates[i].dim() == 1, "coordinates must be vectors, but one is {}",
            coordinates[i]);
    return steps_between(coordinates[i], self, axis);
  });
}

Shape one_or_all(const Tensor& self, std::optional<int64_t> dim) {
  Shape dims;
  for (int64_t axis = 0; axis < self.dim(); ++axis) dims.push_back(axis);
  return dim ? Shape{*dim} : dims;
}

}  // namespace

void define_calculus(Definitions& d) {
  constexpr const char* kStepSamples = R"(
    t[3,7]:0..4
    float32[5,2], dx=0.25, dim=0
    float32[2,1]
    float32[2,0]
    !float32[])";
  d.define("trapezoid.dx", integral<false, Scalar>).samples(kStepSamples);
  d.define("cumulative_trapezoid.dx", integral<true, Scalar>).samples(kStepSamples);
  d.define("trapz.dx", [](const Tensor& y, double dx, int64_t dim) {
     return integral<false, Scalar>(y, dx, dim);
   }).samples("float32[5,2], dx=0.25, dim=0");
  constexpr const char* kPlaceSamples = R"(
    t[3,7]:0..4, t[7]:sorted
    float32[2,5,3], float64[5,1], dim=1
    float32[4,2], float32[4], dim=0
    !float32[3,4], float32[3])";
  for (const char* name : {"trapezoid.x", "trapz.x"})
    d.define(name, integral<false, Tensor>).samples(kPlaceSamples);
  d.define("cumulative_trapezoid.x", integral<true, Tensor>).samples(kPlaceSamples);

  using OptionalInt = std::optional<int64_t>;
  d.define("gradient.scalarint", [](const Tensor& self, const std::optional<Scalar>& spacing,
                                    OptionalInt dim, int64_t edge_order) {
     return evenly_spaced(self, spacing.value_or(1), one_or_all(self, dim), edge_order);
   }).samples(R"(
    t[2,5]
    float32[4,3], spacing=0.5, dim=0, edge_order=2
    !float32[2], edge_order=2)");
  d.define("gradient.scalararray", evenly_spaced).samples("float32[3,4], spacing=2, dim=[1,0]");
  d.define("gradient.array", [](const Tensor& self, Ints dims, int64_t edge_order) {
     return evenly_spaced(self, 1, dims, edge_order);
   }).samples(R"(
    float32[3,4], dim=[-1]
    !float32[3,4], dim=[1,-1])");
  d.define("gradient.scalarrayarray", spaced_by_axis)
      .samples("float32[3,4], spacing=[2,0.5], dim=[1,0]");
  d.define("gradient.scalarrayint", [](const Tensor& self, Span<Value> spacings, OptionalInt dim,
                                       int64_t edge_order) {
     return spaced_by_axis(self, spacings, one_or_all(self, dim), edge_order);
   }).samples(R"(
    float32[3,4], spacing=[2,0.5]
    !float32[3,4], spacing=[2])");
  d.define("gradient.tensorarray", at_coordinates).samples(R"(
    float64[4,3], spacing=[float64[4]:{0,1,3,3.5}], dim=[0], edge_order=2
    int64[4], spacing=[int64[4]:{0,1,3,7}], dim=[0])");
  d.define("gradient.tensorarrayint", [](const Tensor& self, Tensors coordinates, OptionalInt dim,
                                         int64_t edge_order) {
     return at_coordinates(self, coordinates, one_or_all(self, dim), edge_order);
   }).samples("float32[2,3], spacing=[float32[2]:{0,2}, float32[3]:{0,1,3}]");
}

}  // namespace tenon
