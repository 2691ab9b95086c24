// Normalisation of each channel, by its own statistics or by running ones.
#include <tenon/definitions.h>
#include <tenon/key_handlers.h>
#include <tenon/wants_gradient.h>

#include "moments.h"
#include "pooling/window.h"

namespace tenon {
namespace {

using WithStatistics = std::tuple<Tensor, Tensor, Tensor>;

struct ChannelNorm {
  Tensor input;
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  bool training;  // Whether it uses the input's statistics, and updates the running ones.
  double momentum;
  double eps;

  // Gives the result, the means and 1 / the deviations. The last two are empty unless training.
  WithStatistics over_batch(Results& results) const {
    const DType dtype = checked_dtype();
    Tensor result = make_result(results, input.suggested_memory_format());
    const int64_t kept = training ? input.size(1) : 0;
    Tensor mean = results.make(1, {kept}, dtype, input.device());
    Tensor scale = results.make(2, {kept}, dtype, input.device());
    if (training) {
      require(input.numel() > 0, "{} has no statistics", input);
      use_own_statistics(all_but_channels(input), result, mean, scale);
    } else {
      use_running_statistics(result);
    }
    return {std::move(result), std::move(mean), std::move(scale)};
  }

  bool is_tracked() const {
    return wants_gradient({input, weight, bias, running_mean, running_var});
  }

  // The same, by the forms that have derivatives. In training those save no running statistics,
  // which a later call may change before the gradient is taken.
  WithStatistics tracked() const {
    checked_dtype();
    if (!running_mean.defined())
      return _native_batch_norm_legit(input, weight, bias, true, momentum, eps);
    const Tensor mean = detach(running_mean);
    const Tensor var = detach(running_var);
    if (!training)
      return _native_batch_norm_legit_no_training(input, weight, bias, mean, var, momentum, eps);
    const auto [result, saved_mean, saved_scale, reserve] =
        _batch_norm_with_update(input, weight, bias, mean, var, momentum, eps);
    return {result, saved_mean, saved_scale};
  }

  Tensor result_only(Results& results, bool per_instance) const {
    if (input.numel() == 0 && input.dim() < 2 && !per_instance) return clone(input);
    checked_dtype();
    if (is_tracked()) return tracked_result(results, per_instance);
    Tensor result = make_result(
        results, per_instance ? MemoryFormat::Contiguous : input.suggested_memory_format());
    if (input.numel() == 0) return result;
    if (training) {
      use_own_statistics((per_instance ? 0 : axis_bit(0)) | axis_range(2, input.dim()), result, {},
                         {});
    } else {
      use_running_statistics(result);
    }
    return result;
  }

 private:
  DType checked_dtype() const {
    require_channels(input);
    require(running_mean.defined() == running_var.defined() && (training || running_mean.defined()),
            "running_mean and running_var go together, and only training can do without them");
    return parameter_dtype(input, {input.size(1)}, {weight, bias, running_mean, running_var});
  }

  Tensor tracked_result(Results& results, bool per_instance) const {
    if (input.numel() == 0) {
      Tensor result = clone(input);
      for (const Tensor& parameter : {weight, bias}) {
        if (parameter.defined())
          result = to(mul(result, along_channels(parameter, input.dim())), input.dtype());
      }
      return result;
    }
    if (!per_instance) return std::get<0>(tracked());
    if (!training) return contiguous(std::get<0>(tracked()));
    if (running_mean.defined()) {
      const KeyOff untracked(DispatchKey::Autograd);
      result_only(results, true);
    }
    return group_norm(contiguous(input), input.size(1), weight, bias, eps);
  }

  Tensor make_result(Results& results, MemoryFormat format) const {
    return results.make(0, input.sizes(), strides_for(input.sizes(), format), input.dtype(),
                        input.device());
  }

  // The coefficients have a launch of their own, which a recording folds away.
  void use_running_statistics(const Tensor& result) const {
    const Ints channels = running_mean.sizes();
    const Tensor scale = Tensor::allocate(channels, compute_dtype(input.dtype()), input.device());
    const Tensor shift = Tensor::allocate(channels, scale.dtype(), input.device());
    const char* tag = is_bias_only(weight, bias) ? "batch_norm_coefficients_bias_only"
                                                 : "batch_norm_coefficients";
    Launch(channels)
        .input(running_mean)
        .input(running_var)
        .input(weight)
        .input(bias)
        .parameter(eps)
        .output(scale)
        .output(shift)
        .map(tag, [](Trace& t) {
          const Expr variance = t.input(1);
          const Expr scale =
              affine(1 / sqrt(variance + t.parameter(0, variance.type())), t.input(2), {});
          t.output(0, scale);
          t.output(1, affine(-t.input(0), scale, t.input(3)));
        });
    Launch(input.sizes())
        .input(input)
        .input(along_channels(scale, input.dim()))
        .input(along_channels(shift, input.dim()))
        .output(result)
        .map("batch_norm", [](Trace& t) { t.output(0, fma(t.input(0), t.input(1), t.input(2))); });
  }

