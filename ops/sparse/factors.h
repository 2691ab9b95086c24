// What the sparse products share.
#pragma once

#include <tenon/promotion.h>

#include "entries.h"

namespace tenon::sparse {

// Two matrices, or batches of them, that can be multiplied.
inline void require_factors(const Tensor& a, const Tensor& b, int64_t rank = 2) {
  require(a.dim() == rank && b.dim() == rank && rank >= 2 &&
              a.sizes().first(rank - 2) == b.sizes().first(rank - 2),
          "{} and {} must be {}", a, b, rank <= 2 ? "matrices" : "equal batches of matrices");
  require(a.size(-1) == b.size(-2), "inner sizes differ: {} and {}", a, b);
  require<TypeError>(a.dtype() == b.dtype(), "dtypes differ: {} and {}", a, b);
  require<DeviceError>(a.device() == b.device(), "the operands are on {} and {}", a.device(),
                       b.device());
  require_dtype(a.dtype(), kNumbers);
  for (const Tensor& factor : {a, b}) {
    require(!is_sparse(factor) || parts_of(factor).dense_dim() == 0,
            "the sparse factor {} can't have dense axes", factor);
  }
}

// beta * self + alpha * product, in the product's dtype. With a beta of 0, self isn't read.
inline Tensor scaled_sum(const Tensor& self, const Tensor& product, const Scalar& beta,
                         const Scalar& alpha) {
  const DType dtype = product.dtype();
  const auto coefficient = [&](const Scalar& x) { return is_integral(dtype) ? x.integer() : x; };
  require<TypeError>(is_complex(dtype) || (!beta.is_complex() && !alpha.is_complex()),
                     "beta and alpha can't be complex for {}", dtype);
  Tensor base = to(self, dtype);
  if (!beta.equals(1)) base = beta.equals(0) ? zeros_like(base) : base * coefficient(beta);
  return add(base, product, coefficient(alpha));
}

}  // namespace tenon::sparse
