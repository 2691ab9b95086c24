// Images and volumes read at given places, where -1 and 1 are the edges.
#include <tenon/definitions.h>
#include <tenon/promotion.h>
#include <tenon/wants_gradient.h>

#include "cubic.h"
#include "views/axes.h"
#include "window.h"

namespace tenon {
namespace {

enum Interpolation : uint8_t { kBilinear, kNearest, kBicubic };
enum Padding : uint8_t { kZeros, kBorder, kReflection };

int tap_count(int64_t interpolation) { return std::array{2, 1, 4}[interpolation]; }

// Where one coordinate of the grid falls along an axis. Options 0 to 2 are the operator's.
class GridAxis {
 public:
  GridAxis(Trace& t, const Expr& coordinate, const Expr& size)
      : t_(t), whole_size_(size), size_(cast(size, coordinate.type())) {
    slope_ = (aligns_corners() ? size_ - 1 : size_) / 2;
    place_ = fma(coordinate + 1, slope_, aligns_corners() ? 0 : -0.5);
    if (t.option(0) != kBicubic) place_ = padded(place_, slope_);
    first_ = t.option(0) == kNearest ? round(place_) : floor(place_);
    if (t.option(0) == kBicubic) first_ = first_ - 1;
  }

  // The index of a tap's element, and whether there is one.
  std::pair<Expr, Expr> element(const Expr& tap) const {
    Expr unused = 1;
    const Expr whole = t_.option(0) == kBicubic ? padded(first_ + tap, unused) : first_ + tap;
    const Expr is_near = whole >= 0 && whole <= size_;
    const Expr index = cast(where(is_near, whole, 0), DType::Int64);
    return {index, is_near && index < whole_size_};
  }

  Expr weight(const Expr& tap) const { return series(tap)[0]; }

  // The tap's weight, as a polynomial in a change of the coordinate.
  Exprs series(const Expr& tap) const {
    if (t_.option(0) == kNearest) return {1};
    const Expr is_after = tap >= tap_count(t_.option(0)) / 2;
    const Expr distance = abs(place_ - first_ - tap);
    Exprs terms = t_.option(0) == kBicubic ? cubic_series(distance, tap == 1 || tap == 2)
                                           : Exprs{1 - distance, -1};
    Expr power = 1;
    for (Expr& term : terms) {
      term = term * power;
      power = power * where(is_after, -slope_, slope_);
    }
    return terms;
  }

 private:
  bool aligns_corners() const { return t_.option(2) != 0; }

  // The place in the image that the padding repeats. At an edge, it has no slope.
  Expr padded(Expr place, Expr& slope) const {
    if (t_.option(1) == kZeros) return place;
    if (t_.option(1) == kReflection) {
      const double margin = aligns_corners() ? 0 : 0.5;
      const Expr span = size_ - 1 + 2 * margin;
      const Expr phase = fmod(abs(place + margin), 2 * span);
      slope = where((place + margin < 0) == (phase < span), -slope, slope);
      place = minimum(phase, 2 * span - phase) - margin;
    }
    slope = where(place > 0 && place < size_ - 1, slope, 0);
    return where(place > 0, minimum(place, size_ - 1), 0);  // NaN goes to 0, too.
  }

  Trace& t_;
  Expr whole_size_, size_, place_, slope_, first_;
};

struct Sampling {
  Sampling(const Tensor& input, const Tensor& grid, int64_t rank, int64_t interpolation,
           int64_t padding, bool align_corners)
      : options{interpolation, padding, align_corners ? 1 : 0} {
    require_dtype(input.dtype(), kFloats);
    require<TypeError>(grid.dtype() == input.dtype(), "dtypes differ: input is {}, grid is {}",
                       input, grid);
    require(input.dim() == rank + 2 && grid.dim() == rank + 2 && grid.size(0) == input.size(0) &&
                grid.size(-1) == rank,
            "input must be [batch, channels, ...] and grid [batch, ..., {0}], over {0} axes, but "
            "they are {1} and {2}",
            rank, input, grid);
    require(element_count(input.sizes().last(rank)) > 0, "the images of {} are empty", input);
    require(interpolation >= kBilinear && interpolation <= (rank == 2 ? kBicubic : kNearest) &&
                padding >= kZeros && padding <= kReflection,
            "interpolation_mode must be 0, 1 or, for images, 2, and padding_mode 0, 1 or 2, but "
            "they are {} and {}",
            interpolation, padding);
    sizes = with_last_sizes(input, grid.sizes().from(1).first(rank));
  }

  Launch& add_to(Launch& launch) const {
    return launch.option(options[0]).option(options[1]).option(options[2]);
  }

