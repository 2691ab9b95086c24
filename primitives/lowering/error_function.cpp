// erf, erfc and gelu.
#include <numbers>

#include "functions.h"

namespace tenon::lowering {
namespace {

// erf(x) / x - 1 in terms of x^2, fitted on |x| <= 1.
constexpr double kErfTail32[] = {0.12837917,  -0.37612626,   0.11283579,  -0.026853347,
                                 0.005187162, -0.0007997853, 7.806904e-05};
constexpr double kErfTail64[] = {
    0.12837916709551256,     -0.37612638903183543,   0.11283791670945006,
    -0.02686617064323777,    0.0052239776071164225,  -0.0008548325975389692,
    0.00012055294904839707,  -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10};
constexpr Fit kErfTail{kErfTail32, kErfTail64};

// (x + 1/2) exp(x^2) erfc(x), which is nearly constant, in terms of (x - 3) / (x + 3). Fitted from
// x = 1/2 to where erfc underflows: 10.5 and 28.
constexpr double kScaledErfc32[] = {0.6265040291,  -0.06781052,   -0.023781141,  0.064821236,
                                    -0.05963719,   0.034169387,   -0.0118795335, 0.0011957857,
                                    0.00091347564, -0.00026746234};
constexpr double kScaledErfc64[] = {
    0.6265040291348648,      -0.06781055306229042,  -0.02378114717671692,
    0.06482257935135909,     -0.059636831708187954, 0.03415401367278701,
    -0.011885257446226939,   0.0012646958937080185, 0.0009443450154466568,
    -0.00038991598938353746, -5.2578707458275e-05,  6.254874547584198e-05,
    2.4693987671217202e-06,  -1.00464916522943e-05, -3.5062314865817497e-07,
    1.7262598508076522e-06,  1.515370355154669e-07, -2.920373775955022e-07,
    -4.2127597869996215e-08, 3.562122515286398e-08, 4.317840707153918e-09};
constexpr Fit kScaledErfc{kScaledErfc32, kScaledErfc64};

// -log(erfc(x)) / x - 1, fitted on [0, 4]. It goes on rising after that.
constexpr double kLogErfc32[] = {0.12837921,    0.63661623,   0.102817304,    -0.019332763,
                                 0.00022466145, 0.0012359148, -0.00037473644, 3.977378e-05};

// (log2(Q(x)) + 1) / x, where Q is the normal distribution's upper tail. Fitted on [0, 6], for the
// absolute error of Q. It goes on falling, and at kNormalTailEnd puts log2(Q) at -127.
constexpr double kLogNormalTail32[] = {-1.1511062,    -0.45919535,    -0.052547567,
                                       0.007156372,   -0.00022303038, -0.00014409306,
                                       2.9109879e-05, -1.8556236e-06};
constexpr double kNormalTailEnd = 10.5595;

Expr erf_near_zero(const Expr& x) { return fma(x, kErfTail(x * x), x); }

// For x >= 1/2.
Expr erfc_far_from_zero(const Expr& x) {
  const Expr clamped = minimum(x, is_single(x) ? 10.5 : 28);
  const Expr t = (clamped - 3) / (clamped + 3);
  const Coefficients terms = is_single(x) ? kScaledErfc.float32 : kScaledErfc.float64;
  const DoubleWord first = PreciseConstant{terms[0], 0}.like(x);
  const DoubleWord dividend =
      exact_sum(first.high, fma(t, polynomial(t, terms.subspan(1)), first.low));
  const DoubleWord divisor = exact_sum(clamped, 0.5);
  const Expr scaled = dividend.high / divisor.high;
  // What rounding lost, relative to the quotient. The dividend is within a tenth of 0.6.
  const Expr excess =
      fma(-scaled, divisor.low, fma(-scaled, divisor.high, dividend.high) + dividend.low);
  return precise_exp(exact_product(-clamped, clamped), {scaled, scaled * (excess * (1 / 0.6))});
}

}  // namespace

Expr lower_erf(const Expr& x) {
  if (is_single(x)) {
    // 1 - exp(log(erfc)) needs only one polynomial, and as an expm1 is accurate near zero too.
    const Expr magnitude = minimum(abs(x), 4.5);
    const Expr minus_log_erfc = fma(magnitude, polynomial(magnitude, kLogErfc32), magnitude);
    return times_sign(bounded_expm1(minus_log_erfc, -1), x);
  }
  return where(abs(x) < 1, erf_near_zero(x), times_sign(1 - erfc_far_from_zero(abs(x)), x));
}

Expr lower_erfc(const Expr& x) {
  const Expr tail = erfc_far_from_zero(abs(x));
  const DoubleWord linear = exact_sum(1, -x);
  const Expr near_zero = linear.high + fma(-x, kErfTail(x * x), linear.low);
  return where(abs(x) < 0.5, near_zero, where(x < 0, 2 - tail, tail));
}

Expr lower_gelu(const Expr& x) {
  if (!is_single(x)) return x * 0.5 * erfc(x * (-std::numbers::sqrt2 / 2));
  const Expr magnitude = minimum(abs(x), kNormalTailEnd);
  const Expr tail = bounded_exp2(magnitude, polynomial(magnitude, kLogNormalTail32), -1);
  return x * where(x < 0, tail, 1 - tail);
}

}  // namespace tenon::lowering
