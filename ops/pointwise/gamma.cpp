// The error and gamma functions, complete and incomplete.
//
// P(a, x) and Q(a, x) = 1 - P(a, x) are the regularised incomplete gamma functions. Whichever is
// the smaller is computed directly. The series and the continued fraction are those of DLMF 8.7
// and 8.9.

#include <cmath>
#include <limits>
#include <numbers>

#include "slopes.h"

namespace tenon {
namespace {

// From here on, Stirling's series reaches float64's precision.
constexpr int kLargeShape = 10;
// No sum needs half as many terms.
constexpr int kMostTerms = 300;
constexpr size_t kExpansionTerms = 32;

// The Taylor coefficients of eta / mu in eta, where eta^2 / 2 = mu - log(1 + mu).
constexpr auto kExpansion = [] {
  // Those of mu follow from mu mu' = eta (1 + mu).
  std::array<double, kExpansionTerms + 2> mu{0, 1};
  for (size_t n = 2; n < mu.size(); ++n) {
    mu[n] = mu[n - 1] / static_cast<double>(n + 1);
    for (size_t i = 2; i < n; ++i) mu[n] -= mu[i] * mu[n + 1 - i] / 2;
  }
  std::array<double, kExpansionTerms + 1> ratio{1};
  for (size_t n = 1; n < ratio.size(); ++n) {
    for (size_t i = 1; i <= n; ++i) ratio[n] -= mu[i + 1] * ratio[n - i];
  }
  return ratio;
}();

double epsilon(const Expr& x) { return x.type() == DType::Float32 ? 0x1p-23 : 0x1p-52; }
Expr term_limit(const Expr& wanted) { return where(wanted, kMostTerms, 0); }

// mu - log(1 + mu) for |mu| < 1/2, without the cancellation.
Expr excess_over_logarithm(const Expr& mu) {
  const Expr t = mu / (2 + mu);
  Expr sum = constant(0, mu.type());
  for (int n = 35; n >= 3; n -= 2) sum = (sum + 1.0 / n) * (t * t);
  return t * (mu - 2 * sum);
}

// log(gamma(1 + a)). The last term makes up for rounding 1 + a, with a rough digamma.
Expr lgamma_1p(const Expr& a) {
  const Expr digamma = 1.645 * a / (1 + 0.645 * a) - std::numbers::egamma;
  return lgamma(1 + a) + digamma * (a - ((1 + a) - 1));
}

// Temme's expansion for a large a, by repeated integration by parts.
struct Expansion {
  Expr correction;  // (Q - erfc(eta sqrt(a / 2)) / 2) / weight
  Expr stirling;    // gamma(a) over Stirling's approximation of it.
};

Expansion expand(const Expr& a, const Expr& eta) {
  std::array<Expr, kExpansionTerms + 2> terms;
  terms.fill(0);
  Expr sum = 0;
  for (size_t n = kExpansionTerms; n-- > 0;) {
    terms[n] = kExpansion[n + 1] + terms[n + 2] * ((n + 2) * (1 / a));
    sum = sum * eta + terms[n];
  }
  return {sum, 1 + terms[1] / a};
}

// P / weight, for x up to about a.
Expr lower_series(const Expr& a, const Expr& x, const Expr& wanted) {
  const Expr one = constant(1, a.type());
  Loop loop(term_limit(wanted), {one, one, a + 1});
  const Expr term = loop[1] * x / loop[2];
  loop.end({loop[0] + term, term, loop[2] + 1}, term > loop[0] * (epsilon(a) / 4));
  return loop[0];
}

// Q / weight, for x from about a on, by Lentz's method.
Expr upper_fraction(const Expr& a, const Expr& x, const Expr& wanted) {
  const Expr first = x - a + 1;
  Loop loop(term_limit(wanted), {first, first, constant(0, a.type()), constant(1, a.type())});
  const Expr n = loop[3];
  const Expr numerator = n * (a - n);
  const Expr denominator = first + 2 * n;
  const Expr c = denominator + numerator / loop[1];
  const Expr d = 1 / (denominator + numerator * loop[2]);
  loop.end({loop[0] * (c * d), c, d, n + 1}, abs(c * d - 1) > epsilon(a) / 2);
  return a / loop[0];
}

// Q for a and x below 1, where P may be nearly 1.
Expr upper_series(const Expr& a, const Expr& x) {
  Expr sum = 0;
  for (int n = 18; n >= 1; --n) sum = (sum + 1 / (a + n)) * (x * (-1.0 / n));
  const Expr exponent = a * log(x) - lgamma_1p(a);
  return -expm1(exponent) - exp(exponent) * a * sum;
}

Expr incomplete_gamma(const Expr& a, const Expr& x, bool upper) {
  const Expr large = a >= kLargeShape;
  const Expr mu = (x - a) / a;
  const Expr near = abs(mu) < 0.5;
  const Expr excess = where(near, excess_over_logarithm(mu), mu - log(x / a));
  const auto [correction, stirling] = expand(a, copysign(sqrt(2 * excess), mu));

  // x^a exp(-x) / gamma(a + 1), in forms that neither overflow nor lose digits.
  const Expr bounded = minimum(x, 1000);
  const Expr root = pow(bounded, a * 0.5) * exp(bounded * -0.5);
  const Expr weight =
      where(large, exp(-a * excess) / (sqrt(a) * std::sqrt(2 * std::numbers::pi) * stirling),
            root * exp(-lgamma_1p(a)) * root);

  const Expr expands = large && near;
  const Expr below = x < maximum(a, 1);
  const Expr iterates = !expands && weight > 0;
  const Expr smaller = weight * where(below, lower_series(a, x, iterates && below),
                                      upper_fraction(a, x, iterates && !below));
  Expr value = where(upper ? below : !below, 1 - smaller, smaller);
  if (upper) value = where(a < 1 && x < 1, upper_series(a, x), value);
  const int side = upper ? 1 : -1;
  const Expr normal_tail = erfc(side * copysign(sqrt(a * excess), mu)) * 0.5;
  value = where(expands, normal_tail + side * weight * correction, value);

  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const Expr all_below = constant(upper ? 0 : 1, a.type());
  const Expr all_above = 1 - all_below;
  value = where(isinf(x), all_below, value);
  value = where(isinf(a), where(isinf(x), kNan, all_above), value);
  value = where(x == 0, all_above, value);
  value = where(a == 0, where(x > 0, all_below, kNan), value);
  return where(a < 0 || x < 0, kNan, value);
}

Tensor erf_slope(const Tensor& x) { return exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi); }

// Of the gamma distribution: the derivative of P in x.
Tensor density(const Tensor& a, const Tensor& x) { return exp((a - 1) * log(x) - x - lgamma(a)); }

}  // namespace

