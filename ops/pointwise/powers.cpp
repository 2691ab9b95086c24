// Powers, roots, exponentials and logarithms.

#include <cmath>
#include <limits>
#include <numbers>

#include "float_fields.h"
#include "slopes.h"

namespace tenon {
namespace {

using std::numbers::ln2;

// By squaring. With a negative exponent, only 1 and -1 give anything but 0.
Expr integer_power(const Expr& base, const Expr& exponent) {
  Loop loop(64, {constant(1, base.type()), base, where(exponent < 0, exponent & 1, exponent)});
  const Expr rest = loop[2] >> 1;
  loop.end({where(loop[2] & 1, loop[0] * loop[1], loop[0]), loop[1] * loop[1], rest}, rest != 0);
  return where(exponent < 0 && abs(base) != 1, 0, loop[0]);
}

constexpr PointwiseRule kPowerRule{.accepts = kNumbers, .exact = PointwiseRule::Nothing};
constexpr Formula kPower = pointwise_formula([](Expr base, Expr exponent) {
  return is_integral(base.type()) ? integer_power(base, exponent) : pow(base, exponent);
});

// The exponents that products and roots compute faster. Null for any other.
Formula formula_for_exponent(const Scalar& n) {
  if (n.equals(2)) return pointwise_formula([](Expr x, Expr) { return x * x; });
  if (n.equals(3)) return pointwise_formula([](Expr x, Expr) { return x * x * x; });
  if (n.equals(0)) return pointwise_formula([](Expr x, Expr) { return constant(1, x.type()); });
  if (n.equals(1)) return pointwise_formula([](Expr x, Expr) { return x; });
  if (n.equals(0.5)) return pointwise_formula([](Expr x, Expr) { return sqrt(x); });
  if (n.equals(-0.5)) return pointwise_formula([](Expr x, Expr) { return 1 / sqrt(x); });
  if (n.equals(-1)) return pointwise_formula([](Expr x, Expr) { return 1 / x; });
  if (n.equals(-2)) return pointwise_formula([](Expr x, Expr) { return 1 / (x * x); });
  return nullptr;
}

Tensor power_of_number(Results& results, Span<Value> arguments) {
  const Scalar exponent = arguments[1].scalar();
  require(!exponent.is_integral() || exponent.real() >= 0 ||
              !is_integral(arguments[0].tensor().dtype()),
          "integers can't be raised to a negative integer, but the exponent is {}", exponent);
  const Formula special = formula_for_exponent(exponent);
  if (special == nullptr) require_fits(exponent, promoted_dtype(arguments));
  return run_pointwise(results, "pow", {.exact = PointwiseRule::Nothing}, arguments,
                       special != nullptr ? special : kPower);
}

// log(b^x + b^y), where `scale` is log(b).
Expr log_of_sum(const Expr& x, const Expr& y, double scale) {
  const Expr x_leads = real(x) >= real(y);
  const Expr large = where(x_leads, x, y);
  const Expr small = where(x_leads, y, x);
  return where(isinf(x) && x == y, x, large + log1p(exp((small - large) * scale)) / scale);
}

Expr times_logarithm(const Expr& x, const Expr& y, const Expr& logarithm) {
  return where(x == 0 && !isnan(y), 0, x * logarithm);
}

// Taylor's series gives the fraction's power, so whole numbers are exact. Two factors give the
// rest.
Expr binary_exponential(const Expr& x) {
  const int limit = 2 * exponent_offset(x) - 4;
  const Expr bounded = minimum(maximum(x, -limit), limit);
  const Expr whole = round(bounded);
  const Expr half = round(bounded * 0.5);
  Expr series = constant(0, x.type());
  for (int n = x.type() == DType::Float32 ? 7 : 13; n >= 0; --n) {
    series = fma(series, bounded - whole, std::pow(ln2, n) / std::tgamma(n + 1));
  }
  return series * power_of_two(half) * power_of_two(whole - half);
}

// Exact for powers of two, since callers round it up or down.
Expr binary_logarithm(const Expr& x) {
  const Expr estimate = log(x) * std::numbers::log2e;
  if (is_complex(x.type())) return estimate;
  const Expr bits = bitcast(x);
  const Expr fraction = bits << (x.type() == DType::Float32 ? 9 : 12);
  const Expr is_power = fraction == 0 || (bits & (bits - 1)) == 0;  // Normal, or subnormal.
  return where(is_power, round(estimate), estimate);
}

// A result within a rounding of a whole number becomes it, so powers of ten are exact.
Expr decimal_logarithm(const Expr& x) {
  const Expr estimate = log(x) * std::numbers::log10e;
  if (is_complex(x.type())) return estimate;
  const Expr whole = round(estimate);
  const double epsilon = x.type() == DType::Float32 ? 0x1p-23 : 0x1p-52;
  return where(abs(estimate - whole) <= abs(whole) * epsilon, whole, estimate);
}

Tensor base_gradient(const Tensor& grad, const Tensor& base, const Tensor& given_exponent) {
  const Tensor exponent = given_exponent.to(grad.dtype());
  return where(exponent == 0, 0, chain(grad, exponent * pow(base, exponent - 1)));
}

Tensor base_gradient_for_number(const Tensor& grad, const Tensor& base, const Scalar& n) {
  if (n.equals(0)) return zeros_like(grad);
  const Scalar lower = n.is_complex() ? Scalar::complex(n.real() - 1, n.imag()) : n.real() - 1;
  return chain(grad, (lower.equals(1) ? base : pow(base, lower)) * n);
}

// 0^y is taken to be flat in y from 0 on.
Tensor exponent_gradient(const Tensor& grad, const Tensor& base, const Tensor& exponent,
                         const Tensor& result) {
  const Tensor flat = (base == 0) & (exponent == abs(exponent));
  return chain(grad, where(flat, 0, result * log(base.to(result.dtype()))));
}

// The gradient of x in log(b^x + b^y).
Tensor natural_share(const Tensor& grad, const Tensor& x, const Tensor& y) {
  return chain(grad, sigmoid(x - y));
}
Tensor binary_share(const Tensor& grad, const Tensor& x, const Tensor& y) {
  return grad * sigmoid((x - y) * ln2);
}

void define_logarithms(Definitions& d) {
  define_pointwise(d, "log", kToFloat, [](Expr x) {
    return log(x);
  }).derivative(kAtSelf, by_inverse_slope([](const Tensor& x) { return x; }));
  define_pointwise(d, "log1p", kToFloat, [](Expr x) {
    return log1p(x);
  }).derivative(kAtSelf, by_inverse_slope([](const Tensor& x) { return x + 1; }));
  define_pointwise(d, "log2", kToFloat, [](Expr x) {
    return binary_logarithm(x);
  }).derivative(kAtSelf, by_inverse_slope([](const Tensor& x) { return x * ln2; }));
  define_pointwise(d, "log10", kToFloat, [](Expr x) {
    return decimal_logarithm(x);
  }).derivative(kAtSelf, by_inverse_slope([](const Tensor& x) { return x * std::numbers::ln10; }));
  define_pointwise(d, "logaddexp", {kFloats | kComplexes},
                   [](Expr x, Expr y) { return log_of_sum(x, y, 1); })
      .derivative("self <- grad, self, other", natural_share)
      .derivative("other <- grad, other, self", natural_share);
  define_pointwise(d, "logaddexp2", {kFloats}, [](Expr x, Expr y) { return log_of_sum(x, y, ln2); })
      .derivative("self <- grad, self, other", binary_share)
      .derivative("other <- grad, other, self", binary_share);
  define_pointwise(d, "xlogy.Tensor", kRealToFloat,
                   [](Expr x, Expr y) { return times_logarithm(x, y, log(y)); })
      .derivative("self <- grad, self, other",
                  [](const Tensor& grad, const Tensor& x, const Tensor& y) {
                    return where((x == 0) & (y <= 0), 0, xlogy(grad, y));
                  })
      .derivative("other <- grad, self, other", [](const Tensor& grad, const Tensor& x,
                                                   const Tensor& y) { return grad * x / y; });
  define_pointwise(d, "special_xlog1py", kRealToFloat,
                   [](Expr x, Expr y) { return times_logarithm(x, y, log1p(y)); })
      .derivative("self <- grad, self, other",
                  [](const Tensor& grad, const Tensor& x, const Tensor& y) {
                    return where((x == 0) & (y <= -1), 0, special_xlog1py(grad, y));
                  })
      .derivative("other <- grad, self, other", [](const Tensor& grad, const Tensor& x,
                                                   const Tensor& y) { return grad * x / (y + 1); });
  define_pointwise(
      d, "logit", kRealToFloat,
      [](Expr x, Expr eps) {
        const Expr p =
            !eps.defined() ? x : where(eps < 0, x, where(x < eps, eps, minimum(x, 1 - eps)));
        return log(p / (1 - p));
      })
      .samples(R"(
    t[3,37]:0..1:special
    t[3,37]:special, 0.125)")
      .derivative("self <- grad, self, eps",
                  [](const Tensor& grad, const Tensor& x, std::optional<double> eps) {
                    return logit_backward(grad, x, eps);
                  });
  define_pointwise(d, "special_entr", kRealToFloat, [](Expr x) {
    return where(x < 0, -std::numeric_limits<double>::infinity(), where(x == 0, 0, -x * log(x)));
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return -1 - log(x); }));
  d.alias("special_log1p", "log1p");
  d.alias("special_xlogy", "xlogy");
  d.alias("special_logit", "logit");
}

// The dtype of float_power's result, which a tensor that it is written to must have.
DType widest_dtype(const Results& results, Span<Value> operands) {
  const DType dtype = is_complex(promoted_dtype(operands)) ? DType::Complex128 : DType::Float64;
  if (results.destinations() != nullptr) {
    const Tensor& out = results.destinations()->tensors[0].tensor();
    require<TypeError>(out.dtype() == dtype, "the result is {}, but its tensor is {}", dtype, out);
  }
  return dtype;
}

void define_float_power(Definitions& d) {
  d.define("float_power.Tensor_Tensor", [](Results& results, const Tensor& base,
                                           const Tensor& exponent) {
     const DType dtype = widest_dtype(results, {base, exponent});
     return pow(base.to(dtype), exponent.to(dtype));
   }).samples("t[3,37]:1..4, t[37]\n float64[5]:1..4, t[]\n !t[3], t[4]");
  d.define("float_power.Tensor_Scalar", [](Results& results, const Tensor& base,
                                           const Scalar& exponent) {
     return pow(base.to(widest_dtype(results, {base, exponent})), exponent);
   }).samples("t[37]:1..4, -3\n t[5]:1..4, 1+2j");
  d.define("float_power.Scalar", [](Results& results, const Scalar& base, const Tensor& exponent) {
     return pow(base, exponent.to(widest_dtype(results, {base, exponent})));
   }).samples("2, t[37]");
}

}  // namespace