  void use_own_statistics(Axes row, const Tensor& result, const Tensor& saved_mean,
                          const Tensor& saved_scale) const {
    const int64_t instances = has_axis(row, 0) ? 1 : input.size(0);
    const int64_t count = input.numel() / (instances * input.size(1));
    Tensor means;
    Tensor variances;
    if (running_mean.defined()) {
      Shape sizes{instances, input.size(1)};
      sizes.resize(input.dim(), 1);
      means = Tensor::allocate(sizes, compute_dtype(input.dtype()), input.device());
      variances = Tensor::allocate(sizes, means.dtype(), input.device());
    }
    Launch(input.sizes(), row)
        .input(input)
        .input(along_channels(weight, input.dim()))
        .input(along_channels(bias, input.dim()))
        .parameter(static_cast<double>(count))
        .parameter(eps)
        .output(result)
        .row_output(saved_mean)
        .row_output(saved_scale)
        .row_output(means)
        .row_output(variances)
        .reduce("batch_norm", [](Trace& t) {
          const Expr x = t.input(0);
          const Expr count = t.parameter(0, x.type());
          const auto [mean, deviation, squares] = moments(t, x, count);
          const Expr variance = squares / count + t.parameter(1, x.type());
          const Expr scale = where(variance == 0, 0, 1 / sqrt(variance));
          t.output(0, affine(deviation * scale, t.input(1), t.input(2)));
          t.output(1, mean);
          t.output(2, scale);
          t.output(3, mean);
          t.output(4, squares / (count - 1));
        });
    if (!running_mean.defined()) return;
    update(running_mean, means);
    update(running_var, variances);
  }

  // Moves a running statistic towards the mean of the instances' own.
  void update(const Tensor& running, const Tensor& observed) const {
    const Ints sizes = observed.sizes().first(2);
    Launch(sizes, axis_bit(0))
        .input(observed.view_contiguous(sizes))
        .input(running)
        .parameter(momentum / static_cast<double>(sizes[0]))
        .parameter(1 - momentum)
        .row_output(running)
        .reduce("batch_norm_update", [](Trace& t) {
          const Expr total = t.sum(t.input(0));
          const DType type = total.type();
          t.output(0, t.parameter(0, type) * total + t.parameter(1, type) * t.input(1));
        });
  }
};

WithStatistics native_form(Results& results, const Tensor& input, const Tensor& weight,
                           const Tensor& bias, const Tensor& mean, const Tensor& var, bool training,
                           double momentum, double eps) {
  const ChannelNorm norm{input, weight, bias, mean, var, training, momentum, eps};
  return norm.is_tracked() ? norm.tracked() : norm.over_batch(results);
}

template <bool PerInstance>
Tensor plain_form(Results& results, const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Tensor& mean, const Tensor& var, bool training, double momentum, double eps,
                  bool /*cudnn_enabled*/) {
  return ChannelNorm{input, weight, bias, mean, var, training, momentum, eps}.result_only(
      results, PerInstance);
}

WithStatistics no_statistics_form(Results& results, const Tensor& input, const Tensor& weight,
                                  const Tensor& bias, bool training, double momentum, double eps) {
  return native_form(results, input, weight, bias, {}, {}, training, momentum, eps);
}

WithStatistics no_training_form(Results& results, const Tensor& input, const Tensor& weight,
                                const Tensor& bias, const Tensor& mean, const Tensor& var,
                                double momentum, double eps) {
  return native_form(results, input, weight, bias, mean, var, false, momentum, eps);
}

auto functional_form(Results& results, const Tensor& input, const Tensor& weight,
                     const Tensor& bias, const Tensor& mean, const Tensor& var, bool training,
                     double momentum, double eps) {
  const std::tuple copies{clone(detach(mean)), clone(detach(var))};
  return std::tuple_cat(native_form(results, input, weight, bias, std::get<0>(copies),
                                    std::get<1>(copies), training, momentum, eps),
                        copies);
}

// The fourth result is a vendor library's workspace, and empty.
template <bool Training>
auto reserving_form(Results& results, const Tensor& input, const Tensor& weight, const Tensor& bias,
                    const Tensor& mean, const Tensor& var, double momentum, double eps) {
  return std::tuple_cat(
      native_form(results, input, weight, bias, mean, var, Training, momentum, eps),
      std::tuple(results.make(3, {0}, DType::UInt8, input.device())));
}

auto reserving_functional_form(Results& results, const Tensor& input, const Tensor& weight,
                               const Tensor& bias, const Tensor& mean, const Tensor& var,
                               double momentum, double eps) {
  const std::tuple copies{clone(detach(mean)), clone(detach(var))};
  return std::tuple_cat(reserving_form<true>(results, input, weight, bias, std::get<0>(copies),
                                             std::get<1>(copies), momentum, eps),
                        copies);
}

auto indexed_form(Results& results, const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Tensor& mean, const Tensor& var, bool training, double momentum, double eps,
                  bool /*cudnn_enabled*/) {
  return std::tuple_cat(
      native_form(results, input, weight, bias, mean, var, training, momentum, eps),
      std::tuple(results.make(3, {0}, DType::UInt8, input.device()), int64_t{0}));
}

WithStatistics training_derivative(const Tensor& grad, const Tensor& input, const Tensor& weight,
                                   const Tensor& mean, const Tensor& scale, double eps,
                                   Span<bool> needs) {
  return native_batch_norm_backward(grad, input, weight, {}, {}, mean, scale, true, eps, needs);
}

WithStatistics inference_derivative(const Tensor& grad, const Tensor& input, const Tensor& weight,
                                    const Tensor& mean, const Tensor& var, double eps,
                                    Span<bool> needs) {
  return native_batch_norm_backward(grad, input, weight, mean, var, {}, {}, false, eps, needs);
}

}  // namespace

void define_batch_norm(Definitions& d) {
  const auto updating = [](Defined defined) {
    return defined.writes("running_mean").writes("running_var");
  };
  constexpr const char* kPlainSamples = R"(
    t[2,3,4,5], t[3], t[3], t[3], t[3]:1..3, False, 0.1, 1e-5, True
    t[2,3,4,5]:channels_last, t[3], t[3], t[3], t[3]:1..3, True, 0.1, 1e-5, True
    t[4,3,7], None, None, None, None, True, 0.1, 1e-5, True
    t[4,3,7], None, t[3], t[3], t[3]:1..3, False, 0.1, 1e-5, True
    !t[4,3,7], None, None, None, None, False, 0.1, 1e-5, True
    !t[4,3,7], t[4], None, None, None, True, 0.1, 1e-5, True)";
  updating(d.define("batch_norm", plain_form<false>)).samples(kPlainSamples);
  updating(d.define("instance_norm", plain_form<true>)).samples(kPlainSamples);
  updating(d.define("_batch_norm_impl_index", indexed_form)).samples(kPlainSamples);

