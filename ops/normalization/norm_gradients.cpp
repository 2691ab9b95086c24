// The gradients of layer, RMS, group and batch norms, which differ only in their axes.
#include <tenon/pointwise.h>
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "interleaved_groups.h"
#include "moments.h"
#include "pooling/window.h"
#include "views/axes.h"

namespace tenon {
namespace {

using Gradients = std::tuple<Tensor, Tensor, Tensor>;

// Inputs: the gradient, x, the mean (perhaps undefined) and 1 / the deviation.
Expr normalized_input(const Trace& t) {
  return (t.input(2).defined() ? t.input(1) - t.input(2) : t.input(1)) * t.input(3);
}

// Input 4 is the weight, and parameter 0 is 1 / the length of a row. Outputs 1 and 2 are the
// weight's and the bias's gradients, for a weight that is the same all along each row.
void row_gradient_formula(Trace& t) {
  const Expr x = normalized_input(t);
  const Expr share = t.parameter(0, real_dtype(x.type()));
  const bool has_row_weight = t.has_output(1) || t.has_output(2);
  const Expr grad = has_row_weight ? t.input(0) : affine(t.input(0), t.input(4), {});
  const Expr scale = has_row_weight ? affine(t.input(3), t.input(4), {}) : t.input(3);
  if (!t.input(2).defined()) return t.output(0, (grad - x * (t.sum(grad * x) * share)) * scale);
  const Exprs sums = sum_both(t, grad * x, grad);
  t.output(0, (grad - sums[1] * share - x * (sums[0] * share)) * scale);
  t.output(1, sums[0]);
  t.output(2, sums[1]);
}

void parameter_gradient_formula(Trace& t) {
  const Expr product = t.input(0) * normalized_input(t);
  if (!t.has_output(1)) return t.output(0, t.sum(product));
  const Exprs sums = sum_both(t, product, t.input(0));
  t.output(0, sums[0]);
  t.output(1, sums[1]);
}

// y = (x - mean) * scale * weight + bias. The tensors broadcast to x.
struct Normalization {
  Tensor grad;
  Tensor x;
  Tensor mean;
  Tensor scale;
  Tensor weight;
  Axes row;     // What each statistic was taken over; nothing if they are constants.
  Axes shared;  // What each weight is shared over.
  // Whether the statistics have histories of their own. If not, they are taken to vary with x.
  bool tracks_statistics = false;

  // The three broadcast as their own arguments do. Any may be undefined.
  void write(const Tensor& to_x, const Tensor& to_weight, const Tensor& to_bias) const {
    if (wants_gradient({grad, x, mean, scale, weight})) return compose(to_x, to_weight, to_bias);
    const bool all_at_once = row == shared && to_x.defined();
    if (row == 0) {
      Launch(x.sizes()).input(grad).input(scale).input(weight).output(to_x).map(
          "batch_norm_backward",
          [](Trace& t) { t.output(0, t.input(0) * affine(t.input(1), t.input(2), {})); });
    } else {
      int64_t count = 1;
      for (const int64_t axis : axes_in(row, x.dim())) count *= x.size(axis);
      over(row)
          .input(weight)
          .parameter(1 / static_cast<double>(count))
          .output(to_x)
          .row_output(all_at_once ? to_weight : Tensor())
          .row_output(all_at_once ? to_bias : Tensor())
          .reduce("norm_backward", row_gradient_formula);
    }
    if (all_at_once) return;
    over(shared).row_output(to_weight).row_output(to_bias).reduce("norm_parameters_backward",
                                                                  parameter_gradient_formula);
  }

 private:
  Launch over(Axes axes) const {
    Launch launch(x.sizes(), axes);
    launch.input(grad).input(x).input(mean).input(scale);
    return launch;
  }

