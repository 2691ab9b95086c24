// The activation functions of neural networks.

#include "slopes.h"

namespace tenon {
namespace {

// From Klambauer et al., "Self-Normalizing Neural Networks".
constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

Expr clamped(const Expr& x, const Expr& low, const Expr& high) {
  return minimum(maximum(x, low), high);
}

Expr exponential_unit(const Expr& x, const Expr& alpha, const Expr& scale,
                      const Expr& input_scale) {
  return where(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale));
}

// The buffer may be undefined. It is what the derivative needs.
void launch_log_sigmoid(const Tensor& self, const Tensor& output, const Tensor& buffer) {
  require_dtype(self.dtype(), kFloats);
  Launch(self.sizes()).input(self).output(output).output(buffer).map("log_sigmoid", [](Trace& t) {
    const Expr decay = exp(-abs(t.input(0)));
    t.output(0, minimum(t.input(0), 0) - log1p(decay));
    t.output(1, decay);
  });
}

Tensor apply_log_sigmoid(Results& results, const Tensor& self) {
  Tensor output = results.make(0, self.sizes(), self.dtype(), self.device());
  launch_log_sigmoid(self, output, {});
  return output;
}

std::tuple<Tensor, Tensor> log_sigmoid_with_buffer(Results& results, const Tensor& self) {
  Tensor output = results.make(0, self.sizes(), self.dtype(), self.device());
  Tensor buffer = results.make(1, self.sizes(), self.dtype(), self.device());
  launch_log_sigmoid(self, output, buffer);
  return {output, buffer};
}

Tensor apply_gelu(Results& results, const Tensor& self, std::string_view approximate) {
  if (approximate == "tanh") {
    return pointwise(results, "gelu_tanh", {kFloats}, {self}, [](Expr x) { return gelu_tanh(x); });
  }
  require(approximate == "none", "approximate must be 'none' or 'tanh', but is '{}'", approximate);
  return pointwise(results, "gelu", {kFloats}, {self}, [](Expr x) { return gelu(x); });
}

// Beside integers, an activation's numbers are truncated.
Scalar level_for(const Tensor& self, const Scalar& level) {
  return is_integral(self.dtype()) ? level.integer() : level;
}

Tensor apply_hardtanh(Results& results, const Tensor& self, const Scalar& low, const Scalar& high) {
  const Scalar from = level_for(self, low);
  const Scalar to = level_for(self, high);
  require(self.dtype() != DType::UInt8 || (from.real() >= 0 && to.real() >= 0),
          "the limits for uint8 can't be negative, but are {} and {}", low, high);
  return pointwise(results, "hardtanh", {.accepts = kReals, .operands = 1}, {self, from, to},
                   [](Expr x, Expr low, Expr high) { return clamped(x, low, high); });
}

Tensor apply_threshold(Results& results, const Tensor& self, const Scalar& threshold,
                       const Scalar& value) {
  return pointwise(
      results, "threshold", {.accepts = kReals, .operands = 1},
      {self, level_for(self, threshold), level_for(self, value)},
      [](Expr x, Expr threshold, Expr value) { return where(x <= threshold, value, x); });
}

Tensor apply_slopes(Results& results, const Tensor& self, const Tensor& weight) {
  require<TypeError>(self.dtype() == weight.dtype(), "self is {}, but weight is {}", self, weight);
  return pointwise(results, "prelu", {kFloats}, {self, weight},
                   [](Expr x, Expr slope) { return where(x > 0, x, x * slope); });
}

Tensor apply_prelu(const Tensor& self, const Tensor& weight) {
  const int64_t channels = self.dim() > 1 ? self.size(1) : 1;
  require(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
          "weight must have one element, or one for each of {} channels, but is {}", channels,
          weight);
  Shape sizes(self.dim(), 1);
  Shape strides(self.dim(), 0);
  if (weight.numel() != 1) {
    sizes[1] = channels;
    strides[1] = weight.stride(0);
  }
  return _prelu_kernel(self, weight.view_with(sizes, strides, weight.storage_offset()));
}

Tensor shrinkage_gradient(const Tensor& grad, const Tensor& x, const Scalar& width) {
  return hardshrink_backward(grad, x, width);
}

Tensor log_sigmoid_gradient(const Tensor& grad, const Tensor& x) {
  return log_sigmoid_backward(grad, x, new_empty(x, {0}));
}

void define_piecewise_linear(Definitions& d) {
  define_pointwise(d, "relu", {kReals}, [](Expr x) {
    return maximum(x, 0);
  }).derivative("self <- grad, result", [](const Tensor& grad, const Tensor& y) {
    return threshold_backward(grad, y, 0);
  });
  define_pointwise(d, "relu6", {kReals}, [](Expr x) { return clamped(x, 0, 6); })
      .samples("t[3,37]:0..9:special")
      .derivative("self <- grad, self", [](const Tensor& grad, const Tensor& x) {
        return hardtanh_backward(grad, x, 0, 6);
      });
  define_pointwise(d, "leaky_relu", {kFloats},
                   [](Expr x, Expr slope) { return where(x > 0, x, x * slope); })
      .samples(R"(
    t[3,37]:special
    t[3,37], -2)")
      .derivative("self <- grad, self, negative_slope",
                  [](const Tensor& grad, const Tensor& x, const Scalar& slope) {
                    return leaky_relu_backward(grad, x, slope, false);
                  });
  d.define("_prelu_kernel", apply_slopes)
      .samples("t[2,3,4]:special, t[3,1]")
      .derivative("self, weight <- grad, self, weight",
                  [](const Tensor& grad, const Tensor& x, const Tensor& weight) {
                    return _prelu_kernel_backward(grad, x, weight);
                  });
  d.define("prelu", apply_prelu).samples(R"(
    t[2,3,4,5]:channels_last, t[3]
    t[37]:special, t[1]
    t[], t[]
    t[2,3], float64[3]
    !t[2,3], t[2]
    !t[2,3], t[1,3])");
  d.define("hardtanh", apply_hardtanh)
      .samples(R"(
    t[3,37]:special
    t[3,37], 0.5, 2.5
    t[3,37], 2, 1)")
      .derivative("self <- grad, self, min_val, max_val",
                  [](const Tensor& grad, const Tensor& x, const Scalar& low, const Scalar& high) {
                    return hardtanh_backward(grad, x, low, high);
                  });
  d.define("threshold", apply_threshold)
      .samples(R"(
    t[3,37]:special, 1, 20
    t[3,37], 0.5, 2.5)")
      .derivative("self <- grad, self, threshold",
                  [](const Tensor& grad, const Tensor& x, const Scalar& level) {
                    return threshold_backward(grad, x, level);
                  });
  define_pointwise(d, "hardsigmoid", {kFloats}, [](Expr x) {
    return clamped(x + 3, 0, 6) / 6;
  }).derivative(kAtSelf, [](const Tensor& grad, const Tensor& x) {
    return hardsigmoid_backward(grad, x);
  });
  define_pointwise(d, "hardswish", {kFloats}, [](Expr x) {
    return x * clamped(x + 3, 0, 6) / 6;
  }).derivative(kAtSelf, [](const Tensor& grad, const Tensor& x) {
    return hardswish_backward(grad, x);
  });
  define_pointwise(d, "hardshrink", {.accepts = kFloats, .exact = PointwiseRule::Nothing},
                   [](Expr x, Expr width) { return where(abs(x) <= width, 0, x); })
      .samples(R"(
    t[3,37]:special
    t[3,37], 2)")
      .derivative("self <- grad, self, lambd", shrinkage_gradient);
  d.define("softshrink",
           [](Results& results, const Tensor& self, const Scalar& lambd) {
             require(lambd.real() >= 0, "lambd can't be negative, but is {}", lambd);
             return pointwise(results, "softshrink", {.accepts = kFloats, .operands = 1},
                              {self, lambd},
                              [](Expr x, Expr width) { return x - clamped(x, -width, width); });
           })
      .samples(R"(
    t[3,37]:special
    t[3,37], 2
    !t[3], -1)")
      .derivative("self <- grad, self, lambd", shrinkage_gradient);
}

void define_exponential_units(Definitions& d) {
  define_pointwise(d, "elu", {kFloats},
                   [](Expr x, Expr alpha, Expr scale, Expr input_scale) {
                     return exponential_unit(x, alpha, scale, input_scale);
                   })
      .samples(R"(
    t[3,37]:special
    t[3,37], 0.5, 2, 1.5)")
      .derivative(
          "self <- grad, self, alpha, scale, input_scale",
          [](const Tensor& grad, const Tensor& x, const Scalar& alpha, const Scalar& scale,
             const Scalar& rate) { return elu_backward(grad, alpha, scale, rate, false, x); });
  define_pointwise(d, "selu", {kFloats}, [](Expr x) {
    return exponential_unit(x, constant(kSeluAlpha, x.type()), kSeluScale, 1);
  }).derivative("self <- grad, self", [](const Tensor& grad, const Tensor& x) {
    return elu_backward(grad, kSeluAlpha, kSeluScale, 1, false, x);
  });
  d.define("celu",
           [](Results& results, const Tensor& self, const Scalar& alpha) {
             require(!alpha.equals(0), "alpha can't be 0");
             return pointwise(
                 results, "celu", {.accepts = kFloats, .operands = 1}, {self, alpha},
                 [](Expr x, Expr alpha) { return exponential_unit(x, alpha, 1, 1 / alpha); });
           })
      .samples(R"(
    t[3,37]:special
    t[3,37], 2.5
    !t[3], 0)")
      .derivative("self <- grad, self, alpha",
                  [](const Tensor& grad, const Tensor& x, const Scalar& alpha) {
                    return elu_backward(grad, alpha, 1, 1 / alpha.real(), false, x);
                  });
}

}  // namespace

