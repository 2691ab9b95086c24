// The derivatives of log(gamma), and Hurwitz's zeta function. Each moves its argument up by a
// recurrence, and then uses an asymptotic series (DLMF 5.11 and 25.11).
#include <numbers>

#include "../pointwise/slopes.h"
#include "digamma.h"
#include "series.h"

namespace tenon {
namespace {

using std::numbers::pi;

// B2, B4, ...
constexpr std::array kBernoulli{1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                43867.0 / 798, -174611.0 / 330};

// How far the argument moves, and how many terms of the series then reach the type's precision.
int shift_for(const Expr& x) { return x.type() == DType::Float32 ? 4 : 10; }

Expr digamma_of(const Expr& x) {
  const Expr fraction = x - round(x);
  const Expr right = positive_digamma(where(x < 0, 1 - x, x));
  const Expr left = where(fraction == 0, kNan, right - pi / tan(fraction * pi));
  return where(x == 0, -1 / x, where(x < 0, left, right));
}

// The sum of power(q + k) over k >= 0, for q > 0, where power(x) is a multiple of x^-s. With no
// lane wanting it, the loop doesn't run.
template <class Power>
Expr sum_of_powers(const Expr& s, const Expr& q, const Expr& wanted, const Power& power) {
  const int shift = shift_for(q);
  Loop loop(where(wanted, shift, 0), {constant(0, q.type()), q});
  loop.end({loop[0] + power(loop[1]), loop[1] + 1});
  const Expr far = q + shift;
  const Expr inverse = 1 / far;
  Expr correction = constant(kBernoulli[shift - 1], q.type());
  for (int k = shift - 1; k > 0; --k) {
    const Expr ratio = (s + (2 * k - 1)) * (s + 2 * k) * (1.0 / ((2 * k + 1) * (2 * k + 2)));
    correction = fma(correction, ratio * (inverse * inverse), kBernoulli[k - 1]);
  }
  const Expr first = power(far);
  const Expr tail = first * (far / (s - 1) + fma(correction, s * inverse * 0.5, 0.5));
  return loop[0] + where(first == 0, 0, tail);
}

// For a negative q, s is whole, and the negative terms are the difference of two such sums.
template <class Power>
Expr hurwitz(const Expr& s, const Expr& q, const Power& power) {
  const Expr left = q < 0;
  const Expr fraction = q - floor(q);
  const Expr positive = sum_of_powers(s, where(left, fraction, q), true, power);
  Loop negative(where(left, 2, 0), {constant(0, q.type()), 1 - q});
  negative.end({sum_of_powers(s, negative[1], true, power) - negative[0], ceil(q) - q});
  const Expr is_even = s * 0.5 == floor(s * 0.5);
  const Expr sum = positive + where(is_even, negative[0], -negative[0]);
  return where(q <= 0 && q == floor(q), kInfinity, where(left && s != floor(s), kNan, sum));
}

// PyTorch's sums give NaN where every term is 0 because an argument is infinite.
Expr zeta_of(const Expr& s, const Expr& q) {
  const Expr sum = hurwitz(s, q, [&](const Expr& x) { return pow(x, -s); });
  return where(s == 1, kInfinity, where(s < 1 || q == kInfinity || (isinf(s) && q > 1), kNan, sum));
}

Expr trigamma_of(const Expr& x) {
  const Expr right = sum_of_powers(constant(2, x.type()), where(x < 0, 1 - x, x), true,
                                   [](const Expr& y) { return 1 / (y * y); });
  const Expr cosecant = pi / sin((x - round(x)) * pi);
  return where(x < 0, cosecant * cosecant - right, right);
}

Tensor take_polygamma(Results& results, int64_t n, const Tensor& self) {
  require(n >= 0, "n can't be negative, but is {}", n);
  if (n == 0)
    return pointwise(results, "digamma", kRealToFloat, {self},
                     [](Expr x) { return digamma_of(x); });
  if (n == 1)
    return pointwise(results, "trigamma", kRealToFloat, {self},
                     [](Expr x) { return trigamma_of(x); });
  // n! is factor * unit^s. Where it nears float32's limit, it is taken inside the powers.
  const double s = static_cast<double>(n) + 1;
  const double factor = n <= 20 ? std::tgamma(s) : 1;
  const double unit = n <= 20 ? 1 : std::exp(std::lgamma(s) / s);
  return pointwise(results, "polygamma", {kOrdered, PointwiseRule::Float, 1},
                   {self, s, n % 2 == 0 ? -factor : factor, 1 / unit},
                   [](Expr x, Expr s, Expr factor, Expr scale) {
                     const auto power = [&](const Expr& y) { return pow(y * scale, -s); };
                     return where(x == kInfinity, kNan, factor * hurwitz(s, x, power));
                   });
}

Tensor multivariate_lgamma(const Tensor& self, int64_t p) {
  require_dtype(self.dtype(), kReals);
  require(p >= 1, "p must be at least 1, but is {}", p);
  const DType dtype = is_integral(self.dtype()) ? DType::Float32 : self.dtype();
  const Tensor steps = arange(p, {.dtype = dtype, .device = self.device()});
  const auto rank = static_cast<double>(p);
  return sum(lgamma(sub(unsqueeze(self, -1), steps, 0.5)), Ints{-1}) +
         rank * (rank - 1) * std::log(pi) / 4;
}

}  // namespace

Expr positive_digamma(const Expr& x) {
  const int shift = shift_for(x);
  // 1 / (x + k) and 1 / (x + last - k) share a division.
  const int last = shift - 1;
  const Expr near = minimum(x, 0x1p60);
  Expr skipped = constant(0, x.type());
  for (int k = shift / 2; k-- > 0;) skipped = skipped + 1 / fma(near, near + last, k * (last - k));
  const Expr inverse = 1 / (x + shift);
  Expr series = constant(0, x.type());
  for (int k = shift; k > 0; --k)
    series = (series + kBernoulli[k - 1] / (2 * k)) * (inverse * inverse);
  return log(x + shift) - fma(inverse, 0.5, series) - skipped * fma(near, 2, last);
}

void define_polygamma(Definitions& d) {
  define_pointwise(d, "digamma", kRealToFloat, [](Expr x) {
    return digamma_of(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return polygamma(1, x); }));
  d.alias("special_digamma", "digamma");
  d.alias("special_psi", "digamma");
  // PyTorch's trigamma is finite at the poles below 0; tests/ops/test_special.py has those.
  constexpr auto kNextOrder = [](const Tensor& grad, int64_t n, const Tensor& x) {
    return grad * polygamma(n + 1, x);
  };
  d.define("polygamma", take_polygamma)
      .samples(R"(
    0, t[37]:special
    1, t[3,37]:0..9
    2, t[3,37]:special
    5, t[37]:0..20
    !-1, t[3])")
      .derivative("self <- grad, n, self", kNextOrder);
  d.alias("special_polygamma", "polygamma");
  d.define("polygamma_", [](const Tensor& self, int64_t n) { return polygamma_out(self, n, self); })
      .samples("t[37]:1..4, 2")
      .derivative("self <- grad, n, self", kNextOrder);
  define_pointwise(d, "special_zeta", kRealToFloat, [](Expr s, Expr q) { return zeta_of(s, q); })
      .samples("t[3,37]:0..9:special, t[3,37]:-1..9:special\n int64[3,1]:2..6, t[37]")
      .derivative("other <- grad, self, other",
                  [](const Tensor& grad, const Tensor& s, const Tensor& q) {
                    return -grad * s * special_zeta(s.to(grad.dtype()) + 1, q);
                  });
  d.define("mvlgamma", multivariate_lgamma).samples("t[3,37]:2..9, 3\n t[]:1..4, 1\n !t[3], 0");
  d.alias("special_multigammaln", "mvlgamma");
}

}  // namespace tenon