  constexpr const char* kNativeSamples = R"(
    t[2,3,4,5], t[3], t[3], t[3], t[3]:1..3, False, 0.1, 1e-5
    t[2,3,4,5], t[3], t[3], t[3], t[3]:1..3, True, 0.1, 1e-5
    t[9,3], None, None, t[3], t[3]:1..3, True, 0.5, 0.1
    bfloat16[4,3,5], float32[3], float32[3], float32[3], float32[3]:1..3, True, 0.1, 1e-5)";
  updating(d.define("native_batch_norm", native_form)).samples(kNativeSamples);
  d.define("_native_batch_norm_legit", native_form).samples(kNativeSamples);
  d.define("_native_batch_norm_legit_functional", functional_form).samples(kNativeSamples);
  d.define("_native_batch_norm_legit.no_stats", no_statistics_form).samples(R"(
    t[4,3,5], t[3], t[3], True, 0.1, 1e-5)");

  constexpr const char* kFixedModeSamples = R"(
    t[2,3,4,5], t[3], t[3], t[3], t[3]:1..3, 0.1, 1e-5
    t[9,3], None, None, t[3], t[3]:1..3, 0.5, 0.1)";
  d.define("_native_batch_norm_legit_no_training", no_training_form).samples(kFixedModeSamples);
  d.define("_batch_norm_no_update", reserving_form<false>).samples(kFixedModeSamples);
  d.define("_batch_norm_with_update", reserving_form<true>).samples(kFixedModeSamples);
  d.define("_batch_norm_with_update_functional", reserving_functional_form)
      .samples(kFixedModeSamples);

  for (const char* name : {"_native_batch_norm_legit.no_stats", "_batch_norm_with_update"}) {
    d[name].derivative("input, weight, bias <- grad, input, weight, result1, result2, eps, needs",
                       training_derivative);
  }
  d["_native_batch_norm_legit_no_training"].derivative(
      "input, weight, bias <- grad, input, weight, running_mean, running_var, eps, needs",
      inference_derivative);
  for (const char* name : {"_native_batch_norm_legit_no_training", "_batch_norm_with_update"}) {
    d[name].no_derivative("running_mean, running_var");
  }
}

}  // namespace tenon
