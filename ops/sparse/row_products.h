// The launches behind sparse products. A sparse operand is a CSR matrix, and no result is sparse.
#pragma once

#include "parts.h"

namespace tenon::sparse {

// a @ b
Tensor summed_products(const Parts& a, const Tensor& b);
// The largest or smallest product in place of their sum, and the entry that gave it. A row with no
// entries gives 0, and the count of entries.
std::tuple<Tensor, Tensor> extreme_products(const Parts& a, const Tensor& b, bool largest);
// For each i, the dot product of a[a_rows[i]] and b[b_rows[i]]. All four are strided.
Tensor row_dots(const Tensor& a, const Tensor& a_rows, const Tensor& b, const Tensor& b_rows);

}  // namespace tenon::sparse
