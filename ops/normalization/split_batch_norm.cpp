// Batch norm's steps one by one, for a batch that is spread over several devices.
#include <tenon/definitions.h>
#include <tenon/syntax.h>

#include "moments.h"
#include "views/axes.h"

namespace tenon {
namespace {

using Pair = std::tuple<Tensor, Tensor>;

// Operator calls on an input, in its compute type.
class Channels {
 public:
  explicit Channels(const Tensor& input) : input_(input) {
    require_channels(input);
    require_dtype(input.dtype(), kFloats);
  }

  Tensor values() const { return widened(input_); }
  double count() const {
    return static_cast<double>(input_.numel()) / static_cast<double>(input_.size(1));
  }
  Tensor total(const Tensor& x) const {
    return sum(x, Ints(axes_in(all_but_channels(input_), input_.dim())));
  }
  Tensor spread(const Tensor& vector) const {
    require(vector.sizes() == Ints{input_.size(1)}, "{} must have a value for each channel of {}",
            vector, input_);
    return with_trailing_axes(widened(vector), input_.dim() - 2);
  }
  Tensor gradient(const Tensor& grad) const {
    require(grad.sizes() == input_.sizes(), "grad_out is {}, but input is {}", grad, input_);
    return widened(grad);
  }
  // The mean and the biased variance.
  Pair statistics() const {
    require(input_.numel() > 0, "{} has no statistics", input_);
    const auto make = [&] {
      return Tensor::allocate({input_.size(1)}, compute_dtype(input_.dtype()), input_.device());
    };
    Pair results{make(), make()};
    Launch(input_.sizes(), all_but_channels(input_))
        .input(detach(input_))
        .parameter(count())
        .row_output(std::get<0>(results))
        .row_output(std::get<1>(results))
        .reduce("batch_norm_stats", [](Trace& t) {
          const Expr count = t.parameter(0, t.output_dtype(0));
          const Moments found = moments(t, t.input(0), count);
          t.output(0, found.mean);
          t.output(1, found.squares / count);
        });
    return results;
  }

