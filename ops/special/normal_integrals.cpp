// The normal distribution's integral and its inverse, and the error function's relatives.
#include <numbers>

#include "../pointwise/slopes.h"
#include "series.h"

namespace tenon {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

// (x + 1/2) exp(x^2) erfc(x), in 1 / (x + 4).
constexpr Series kScaledErfc{0,
                             0.25,
                             {0.5887416002687244,
                              0.00363039831015095,
                              -0.0406325616180925,
                              -0.030046064020611125,
                              -0.01437696779013833,
                              -0.00529783168173643,
                              -0.001568463647277132,
                              -0.000372824718626809,
                              -6.84848251505027e-05,
                              -8.5919308001505e-06,
                              -3.57918231173e-07,
                              1.21306997212e-07,
                              2.7882854698e-08,
                              1.052893476e-09,
                              -5.85894468e-10,
                              -9.54917759e-11,
                              7.0443588e-12,
                              3.450554e-12,
                              4.584e-14,
                              -1.07273e-13,
                              -7.3583e-15,
                              3.334e-15,
                              3.75e-16,
                              -1.11e-16,
                              -1.6e-17}};
// erfinv(x) / x, in w = -log(1 - x^2).
constexpr Series kInverseNear{0,
                              6,
                              {1.6032187843614276,
                               0.7065114598352629,
                               -0.018563518253529174,
                               -0.006322936481916675,
                               0.001715274806521378,
                               -0.00010090171263236,
                               -4.4727836856792e-05,
                               1.153632322242e-05,
                               -2.17071080334e-07,
                               -4.17542982033e-07,
                               7.7869962359e-08,
                               3.872092257e-09,
                               -3.77703864e-09,
                               4.63865292e-10,
                               7.7701435e-11,
                               -3.1747634e-11,
                               2.023165e-12,
                               9.7656e-13,
                               -2.44251e-13,
                               -3.33e-16,
                               1.021e-14,
                               -1.668e-15,
                               -1.5e-16,
                               9.5e-17}};
// erfinv(x) / (x sqrt(w)), in w^(-1/4).
constexpr Series kInverseFar{0.1875,
                             0.640625,
                             {0.9701935515311242,
                              -0.0337592870890938,
                              -0.005089217104267998,
                              0.001260046308292405,
                              0.000453915432472058,
                              7.7567571865151e-05,
                              3.7632494542436e-05,
                              1.7331676823346e-05,
                              4.706257015253e-06,
                              -2.32534477929e-07,
                              -1.133399778821e-06,
                              -6.7741336818e-07,
                              -1.67784447208e-07,
                              5.4981347004e-08,
                              7.1294766739e-08,
                              2.6631390052e-08,
                              -3.044099394e-09,
                              -8.164749429e-09,
                              -3.314324802e-09,
                              4.77418261e-10,
                              1.071204256e-09,
                              3.53447627e-10,
                              -1.29028303e-10,
                              -1.46711889e-10,
                              -2.3793104e-11,
                              3.0439275e-11,
                              1.7655491e-11,
                              -2.099171e-12,
                              -5.593452e-12,
                              -1.247204e-12,
                              1.176168e-12,
                              7.08779e-13,
                              -1.27811e-13,
                              -2.38542e-13,
                              -2.7444e-14,
                              6.1888e-14,
                              2.3322e-14,
                              -1.2525e-14,
                              -9.691e-15,
                              1.578e-15,
                              3.193e-15,
                              1.66e-16,
                              -9.2e-16,
                              -2.15e-16,
                              2.39e-16,
                              1.04e-16,
                              -5.6e-17,
                              -4e-17,
                              1.2e-17,
                              1.4e-17}};

// exp(x^2) erfc(x) for x >= 0.
Expr scaled_tail(const Expr& x) { return kScaledErfc(1 / (x + 4)) / (x + 0.5); }

// exp magnifies the rounding of x^2, so that is put back.
Expr scaled_erfc(const Expr& x) {
  const Expr bounded = maximum(x, -30);
  const Expr squared = bounded * bounded;
  const Expr whole = exp(squared) * fma(fma(bounded, bounded, -squared), 2, 2);
  return where(x < 0, whole - scaled_tail(abs(x)), scaled_tail(abs(x)));
}

Expr log_of_integral(const Expr& x) {
  const Expr tail = scaled_tail(abs(x) * (1 / sqrt2)) * 0.5;
  const Expr exponent = x * -0.5 * x;
  return where(x < 0, log(tail) + exponent, log1p(-(tail * exp(exponent))));
}

// The caller gives 1 - x^2 too, in a form that keeps its precision.
Expr inverse_erf(const Expr& x, const Expr& complement) {
  const Expr w = -log(complement);
  const Expr far = kInverseFar(1 / sqrt(sqrt(w))) * sqrt(w);
  return x *
         where(complement > 0, where(w > 6, far, kInverseNear(w)), at_pole(complement, kInfinity));
}

}  // namespace

void define_normal_integrals(Definitions& d) {
  constexpr const char* kWideSamples = "t[3,37]:special\n t[37]:-9..30\n t[]";
  define_pointwise(d, "special_erfcx", kRealToFloat, [](Expr x) { return scaled_erfc(x); })
      .samples(kWideSamples)
      .derivative("self <- grad, self, result",
                  [](const Tensor& grad, const Tensor& x, const Tensor& y) {
                    return grad * (x * y - inv_sqrtpi) * 2;
                  });
  define_pointwise(d, "special_ndtr", kRealToFloat, [](Expr x) {
    return erfc(x * (-1 / sqrt2)) * 0.5;
  }).derivative(kAtSelf, by_slope([](const Tensor& x) {
                  return exp(x * x * -0.5) * (inv_sqrtpi / sqrt2);
                }));
  define_pointwise(d, "special_log_ndtr", kRealToFloat, [](Expr x) { return log_of_integral(x); })
      .samples(kWideSamples)
      .derivative("self <- grad, self, result",
                  [](const Tensor& grad, const Tensor& x, const Tensor& y) {
                    return grad * exp(x * x * -0.5 - y) * (inv_sqrtpi / sqrt2);
                  });
  define_pointwise(d, "erfinv", kRealToFloat,
                   [](Expr x) { return inverse_erf(x, (1 - x) * (1 + x)); })
      .samples("t[3,37]:-1..1:special\n t[3]:{-1,1,2}")
      .derivative(kAtResult,
                  by_slope([](const Tensor& y) { return exp(y * y) * (0.5 / inv_sqrtpi); }));
  d.alias("special_erfinv", "erfinv");
  define_pointwise(d, "special_ndtri", kRealToFloat,
                   [](Expr p) { return inverse_erf(2 * p - 1, 4 * p * (1 - p)) * sqrt2; })
      .samples("t[3,37]:0..1:special\n t[3]:{0,1,2}")
      .derivative(kAtResult, by_slope([](const Tensor& y) {
                    return exp(y * y * 0.5) * (sqrt2 / inv_sqrtpi);
                  }));
}

}  // namespace tenon
