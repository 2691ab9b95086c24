// exp and its relatives. Each writes its argument as n ln 2 + r, with |r| <= ln(2) / 2, evaluates a
// polynomial in r, and builds 2^n from bits.
#include <cmath>
#include <numbers>

#include "functions.h"

namespace tenon::lowering {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// exp(r), fitted on |r| <= 0.3467 with its constant term fixed.
constexpr double kExp32[] = {1, 0.9999997, 0.4999915, 0.16667648, 0.041897874, 0.008289739};
constexpr double kExp64[] = {1,
                             1.0,
                             0.5000000000000006,
                             0.1666666666666667,
                             0.04166666666657287,
                             0.00833333333332612,
                             0.0013888888932584156,
                             0.00019841269874873975,
                             2.4801504225811066e-05,
                             2.75572553325544e-06,
                             2.762640767090547e-07,
                             2.5105245153903462e-08};
constexpr Fit kExp{kExp32, kExp64};

// (exp(r) - 1 - r) / r^2, fitted on the same range.
constexpr double kExpTail32[] = {0.49999997, 0.16666546, 0.041667435, 0.00836626, 0.0013870669};
constexpr double kExpTail64[] = {0.5,
                                 0.1666666666666667,
                                 0.04166666666666667,
                                 0.00833333333332612,
                                 0.0013888888888883737,
                                 0.00019841269874873975,
                                 2.480158732558584e-05,
                                 2.755725533255441e-06,
                                 2.755727359479941e-07,
                                 2.510524515390137e-08,
                                 2.0914707069613964e-09};
constexpr Fit kExpTail{kExpTail32, kExpTail64};
// One more term keeps expm1 within an ulp.
constexpr double kExpm1Tail32[] = {0.5,         0.16666666,   0.041666493,
                                   0.008333544, 0.0013932327, 0.00019763332};
constexpr Fit kExpm1Tail{kExpm1Tail32, kExpTail64};

// A product, rounded to an integer n.
struct Rounded {
  Expr minus_n;
  Expr field;  // An integer whose low bits are the exponent field of 2^(n + offset).
};

// Adding a number whose last place is 1 both rounds and leaves the integer in the low bits.
Rounded round_product(const Expr& a, const Expr& b, int offset) {
  const double shifter = std::ldexp(1.5, mantissa_bits(a)) + exponent_bias(a) + offset;
  const Expr shifted = fma(a, b, shifter);
  return {shifter - shifted, bitcast(shifted)};
}

Expr power_from_field(const Expr& field) {
  return bitcast(field << (field.type() == DType::Int32 ? 23 : 52));
}

// x - n ln 2.
Expr remainder_by_ln2(const Expr& x, const Expr& minus_n) {
  const DoubleWord step = kLn2.like(x);
  return fma(minus_n, step.low, fma(minus_n, step.high, x));
}

// Covers all of exp's range by applying 2^n as two factors, so the result overflows or turns
// subnormal in one rounding. At the lower clamp both factors are exactly zero: a masked score
// computes no subnormal, which is slow on some processors.
class FullRange {
 public:
  explicit FullRange(const Expr& x)
      : clamped_(clamp(x, -2 * exponent_bias(x) * ln2, (exponent_bias(x) + 2) * ln2)),
        rounded_(round_product(clamped_, log2e, exponent_bias(x))) {}

  const Expr& clamped() const { return clamped_; }
  const Expr& minus_n() const { return rounded_.minus_n; }

  Expr times_power(const Expr& value) const {
    const Expr half = rounded_.field >> 1;
    return value * power_from_field(half) * power_from_field(rounded_.field - half);
  }

 private:
  Expr clamped_;
  Rounded rounded_;
};

// (exp(rate * r) - 1) / rate, for a reduced argument.
Expr reduced_expm1(const Expr& r, double rate) { return fma(r * r, kExpTail(r, rate, rate), r); }

}  // namespace

