#include "recurrence.h"

namespace tenon {

Tensor shifted(const Tensor& x, int64_t dim, int64_t count, const Scalar& fill) {
  if (x.size(dim) == 0) return x;
  Shape pads(2 * (x.dim() - wrap_dim(dim, x.dim())), 0);
  pads[pads.size() - 2] = count;
  pads.back() = -count;
  return constant_pad_nd(x, pads, fill);
}

// Each step doubles the number of terms that an element has taken in.
Tensor backward_recurrence(const Tensor& factors, const Tensor& terms, int64_t dim) {
  Tensor sums = terms;
  Tensor products = factors;
  for (int64_t reach = 1; reach < terms.size(dim); reach *= 2) {
    sums = addcmul(sums, products, shifted(sums, dim, -reach, 0));
    products = mul(products, shifted(products, dim, -reach, 0));
  }
  return sums;
}

}  // namespace tenon