void define_powers(Definitions& d) {
  define_pointwise_formula(d, "pow.Tensor_Tensor", kPowerRule, kPower, false)
      .derivative("self <- grad, self, exponent", base_gradient)
      .derivative("exponent <- grad, self, exponent, result", exponent_gradient);
  define_on_values(d, "pow.Tensor_Scalar", power_of_number)
      .samples(R"(
    t[3,37]:special, 2
    t[3,37]:special, 3.0
    t[3,37], 0.5
    t[3,37], -0.5
    t[3,37]:special, -1
    t[3,37]:special, -2.0
    t[3,37]:special, 0
    t[3,37]:special, True
    t[3,37]:special, 7
    t[3,37]:special, 1.75
    float32[5]:1..4, 1+2j)")
      .derivative("self <- grad, self, exponent", base_gradient_for_number);
  d.define("pow.Scalar",
           [](Results& results, const Scalar& base, const Tensor& exponent) {
             // PyTorch's result is contiguous, whatever the exponent's strides.
             return run_pointwise(results, "pow", kPowerRule, {base, contiguous(exponent)}, kPower);
           })
      .samples(R"(
    2, t[3,37]:special
    1, t[37]:special
    0.5, t[37]
    10000.0, t[37]:0..1)")
      .derivative(
          "exponent <- grad, self, exponent, result",
          [](const Tensor& grad, const Scalar& base, const Tensor& exponent, const Tensor& result) {
            return exponent_gradient(grad, scalar_tensor(base, result.options()), exponent, result);
          });
  d.define("square",
           [](Results& results, const Tensor& self) { return power_of_number(results, {self, 2}); })
      .samples(kUnarySamples)
      .derivative(kAtSelf, by_slope([](const Tensor& x) { return x * 2; }));
  define_pointwise(d, "sqrt", kToFloat, [](Expr x) {
    return sqrt(x);
  }).derivative(kAtResult, by_inverse_slope([](const Tensor& y) { return y * 2; }));
  define_pointwise(d, "rsqrt", kToFloat, [](Expr x) {
    return 1 / sqrt(x);
  }).derivative(kAtResult, by_slope([](const Tensor& y) { return pow(y, 3) * -0.5; }));
  define_pointwise(d, "reciprocal", kToFloat, [](Expr x) {
    return 1 / x;
  }).derivative(kAtResult, by_slope([](const Tensor& y) { return -(y * y); }));
  define_pointwise(d, "hypot", {kFloats}, [](Expr x, Expr y) { return abs(complex(x, y)); })
      .derivative("self <- grad, self, result",
                  [](const Tensor& grad, const Tensor& x, const Tensor& length) {
                    return grad * (x / length);
                  })
      .derivative("other <- grad, other, result",
                  [](const Tensor& grad, const Tensor& x, const Tensor& length) {
                    return grad * (x / length);
                  });

  define_pointwise(d, "exp", kToFloat, [](Expr x) {
    return exp(x);
  }).derivative(kAtResult, by_slope([](const Tensor& y) { return y; }));
  define_pointwise(d, "expm1", kToFloat, [](Expr x) {
    return expm1(x);
  }).derivative(kAtResult, by_slope([](const Tensor& y) { return y + 1; }));
  define_pointwise(d, "exp2", kToFloat, [](Expr x) {
    return is_complex(x.type()) ? exp(x * ln2) : binary_exponential(x);
  }).derivative(kAtResult, by_slope([](const Tensor& y) { return y * ln2; }));
  d.alias("special_expm1", "expm1");
  d.alias("special_exp2", "exp2");
  define_logarithms(d);
  define_float_power(d);
}

}  // namespace tenon
