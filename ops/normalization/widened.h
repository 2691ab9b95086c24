// For composites that round a half type only once, at their end.
#pragma once

#include <tenon/generated/functions.h>

namespace tenon {

inline Tensor widened(const Tensor& x) { return to(x, compute_dtype(x.dtype())); }

}  // namespace tenon
