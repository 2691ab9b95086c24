// The launches that sample by a grid, and that give its two gradients.
#include "grid_sampling.h"

#include <tenon/generated/functions.h>

#include "lanes.h"
#include "views/axes.h"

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

// Transposing an element of the input costs about half as much as gathering one.
bool reads_along_channels(const Sampling& sampling, const Tensor& input) {
  return has_lanes_of_channels(sampling, input.device()) &&
         (input.stride(1) == 1 ||
          input.numel() / 2 / sampling.taps() < element_count(sampling.sizes));
}

// The space of the launches that work on groups: [batch, groups, members, places...], or with
// `by_channels` [batch, places..., members, groups]. Members are a group's channels, or its taps.
struct GroupSpace {
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  int64_t member_axis() const { return by_channels ? 1 + rank : 2; }
  Axes place_axes() const { return axis_range(0, rank) << (by_channels ? 1 : 3); }

  // Some of each group's channels.
  Tensor of_images(const Tensor& images, int64_t first, int64_t count) const {
    const int64_t stride = images.strides()[1];
    return view(images, {groups, checked_multiply(stride, size)}, {count, stride}, 2, first);
  }
  // Its coordinates are the members.
  Tensor of_grid(const Tensor& grid) const {
    return view(grid, {1, 0}, {rank, grid.strides().back()}, 1, 0);
  }

  Tensor view(const Tensor& x, Axis group, Axis member, int64_t first_place, int64_t first) const {
    const auto in_order = [&](Ints own, int64_t of_group, int64_t of_member) {
      Shape all{own[0]};
      if (!by_channels) all.append({of_group, of_member});
      all.append(own.from(first_place).first(rank));
      if (by_channels) all.append({of_member, of_group});
      return all;
    };
    return x.view_with(in_order(x.sizes(), group.size, member.size),
                       in_order(x.strides(), group.stride, member.stride),
                       x.storage_offset() + first * member.stride);
  }

  int64_t rank;
  int64_t groups;
  int64_t size;  // Of a group.
  bool by_channels;
};

// Unless lanes run along the channels, a place is found once for a group, which a formula unrolls.
GroupSpace space_for(const Sampling& sampling, bool by_channels) {
  constexpr int64_t kLargestGroup = 7;
  constexpr int64_t kMostReads = 48;
  const int64_t channels = sampling.sizes[1];
  int64_t size = by_channels ? 1 : std::min(channels, kLargestGroup);
  const int64_t taps = sampling.taps();
  while (size * taps > kMostReads || channels % size != 0) --size;
  return {sampling.rank(), channels / size, size, by_channels};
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

void sample_groups(const Sampling& sampling, const GroupSpace& space, const Tensor& result,
                   const Tensor& input, const Tensor& grid) {
  const Tensor first = space.of_images(result, 0, 1);
  Launch launch(first.sizes());
  sampling.add_to(launch)
      .option(space.size)
      .indexed_input(space.of_grid(grid), axis_bit(space.member_axis()))
      .indexed_input(space.of_images(input, 0, space.size),
                     axis_bit(space.member_axis()) | space.place_axes())
      .output(first);
  for (int64_t n = 1; n < space.size; ++n) launch.output(space.of_images(result, n, 1));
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

void add_shares(const Sampling& sampling, const GroupSpace& space, const Tensor& sums,
                const Tensor& grad_output, const Tensor& grid) {
  const Tensor grads = space.of_images(grad_output, 0, space.size);
  const int64_t tap_axis = space.member_axis();
  Shape sizes(grads.sizes());
  sizes[tap_axis] = sampling.taps();
  Launch launch(sizes);
  sampling.add_to(launch)
      .option(space.size)
      .indexed_input(space.of_grid(grid), axis_bit(tap_axis))
      .indexed_input(grads, axis_bit(tap_axis))
      .coordinate(tap_axis);
  for (int64_t n = 0; n < space.size; ++n) {
    launch.indexed_output(space.of_images(sums, n, 1), space.place_axes());
  }
  launch.scatter("grid_sampler_backward", share_formula);
}

// Inputs 1 and 2 are the images and the result's gradient, and output n is for axis n. With option
// 4 the channels are the row of a reduce, and otherwise a loop.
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
  const auto add_channel = [&](Span<Expr> channel, Span<Expr> earlier) {
    const Expr grad = t.input_at(2, channel, true);
    Exprs next;
    for (Tap& tap : taps) {
      tap.indices[0] = channel[0];
      next.push_back(fma(t.input_at(1, tap.indices, tap.exists), grad, earlier[next.size()]));
    }
    return next;
  };
  const bool reduces = t.option(4) != 0;
  const Exprs zeros(taps.size(), zero);
  const Exprs sums = reduces ? add_channel({t.position(0)}, zeros)
                             : fold_box({t.input_size(1, 0)}, zeros, add_channel);
  Exprs totals(rank, zero);
  for (size_t n = 0; n < taps.size(); ++n) {
    for (int by = 0; by < rank; ++by) {
      totals[by] = where(taps[n].exists, fma(sums[n], taps[n].slopes[by], totals[by]), totals[by]);
    }
  }
  if (reduces) {
    totals = t.combine(totals, std::vector<Scalar>(rank, 0), [](Span<Expr> a, Span<Expr> b) {
      Exprs both(a);
      for (size_t n = 0; n < both.size(); ++n) both[n] = a[n] + b[n];
      return both;
    });
  }
  for (int by = 0; by < rank; ++by) t.output(by, totals[by]);
}

}  // namespace

