// What the derivatives of pointwise operators are written with.
#pragma once

#include <tenon/pointwise.h>
#include <tenon/syntax.h>

namespace tenon {

inline Expr conjugated(const Expr& z) {
  return is_complex(z.type()) ? complex(real(z), -imag(z)) : z;
}
inline Scalar conjugated(const Scalar& z) {
  return z.is_complex() ? Scalar::complex(z.real(), -z.imag()) : z;
}
// A number stays one, and so keeps its precision beside any dtype.
inline Tensor conjugated(const Tensor& z) {
  if (!is_complex(z.dtype())) return z;
  return z.is_number() ? Tensor::from_number(conjugated(z.number())) : conj(z);
}

// The chain rule for a holomorphic function with this derivative.
inline Tensor chain(const Tensor& grad, const Tensor& slope) { return grad * conjugated(slope); }
inline Tensor chain(const Tensor& grad, const Scalar& slope) {
  return slope.equals(1) ? grad : grad * conjugated(slope);
}

// Rules that take only `grad`.
inline Tensor same_gradient(const Tensor& grad) { return grad; }
inline Tensor zero_gradient(const Tensor& grad) { return zeros_like(grad); }

inline constexpr const char* kAtSelf = "self <- grad, self";
inline constexpr const char* kAtResult = "self <- grad, result";

// The rule for a function whose derivative is `Slope` of one tensor.
template <class Slope>
constexpr auto by_slope(Slope /*slope*/) {
  return +[](const Tensor& grad, const Tensor& at) { return chain(grad, Slope()(at)); };
}

// The same, given the derivative's reciprocal.
template <class Run>
constexpr auto by_inverse_slope(Run /*run*/) {
  return +[](const Tensor& grad, const Tensor& at) { return grad / conjugated(Run()(at)); };
}

}  // namespace tenon
