// The logarithmic derivative of the gamma function, in formulas.
#pragma once

#include <tenon/formula/expr.h>

namespace tenon {

Expr positive_digamma(const Expr& x);

}  // namespace tenon
