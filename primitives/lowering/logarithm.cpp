// log, log1p and pow. Each writes its argument as 2^e (1 + f), with 1 + f within sqrt(2) of 1.
#include <array>
#include <numbers>

#include "functions.h"

namespace tenon::lowering {
namespace {

constexpr double kLowestMantissa = std::numbers::sqrt2 / 2;

// (log(1 + f) - f) / f^2, fitted on that range.
constexpr double kLogTail32[] = {-0.4999999,  0.33333945, -0.25001776, 0.1996224,
                                 -0.16570315, 0.14916356, -0.14307708, 0.08738776};
constexpr double kLogTail64[] = {-0.5,
                                 0.3333333333333326,
                                 -0.24999999999992914,
                                 0.2000000000003205,
                                 -0.16666666668629757,
                                 0.1428571428268799,
                                 -0.1249999978954668,
                                 0.11111111107647632,
                                 -0.10000011277649974,
                                 0.09090921328672855,
                                 -0.0833299913609137,
                                 0.076916546465268,
                                 -0.07148420480023412,
                                 0.06682375886233116,
                                 -0.062025600107261776,
                                 0.05686585537339873,
                                 -0.05669643772565927,
                                 0.06444421108963665,
                                 -0.0594377125876568,
                                 0.026259864395059444};
constexpr Fit kLogTail{kLogTail32, kLogTail64};
// One more term keeps log1p within an ulp.
constexpr double kLog1pTail32[] = {-0.49999988, 0.33333325,  -0.250016,  0.20002002,  -0.16608754,
                                   0.1418115,   -0.13244762, 0.12909202, -0.076235786};
constexpr Fit kLog1pTail{kLog1pTail32, kLogTail64};

// (2 atanh(s) - 2s - 2s^3 / 3) / s^5 in terms of s^2: Taylor's series, for |s| < 0.172.
constexpr std::array kAtanhSeries{2. / 5,  2. / 7,  2. / 9,  2. / 11, 2. / 13,
                                  2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23};
constexpr Fit kAtanhTail{Coefficients(kAtanhSeries).first(4), kAtanhSeries};
constexpr PreciseConstant kTwoThirds{2. / 3, 0x1p-53 / 3};

Expr with_special_values(const Expr& x, const Expr& ordinary_log) {
  const Expr at_or_below_zero = where(x == 0, constant(-kInfinity, x.type()), kNan);
  return where(x > 0, where(x < kInfinity, ordinary_log, x), at_or_below_zero);
}

}  // namespace

Expr lower_log(const Expr& x) {
  const auto [mantissa, exponent] = normalize(x, kLowestMantissa);
  const Expr f = mantissa - 1;
  return with_special_values(x, fma(exponent, kLn2.high, fma(f * f, kLogTail(f), f)));
}

Expr lower_log1p(const Expr& x) {
  const Expr sum = x + 1;
  const Expr lost = x - (sum - 1);
  const auto [mantissa, exponent] = normalize(sum, kLowestMantissa);
  const Expr f = mantissa - 1;
  const DoubleWord whole = multiply(kLn2.like(x), exponent);
  const DoubleWord linear = exact_sum(whole.high, f);
  const Expr rest = fma(f * f, kLog1pTail(f), lost / sum + (linear.low + whole.low));
  return where(sum == 1, x, with_special_values(sum, linear.high + rest));
}

DoubleWord precise_log(const Expr& x) {
  // log(1 + f) is 2 atanh(s), with s = f / (2 + f).
  const auto [mantissa, exponent] = normalize(x, kLowestMantissa);
  const Expr f = mantissa - 1;
  const DoubleWord divisor = exact_sum(2, f);
  const Expr quotient = f / divisor.high;
  const Expr excess = fma(-quotient, divisor.low, fma(-quotient, divisor.high, f));
  const DoubleWord s{quotient, excess / divisor.high};

  const DoubleWord square = multiply(s, s);
  const DoubleWord cubic_factor =
      add(kTwoThirds.like(x), {square.high * kAtanhTail(square.high), 0});
  const DoubleWord log_mantissa =
      add({s.high + s.high, s.low + s.low}, multiply(multiply(square, s), cubic_factor));
  const DoubleWord sum = add(multiply(kLn2.like(x), exponent), log_mantissa);
  return {with_special_values(x, sum.high), sum.low};
}

Expr lower_pow(const Expr& base, const Expr& exponent) {
  // The exponent magnifies the logarithm's rounding error, hence the double word.
  const Expr magnitude = where(abs(base) == 1 || exponent == 0, 1,
                               precise_exp(multiply(precise_log(abs(base)), exponent)));
  const Expr is_whole = exponent == trunc(exponent);
  const Expr is_odd = is_whole && exponent * 0.5 != trunc(exponent * 0.5);
  const Expr is_undefined = base < 0 && base > -kInfinity && !is_whole;
  return where(is_undefined, kNan, where(is_odd, times_sign(magnitude, base), magnitude));
}

}  // namespace tenon::lowering