  void compose(const Tensor& to_x, const Tensor& to_weight, const Tensor& to_bias) const {
    const Shape axes = axes_in(row, x.dim());
    const auto average = [&](const Tensor& y) { return tenon::mean(y, Ints(axes), true); };
    const auto change_in = [](const Tensor& y) { return y - detach(y); };
    const auto given = [&](const Tensor& y) { return widened(tracks_statistics ? y : detach(y)); };
    Tensor centred = mean.defined() ? widened(x) - given(mean) : widened(x);
    Tensor factor = given(scale);
    if (row != 0 && !tracks_statistics) {
      if (mean.defined()) centred = centred - change_in(average(centred));
      factor = factor * rsqrt(1 + factor * factor * change_in(average(centred * centred)));
    }
    const Tensor normalized = centred * factor;
    if (to_x.defined()) {
      const Tensor weighted = weight.defined() ? widened(grad) * weight : widened(grad);
      Tensor rest = row != 0 ? weighted - normalized * average(weighted * normalized) : weighted;
      if (row != 0 && mean.defined()) rest = rest - average(weighted);
      to_x.copy_(rest * factor);
    }
    if (to_weight.defined()) to_weight.copy_(sum_to_size(grad * normalized, to_weight.sizes()));
    if (to_bias.defined()) to_bias.copy_(sum_to_size(widened(grad), to_bias.sizes()));
  }
};

// Checks the gradient, and makes the results that are wanted.
Gradients make_gradients(Results& results, const Tensor& grad, const Tensor& input,
                         MemoryFormat format, Ints parameter_sizes, DType dtype,
                         Span<bool> wanted) {
  require(grad.sizes() == input.sizes() && grad.dtype() == input.dtype(),
          "the gradient is {}, but the input is {}", grad, input);
  const auto parameter = [&](size_t index) {
    if (index >= wanted.size() || !wanted[index]) return Tensor();
    return results.make(static_cast<int>(index), parameter_sizes, dtype, input.device());
  };
  require(!wanted.empty(), "output_mask is empty");
  return {wanted[0] ? results.make(0, input.sizes(), strides_for(input.sizes(), format),
                                   input.dtype(), input.device())
                    : Tensor(),
          parameter(1), parameter(2)};
}

// With these sizes, and then ones up to the rank.
Tensor statistic(const Tensor& values, Shape sizes, int64_t rank) {
  require(values.defined() && values.numel() == element_count(sizes),
          "each statistic must have sizes {}, but one is {}", sizes, values);
  require_dtype(values.dtype(), kFloats | kComplexes);
  sizes.resize(rank, 1);
  return reshape(values, sizes);
}

// An RMS norm has no mean.
Gradients over_layers(Results& results, const Tensor& grad, const Tensor& input,
                      Ints normalized_shape, const Tensor& mean, const Tensor& scale,
                      const Tensor& weight, DType dtype, Span<bool> wanted) {
  const Axes row = trailing_axes(input, normalized_shape);
  const Gradients gradients = make_gradients(results, grad, input, MemoryFormat::Contiguous,
                                             normalized_shape, dtype, wanted);
  const Ints leading = input.sizes().first(input.sizes().size() - normalized_shape.size());
  const auto& [to_input, to_weight, to_bias] = gradients;
  Normalization{grad,
                input,
                mean.defined() ? statistic(mean, leading, input.dim()) : mean,
                statistic(scale, leading, input.dim()),
                weight,
                row,
                axis_range(0, leading.ssize()),
                !mean.defined()}
      .write(to_input, to_weight, to_bias);
  return gradients;
}

Gradients layer_gradients(Results& results, const Tensor& grad, const Tensor& input,
                          Ints normalized_shape, const Tensor& mean, const Tensor& scale,
                          const Tensor& weight, const Tensor& bias, Span<bool> wanted) {
  return over_layers(results, grad, input, normalized_shape, mean, scale, weight,
                     parameter_dtype(input, normalized_shape, {weight, bias}), wanted);
}

std::tuple<Tensor, Tensor> rms_gradients(Results& results, const Tensor& grad, const Tensor& input,
                                         Ints normalized_shape, const Tensor& scale,
                                         const Tensor& weight, Span<bool> wanted) {
  require_rms_arguments(input, normalized_shape, weight);
  require(wanted.size() == 2, "output_mask must have 2 entries, but has {}", wanted.size());
  const auto [to_input, to_weight, none] =
      over_layers(results, grad, input, normalized_shape, {}, scale, weight,
                  (weight.defined() ? weight : input).dtype(), wanted);
  return {to_input, to_weight};
}

Gradients group_gradients(Results& results, const Tensor& grad, const Tensor& input,
                          const Tensor& mean, const Tensor& scale, const Tensor& weight,
                          int64_t batch, int64_t channels, int64_t places, int64_t groups,
                          Span<bool> wanted) {
  require_group_sizes(input, batch, channels, places);
  require_groups(input, groups);
  const DType dtype = weight.defined() ? parameter_dtype(input, {channels}, {weight})
                                       : parameter_dtype(input, mean.sizes(), {mean});
  const Gradients gradients = make_gradients(results, grad, input, input.suggested_memory_format(),
                                             {channels}, dtype, wanted);
  const int64_t rank = input.dim() + 1;
  const auto whole = [&](const Tensor& x) { return grouped_channels(x, 1, groups, rank); };
  const auto per_channel = [&](const Tensor& x) {
    return grouped_channels(x, 0, groups, rank - 1);
  };
  const auto with_batch = [](const Tensor& x) { return x.defined() ? unsqueeze(x, 0) : x; };
  const auto& [to_input, to_weight, to_bias] = gradients;
  const InterleavedGroups interleaved{input, groups, mean, scale, weight};
  if (interleaved.is_faster() && !wants_gradient({grad, input, mean, scale, weight})) {
    interleaved.write_gradients(grad, to_input, to_weight, to_bias);
    return gradients;
  }
  Normalization{whole(grad),
                whole(input),
                statistic(mean, {batch, groups}, rank),
                statistic(scale, {batch, groups}, rank),
                per_channel(weight),
                axis_range(2, rank),
                axis_bit(0) | axis_range(3, rank),
                true}
      .write(whole(to_input), with_batch(per_channel(to_weight)), with_batch(per_channel(to_bias)));
  return gradients;
}

Gradients batch_gradients(Results& results, const Tensor& grad, const Tensor& input,
                          const Tensor& weight, const Tensor& running_mean,
                          const Tensor& running_var, const Tensor& saved_mean,
                          const Tensor& saved_scale, bool training, double eps, Span<bool> wanted) {
  require_channels(input);
  const int64_t rank = input.dim();
  const Shape channels{1, input.size(1)};
  const Tensor mean = statistic(training ? saved_mean : running_mean, channels, rank);
  Tensor scale = statistic(training ? saved_scale : running_var, channels, rank);
  if (!training) scale = rsqrt(to(scale, compute_dtype(scale.dtype())) + eps);
  const DType dtype =
      parameter_dtype(input, {channels[1]}, {weight, training ? saved_mean : running_mean});
  const Gradients gradients = make_gradients(results, grad, input, input.suggested_memory_format(),
                                             {channels[1]}, dtype, wanted);
  const auto per_channel = [&](const Tensor& x) {
    return x.defined() ? unsqueeze(along_channels(x, rank), 0) : x;
  };
  const Axes others = all_but_channels(input);
  const auto& [to_input, to_weight, to_bias] = gradients;
  Normalization{grad, input, mean, scale, per_channel(weight), training ? others : 0, others}.write(
      to_input, per_channel(to_weight), per_channel(to_bias));
  return gradients;
}

}  // namespace

void define_norm_gradients(Definitions& d) {
  d.define("native_layer_norm_backward", layer_gradients).samples(R"(
    t[3,37], t[3,37], [37], t[3,1], t[3,1]:0.2..1, t[37], t[37], [True,True,True]
    t[2,4,5], t[2,4,5], [4,5], t[2,1,1], t[2,1,1]:0.2..1, None, t[4,5], [True,False,True]
    t[8], t[8], [8], t[1], t[1]:0.2..1, t[8], None, [False,True,False]
    !t[3,8], t[3,8], [3], t[3,1], t[3,1], None, None, [True,False,False])");
  d.define("_fused_rms_norm_backward", rms_gradients).samples(R"(
    float32[3,37], float32[3,37], [37], float32[3,1]:0.2..1, float32[37], [True,True]
    !t[3,8], t[3,8], [3], t[3,1], None, [True,False])");
  d.define("native_group_norm_backward", group_gradients).samples(R"(
    t[2,6,3,4], t[2,6,3,4], t[2,3], t[2,3]:0.2..1, t[6], 2, 6, 12, 3, [True,True,True]
    t[2,6,4,4]:channels_last, t[2,6,4,4]:channels_last, t[2,3], t[2,3]:0.2..1, t[6], 2, 6, 16, 3, [True,True,True]
    t[2,6], t[2,6], t[2,1], t[2,1]:0.2..1, None, 2, 6, 1, 1, [True,False,False]
    !t[2,6,5], t[2,6,5], t[2,1], t[2,1], None, 2, 6, 6, 1, [True,False,False])");
  d.define("native_batch_norm_backward", batch_gradients).samples(R"(
    t[2,3,4,5], t[2,3,4,5], t[3], None, None, t[3], t[3]:0.2..1, True, 1e-5, [True,True,True]
    t[2,3,4,5], t[2,3,4,5], t[3], t[3], t[3]:1..3, None, None, False, 0.1, [True,True,True]
    t[9,3], t[9,3], None, None, None, t[3], t[3]:0.2..1, True, 1e-5, [True,False,False])");
  d.define("batch_norm_backward", [](Results& results, const Tensor& grad, const Tensor& input,
                                     const Tensor& weight, const Tensor& mean, const Tensor& var,
                                     const Tensor& saved_mean, const Tensor& saved_scale,
                                     bool update, double eps, Span<bool> wanted,
                                     const Tensor& /*reserve*/) {
     return batch_gradients(results, grad, input, weight, mean, var, saved_mean, saved_scale,
                            update, eps, wanted);
   }).samples(R"(
    t[4,3,5], t[4,3,5], t[3], None, None, t[3], t[3]:0.2..1, True, 1e-5, [True,True,True], uint8[0])");
  d.define("_batch_norm_impl_index_backward", [](Results& results, int64_t implementation,
                                                 const Tensor& input, const Tensor& grad,
                                                 const Tensor& weight, const Tensor& mean,
                                                 const Tensor& var, const Tensor& saved_mean,
                                                 const Tensor& saved_scale, bool training,
                                                 double eps, Span<bool> wanted,
                                                 const Tensor& /*reserve*/) {
     require(implementation == 0, "impl_index must be 0, but is {}", implementation);
     return batch_gradients(results, grad, input, weight, mean, var, saved_mean, saved_scale,
                            training, eps, wanted);
   }).samples(R"(
    0, t[4,3,5], t[4,3,5], t[3], None, None, t[3], t[3]:0.2..1, True, 1e-5, [True,True,True], uint8[0]
    !3, t[4,3], t[4,3], t[3], None, None, t[3], t[3], True, 1e-5, [True,True,True], uint8[0])");
}

}  // namespace tenon
