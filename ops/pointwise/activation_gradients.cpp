// The activations' `_backward` operators. Each is grad * f'(x), so its own derivatives are itself
// again and grad * f''(x).
#include <limits>
#include <numbers>

#include "slopes.h"

namespace tenon {
namespace {

constexpr PointwiseRule kFloatPair{.accepts = kFloats, .operands = 2};
constexpr double kNormalPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
// The approximate GELU is x * sigmoid(kLinear * x + kCubic * x^3).
constexpr double kLinear = 4 * kNormalPeak;
constexpr double kCubic = 0.044715 * kLinear;

constexpr const char* kSamples = R"(
  t[3,37], t[3,37]
  t[2,1,5], t[4,1]:-100..100
  t[0,3], t[3]
  !t[3], t[4])";

constexpr const char* kToGradient = "grad_output <- grad, self";
constexpr const char* kToSelf = "self <- grad, grad_output, self";

// The second rule of grad_output * conj(f'(x)), given f''.
template <class Curvature>
constexpr auto by_curvature(Curvature /*curvature*/) {
  return +[](const Tensor& grad, const Tensor& grad_output, const Tensor& x) {
    return chain(conjugated(grad) * grad_output, Curvature()(x));
  };
}

// The first rule.
template <Tensor (*kBackward)(const Tensor&, const Tensor&)>
Tensor again(const Tensor& grad, const Tensor& x) {
  return conjugated(kBackward(conjugated(grad), x));
}

Tensor sigmoid_slope(const Tensor& x) { return sigmoid(x) * sigmoid(-x); }

Tensor pass_above(Results& results, const Tensor& grad, const Tensor& self, const Scalar& level) {
  const bool whole = is_integral(promoted_dtype({grad, self}));
  return pointwise(results, "threshold_backward", {.accepts = kReals, .operands = 2},
                   {self, grad, whole ? level.integer() : level},
                   [](Expr x, Expr grad, Expr level) { return where(x <= level, 0, grad); });
}

Tensor leak(Results& results, const Tensor& grad, const Tensor& self, const Scalar& slope,
            bool self_is_result) {
  require(!self_is_result || slope.real() >= 0,
          "with the negative slope {}, the result doesn't tell the input's sign", slope);
  return pointwise(results, "leaky_relu_backward", kFloatPair, {self, grad, slope},
                   [](Expr x, Expr grad, Expr slope) { return where(x > 0, grad, grad * slope); });
}

// At a NaN, PyTorch gives 0 or the gradient, by the element's place in its vector loop.
void define_shrinkage(Definitions& d, std::string_view name, const char* to_gradient) {
  define_pointwise(d, name, {.accepts = kFloats, .exact = PointwiseRule::Nothing},
                   [](Expr grad, Expr x, Expr width) { return where(abs(x) > width, grad, 0); })
      .samples("t[3,37], t[3,37], 1")
      .derivative(to_gradient,
                  [](const Tensor& grad, const Tensor& x, const Scalar& width) {
                    return hardshrink_backward(grad, x, width);
                  })
      .derivative("self <- grad", zero_gradient);
}

void define_piecewise_linear(Definitions& d) {
  d.define("threshold_backward", pass_above)
      .samples("t[3,37], t[3,37]:special, 0\n t[2,1,5], t[4,1], 1.5")
      .derivative("grad_output <- grad, self, threshold",
                  [](const Tensor& grad, const Tensor& x, const Scalar& level) {
                    return threshold_backward(grad, x, level);
                  })
      .derivative("self <- grad", zero_gradient);
  d.define("leaky_relu_backward", leak)
      .samples(
          "t[3,37], t[3,37]:special, -2, False\n t[5], t[5], 0.25, True\n !t[3], t[3], -1, True")
      .derivative("grad_output <- grad, self, negative_slope",
                  [](const Tensor& grad, const Tensor& x, const Scalar& slope) {
                    return leaky_relu_backward(grad, x, slope, false);
                  })
      .derivative("self <- grad", zero_gradient);
  define_pointwise(
      d, "hardtanh_backward", {.accepts = kFloats},
      [](Expr grad, Expr x, Expr low, Expr high) { return where(x > low && x < high, grad, 0); })
      .samples("t[3,37], t[3,37], -1, 2.5\n t[3], t[3]:{0,1,2}, 0, 2")
      .derivative("grad_output <- grad, self, min_val, max_val",
                  [](const Tensor& grad, const Tensor& x, const Scalar& low, const Scalar& high) {
                    return hardtanh_backward(grad, x, low, high);
                  })
      .derivative("self <- grad", zero_gradient);
  define_pointwise(d, "hardsigmoid_backward", {kFloats},
                   [](Expr grad, Expr x) { return where(abs(x) < 3, grad * (1.0 / 6), 0); })
      .samples(kSamples)
      .derivative(kToGradient, again<hardsigmoid_backward>)
      .derivative("self <- grad", zero_gradient);
  define_pointwise(d, "hardswish_backward", {kFloats},
                   [](Expr grad, Expr x) {
                     return where(x <= -3, 0, where(x < 3, grad * fma(x, 1.0 / 3, 0.5), grad));
                   })
      .samples(kSamples)
      .derivative(kToGradient, again<hardswish_backward>)
      .derivative(kToSelf, [](const Tensor& grad, const Tensor& grad_output, const Tensor& x) {
        return where(abs(x) < 3, grad * grad_output / 3, 0);
      });
  define_shrinkage(d, "hardshrink_backward", "grad_out <- grad, self, lambd");
  define_shrinkage(d, "softshrink_backward", "grad_output <- grad, self, lambd");
  d.define("_prelu_kernel_backward", [](const Tensor& grad, const Tensor& self,
                                        const Tensor& weight) {
     require_dtype(self.dtype(), kFloats);
     require<TypeError>(grad.dtype() == self.dtype() && weight.dtype() == self.dtype(),
                        "the dtypes of {}, {} and {} differ", grad, self, weight);
     const Tensor passes = self > 0;
     const Tensor to_self = where(passes, grad, grad * weight);
     return std::tuple(to_self, where(passes, 0, grad.expand(to_self.sizes()) * self));
   }).samples("t[2,3,4], t[2,3,4]:special, t[3,1]");
}

Tensor exponential_unit_gradient(Results& results, const Tensor& grad, const Scalar& alpha,
                                 const Scalar& scale, const Scalar& input_scale, bool is_result,
                                 const Tensor& x) {
  require(!is_result || alpha.real() >= 0,
          "with the negative alpha {}, the result doesn't tell the input's sign", alpha);
  constexpr Formula kFromResult =
      pointwise_formula([](Expr grad, Expr y, Expr alpha, Expr scale, Expr rate) {
        return grad * where(y <= 0, rate * (y + alpha * scale), scale);
      });
  constexpr Formula kFromInput =
      pointwise_formula([](Expr grad, Expr x, Expr alpha, Expr scale, Expr rate) {
        return grad * where(x <= 0, rate * (alpha * scale) * exp(x * rate), scale);
      });
  return run_pointwise(results, "elu_backward", kFloatPair, {grad, x, alpha, scale, input_scale},
                       is_result ? kFromResult : kFromInput);
}

void define_exponential_unit(Definitions& d) {
  d.define("elu_backward", exponential_unit_gradient)
      .samples(R"(
    t[3,37], 0.5, 2, 1.5, False, t[3,37]
    t[3,37], 0.5, 2, 1.5, True, t[37]
    !t[3], -1, 1, 1, True, t[3])")
      .derivative("grad_output <- grad, alpha, scale, input_scale, is_result, self_or_result",
                  [](const Tensor& grad, const Scalar& alpha, const Scalar& scale,
                     const Scalar& rate, bool is_result, const Tensor& x) {
                    return elu_backward(grad, alpha, scale, rate, is_result, x);
                  })
      .derivative(
          "self_or_result <- grad, grad_output, alpha, scale, input_scale, is_result, "
          "self_or_result",
          [](const Tensor& grad, const Tensor& grad_output, const Scalar& alpha,
             const Scalar& scale, const Scalar& rate, bool is_result, const Tensor& x) {
            const Tensor below = where(x < 0, grad * grad_output * rate, 0);
            return is_result ? below : elu_backward(below, alpha, scale, rate, false, x);
          });
}

Tensor gelu_gradient(Results& results, const Tensor& grad, const Tensor& self,
                     std::string_view approximate) {
  if (approximate == "tanh") {
    return pointwise(results, "gelu_tanh_backward", {kFloats}, {grad, self}, [](Expr grad, Expr x) {
      const Expr s = sigmoid(x * fma(x * x, kCubic, kLinear));
      return grad * fma(x * (s - s * s), fma(x * x, 3 * kCubic, kLinear), s);
    });
  }
  require(approximate == "none", "approximate must be 'none' or 'tanh', but is '{}'", approximate);
  return pointwise(results, "gelu_backward", {kFloats}, {grad, self}, [](Expr grad, Expr x) {
    const Expr below = fma(erf(x * (1 / std::numbers::sqrt2)), 0.5, 0.5);
    return grad * fma(x * kNormalPeak, exp(x * x * -0.5), below);
  });
}

Tensor gelu_curvature(const Tensor& x, std::string_view approximate) {
  const Tensor x2 = x * x;
  if (approximate == "none") return exp(x2 * -0.5) * (2 - x2) * kNormalPeak;
  const Tensor inner = x * (x2 * kCubic + kLinear);
  const Tensor rate = x2 * (3 * kCubic) + kLinear;
  return sigmoid_slope(inner) * (rate * 2 + x2 * (6 * kCubic) - x * rate * rate * tanh(inner / 2));
}

void define_gated(Definitions& d) {
  d.define("gelu_backward", gelu_gradient)
      .samples(R"(
    t[3,37], t[3,37]
    t[3,37], t[37]:-9..9, approximate='tanh'
    !t[3], t[3], approximate='fast')")
      .derivative("grad_output <- grad, self, approximate",
                  [](const Tensor& grad, const Tensor& x, std::string_view approximate) {
                    return gelu_backward(grad, x, approximate);
                  })
      .derivative("self <- grad, grad_output, self, approximate",
                  [](const Tensor& grad, const Tensor& grad_output, const Tensor& x,
                     std::string_view approximate) {
                    return grad * grad_output * gelu_curvature(x, approximate);
                  });
  d.define("infinitely_differentiable_gelu_backward", [](const Tensor& grad, const Tensor& self) {
     return gelu_backward(ones_like(self), self) * grad;
   }).samples("float32[3,37], float32[3,37]");
  // As in PyTorch, this one doesn't conjugate.
  define_pointwise(d, "silu_backward", {kFloats | kComplexes},
                   [](Expr grad, Expr x) {
                     const Expr s = sigmoid(x);
                     return grad * s * fma(x, 1 - s, 1);
                   })
      .samples(kSamples)
      .derivative(kToGradient, again<silu_backward>)
      .derivative(kToSelf, [](const Tensor& grad, const Tensor& grad_output, const Tensor& x) {
        return chain(grad, grad_output * sigmoid_slope(x) * (2 - x * tanh(x / 2)));
      });
  // With e = exp(x) and n = e (e + 2), tanh(softplus(x)) is n / (n + 2).
  define_pointwise(d, "mish_backward", {kFloats},
                   [](Expr grad, Expr x) {
                     const Expr bounded = minimum(x, 20);
                     const Expr e = exp(bounded);
                     const Expr n = e * (e + 2);
                     const Expr part = 1 / (n + 2);
                     return grad * (part * fma(4 * bounded * part, e * (e + 1), n));
                   })
      .samples(kSamples)
      .derivative(kToGradient, again<mish_backward>)
      .derivative(kToSelf, by_curvature([](const Tensor& x) {
                    const Tensor s = sigmoid(x);
                    const Tensor t = tanh(softplus(x));
                    return s * (1 - t * t) * (2 + x * (1 - s - 2 * t * s));
                  }));
}

void define_logistic(Definitions& d) {
  define_pointwise(d, "sigmoid_backward", {kFloats | kComplexes},
                   [](Expr grad, Expr y) { return grad * conjugated((1 - y) * y); })
      .samples(kSamples)
      .derivative("grad_output <- grad, output", again<sigmoid_backward>)
      .derivative("output <- grad, grad_output, output",
                  by_curvature([](const Tensor& y) { return 1 - 2 * y; }));
  define_pointwise(d, "tanh_backward", {kFloats | kComplexes},
                   [](Expr grad, Expr y) { return grad * conjugated(fma(-y, y, 1)); })
      .samples(kSamples)
      .derivative("grad_output <- grad, output", again<tanh_backward>)
      .derivative("output <- grad, grad_output, output",
                  by_curvature([](const Tensor& y) { return y * -2; }));
  // The buffer has exp(-|self|), but graphs traced on a GPU leave it empty.
  d.define("log_sigmoid_backward",
           [](Results& results, const Tensor& grad, const Tensor& self, const Tensor& buffer) {
             if (buffer.sizes() != self.sizes() || buffer.dtype() != self.dtype() ||
                 is_half(self.dtype())) {
               return pointwise(results, "log_sigmoid_backward", {kFloats}, {grad, self},
                                [](Expr grad, Expr x) { return grad * sigmoid(-x); });
             }
             return pointwise(results, "log_sigmoid_backward", {kFloats}, {grad, self, buffer},
                              [](Expr grad, Expr x, Expr decay) {
                                return grad * where(x < 0, 1, decay) / (1 + decay);
                              });
           })
      .samples(R"(
    float64[3], float64[3]:{-1,0,2}, float64[3]:{0.36787944117144233,1,0.1353352832366127})")
      .derivative(kToGradient,
                  [](const Tensor& grad, const Tensor& x) {
                    return log_sigmoid_backward(grad, x, new_empty(x, {0}));
                  })
      .derivative(kToSelf, by_curvature([](const Tensor& x) { return -sigmoid_slope(x); }))
      .no_derivative("buffer");
  define_pointwise(d, "softplus_backward", {kFloats},
                   [](Expr grad, Expr x, Expr beta, Expr threshold) {
                     return where(x * beta > threshold, grad, grad * sigmoid(x * beta));
                   })
      .samples("t[3,37], t[3,37], 2, 3\n t[37], t[37]:-100..100, 1, 20")
      .derivative("grad_output <- grad, self, beta, threshold",
                  [](const Tensor& grad, const Tensor& x, const Scalar& beta, const Scalar& level) {
                    return softplus_backward(grad, x, beta, level);
                  })
      .derivative("self <- grad, grad_output, self, beta, threshold",
                  [](const Tensor& grad, const Tensor& grad_output, const Tensor& x,
                     const Scalar& beta, const Scalar& level) {
                    const Tensor scaled = x * beta;
                    return where(scaled < level, grad * grad_output * sigmoid_slope(scaled) * beta,
                                 0);
                  });
  define_pointwise(d, "logit_backward", {kFloats},
                   [](Expr grad, Expr x, Expr eps) {
                     const Expr margin = eps.defined() ? eps : constant(-1, x.type());
                     const Expr low = maximum(margin, 0);
                     const Expr nan = constant(std::numeric_limits<double>::quiet_NaN(), x.type());
                     return where(x >= low && x <= 1 - low, grad / (x * (1 - x)),
                                  where(margin < 0, nan, 0));
                   })
      .samples("t[3,37], t[3,37]:-1..2\n t[3,37], t[3,37]:-1..2, 0.125")
      .derivative("grad_output <- grad, self, eps",
                  [](const Tensor& grad, const Tensor& x, std::optional<double> eps) {
                    return logit_backward(grad, x, eps);
                  })
      .derivative(
          "self <- grad, result, self, eps",
          [](const Tensor& grad, const Tensor& result, const Tensor& x, std::optional<double> eps) {
            return logit_backward(grad * result * (2 * x - 1), x, eps);
          });
}

}  // namespace

void define_activation_gradients(Definitions& d) {
  define_piecewise_linear(d);
  define_exponential_unit(d);
  define_gated(d);
  define_logistic(d);
}

}  // namespace tenon
