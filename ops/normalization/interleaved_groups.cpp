#include "interleaved_groups.h"

#include "moments.h"
#include "pooling/window.h"

namespace tenon {

bool InterleavedGroups::is_faster() const {
  constexpr double kLeastPlaces = 16;
  return input.stride(1) == 1 && groups > 1 && places() >= kLeastPlaces;
}

void InterleavedGroups::normalize(const Tensor& bias, double eps, const Tensor& result) const {
  const Tensor means = per_channel();
  const Tensor squares = per_channel();
  Launch(input.sizes(), axis_range(2, input.dim()))
      .input(input)
      .parameter(places())
      .row_output(means)
      .row_output(squares)
      .reduce("channel_moments", [](Trace& t) {
        const Moments found = moments(t, t.input(0), t.parameter(0, t.input(0).type()));
        t.output(0, found.mean);
        t.output(1, found.squares);
      });

  const Tensor centres = per_channel();
  const Tensor factors = per_channel();
  const Shape sizes = grouped_sizes();
  Launch(sizes, axis_bit(2))
      .input(grouped(means))
      .input(grouped(squares))
      .input(grouped_channels(weight, 0, groups, 2))
      .parameter(static_cast<double>(sizes[2]))
      .parameter(places())
      .parameter(eps)
      .output(grouped(centres))
      .output(grouped(factors))
      .row_output(mean)
      .row_output(scale)
      .reduce("group_norm_coefficients", [](Trace& t) {
        const auto number = [&](int i) { return t.parameter(i, t.input(0).type()); };
        const Expr mean = t.sum(t.input(0)) / number(0);
        const Expr offset = t.input(0) - mean;
        const Expr variance = t.sum(t.input(1) / number(1) + offset * offset) / number(0);
        const Expr scale = 1 / sqrt(variance + number(2));
        t.output(0, mean);
        t.output(1, affine(scale, t.input(2), {}));
        t.output(2, mean);
        t.output(3, scale);
      });

  Launch(input.sizes())
      .input(input)
      .input(centres)
      .input(factors)
      .input(along_channels(bias, input.dim()))
      .output(result)
      .map("group_norm_by_channel",
           [](Trace& t) { t.output(0, affine(t.input(0) - t.input(1), t.input(2), t.input(3))); });
}

void InterleavedGroups::write_gradients(const Tensor& grad, const Tensor& to_input,
                                        const Tensor& to_weight, const Tensor& to_bias) const {
  const Shape sizes = grouped_sizes();
  const Tensor scales = reshape(scale, {sizes[0], groups, 1});
  const Tensor centres = per_channel();
  launch_copy(grouped(centres), reshape(mean, scales.sizes()));
  const Tensor centred = per_channel();
  const Tensor plain = per_channel();
  Launch(input.sizes(), axis_range(2, input.dim()))
      .input(grad)
      .input(input)
      .input(centres)
      .row_output(centred)
      .row_output(plain)
      .reduce("group_norm_backward", [](Trace& t) {
        const Exprs sums = sum_both(t, t.input(0) * (t.input(1) - t.input(2)), t.input(0));
        t.output(0, sums[0]);
        t.output(1, sums[1]);
      });
  const auto over_sums = [&](Axes row) {
    Launch launch(sizes, row);
    launch.input(grouped(centred)).input(grouped(plain)).input(scales);
    return launch;
  };
  over_sums(axis_bit(0))
      .row_output(grouped_channels(to_weight, 0, groups, 2))
      .row_output(grouped_channels(to_bias, 0, groups, 2))
      .reduce("group_norm_backward", [](Trace& t) {
        const Exprs sums = sum_both(t, t.input(0) * t.input(2), t.input(1));
        t.output(0, sums[0]);
        t.output(1, sums[1]);
      });
  if (!to_input.defined()) return;

  // The gradient is a * grad + b * (x - mean) + c.
  const Tensor a = per_channel();
  const Tensor b = per_channel();
  const Tensor c = per_channel();
  over_sums(axis_bit(2))
      .input(grouped_channels(weight, 0, groups, 2))
      .parameter(-1 / (places() * static_cast<double>(sizes[2])))
      .output(grouped(a))
      .output(grouped(b))
      .output(grouped(c))
      .reduce("group_norm_backward", [](Trace& t) {
        const Expr scale = t.input(2);
        const Expr share = scale * t.parameter(0, scale.type());
        const Exprs sums =
            sum_both(t, affine(t.input(0), t.input(3), {}), affine(t.input(1), t.input(3), {}));
        t.output(0, affine(scale, t.input(3), {}));
        t.output(1, sums[0] * scale * scale * share);
        t.output(2, sums[1] * share);
      });
  Launch(input.sizes())
      .input(grad)
      .input(input)
      .input(centres)
      .input(a)
      .input(b)
      .input(c)
      .output(to_input)
      .map("group_norm_backward", [](Trace& t) {
        t.output(0,
                 fma(t.input(3), t.input(0), fma(t.input(4), t.input(1) - t.input(2), t.input(5))));
      });
}

Tensor InterleavedGroups::per_channel() const {
  Shape sizes(input.sizes().first(2));
  sizes.resize(input.dim(), 1);
  return Tensor::allocate(sizes, compute_dtype(input.dtype()), input.device());
}

Shape InterleavedGroups::grouped_sizes() const {
  return {input.size(0), groups, input.size(1) / groups};
}

Tensor InterleavedGroups::grouped(const Tensor& values) const {
  return values.view_contiguous(grouped_sizes());
}

double InterleavedGroups::places() const {
  return static_cast<double>(element_count(input.sizes().from(2)));
}

}  // namespace tenon
