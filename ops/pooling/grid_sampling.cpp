// The launches that sample by a grid, and that give its two gradients.
#include "grid_sampling.h"

#include <tenon/generated/functions.h>

#include "lanes.h"

namespace tenon::grid_sampling {
namespace {

// Input 0 of each formula is the grid, which lists the last axis's coordinate first.
GridAxis grid_axis(Trace& t, int n, const Expr& size) {
  return {t, t.input_at(0, {t.option(3) - 1 - n}, true), size};
}

// With lanes along the channels, a place is found once for all of them, and nothing is gathered.
bool has_lanes_of_channels(const Sampling& sampling, Device device) {
  return is_eager_host(device) && sampling.sizes[1] > kFewLanes &&
         element_count(sampling.sizes) >= kFewElements;
}

// Otherwise it is found once for each group of this many channels, which a formula unrolls.
int64_t group_size(const Sampling& sampling) {
  constexpr int64_t kMostReads = 48;
  int64_t size = std::min<int64_t>(kMostReads / sampling.taps(), 7);
  while (size > 1 && (size > sampling.sizes[1] || sampling.sizes[1] % size != 0)) --size;
  return size;
}

// As [batch, groups, the channels of a group, ...].
ViewLayout in_groups(const Tensor& images, int64_t size) {
  ViewLayout layout(images);
  layout.sizes.insert(1, std::exchange(layout.sizes[1], size) / size);
  layout.strides.insert(1, checked_multiply(layout.strides[1], size));
  return layout;
}

// As [batch, 1, coordinates, ...].
ViewLayout beside_groups(const Tensor& grid) {
  ViewLayout layout(grid);
  layout.erase(grid.dim() - 1);
  for (const int64_t size : {grid.sizes().back(), int64_t{1}}) {
    layout.sizes.insert(1, size);
    layout.strides.insert(1, grid.strides().back());
  }
  return layout;
}

ViewLayout member_of(ViewLayout groups, int64_t member) {
  groups.narrow(2, member, 1);
  return groups;
}

Shape channels_last_strides(Ints sizes) {
  return strides_for(sizes,
                     sizes.size() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d);
}

// Interpolates input 1 along the axes that `indices` hasn't yet fixed. The first is a channel.
Expr interpolate(Trace& t, Span<GridAxis> axes, Exprs indices, const Expr& is_inside) {
  if (axes.empty()) return t.input_at(1, indices, is_inside);
  indices.push_back({});
  Expr total;
  for (int tap = 0; tap < tap_count(t.option(0)); ++tap) {
    const auto [index, exists] = axes[0].element(tap);
    indices.back() = index;
    const Expr value = interpolate(t, axes.from(1), indices, is_inside && exists);
    total = tap == 0 ? value * axes[0].weight(tap) : fma(value, axes[0].weight(tap), total);
  }
  return total;
}

void sample_groups(const Sampling& sampling, const Tensor& result, const Tensor& input,
                   const Tensor& grid, int64_t size) {
  const ViewLayout samples = in_groups(result, size);
  Launch launch(member_of(samples, 0).sizes);
  sampling.add_to(launch)
      .option(size)
      .indexed_input(beside_groups(grid).of(grid), axis_bit(2))
      .indexed_input(in_groups(input, size).of(input), axis_range(2, input.dim() + 1));
  for (int64_t n = 0; n < size; ++n) launch.output(member_of(samples, n).of(result));
  launch.map("grid_sampler", [](Trace& t) {
    std::vector<GridAxis> axes;
    axes.reserve(t.option(3));
    for (int n = 0; n < t.option(3); ++n) axes.push_back(grid_axis(t, n, t.input_size(1, 1 + n)));
    for (int n = 0; n < t.option(4); ++n) t.output(n, interpolate(t, axes, {n}, true));
  });
}

// Input 1 is the result's gradient, and position 0 counts the taps of all axes.
void share_formula(Trace& t) {
  const int bits = tap_count(t.option(0)) / 2;
  Exprs indices;
  Expr is_inside = true;
  Expr weight = 1;
  for (int n = 0; n < t.option(3); ++n) {
    const GridAxis axis = grid_axis(t, n, t.output_size(0, n));
    const Expr tap = (t.position(0) >> (bits * (t.option(3) - 1 - n))) & ((1 << bits) - 1);
    const auto [index, exists] = axis.element(tap);
    indices.push_back(index);
    is_inside = is_inside && exists;
    weight = weight * axis.weight(tap);
  }
  for (int n = 0; n < t.option(4); ++n) {
    t.output_at(n, indices, is_inside, t.input_at(1, {n}, true) * weight, TENON_SCATTER_ADD);
  }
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

}  // namespace

void launch_sampling(const Sampling& sampling, const Tensor& result, const Tensor& input,
                     const Tensor& grid) {
  if (result.numel() == 0) return;
  // Transposing an element costs about half as much as gathering one.
  if (!has_lanes_of_channels(sampling, input.device()) ||
      (input.stride(1) != 1 && input.numel() / 2 / sampling.taps() >= result.numel())) {
    return sample_groups(sampling, result, input, grid, group_size(sampling));
  }
  const Tensor samples = Tensor::allocate(sampling.sizes, channels_last_strides(sampling.sizes),
                                          input.dtype(), input.device());
  sample_groups(sampling, samples, with_strides(input, channels_last_strides(input.sizes())), grid,
                1);
  launch_copy(result, samples);
}

Tensor input_gradient(const Sampling& sampling, Tensor grad_output, const Tensor& input,
                      const Tensor& grid) {
  // Adding an element alone costs as much as transposing several.
  const bool by_channels = has_lanes_of_channels(sampling, input.device()) &&
                           input.numel() / 8 / sampling.taps() < grad_output.numel();
  const Tensor sums = Tensor::allocate(
      input.sizes(), (by_channels ? channels_last_strides : contiguous_strides)(input.sizes()),
      compute_dtype(input.dtype()), input.device());
  zero_(sums);
  if (by_channels) grad_output = with_strides(grad_output, channels_last_strides(sampling.sizes));

  // The space is [batch, groups, taps, places...] or [batch, places..., taps, channels].
  const auto in_order = [&](ViewLayout layout) {
    if (by_channels) {
      move_to_end(layout, 2);
      move_to_end(layout, 1);
    }
    return layout;
  };
  const int64_t size = by_channels ? 1 : group_size(sampling);
  const int64_t tap_axis = by_channels ? sampling.rank() + 1 : 2;
  const int64_t first_place = by_channels ? 1 : 3;
  const Tensor grads = in_order(in_groups(grad_output, size)).of(grad_output);
  Shape space(grads.sizes());
  space[tap_axis] = sampling.taps();
  Launch launch(space);
  sampling.add_to(launch)
      .option(size)
      .indexed_input(in_order(beside_groups(grid)).of(grid), axis_bit(tap_axis))
      .indexed_input(grads, axis_bit(tap_axis))
      .coordinate(tap_axis);
  for (int64_t n = 0; n < size; ++n) {
    launch.indexed_output(in_order(member_of(in_groups(sums, size), n)).of(sums),
                          axis_range(first_place, first_place + sampling.rank()));
  }
  launch.scatter("grid_sampler_backward", share_formula);
  if (sums.dtype() == input.dtype() && sums.is_contiguous()) return sums;
  Tensor result = Tensor::allocate(input.sizes(), input.dtype(), input.device());
  launch_copy(result, sums);
  return result;
}

Tensor grid_gradient(const Sampling& sampling, const Tensor& grad_output, const Tensor& input,
                     const Tensor& grid) {
  Tensor result = Tensor::allocate(grid.sizes(), grid.dtype(), grid.device());
  if (sampling.options[0] == kNearest || grad_output.numel() == 0) return zero_(result);
  const int64_t last = grid.dim() - 1;
  Launch launch(with_last_sizes(grid, {1}));
  sampling.add_to(launch)
      .indexed_input(grid, axis_bit(last))
      .indexed_input(input, axis_range(1, input.dim()))
      .indexed_input(with_channels_at_end(grad_output), axis_bit(last));
  for (int64_t n = sampling.rank(); n-- > 0;) launch.output(narrowed(result, last, n, 1));
  launch.map("grid_sampler_backward", slope_formula);
  return result;
}

}  // namespace tenon::grid_sampling