void define_gamma(Definitions& d) {
  define_pointwise(d, "erf", kRealToFloat, [](Expr x) {
    return erf(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return erf_slope(x); }));
  define_pointwise(d, "erfc", kRealToFloat, [](Expr x) {
    return erfc(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return -erf_slope(x); }));
  define_pointwise(d, "lgamma", kRealToFloat, [](Expr x) {
    return lgamma(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return digamma(x); }));
  d.alias("special_erf", "erf");
  d.alias("special_erfc", "erfc");
  d.alias("special_gammaln", "lgamma");

  constexpr const char* kSamples = R"(
    t[3,37]:-1..5:special, t[3,37]:-1..5:special
    t[3,37]:0..19, t[37]:0..40
    t[5]:1..4, int32[5]:0..5)";
  define_pointwise(d, "igamma", {kFloats},
                   [](Expr a, Expr x) { return incomplete_gamma(a, x, false); })
      .samples(kSamples)
      .derivative("other <- grad, self, other",
                  [](const Tensor& grad, const Tensor& a, const Tensor& x) {
                    return grad * density(a.to(grad.dtype()), x);
                  });
  define_pointwise(d, "igammac", {kFloats},
                   [](Expr a, Expr x) { return incomplete_gamma(a, x, true); })
      .samples(kSamples)
      .derivative("other <- grad, self, other",
                  [](const Tensor& grad, const Tensor& a, const Tensor& x) {
                    return -grad * density(a.to(grad.dtype()), x);
                  });
  d.alias("special_gammainc", "igamma");
  d.alias("special_gammaincc", "igammac");
}

}  // namespace tenon
