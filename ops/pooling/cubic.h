// Keys's cubic filter for interpolation.
#pragma once

#include <tenon/formula/expr.h>

namespace tenon {

// The filter's slope at a distance of 1: PyTorch's usual one, and the one with antialiasing.
inline constexpr double kCubicSlope = -0.75;
inline constexpr double kAntialiasedCubicSlope = -0.5;

// The weight of an element at this distance, and the rest of its Taylor series there. The filter
// has one piece for distances up to 1, and another from there to 2.
inline Exprs cubic_series(const Expr& distance, const Expr& is_near, double slope = kCubicSlope) {
  const Expr& x = distance;
  const auto piece = [&](const Expr& near, const Expr& far) {
    if (!is_near.is_literal()) return where(is_near, near, far);
    return cast(is_near.literal().integer() != 0 ? near : far, x.type());
  };
  return {piece(((slope + 2) * x - (slope + 3)) * x * x + 1, slope * (x - 1) * (x - 2) * (x - 2)),
          piece((3 * (slope + 2) * x - 2 * (slope + 3)) * x, slope * (x - 2) * (3 * x - 4)),
          piece(3 * (slope + 2) * x - (slope + 3), slope * (3 * x - 5)),
          piece(constant(slope + 2, x.type()), slope)};
}

inline Expr cubic_weight(const Expr& distance, double slope) {
  return where(distance < 2, cubic_series(distance, distance < 1, slope)[0], 0);
}

}  // namespace tenon
