// The lowerings, and the pieces that they share. All are free of branches, and all but `lower_fmod`
// of loops. Each computes in its input's precision, since some devices have no Float64.
#pragma once

#include "double_word.h"

namespace tenon::lowering {

// exponential.cpp
Expr lower_exp(const Expr& x);
Expr lower_expm1(const Expr& x);
Expr lower_tanh(const Expr& x);
Expr lower_sigmoid(const Expr& x);
Expr lower_gelu_tanh(const Expr& x);
// exp(x), times the factor if there is one.
// Within about 0.7 ulp, so a result that a float can hold comes out exactly.
Expr precise_exp(const DoubleWord& x, const DoubleWord& factor = {});
// (exp(rate * x) - 1) / rate, where the rate is a signed power of two and |rate * x| < 80. It loses
// up to |rate * x| / 2 ulp when that is positive and large.
Expr bounded_expm1(const Expr& x, double rate);
// 2^(a * b + offset). The caller keeps the exponent from rounding to below -bias, where the result
// is zero, or to above bias + 1, where it's infinite.
Expr bounded_exp2(const Expr& a, const Expr& b, int offset);

// logarithm.cpp
Expr lower_log(const Expr& x);
Expr lower_log1p(const Expr& x);
Expr lower_pow(const Expr& base, const Expr& exponent);
// Only the high word is meaningful unless x is positive and finite.
DoubleWord precise_log(const Expr& x);

// trigonometric.cpp
Expr lower_sin(const Expr& x);
Expr lower_cos(const Expr& x);
Expr lower_tan(const Expr& x);
Expr lower_atan2(const Expr& y, const Expr& x);
// |sin(pi * x)|
Expr abs_sin_pi(const Expr& x);

// error_function.cpp
Expr lower_erf(const Expr& x);
Expr lower_erfc(const Expr& x);
Expr lower_gelu(const Expr& x);

// Each in a file of its own.
Expr lower_lgamma(const Expr& x);
Expr lower_fmod(const Expr& a, const Expr& b);
Expr lower_narrow(const Expr& x, tenon_dtype dtype);
Expr lower_philox(const Expr& key, const Expr& counter);

}  // namespace tenon::lowering
