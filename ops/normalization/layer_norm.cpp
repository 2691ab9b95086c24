// Normalisation within each sample: layer, RMS and group norms.
#include <tenon/definitions.h>
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include <limits>

#include "interleaved_groups.h"
#include "moments.h"

namespace tenon {
namespace {

// Inputs: x, weight, bias. Parameters: the count, eps. Outputs: y, the mean, 1 / deviation.
void normalize_formula(Trace& t) {
  const Expr x = t.input(0);
  const Expr count = t.parameter(0, x.type());
  const auto [mean, deviation, squares] = moments(t, x, count);
  const Expr scale = 1 / sqrt(squares / count + t.parameter(1, x.type()));
  t.output(0, affine(deviation * scale, t.input(1), t.input(2)));
  t.output(1, where(count == 0, 0, mean));
  t.output(2, scale);
}

Shape statistic_sizes(const Tensor& input, Ints normalized_shape) {
  Shape sizes(input.sizes().first(input.sizes().size() - normalized_shape.size()));
  sizes.resize(input.dim(), 1);
  return sizes;
}

std::tuple<Tensor, Tensor, Tensor> normalize_layers(Results& results, const Tensor& input,
                                                    Ints normalized_shape, const Tensor& weight,
                                                    const Tensor& bias, double eps,
                                                    bool with_statistics) {
  const Axes row = trailing_axes(input, normalized_shape);
  const DType dtype = parameter_dtype(input, normalized_shape, {weight, bias});
  Tensor result = results.make(0, input.sizes(), input.dtype(), input.device());
  Tensor mean;
  Tensor scale;
  if (with_statistics) {
    const Shape sizes = statistic_sizes(input, normalized_shape);
    mean = results.make(1, sizes, dtype, input.device());
    scale = results.make(2, sizes, dtype, input.device());
  }
  // A row is read once for each stage, so one whose axes can't be merged is first copied.
  const bool is_scattered =
      normalized_shape.size() > 1 &&
      !same_strides(normalized_shape, input.strides().last(normalized_shape.size()),
                    contiguous_strides(normalized_shape));
  Launch(input.sizes(), row)
      .input(is_scattered ? contiguous(input) : input)
      .input(weight)
      .input(bias)
      .parameter(static_cast<double>(element_count(normalized_shape)))
      .parameter(eps)
      .output(result)
      .row_output(mean)
      .row_output(scale)
      .reduce(is_bias_only(weight, bias) ? "layer_norm_bias_only" : "layer_norm",
              normalize_formula);
  return {std::move(result), std::move(mean), std::move(scale)};
}

std::tuple<Tensor, Tensor> normalize_by_rms(Results& results, const Tensor& input,
                                            Ints normalized_shape, const Tensor& weight,
                                            std::optional<double> eps, bool with_scale) {
  const Axes row = trailing_axes(input, normalized_shape);
  require_rms_arguments(input, normalized_shape, weight);
  Tensor scale;
  if (with_scale) {
    scale = results.make(1, statistic_sizes(input, normalized_shape), compute_dtype(input.dtype()),
                         input.device());
  }
  const bool is_double = real_dtype(input.dtype()) == DType::Float64;
  Tensor result =
      results.make(0, input.sizes(), strides_for(input.sizes(), input.suggested_memory_format()),
                   input.dtype(), input.device());
  Launch(input.sizes(), row)
      .input(input)
      .input(weight)
      .parameter(static_cast<double>(element_count(normalized_shape)))
      .parameter(eps.value_or(is_double ? std::numeric_limits<double>::epsilon()
                                        : std::numeric_limits<float>::epsilon()))
      .output(result)
      .row_output(scale)
      .reduce("rms_norm", [](Trace& t) {
        const Expr x = t.input(0);
        const DType type = real_dtype(x.type());
        const Expr mean_square = t.sum(x * x) / t.parameter(0, type);
        const Expr scale = 1 / sqrt(mean_square + t.parameter(1, type));
        t.output(0, affine(x * scale, t.input(1), {}));
        t.output(1, scale);
      });
  return {std::move(result), std::move(scale)};
}

// Both results are holomorphic, so the conjugates give a complex input's gradient.
std::tuple<Tensor, Tensor> rms_derivative(const Tensor& grad, const Tensor& scale_grad,
                                          const Tensor& input, Ints normalized_shape,
                                          const Tensor& scale, const Tensor& weight,
                                          Span<bool> needs) {
  auto [to_input, to_weight] =
      _fused_rms_norm_backward(conj(grad), input, normalized_shape, scale, weight, needs);
  if (needs[0] && scale_grad.defined()) {
    to_input =
        to_input - conj(scale_grad) * pow(scale, 3) * input / element_count(normalized_shape);
  }
  return {needs[0] ? conj(to_input) : to_input, needs[1] ? conj(to_weight) : to_weight};
}

std::tuple<Tensor, Tensor, Tensor> normalize_groups(Results& results, const Tensor& input,
                                                    int64_t groups, const Tensor& weight,
                                                    const Tensor& bias, double eps,
                                                    bool with_statistics) {
  require_groups(input, groups);
  const DType dtype = parameter_dtype(input, {input.size(1)}, {weight, bias});
  Tensor result =
      results.make(0, input.sizes(), strides_for(input.sizes(), input.suggested_memory_format()),
                   input.dtype(), input.device());
  const auto statistic = [&](int index) {
    if (!with_statistics) return Tensor();
    return results.make(index, {input.size(0), groups}, dtype, input.device());
  };
  Tensor mean = statistic(1);
  Tensor scale = statistic(2);
  if (const InterleavedGroups interleaved{input, groups, mean, scale, weight};
      interleaved.is_faster()) {
    interleaved.normalize(bias, eps, result);
    return {std::move(result), std::move(mean), std::move(scale)};
  }
  const int64_t rank = input.dim() + 1;
  const bool is_scattered = input.dim() > 3 && input.stride(-1) > 1 && result.stride(-1) == 1;
  const Tensor grouped =
      grouped_channels(is_scattered ? contiguous(input) : input, 1, groups, rank);
  Launch(grouped.sizes(), axis_range(2, rank))
      .input(grouped)
      .input(grouped_channels(weight, 0, groups, rank - 1))
      .input(grouped_channels(bias, 0, groups, rank - 1))
      .parameter(static_cast<double>(element_count(grouped.sizes().from(2))))
      .parameter(eps)
      .output(grouped_channels(result, 1, groups, rank))
      .row_output(mean)
      .row_output(scale)
      .reduce("group_norm", normalize_formula);
  return {std::move(result), std::move(mean), std::move(scale)};
}

std::tuple<Tensor, Tensor, Tensor> group_derivative(const Tensor& grad, const Tensor& mean_grad,
                                                    const Tensor& scale_grad, const Tensor& input,
                                                    const Tensor& mean, const Tensor& scale,
                                                    const Tensor& weight, int64_t batch,
                                                    int64_t channels, int64_t places,
                                                    int64_t groups, Span<bool> needs) {
  auto gradients = native_group_norm_backward(grad, input, mean, scale, weight, batch, channels,
                                              places, groups, needs);
  if (needs[0] && (mean_grad.defined() || scale_grad.defined())) {
    const Tensor rows = reshape(input, {batch, groups, channels / groups * places});
    Tensor slopes =
        mean_grad.defined() ? expand(unsqueeze(mean_grad, 2), rows.sizes()) : zeros_like(rows);
    if (scale_grad.defined())
      slopes = slopes - unsqueeze(scale_grad * pow(scale, 3), 2) * (rows - unsqueeze(mean, 2));
    std::get<0>(gradients) = std::get<0>(gradients) + reshape(slopes / rows.size(2), input.sizes());
  }
  return gradients;
}

}  // namespace

void define_layer_norm(Definitions& d) {
  constexpr const char* kLayerSamples = R"(
    t[3,37], [37], t[37], t[37], 1e-5
    t[2,3,4,5]:transposed, [4,5], None, t[4,5], 0.1
    t[3,8], [8], t[8], None, 1e-5
    t[8], [8], None, None, 1e-5
    bfloat16[3,8], [8], float32[8], float32[8], 1e-5
    float32[0,8], [8], None, None, 1e-5
    !t[3,8], [3], None, None, 1e-5
    !t[3,8], [8], t[1], None, 1e-5
    !float32[3,8], [8], float64[8], None, 1e-5)";
  d.define("native_layer_norm",
           [](Results& results, const Tensor& input, Ints normalized_shape, const Tensor& weight,
              const Tensor& bias, double eps) {
             return normalize_layers(results, input, normalized_shape, weight, bias, eps, true);
           })
      .samples(kLayerSamples)
      .derivative(
          "input, weight, bias <- grad, input, normalized_shape, result1, result2, weight, bias, "
          "needs",
          native_layer_norm_backward);
  d.define("layer_norm", [](Results& results, const Tensor& input, Ints normalized_shape,
                            const Tensor& weight, const Tensor& bias, double eps, bool /*cudnn*/) {
     return std::get<0>(
         wants_gradient({input, weight, bias})
             ? native_layer_norm(input, normalized_shape, weight, bias, eps)
             : normalize_layers(results, input, normalized_shape, weight, bias, eps, false));
   }).samples(kLayerSamples);
  d.define("_fused_rms_norm",
           [](Results& results, const Tensor& input, Ints normalized_shape, const Tensor& weight,
              std::optional<double> eps) {
             return normalize_by_rms(results, input, normalized_shape, weight, eps, true);
           })
      .derivative("input, weight <- grad, grad1?, input, normalized_shape, result1, weight, needs",
                  rms_derivative)
      .samples(R"(
    t[3,37], [37], t[37], None
    t[2,4,5], [4,5], None, 0.1)");
  d.define("rms_norm", [](Results& results, const Tensor& input, Ints normalized_shape,
                          const Tensor& weight, std::optional<double> eps) {
     return std::get<0>(
         wants_gradient({input, weight})
             ? _fused_rms_norm(input, normalized_shape, weight, eps)
             : normalize_by_rms(results, input, normalized_shape, weight, eps, false));
   }).samples(R"(
    t[3,37], [37], t[37]
    t[2,4,5]:transposed, [4,5], None, 0.1
    !t[3,8], [3]
    !t[3,8], [8], t[3])");
  d.define("group_norm", [](Results& results, const Tensor& input, int64_t groups,
                            const Tensor& weight, const Tensor& bias, double eps, bool /*cudnn*/) {
     if (wants_gradient({input, weight, bias})) {
       require_groups(input, groups);
       return std::get<0>(native_group_norm(input, weight, bias, input.size(0), input.size(1),
                                            element_count(input.sizes().from(2)), groups, eps));
     }
     return std::get<0>(normalize_groups(results, input, groups, weight, bias, eps, false));
   }).samples(R"(
    t[2,6,5], 3, t[6], t[6]
    t[2,6,3,4]:channels_last, 2, t[6]
    t[2,6,4,5]:channels_last, 2, t[6], t[6]
    t[1,4,4,4]:channels_last, 4
    t[3,8], 2, eps=0.1
    !t[2,6,5], 4
    !t[2,6,5], 3, t[3])");
  d.define("native_group_norm",
           [](Results& results, const Tensor& input, const Tensor& weight, const Tensor& bias,
              int64_t batch, int64_t channels, int64_t places, int64_t groups, double eps) {
             require_group_sizes(input, batch, channels, places);
             return normalize_groups(results, input, groups, weight, bias, eps, true);
           })
      .derivative(
          "input, weight, bias <- grad, grad1?, grad2?, input, result1, result2, weight, N, C, "
          "HxW, group, needs",
          group_derivative)
      .samples(R"(
    t[2,6,3,4], t[6], t[6], 2, 6, 12, 3, 1e-5
    t[2,6,5], None, None, 2, 6, 5, 1, 0.1
    !t[2,6,5], None, None, 2, 6, 6, 1, 0.1)");
}

}  // namespace tenon
