// Circular and hyperbolic functions, and their inverses.
//
// The complex inverses follow Kahan, "Branch Cuts for Complex Elementary Functions": the sign of a
// zero chooses the side of a cut.

#include <array>
#include <limits>
#include <numbers>

#include "slopes.h"

namespace tenon {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

// Beyond this, 1 is negligible beside x * x, which could overflow.
constexpr double kLarge = 0x1p28;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Expr one_minus(const Expr& z) { return complex(1 - real(z), -imag(z)); }
Expr plus(const Expr& z, int shift) { return complex(real(z) + shift, imag(z)); }

Expr real_asinh(const Expr& x) {
  const Expr a = abs(x);
  const Expr large = a > kLarge;
  const Expr logarithm = log1p(where(large, a - 1, a + a * a / (1 + sqrt(1 + a * a))));
  return copysign(where(large, logarithm + ln2, logarithm), x);
}

// Chebyshev fits of (asin(s) / s - 1) / s^2, in powers of s^2 up to 1/4.
constexpr std::array kArcSineTail32{0.16666666337430908, 0.07500094543497424,  0.04459940152851218,
                                    0.03110066273549457, 0.017149238357677253, 0.03369084720283012};
constexpr std::array kArcSineTail64{
    0.16666666666666669, 0.07499999999998433,  0.04464285714635543,  0.030381944138531247,
    0.02237217294214989, 0.017352392720869973, 0.013971212973552933, 0.011479177415184906,
    0.01032281435018578, 0.005457506718640358, 0.01740087944269402,  -0.014851887071247204,
    0.028757851367421566};

// right_angles * pi / 2 + factor * asin(s), for s up to 1/2 in size. The factor is a power of two.
Expr turned_arc_sine(const Expr& right_angles, const Expr& factor, const Expr& s,
                     const Expr& square) {
  const bool is_single = s.type() == DType::Float32;
  const Span<double> fit = is_single ? Span<double>(kArcSineTail32) : Span<double>(kArcSineTail64);
  Expr tail = constant(fit.back(), s.type());
  for (size_t power = fit.size() - 1; power-- > 0;) tail = fma(tail, square, fit[power]);
  const double high = is_single ? static_cast<float>(pi / 2) : pi / 2;
  const double low = is_single ? pi / 2 - high : 6.123233995736766e-17;
  const Expr base = right_angles * high;
  const Expr lead = factor * s;
  const Expr head = base + lead;
  const Expr lost = fma(right_angles, low, lead - (head - base));
  return head + fma(lead * square, tail, lost);
}

// Beyond 1/2, acos(a) is 2 asin(sqrt((1 - a) / 2)).
Expr real_asin(const Expr& x) {
  const Expr a = abs(x);
  const Expr is_far = a > 0.5;
  const Expr rest = fma(a, -0.5, 0.5);
  const auto either = [&](double far, double near) {
    return where(is_far, constant(far, x.type()), near);
  };
  return copysign(turned_arc_sine(either(1, 0), either(-2, 1), where(is_far, sqrt(rest), a),
                                  where(is_far, rest, a * a)),
                  x);
}

Expr real_acos(const Expr& x) {
  const Expr is_far = abs(x) > 0.5;
  const Expr rest = fma(abs(x), -0.5, 0.5);
  const Expr sign = copysign(constant(1, x.type()), x);
  return turned_arc_sine(where(is_far, 1 - sign, 1), where(is_far, 2 * sign, -1),
                         where(is_far, sqrt(rest), x), where(is_far, rest, x * x));
}

Expr arc_sine(const Expr& z) {
  if (!is_complex(z.type())) return real_asin(z);
  const Expr a = sqrt(one_minus(z));
  const Expr b = sqrt(plus(z, 1));
  return complex(atan2(real(z), real(a) * real(b) - imag(a) * imag(b)),
                 real_asinh(real(a) * imag(b) - imag(a) * real(b)));
}

Expr arc_cosine(const Expr& z) {
  if (!is_complex(z.type())) return real_acos(z);
  const Expr a = sqrt(one_minus(z));
  const Expr b = sqrt(plus(z, 1));
  return complex(2 * atan2(real(a), real(b)), real_asinh(real(b) * imag(a) - imag(b) * real(a)));
}

Expr area_sine(const Expr& z) {
  return is_complex(z.type()) ? over_i(arc_sine(times_i(z))) : real_asinh(z);
}

Expr area_cosine(const Expr& z) {
  if (!is_complex(z.type())) {
    const Expr large = z > kLarge;
    const Expr logarithm = log1p((z - 1) + where(large, 0, sqrt((z - 1) * (z + 1))));
    return where(z < 1, kNan, where(large, logarithm + ln2, logarithm));
  }
  const Expr a = sqrt(plus(z, -1));
  const Expr b = sqrt(plus(z, 1));
  return complex(real_asinh(real(a) * real(b) + imag(a) * imag(b)), 2 * atan2(imag(a), real(b)));
}

Expr area_tangent(const Expr& z) {
  const Expr a = abs(real(z));
  if (!is_complex(z.type())) return copysign(log1p(2 * a / (1 - a)) * 0.5, z);
  const Expr y = imag(z);
  const Expr near = complex(copysign(log1p(4 * a / ((1 - a) * (1 - a) + y * y)) * 0.25, real(z)),
                            atan2(2 * y, (1 - a) * (1 + a) - y * y) * 0.5);
  const Expr far = complex(where(isinf(z), 0, real(1 / z)), copysign(pi / 2, y));
  return where(abs(z) > kLarge, far, near);
}

Expr arc_tangent(const Expr& z) {
  return is_complex(z.type()) ? over_i(area_tangent(times_i(z))) : atan2(z, 1);
}

// A complex square root of the product would have its cut in the wrong place.
Tensor area_cosine_slope(const Tensor& z) {
  return is_complex(z.dtype()) ? rsqrt(z - 1) * rsqrt(z + 1) : rsqrt(z * z - 1);
}

// At 0 it is the series' first term, so that the next derivative is right too.
Tensor sinc_slope(const Tensor& x) {
  const Tensor at_zero = x == 0;
  const Tensor away = where(at_zero, 1, x);
  return where(at_zero, x * (-pi * pi / 3), (cos(away * pi) - sinc(away)) / away);
}

// grad * a / (a^2 + b^2), or 0 at the origin.
Tensor turning_gradient(const Tensor& grad, const Tensor& a, const Tensor& b) {
  const Tensor squared = square(a.to(grad.dtype())) + square(b.to(grad.dtype()));
  return grad * a * where(squared == 0, 0, reciprocal(squared));
}

}  // namespace

