// First-order linear recurrences, of which the derivatives of running products are made.
#pragma once

#include <tenon/definitions.h>

namespace tenon {

// x moved `count` places towards the end of an axis, with `fill` in the places that it leaves.
Tensor shifted(const Tensor& x, int64_t dim, int64_t count, const Scalar& fill);

// s[i] = terms[i] + factors[i] * s[i + 1], with 0 beyond the end. The two have the same sizes.
Tensor backward_recurrence(const Tensor& factors, const Tensor& terms, int64_t dim);

}  // namespace tenon