void launch_sampling(const Sampling& sampling, const Tensor& result, const Tensor& input,
                     const Tensor& grid) {
  if (result.numel() == 0) return;
  if (!reads_along_channels(sampling, input)) {
    return sample_groups(sampling, space_for(sampling, false), result, input, grid);
  }
  const Tensor images = with_strides(input, channels_last_strides(input.sizes()));
  write_with_strides(result, channels_last_strides(sampling.sizes), [&](const Tensor& samples) {
    // A map takes its axes in the order of its output.
    sample_groups(sampling, {sampling.rank(), input.size(1), 1, false}, samples, images, grid);
  });
}

Tensor input_gradient(const Sampling& sampling, Tensor grad_output, const Tensor& input,
                      const Tensor& grid) {
  // Adding an element alone costs as much as transposing several.
  const bool by_channels = has_lanes_of_channels(sampling, input.device()) &&
                           input.numel() / 8 / sampling.taps() < grad_output.numel();
  Tensor sums = Tensor::allocate(
      input.sizes(), (by_channels ? channels_last_strides : contiguous_strides)(input.sizes()),
      compute_dtype(input.dtype()), input.device());
  zero_(sums);
  if (by_channels) grad_output = with_strides(grad_output, channels_last_strides(sampling.sizes));
  if (grad_output.numel() > 0) {
    add_shares(sampling, space_for(sampling, by_channels), sums, grad_output, grid);
  }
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
  const bool by_channels = reads_along_channels(sampling, input);
  const auto laid_out = [&](const Tensor& x) {
    return by_channels ? with_strides(x, channels_last_strides(x.sizes())) : x;
  };
  const Tensor grads = laid_out(grad_output);
  ViewLayout channels_at_end(grads);
  channels_at_end.append(grads.size(1), grads.stride(1));
  channels_at_end.erase(1);
  Launch launch(with_last_sizes(grid, {by_channels ? input.size(1) : 1}),
                by_channels ? axis_bit(last) : 0);
  sampling.add_to(launch)
      .option(by_channels ? 1 : 0)
      .indexed_input(grid, axis_bit(last))
      .indexed_input(laid_out(input), axis_range(1, input.dim()))
      .indexed_input(channels_at_end.of(grads), axis_bit(last));
  if (by_channels) launch.coordinate(last);
  for (int64_t n = sampling.rank(); n-- > 0;) {
    const Tensor slopes = narrowed(result, last, n, 1);
    by_channels ? launch.row_output(slopes) : launch.output(slopes);
  }
  (launch.*(by_channels ? &Launch::reduce : &Launch::map))("grid_sampler_backward", slope_formula);
  return result;
}

}  // namespace tenon::grid_sampling