void define_trigonometry(Definitions& d) {
  define_pointwise(d, "sin", kToFloat, [](Expr x) {
    return sin(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return cos(x); }));
  define_pointwise(d, "cos", kToFloat, [](Expr x) {
    return cos(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return -sin(x); }));
  define_pointwise(d, "tan", kToFloat, [](Expr x) {
    return tan(x);
  }).derivative(kAtResult, by_slope([](const Tensor& y) { return y * y + 1; }));
  define_pointwise(d, "sinh", kToFloat, [](Expr x) {
    return sinh(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return cosh(x); }));
  define_pointwise(d, "cosh", kToFloat, [](Expr x) {
    return cosh(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return sinh(x); }));
  define_pointwise(d, "tanh", kToFloat, [](Expr x) {
    return tanh(x);
  }).derivative("self <- grad, result", [](const Tensor& grad, const Tensor& y) {
    return tanh_backward(grad, y);
  });
  define_pointwise(d, "asin", kToFloat, [](Expr x) {
    return arc_sine(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return rsqrt(1 - x * x); }));
  define_pointwise(d, "acos", kToFloat, [](Expr x) {
    return arc_cosine(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return -rsqrt(1 - x * x); }));
  define_pointwise(d, "atan", kToFloat, [](Expr x) {
    return arc_tangent(x);
  }).derivative(kAtSelf, by_inverse_slope([](const Tensor& x) { return x * x + 1; }));
  define_pointwise(d, "asinh", kToFloat, [](Expr x) {
    return area_sine(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return rsqrt(x * x + 1); }));
  define_pointwise(d, "acosh", kToFloat, [](Expr x) {
    return area_cosine(x);
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return area_cosine_slope(x); }));
  define_pointwise(d, "atanh", kToFloat, [](Expr x) {
    return area_tangent(x);
  }).derivative(kAtSelf, by_inverse_slope([](const Tensor& x) { return 1 - x * x; }));
  define_pointwise(d, "atan2", kRealToFloat, [](Expr y, Expr x) { return atan2(y, x); })
      .derivative("self <- grad, other, self", turning_gradient)
      .derivative("other <- grad, self, other",
                  [](const Tensor& grad, const Tensor& y, const Tensor& x) {
                    return -turning_gradient(grad, y, x);
                  });
  d.alias("arcsin", "asin");
  d.alias("arccos", "acos");
  d.alias("arctan", "atan");
  d.alias("arcsinh", "asinh");
  d.alias("arccosh", "acosh");
  d.alias("arctanh", "atanh");
  d.alias("arctan2", "atan2");

  define_pointwise(d, "sinc", kToFloat, [](Expr x) {
    return where(x == 0, 1, sin(x * pi) / (x * pi));
  }).derivative(kAtSelf, by_slope([](const Tensor& x) { return sinc_slope(x); }));
  d.alias("special_sinc", "sinc");
  define_pointwise(d, "deg2rad", kRealToFloat, [](Expr x) {
    return x * (pi / 180);
  }).derivative("self <- grad", [](const Tensor& grad) { return deg2rad(grad); });
  define_pointwise(d, "rad2deg", kRealToFloat, [](Expr x) {
    return x * (180 / pi);
  }).derivative("self <- grad", [](const Tensor& grad) { return rad2deg(grad); });
}

}  // namespace tenon
