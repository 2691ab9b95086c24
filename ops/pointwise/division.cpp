// Quotients and remainders.

#include "slopes.h"

namespace tenon {
namespace {

constexpr PointwiseRule kRoundedQuotient{.accepts = kReals, .exact = PointwiseRule::Scalars};
constexpr PointwiseRule kRemainder{.accepts = kReals, .exact = PointwiseRule::Nothing};

constexpr const char* kDivisionSamples = R"(
  t[3,37]:-40..40:special, t[3,37]:1..7:special
  t[2,1,5]:-40..40, int8[4,1]:-7..0
  t[5], t[]:1..4
  t[37], float64[]:{0.3}
  t[37], int64[]:{-3}
  t[5], int64[]:{0}
  int64[2]:{9007199254740993,-9007199254740993}, int64[]:{10}
  t[0,3], t[3]
  !t[3], t[4])";

Expr divisor(const Expr& b) {
  if (is_integral(b.type())) check(b != 0, TENON_ERROR_VALUE, "integer division by zero");
  return b;
}

// It has the dividend's sign.
Expr truncated_remainder(const Expr& a, const Expr& b) {
  return is_integral(a.type()) ? a % divisor(b) : fmod(a, b);
}

// Whether truncating the quotient rounded it up.
Expr overshoots(const Expr& remainder, const Expr& b) {
  return remainder != 0 && ((remainder < 0) ^ (b < 0));
}

Expr floored_remainder(const Expr& a, const Expr& b) {
  const Expr remainder = truncated_remainder(a, b);
  return where(overshoots(remainder, b), remainder + b, remainder);
}

// floor(a / b) would be wrong where the quotient rounds up to a whole number.
Expr floored_quotient(const Expr& a, const Expr& b) {
  const Expr remainder = truncated_remainder(a, b);
  const Expr truncated = is_integral(a.type()) ? a / b : round((a - remainder) / b);
  const Expr floored = where(overshoots(remainder, b), truncated - 1, truncated);
  return is_integral(a.type()) ? floored : where(b == 0, a / b, copysign(floored, a / b));
}

constexpr Formula kQuotient = pointwise_formula([](Expr a, Expr b) { return a / b; });
constexpr Formula kFloored =
    pointwise_formula([](Expr a, Expr b) { return floored_quotient(a, b); });
constexpr Formula kTruncated =
    pointwise_formula([](Expr a, Expr b) { return trunc(a / divisor(b)); });
constexpr Formula kTruncatedHalf =
    pointwise_formula([](DType dtype, Expr a, Expr b) { return trunc(convert(a / b, dtype)); });

constexpr PointwiseRule kTrueQuotient{.result = PointwiseRule::Float,
                                      .exact = PointwiseRule::Scalars};

Tensor divide_with_mode(Results& results, Span<Value> arguments) {
  const Span<Value> operands = arguments.first(2);
  if (arguments[2].is_none())
    return run_pointwise(results, "div", kTrueQuotient, operands, kQuotient);
  const std::string_view mode = arguments[2].string();
  if (mode == "floor") {
    return run_pointwise(results, "floor_divide", kRoundedQuotient, operands, kFloored);
  }
  require(mode == "trunc", "rounding_mode must be None, 'trunc' or 'floor', but is '{}'", mode);
  // PyTorch rounds a quotient of two half tensors before it truncates.
  const bool rounds = is_half(promoted_dtype(operands)) && operands[1].is_tensor() &&
                      operands[1].tensor().dim() > 0;
  return run_pointwise(results, "trunc_divide", kRoundedQuotient, operands,
                       rounds ? kTruncatedHalf : kTruncated);
}

// Euclid's algorithm takes at most 92 steps for 64 bits.
Expr common_divisor(const Expr& a, const Expr& b) {
  Loop loop(where(b == 0, 0, 96), {abs(a), abs(b)});
  const Expr rest = loop[0] % where(loop[1] == 0, 1, loop[1]);
  loop.end({loop[1], rest}, rest != 0);
  return loop[0];
}

using Mode = std::optional<std::string_view>;

Tensor dividend_gradient(const Tensor& grad, const Tensor& b) { return grad / conjugated(b); }
Tensor divisor_gradient(const Tensor& grad, const Tensor& a, const Tensor& b) {
  return chain(-grad, a / b / b);
}

}  // namespace

void define_division(Definitions& d) {
  define_pointwise_formula(d, "div.Tensor", kTrueQuotient, kQuotient, false)
      .derivative("self <- grad, other", dividend_gradient)
      .derivative("other <- grad, self, other", divisor_gradient);
  define_on_values(d, "div.Tensor_mode", divide_with_mode)
      .samples(R"(
    t[3,37]:-40..40:special, t[3,37]:1..7:special, rounding_mode='floor'
    t[3,37]:-40..40:special, t[3,37]:1..7:special, rounding_mode='trunc'
    t[37]:-40..40, int8[3,1]:-7..0, rounding_mode='trunc'
    t[37], 0.3, rounding_mode='trunc'
    t[5], 0, rounding_mode='trunc'
    t[5], t[5], rounding_mode=None
    !t[3], t[3], rounding_mode='ceil')")
      .derivative("self <- grad, other, rounding_mode",
                  [](const Tensor& grad, const Tensor& b, Mode mode) {
                    return mode ? zeros_like(grad) : dividend_gradient(grad, b);
                  })
      .derivative("other <- grad, self, other, rounding_mode",
                  [](const Tensor& grad, const Tensor& a, const Tensor& b, Mode mode) {
                    return mode ? zeros_like(grad) : divisor_gradient(grad, a, b);
                  });
  d.alias("divide", "div");
  d.alias("true_divide", "div");
  define_pointwise_formula(d, "floor_divide", kRoundedQuotient, kFloored, false)
      .samples(kDivisionSamples)
      .derivative("self <- grad", zero_gradient)
      .derivative("other <- grad", zero_gradient);
  define_pointwise(d, "remainder.Tensor", kRemainder,
                   [](Expr a, Expr b) { return floored_remainder(a, b); })
      .samples(kDivisionSamples)
      .derivative("self <- grad", same_gradient)
      .derivative("other <- grad, self, other",
                  [](const Tensor& grad, const Tensor& a, const Tensor& b) {
                    return -grad * div(a, b, "floor");
                  });
  define_pointwise(d, "fmod.Tensor", kRemainder,
                   [](Expr a, Expr b) { return truncated_remainder(a, b); })
      .samples(kDivisionSamples)
      .derivative("self <- grad", same_gradient)
      .derivative("other <- grad, self, other",
                  [](const Tensor& grad, const Tensor& a, const Tensor& b) {
                    return -grad * div(a, b, "trunc");
                  });
  constexpr const char* kWholeSamples =
      "t[3,37]:-100..100, t[37]:-9..9\n int64[37]:0..1e9, int32[]:{720720}";
  define_pointwise(d, "gcd", {kIntegers}, [](Expr a, Expr b) {
    return common_divisor(a, b);
  }).samples(kWholeSamples);
  define_pointwise(d, "lcm", {kIntegers}, [](Expr a, Expr b) {
    const Expr common = common_divisor(a, b);
    return abs(a / where(common == 0, 1, common) * b);
  }).samples(kWholeSamples);
}

}  // namespace tenon
