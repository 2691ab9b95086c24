// What norms and distances share.
#pragma once

#include <cmath>

#include "reduction.h"

namespace tenon {

enum NormOrder : uint8_t { kZero, kOne, kTwo, kInfinity, kMinusInfinity, kOther };

inline NormOrder classify_order(double order, int64_t count) {
  if (order == 0) return kZero;
  // One element is its own norm, even where its power would overflow.
  if (order == 1 || count == 1) return kOne;
  if (std::isinf(order)) return order > 0 ? kInfinity : kMinusInfinity;
  return order == 2 ? kTwo : kOther;
}

// Without their signs, floats are in the order of their bits, and NaN is above all.
inline Expr largest_magnitude(Trace& t, const Expr& x) {
  const Expr bits = bitcast(is_complex(x.type()) ? abs(x) : x);
  return bitcast(t.max(bits & constant(highest_value(bits.type()), bits.type())));
}

// Option 0 is the NormOrder, and parameter 0 the order.
inline Expr norm_of(Trace& t, const Expr& x) {
  const DType type = real_dtype(x.type());
  switch (t.option(0)) {
    case kZero: return cast(t.sum(cast(x != 0, DType::Int64)), type);
    case kOne: return t.sum(abs(x));
    case kTwo: return sqrt(t.sum(squared_magnitude(x)));
    case kInfinity: return largest_magnitude(t, x);
    case kMinusInfinity: return t.min(abs(x));
    default: return pow(t.sum(pow(abs(x), t.parameter(0, type))), 1 / t.parameter(0, type));
  }
}

// At a kink it is the smallest subgradient.
Tensor norm_gradient(const Tensor& grad, const Tensor& x, const Tensor& norms, double order,
                     OptionalInts dims);

}  // namespace tenon
