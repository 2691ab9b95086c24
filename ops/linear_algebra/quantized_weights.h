// What the products with integer weights share.
#pragma once

#include <tenon/definitions.h>
#include <tenon/wants_gradient.h>

#include "product.h"

namespace tenon {

inline void require_activations(const Tensor& x) {
  require_rank(x, 2, "self");
  require<TypeError>(compute_dtype(x.dtype()) == DType::Float32 && !is_float8(x.dtype()),
                     "self must be float32, float16 or bfloat16, but is {}", x);
}

inline void require_layout(const Tensor& x, DType dtype, int64_t rank) {
  require(x.dtype() == dtype && x.dim() == rank, "expected {} of rank {}, but got {}", dtype, rank,
          x);
}

// With few rows of activations, storing the decoded weights would cost more than the product. A
// reduce then decodes them in registers, for this many rows at once.
inline constexpr int64_t kRowsAtOnce = 4;

inline bool has_few_rows(const Tensor& x, int64_t most, const Tensor& scales) {
  return x.size(0) <= most && x.numel() > 0 && !wants_gradient({x, scales});
}

// One stage for them all.
inline Exprs sum_each(Trace& t, Span<Expr> values) {
  const SmallVector<Scalar, 8> zeros(values.size(), 0);
  return t.combine(values, zeros, [](Span<Expr> earlier, Span<Expr> later) {
    Exprs sums;
    for (size_t i = 0; i < earlier.size(); ++i) sums.push_back(earlier[i] + later[i]);
    return sums;
  });
}

}  // namespace tenon
