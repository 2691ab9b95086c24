// The matrix product that every operator with one is built on.
#pragma once

#include <tenon/launch.h>

namespace tenon {

// Makes a product `alpha * product + beta * addend`. The addend broadcasts, and may be undefined.
// A term whose coefficient is 0 is never read, so its NaNs don't spread.
struct ProductTerms {
  Tensor addend{};
  Scalar beta = 1;
  Scalar alpha = 1;
};

// Writes a[..., m, k] times b[..., k, n], whose leading axes broadcast to the result's. The factors
// have one dtype, real or complex, and the result has that or its compute type.
void write_product(const Tensor& result, const Tensor& a, const Tensor& b,
                   const ProductTerms& terms = {});

inline void require_rank(const Tensor& tensor, int64_t rank, const char* name) {
  require(tensor.dim() == rank, "{} must have rank {}, but is {}", name, rank, tensor);
}

// Two factors must have one dtype. It must be a number's, or bool if nothing is multiplied.
void require_factors(const Tensor& a, const Tensor& b);

// A view with the last two axes exchanged.
Tensor transposed_matrices(const Tensor& tensor);

// `conj`, with no call for a real tensor.
Tensor conjugated(const Tensor& tensor);

// The gradient of a term, from that of the term times a coefficient.
Tensor unscaled_gradient(const Tensor& grad, const Scalar& coefficient);

}  // namespace tenon
