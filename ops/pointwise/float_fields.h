// Scaling by powers of two, through a float's exponent field.
#pragma once

#include <tenon/formula/expr.h>

namespace tenon {

inline int stored_bits(const Expr& x) { return x.type() == DType::Float32 ? 23 : 52; }
inline int exponent_offset(const Expr& x) { return x.type() == DType::Float32 ? 127 : 1023; }

// For a whole number k, as a float, whose power is normal. Adding a number whose last place is 1
// leaves the exponent field in the low bits.
inline Expr power_of_two(const Expr& k) {
  const auto shifter = static_cast<double>((int64_t{1} << stored_bits(k)) + exponent_offset(k));
  return bitcast(bitcast(k + shifter) << stored_bits(k));
}

// x * 2^n for a whole number n of x's type. Three factors reach from the least subnormal to
// infinity. The one nearest to 1 comes first, so that only the last product that counts rounds.
inline Expr times_power_of_two(const Expr& x, const Expr& n) {
  const int offset = exponent_offset(x);
  const auto step = [&](const Expr& rest) { return minimum(maximum(rest, 1 - offset), offset); };
  const Expr last = step(n);
  const Expr middle = step(n - last);
  return x * power_of_two(step(n - last - middle)) * power_of_two(middle) * power_of_two(last);
}

}  // namespace tenon
