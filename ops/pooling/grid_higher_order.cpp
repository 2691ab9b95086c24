// The gradients of sampling by a grid, as operator calls that can be differentiated again.
#include <tenon/generated/functions.h>
#include <tenon/wants_gradient.h>

#include "grid_sampling.h"

namespace tenon::grid_sampling {
namespace {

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

}  // namespace

// It works on [batch, channels, the taps of all axes, places].
Gradients differentiable_gradients(const Sampling& sampling, const Tensor& grad_output,
                                   const Tensor& input, const Tensor& grid, bool wants_input) {
  const int64_t rank = sampling.rank();
  const DType type = compute_dtype(input.dtype());
  const Tensor places = unsqueeze(flatten(to(grid, type), 1, -2), 1);
  std::vector<AxisTaps> axes;
  axes.reserve(rank);
  for (int64_t n = 0; n < rank; ++n) {
    axes.push_back(
        taps_along(sampling, select(places, -1, rank - 1 - n), input.sizes().from(2), n));
  }
  const auto over_axes = [&](const auto& part, Tensor (*join)(const Tensor&, const Tensor&)) {
    Tensor all = part(0);
    for (int64_t n = 1; n < rank; ++n) {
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
  if (wants_input) {
    const Tensor shares = flatten(mul(grads, unsqueeze(weights(-1), 1)), 2);
    const Tensor sums = slice(scatter_add(zeros_like(images), 2, index, shares), 2, 1);
    of_input = contiguous(to(reshape(sums, input.sizes()), input.dtype()));
  }
  const Tensor tapped = unflatten(gather(images, 2, index), 2, offsets.sizes().from(1));
  const Tensor by_weight = sum(mul(tapped, grads), Ints{1});
  std::vector<Tensor> parts;
  for (int64_t n = rank; n-- > 0;) parts.push_back(sum(mul(by_weight, weights(n)), Ints{1}));
  return {of_input, to(reshape(stack(parts, -1), grid.sizes()), grid.dtype())};
}

}  // namespace tenon::grid_sampling