 private:
  const Tensor& input_;
};

void move_towards(const Tensor& running, const Tensor& observed, double momentum) {
  if (!running.defined()) return;
  require(running.sizes() == observed.sizes(), "a running statistic must have sizes {}, but is {}",
          observed.sizes(), running);
  const Tensor plain = detach(running);
  Launch launch(plain.sizes());
  launch.input(plain).input(detach(observed)).parameter(1 - momentum).parameter(momentum);
  launch.output(plain).map("batch_norm_update_stats", [](Trace& t) {
    const DType type = common_type(t.input(0), t.input(1));
    t.output(0, t.input(0) * t.parameter(0, type) + t.input(1) * t.parameter(1, type));
  });
}

Pair local_statistics(const Tensor& input, double eps) {
  const auto [mean, variance] = Channels(input).statistics();
  return {mean, rsqrt(variance + eps)};
}

Pair update_statistics(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                       double momentum) {
  const Channels channels(input);
  const DType dtype = parameter_dtype(input, {input.size(1)}, {running_mean, running_var});
  const auto [mean, variance] = channels.statistics();
  move_towards(running_mean, mean, momentum);
  move_towards(running_var, variance * (channels.count() / (channels.count() - 1)), momentum);
  return {to(mean, dtype), to(variance, dtype)};
}

// The means and scales have a row for each part of the batch. A part may be empty.
Pair gather_statistics(const Tensor& /*input*/, const Tensor& means, const Tensor& scales,
                       const Tensor& running_mean, const Tensor& running_var, double momentum,
                       double eps, const Tensor& counts) {
  require_dtype(means.dtype(), kFloats);
  require(means.dim() == 2 && scales.sizes() == means.sizes() && counts.numel() == means.size(0),
          "mean, invstd and counts must have a row for each part, but are {}, {} and {}", means,
          scales, counts);
  const Tensor sizes = to(reshape(detach(counts), {-1, 1}), compute_dtype(means.dtype()));
  const auto total = [&](const Tensor& x) {
    return sum(where(sizes > 0, detach(x) * sizes, 0), Ints{0});
  };
  const Tensor count = sum(sizes);
  const Tensor mean = total(means) / count;
  const Tensor squares = total(pow(widened(scales), -2) - eps + square(means - mean));
  move_towards(running_mean, mean, momentum);
  move_towards(running_var, squares / (count - 1), momentum);
  return {mean, rsqrt(squares / count + eps)};
}

Tensor normalize(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                 const Tensor& scale, double /*eps*/) {
  const Channels channels(input);
  const Tensor factor =
      weight.defined() ? channels.spread(scale) * channels.spread(weight) : channels.spread(scale);
  const Tensor scaled = (channels.values() - channels.spread(mean)) * factor;
  return to(bias.defined() ? scaled + channels.spread(bias) : scaled, input.dtype());
}

std::tuple<Tensor, Tensor, Tensor, Tensor> local_sums(const Tensor& grad, const Tensor& input,
                                                      const Tensor& mean, const Tensor& scale,
                                                      const Tensor& weight, bool for_input,
                                                      bool for_weight, bool for_bias) {
  const Channels channels(input);
  const Tensor wide = channels.gradient(grad);
  const Tensor plain = channels.total(wide);
  const Tensor centred = channels.total(wide * (channels.values() - channels.spread(mean)));
  const DType dtype = (weight.defined() ? weight : plain).dtype();
  return {for_input ? plain : Tensor(), for_input ? centred : Tensor(),
          for_weight ? to(centred * flatten(channels.spread(scale)), dtype) : Tensor(),
          for_bias ? clone(to(plain, dtype)) : Tensor()};
}

Tensor input_gradient(const Tensor& grad, const Tensor& input, const Tensor& mean,
                      const Tensor& scale, const Tensor& weight, const Tensor& plain_sum,
                      const Tensor& centred_sum, const Tensor& counts) {
  const Channels channels(input);
  const Tensor count = sum(counts);
  const Tensor factor = channels.spread(scale);
  const Tensor rest = channels.gradient(grad) - channels.spread(plain_sum) / count -
                      (channels.values() - channels.spread(mean)) *
                          (factor * factor * channels.spread(centred_sum) / count);
  return to(rest * (weight.defined() ? factor * channels.spread(weight) : factor), input.dtype());
}

}  // namespace

void define_split_batch_norm(Definitions& d) {
  const auto updating = [](Defined defined) {
    return defined.writes("running_mean").writes("running_var");
  };
  d.define("batch_norm_stats", local_statistics).samples(R"(
    float32[4,3,5], 1e-5
    float64[9,3], 0.1
    !float32[9], 0.1)");
  updating(d.define("batch_norm_update_stats", update_statistics)).samples(R"(
    t[4,3,5], t[3], t[3]:1..3, 0.25
    t[9,3], None, None, 0.1)");
  updating(d.define("batch_norm_gather_stats_with_counts", gather_statistics)).samples(R"(
    float32[4,3], float32[3,3], float32[3,3]:0.2..1, float32[3], float32[3]:1..3, 0.25, 0.01, float32[3]:{4,0,7}
    !float32[4,3], float32[2,3], float32[2,3], None, None, 0.25, 0.01, float32[3])");
  updating(d.define("batch_norm_gather_stats",
                    [](const Tensor& input, const Tensor& means, const Tensor& scales,
                       const Tensor& running_mean, const Tensor& running_var, double momentum,
                       double eps, int64_t count) {
                      return gather_statistics(
                          input, means, scales, running_mean, running_var, momentum, eps,
                          full({means.size(0)}, count, {.device = means.device()}));
                    }))
      .samples(
          "float64[4,3], float64[2,3], float64[2,3]:0.2..1, float64[3], float64[3]:1..3, 0.25, "
          "0.01, 4");
  d.define("batch_norm_elemt", normalize).samples(R"(
    float32[4,3,5], float32[3], float32[3], float32[3], float32[3]:0.2..1, 1e-5
    float64[9,3], None, None, float64[3], float64[3]:0.2..1, 1e-5
    !float32[9,3], None, None, float32[4], float32[3], 1e-5)");
  d.define("batch_norm_backward_reduce", local_sums).samples(R"(
    float64[4,3,5], float64[4,3,5], float64[3], float64[3]:0.2..1, float64[3], True, True, True)");
  d.define("batch_norm_backward_elemt", input_gradient).samples(R"(
    float64[4,3,5], float64[4,3,5], float64[3], float64[3]:0.2..1, float64[3], float64[3], float64[3], int32[2]:{20,15})");
}

}  // namespace tenon