Expr lower_exp(const Expr& x) {
  const FullRange range(x);
  return range.times_power(kExp(remainder_by_ln2(range.clamped(), range.minus_n())));
}

Expr precise_exp(const DoubleWord& x, const DoubleWord& factor) {
  const FullRange range(x.high);
  const DoubleWord step = kLn2.like(x.high);
  const Expr low = where(range.clamped() == x.high, x.low, 0);
  const DoubleWord r = exact_sum(fma(range.minus_n(), step.high, range.clamped()),
                                 fma(range.minus_n(), step.low, low));
  const DoubleWord linear = exact_sum(1, r.high);
  const Expr rest = fma(r.high * r.high, kExpTail(r.high), fma(r.low, linear.high, linear.low));
  DoubleWord value{linear.high, rest};
  if (factor.high.defined()) value = multiply(value, factor);
  return range.times_power(value.high + value.low);
}

Expr bounded_exp2(const Expr& a, const Expr& b, int offset) {
  const Rounded n = round_product(a, b, offset);
  return kExp(fma(a, b, n.minus_n), ln2) * power_from_field(n.field);
}

Expr bounded_expm1(const Expr& x, double rate) {
  const Rounded n = round_product(x, rate * log2e, 0);
  const Expr power = power_from_field(n.field);
  const Expr r = fma(n.minus_n, ln2 / rate, x);
  return fma(reduced_expm1(r, rate), power, fma(power, 1 / rate, -1 / rate));
}

Expr lower_expm1(const Expr& x) {
  // Half the result is computed first, since 2^n overflows a little before the result does.
  const Expr clamped = clamp(x, -40, (exponent_bias(x) + 1.25) * ln2);
  const Rounded n = round_product(clamped, log2e, -1);
  const Expr half_power = power_from_field(n.field);
  const DoubleWord step = kLn2.like(x);
  const DoubleWord r = exact_sum(fma(n.minus_n, step.high, clamped), n.minus_n * step.low);
  const DoubleWord base = exact_sum(half_power, -0.5);
  const DoubleWord linear = exact_sum(base.high, r.high * half_power);
  const Expr curve = fma(r.high * r.high, kExpm1Tail(r.high), fma(r.low, r.high, r.low));
  const Expr half = linear.high + fma(curve, half_power, linear.low + base.low);
  return where(abs(x) < 0x1p-60, x, half + half);
}

Expr lower_tanh(const Expr& x) {
  // With q = (exp(2x) - 1) / 2, tanh is q / (q + 1), which is 1 well before x reaches 20.
  const Expr q = bounded_expm1(minimum(abs(x), 20), 2);
  return times_sign(q / (q + 1), x);
}

Expr lower_sigmoid(const Expr& x) {
  // exp(-|x|) can't overflow. So one factor, moved up by some headroom, reaches the subnormals.
  constexpr int kHeadroom = 64;
  const Expr magnitude = minimum(abs(x), (exponent_bias(x) + kHeadroom) * ln2);
  const Rounded n = round_product(magnitude, -log2e, kHeadroom);
  const DoubleWord step = PreciseConstant{-kLn2.high, -kLn2.low}.like(x);
  const Expr minus_r = fma(n.minus_n, step.low, fma(n.minus_n, step.high, magnitude));
  const Expr decay = kExp(minus_r, -1, std::ldexp(1.0, -kHeadroom)) * power_from_field(n.field);
  return where(x < 0, decay, 1) / (decay + 1);
}

Expr lower_gelu_tanh(const Expr& x) {
  // (1 + tanh(u)) / 2 is 1 / (1 + 2^(-2u / ln 2)).
  const double rate = -std::sqrt(8 / std::numbers::pi) * log2e;
  const Expr exponent = clamp(x * fma(x * x, rate * 0.044715, rate), -64, exponent_bias(x) + 1);
  const Rounded n = round_product(exponent, 1, 0);
  return x / fma(kExp(exponent + n.minus_n, ln2), power_from_field(n.field), 1);
}

}  // namespace tenon::lowering
