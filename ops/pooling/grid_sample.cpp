// Images and volumes read at given places, where -1 and 1 are the edges.
#include <tenon/definitions.h>
#include <tenon/wants_gradient.h>

#include "grid_sampling.h"
#include "lanes.h"

namespace tenon {
namespace {

using namespace grid_sampling;

// The grid with its coordinates on axis 1, where images have channels.
ViewLayout coordinates_first(const Tensor& grid) {
  ViewLayout layout(grid);
  layout.sizes.insert(1, layout.sizes.back());
  layout.strides.insert(1, layout.strides.back());
  layout.erase(grid.dim());
  return layout;
}

// Input 0 of each formula is the grid, which lists the last axis's coordinate first.
GridAxis grid_axis(Trace& t, int n, const Expr& size) {
  return {t, t.input_at(0, {t.option(3) - 1 - n}, true), size};
}

// With lanes along the channels, a place is found once for all of them, and nothing is gathered.
bool has_lanes_of_channels(const Sampling& sampling, Device device) {
  return is_eager_host(device) && sampling.sizes[1] > kFewLanes &&
         element_count(sampling.sizes) >= kFewElements;
}

Shape channels_last_strides(Ints sizes) {
  return strides_for(sizes,
                     sizes.size() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d);
}

// Interpolates input 1 along the axes that `indices` hasn't yet fixed.
Expr interpolate(Trace& t, Exprs indices, const Expr& is_inside) {
  const auto n = static_cast<int>(indices.size());
  if (n == t.option(3)) return t.input_at(1, indices, is_inside);
  const GridAxis axis = grid_axis(t, n, t.input_size(1, n));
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
  const auto run = [&](const Tensor& samples, const Tensor& images) {
    Launch launch(sampling.sizes);
    sampling.add_to(launch)
        .indexed_input(coordinates_first(grid).of(grid), axis_bit(1))
        .indexed_input(images, last_axes(images, Rank))
        .output(samples)
        .map("grid_sampler", [](Trace& t) { t.output(0, interpolate(t, {}, true)); });
  };
  // Transposing an element costs about half as much as gathering one.
  if (has_lanes_of_channels(sampling, input.device()) &&
      (input.stride(1) == 1 || input.numel() / 2 / sampling.taps() < result.numel())) {
    const Tensor samples = Tensor::allocate(sampling.sizes, channels_last_strides(sampling.sizes),
                                            input.dtype(), input.device());
    run(samples, with_strides(input, channels_last_strides(input.sizes())));
    launch_copy(result, samples);
  } else {
    run(result, input);
  }
  return result;
}

// Input 1 is the result's gradient, and position 0 counts the taps of all axes.
void share_formula(Trace& t) {
  const int bits = tap_count(t.option(0)) / 2;
  Exprs indices;
  Expr is_inside = true;
  Expr share = t.input(1);
  for (int n = 0; n < t.option(3); ++n) {
    const GridAxis axis = grid_axis(t, n, t.output_size(0, n));
    const Expr tap = (t.position(0) >> (bits * (t.option(3) - 1 - n))) & ((1 << bits) - 1);
    const auto [index, exists] = axis.element(tap);
    indices.push_back(index);
    is_inside = is_inside && exists;
    share = share * axis.weight(tap);
  }
  t.output_at(0, indices, is_inside, share, TENON_SCATTER_ADD);
}

Tensor input_gradient(const Sampling& sampling, Tensor grad_output, const Tensor& input,
                      const Tensor& grid) {
  const int64_t rank = sampling.rank();
  // Adding an element alone costs as much as transposing several.
  const bool by_channels = has_lanes_of_channels(sampling, input.device()) &&
                           input.numel() / 8 / sampling.taps() < grad_output.numel();
  const Tensor sums = Tensor::allocate(
      input.sizes(), (by_channels ? channels_last_strides : contiguous_strides)(input.sizes()),
      compute_dtype(input.dtype()), input.device());
  zero_(sums);
  if (by_channels) grad_output = with_strides(grad_output, channels_last_strides(sampling.sizes));

  // The space is [batch, channels, taps, places...] or [batch, places..., taps, channels].
  const int64_t tap_axis = by_channels ? rank + 1 : 2;
  const auto in_space = [&](ViewLayout layout, int64_t taps = 1) {
    if (by_channels) layout = channels_to_end(layout);
    layout.sizes.insert(tap_axis, taps);
    layout.strides.insert(tap_axis, 0);
    return layout;
  };
  const Tensor grads = in_space(ViewLayout(grad_output), sampling.taps()).of(grad_output);
  const int64_t first_place = by_channels ? 1 : 3;
  Launch launch(grads.sizes());
  sampling.add_to(launch)
      .indexed_input(in_space(coordinates_first(grid)).of(grid),
                     axis_bit(by_channels ? rank + 2 : 1))
      .input(grads)
      .coordinate(tap_axis)
      .indexed_output(in_space(ViewLayout(sums)).of(sums),
                      axis_range(first_place, first_place + rank))
      .scatter("grid_sampler_backward", share_formula);
  if (sums.dtype() == input.dtype() && sums.is_contiguous()) return sums;
  Tensor result = Tensor::allocate(input.sizes(), input.dtype(), input.device());
  launch_copy(result, sums);
  return result;
}

// Inputs 1 and 2 are the images and the result's gradient, and output n is for axis n.
void slope_formula(Trace& t) {
  const auto rank = static_cast<int>(t.option(3));
  struct Tap {
    Exprs indices;  // The first is left for the channel.
    Expr exists;
    Exprs slopes;  // Of its weight, along each axis.
  };
  std::vector<Tap> taps{{Exprs(1), true, Exprs(rank, 1)}};
  for (int n = 0; n < rank; ++n) {
    const GridAxis axis = grid_axis(t, n, t.input_size(1, 1 + n));
    for (const Tap& earlier : std::exchange(taps, {})) {
      for (int number = 0; number < tap_count(t.option(0)); ++number) {
        Tap& tap = taps.emplace_back(earlier);
        const auto [index, exists] = axis.element(number);
        tap.indices.push_back(index);
        tap.exists = tap.exists && exists;
        const Exprs series = axis.series(number);
        for (int by = 0; by < rank; ++by) tap.slopes[by] = tap.slopes[by] * series[by == n ? 1 : 0];
      }
    }
  }
  const Expr zero = constant(0, t.input_dtype(1));
  const Exprs sums = fold_box(
      {t.input_size(1, 0)}, Exprs(taps.size(), zero), [&](Span<Expr> channel, Span<Expr> earlier) {
        const Expr grad = t.input_at(2, channel, true);
        Exprs next;
        for (Tap& tap : taps) {
          tap.indices[0] = channel[0];
          next.push_back(fma(t.input_at(1, tap.indices, tap.exists), grad, earlier[next.size()]));
        }
        return next;
      });
  for (int by = 0; by < rank; ++by) {
    Expr total = zero;
    for (size_t n = 0; n < taps.size(); ++n) {
      total = where(taps[n].exists, fma(sums[n], taps[n].slopes[by], total), total);
    }
    t.output(by, total);
  }
}

Tensor grid_gradient(const Sampling& sampling, const Tensor& grad_output, const Tensor& input,
                     const Tensor& grid) {
  Tensor result = Tensor::allocate(grid.sizes(), grid.dtype(), grid.device());
  if (sampling.options[0] == kNearest) {
    zero_(result);
    return result;
  }
  ViewLayout coordinate = coordinates_first(result);
  coordinate.sizes[1] = 1;
  Launch launch(coordinate.sizes);
  sampling.add_to(launch)
      .indexed_input(coordinates_first(grid).of(grid), axis_bit(1))
      .indexed_input(input, axis_range(1, input.dim()))
      .indexed_input(grad_output, axis_bit(1));
  for (int64_t n = sampling.rank(); n-- > 0;) {
    coordinate.offset = n;
    launch.output(coordinate.of(result));
  }
  launch.map("grid_sampler_backward", slope_formula);
  return result;
}

template <int64_t Rank>
Gradients gradients(const Tensor& grad_output, const Tensor& input, const Tensor& grid,
                    int64_t interpolation, int64_t padding, bool align_corners,
                    Span<bool> output_mask) {
  const Sampling sampling(input, grid, Rank, interpolation, padding, align_corners);
  require_gradient(grad_output, sampling.sizes, input);
  require(output_mask.size() == 2, "output_mask must have 2 values, but has {}",
          output_mask.size());
  if (wants_gradient({grad_output, input, grid})) {
    return differentiable_gradients(sampling, grad_output, input, grid, output_mask[0]);
  }
  return {output_mask[0] ? input_gradient(sampling, grad_output, input, grid) : Tensor(),
          grid_gradient(sampling, grad_output, input, grid)};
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