  std::array<int64_t, 3> options;
  Shape sizes;
};

// Interpolates along the axes that `indices` hasn't yet fixed. Input 0 is the image, and the rest
// are coordinates.
Expr interpolate(Trace& t, Exprs indices, const Expr& is_inside) {
  const auto n = static_cast<int>(indices.size());
  if (n == t.option(3)) return t.input_at(0, indices, is_inside);
  const GridAxis axis(t, t.input(1 + n), t.input_size(0, n));
  indices.push_back({});
  Expr total;
  for (int tap = 0; tap < tap_count(t.option(0)); ++tap) {
    const auto [index, exists] = axis.element(tap);
    indices.back() = index;
    const Expr value = interpolate(t, indices, is_inside && exists);
    total = tap == 0 ? value * axis.weight(tap) : fma(value, axis.weight(tap), total);
  }
  return total;
}

template <int64_t Rank>
Tensor sample(Results& results, const Tensor& input, const Tensor& grid, int64_t interpolation,
              int64_t padding, bool align_corners) {
  const Sampling sampling(input, grid, Rank, interpolation, padding, align_corners);
  Tensor result = results.make(0, sampling.sizes, input.dtype(), input.device());
  Launch launch(sampling.sizes);
  sampling.add_to(launch).option(Rank).indexed_input(input, last_axes(input, Rank));
  for (int64_t n = Rank; n-- > 0;) launch.input(select(unsqueeze(grid, 1), -1, n));
  launch.output(result).map("grid_sampler",
                            [](Trace& t) { t.output(0, interpolate(t, {}, true)); });
  return result;
}

// For one axis, with the sizes [batch, taps, places].
struct AxisTaps {
  Tensor offsets;  // In an image; so far below 0, if there is no element, that any sum stays there.
  Tensor weights;
  Tensor slopes;  // Of the weights, by the coordinate.
};

AxisTaps taps_along(const Sampling& sampling, const Tensor& coordinates, Ints image, size_t axis) {
  const Tensor fixed = detach(coordinates);
  const Shape sizes{fixed.size(0), tap_count(sampling.options[0]), fixed.size(2)};
  const Tensor offsets = Tensor::allocate(sizes, DType::Int64, fixed.device());
  Launch launch(sizes);
  sampling.add_to(launch).input(fixed).coordinate(1).output(offsets);
  launch.parameter(image[axis]).parameter(element_count(image.from(axis + 1)));
  launch.parameter(-element_count(image));
  std::array<Tensor, 4> series;
  for (Tensor& term : series) {
    launch.output(term = Tensor::allocate(sizes, fixed.dtype(), fixed.device()));
  }
  launch.map("grid_sampler_taps", [](Trace& t) {
    const GridAxis axis(t, t.input(0), t.parameter(0));
    const auto [index, exists] = axis.element(t.position(0));
    t.output(0, where(exists, index * t.parameter(1), t.parameter(2)));
    Exprs terms = axis.series(t.position(0));
    terms.resize(4, 0);
    for (int n = 0; n < 4; ++n) t.output(1 + n, where(exists, terms[n], 0));
  });
  if (!wants_gradient(coordinates)) return {offsets, series[0], series[1]};
  // The change is 0, but carries the coordinates' gradient to any order.
  const Tensor change = nan_to_num(sub(coordinates, fixed));
  const auto then = [&](const Tensor& term, const Tensor& rest, int times = 1) {
    return addcmul(term, change, rest, times);
  };
  return {offsets, then(series[0], then(series[1], then(series[2], series[3]))),
          then(series[1], then(mul(series[2], 2), series[3], 3))};
}

// It is made of operator calls, on [batch, channels, the taps of all axes, places].
template <int64_t Rank>
std::tuple<Tensor, Tensor> gradients(const Tensor& grad_output, const Tensor& input,
                                     const Tensor& grid, int64_t interpolation, int64_t padding,
                                     bool align_corners, Span<bool> output_mask) {
  const Sampling sampling(input, grid, Rank, interpolation, padding, align_corners);
  require_gradient(grad_output, sampling.sizes, input);
  require(output_mask.size() == 2, "output_mask must have 2 values, but has {}",
          output_mask.size());
  const DType type = compute_dtype(input.dtype());
  const Tensor places = unsqueeze(flatten(to(grid, type), 1, -2), 1);
  std::vector<AxisTaps> axes;
  axes.reserve(Rank);
  for (int64_t n = 0; n < Rank; ++n) {
    axes.push_back(
        taps_along(sampling, select(places, -1, Rank - 1 - n), input.sizes().from(2), n));
  }
  const auto over_axes = [&](const auto& part, Tensor (*join)(const Tensor&, const Tensor&)) {
    Tensor all = part(0);
    for (int64_t n = 1; n < Rank; ++n) {
      all = flatten(join(unsqueeze(all, 2), unsqueeze(part(n), 1)), 1, 2);
    }
    return all;
  };
  // The taps' weights, differentiated by one axis's coordinate if there is such an axis.
  const auto weights = [&](int64_t by) {
    return over_axes([&](int64_t n) { return n == by ? axes[n].slopes : axes[n].weights; }, mul);
  };
  // A zero is put before each image, for the taps that have no element.
  const Tensor images = constant_pad_nd(flatten(to(input, type), 2), {1, 0});
  const Tensor offsets = over_axes([&](int64_t n) { return axes[n].offsets; },
                                   [](const Tensor& a, const Tensor& b) { return add(a, b); });
  const Tensor index =
      expand(unsqueeze(flatten(clamp_min(add(offsets, 1), 0), 1), 1), {-1, input.size(1), -1});
  const Tensor grads = unsqueeze(flatten(to(grad_output, type), 2), 2);

  Tensor of_input;
  if (output_mask[0]) {
    const Tensor shares = flatten(mul(grads, unsqueeze(weights(-1), 1)), 2);
    const Tensor sums = slice(scatter_add(zeros_like(images), 2, index, shares), 2, 1);
    of_input = contiguous(to(reshape(sums, input.sizes()), input.dtype()));
  }
  const Tensor tapped = unflatten(gather(images, 2, index), 2, offsets.sizes().from(1));
  const Tensor by_weight = sum(mul(tapped, grads), Ints{1});
  std::vector<Tensor> parts;
  for (int64_t n = Rank; n-- > 0;) parts.push_back(sum(mul(by_weight, weights(n)), Ints{1}));
  return {of_input, to(reshape(stack(parts, -1), grid.sizes()), grid.dtype())};
}

template <int64_t Rank>
void define_rank(Definitions& d, const char* samples, const char* backward_samples) {
  const std::string name = "grid_sampler_" + std::to_string(Rank) + "d";
  d.define(name, sample<Rank>)
      .derivative(
          "input, grid <- grad, input, grid, interpolation_mode, padding_mode, "
          "align_corners, needs",
          Rank == 2 ? grid_sampler_2d_backward : grid_sampler_3d_backward)
      .samples(samples);
  d.define(name + "_backward", gradients<Rank>).samples(backward_samples);
}

}  // namespace

void define_grid_sample(Definitions& d) {
  define_rank<2>(d, R"(
    t[2,3,4,5], t[2,3,7,2]:-1.5..1.5, 0, 0, False
    t[2,3,4,5], t[2,3,7,2]:-1.5..1.5, 0, 1, True
    float64[2,3,4,5], float64[2,3,7,2], 0, 2, False
    float32[2,3,4,5], float32[2,3,7,2], 1, 2, True
    float32[2,3,4,5], float32[2,3,7,2]:-1.5..1.5, 1, 0, False
    float32[2,3,4,5], float32[2,3,7,2]:-1.5..1.5, 2, 0, True
    float64[2,3,4,5], float64[2,3,7,2], 2, 2, False
    float32[1,2,1,1], float32[1,2,2,2], 0, 2, True
    float32[1,1,2,2], float32[1,1,2,2]:{1e30,0,0,-1e30}, 0, 0, False
    !t[2,3,4,5], t[1,3,7,2], 0, 0, False
    !t[2,3,4,5], t[2,3,7,3], 0, 0, False)",
                 R"(
    t[2,2,2,3]:-1..1, t[2,2,4,5]:-1..1, t[2,2,3,2]:-1.5..1.5, 0, 0, False, [True,True]
    float64[1,2,2,3], float64[1,2,4,5], float64[1,2,3,2]:-2..2, 2, 1, True, [False,True])");
  define_rank<3>(d, R"(
    float32[2,2,3,4,5], float32[2,2,2,3,3]:-1.5..1.5, 0, 0, False
    float64[1,2,3,4,5], float64[1,2,2,3,3], 1, 2, True
    !t[1,2,3,4,5], t[1,2,2,3,3], 2, 0, False)",
                 R"(
    float64[1,2,1,2,3], float64[1,2,3,4,2], float64[1,1,2,3,3]:-2..2, 0, 2, False, [True,True])");
  d.define("grid_sampler", [](const Tensor& input, const Tensor& grid, int64_t interpolation,
                              int64_t padding, bool align_corners) {
     return (input.dim() == 5 ? grid_sampler_3d : grid_sampler_2d)(input, grid, interpolation,
                                                                   padding, align_corners);
   }).samples("t[2,3,4,5], t[2,3,7,2]:-1.5..1.5, 0, 0, False");
  d.define("_grid_sampler_2d_cpu_fallback", grid_sampler_2d)
      .samples("float32[2,3,4,5], float32[2,3,2,2]:-1.5..1.5, 0, 0, False");
  d.define("_grid_sampler_2d_cpu_fallback_backward", [](const Tensor& grad_output,
                                                        const Tensor& input, const Tensor& grid,
                                                        int64_t interpolation, int64_t padding,
                                                        bool align_corners) {
     return grid_sampler_2d_backward(grad_output, input, grid, interpolation, padding,
                                     align_corners, {true, true});
   }).samples("float32[1,2,2,3]:-1..1, float32[1,2,4,5], float32[1,2,3,2]:-1..1, 0, 1, True");
}

}  // namespace tenon