void define_activations(Definitions& d) {
  define_piecewise_linear(d);
  define_exponential_units(d);
  define_pointwise(d, "sigmoid", kToFloat, [](Expr x) {
    return sigmoid(x);
  }).derivative("self <- grad, result", [](const Tensor& grad, const Tensor& y) {
    return sigmoid_backward(grad, y);
  });
  d.define("_add_relu.Tensor", [](const Tensor& self, const Tensor& other, const Scalar& alpha) {
     require_dtype(promoted_dtype({self, other}), kReals);
     return relu(add(self, other, alpha));
   }).samples("float32[3,37], float32[37], alpha=2\n int32[5], int32[5]\n !bool[3], bool[3]");
  d.alias("special_expit", "sigmoid");
  define_pointwise(d, "silu", {kFloats | kComplexes}, [](Expr x) {
    return x * sigmoid(x);
  }).derivative(kAtSelf, [](const Tensor& grad, const Tensor& x) {
    return conjugated(silu_backward(conjugated(grad), x));
  });
  define_pointwise(d, "mish", {kFloats}, [](Expr x) {
    return x * tanh(log1p(exp(x)));
  }).derivative(kAtSelf, [](const Tensor& grad, const Tensor& x) {
    return mish_backward(grad, x);
  });
  d.define("log_sigmoid", apply_log_sigmoid)
      .samples(kUnarySamples)
      .derivative(kAtSelf, log_sigmoid_gradient);
  d.define("log_sigmoid_forward", log_sigmoid_with_buffer)
      .samples(kUnarySamples)
      .derivative(kAtSelf, log_sigmoid_gradient);
  d.define("gelu", apply_gelu)
      .samples(R"(
    t[3,37]
    t[3,37]:special, approximate='tanh'
    t[0,3]
    !t[3], approximate='fast')")
      .derivative("self <- grad, self, approximate",
                  [](const Tensor& grad, const Tensor& x, std::string_view approximate) {
                    return gelu_backward(grad, x, approximate);
                  });
  // Above the threshold, exp would overflow and the result is x to working precision.
  define_pointwise(d, "softplus", {kFloats},
                   [](Expr x, Expr beta, Expr threshold) {
                     return where(x * beta > threshold, x, log1p(exp(x * beta)) / beta);
                   })
      .samples(R"(
    t[3,37]:-100..100:special
    t[3,37], 2, 3)")
      .derivative("self <- grad, self, beta, threshold",
                  [](const Tensor& grad, const Tensor& x, const Scalar& beta, const Scalar& level) {
                    return softplus_backward(grad, x, beta, level);
                  });
}

}  // namespace tenon
