// Functions as sums of Chebyshev polynomials.
#pragma once

#include <tenon/formula/expr.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace tenon {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// For x <= 0, a function of positive numbers that has this limit at 0.
inline Expr at_pole(const Expr& x, double limit) {
  return where(x == 0, constant(limit, x.type()), kNan);
}

// Each table in this folder interpolates the function that its comment names at the Chebyshev nodes
// of [low, high]. The values came from mpmath, with 40 digits, and terms below 2^-56 of the largest
// were dropped. Float32 uses only the leading terms.
struct Series {
  double low;
  double high;
  std::array<double, 52> terms;

  // By Clenshaw's recurrence.
  Expr operator()(const Expr& x) const {
    const double largest = std::abs(std::ranges::max(terms, {}, [](double c) { return c * c; }));
    const double negligible = x.type() == DType::Float32 ? largest * 0x1p-27 : 0;
    size_t n = terms.size() - 1;
    while (std::abs(terms[n]) <= negligible) --n;
    const Expr twice = fma(x, 4 / (high - low), 2 * (low + high) / (low - high));
    Expr latest = constant(terms[n], x.type());
    Expr before = constant(0, x.type());
    while (--n > 0) before = std::exchange(latest, fma(twice, latest, terms[n] - before));
    return fma(twice * 0.5, latest, terms[0] - before);
  }
};

}  // namespace tenon
