// Products with few rows or few columns, whose factors both run along the inner axis, as in a
// linear layer on a small batch. Each element is a dot product, so neither factor is copied.
#pragma once

#include "matmul_block.hpp"

namespace tenon::cpu {

// For factors of `dtype` and a result of m by n, given the factors' strides along the inner axis.
bool is_thin(tenon_dtype dtype, int64_t m, int64_t n, int64_t k, int64_t a_step, int64_t b_step);

// Sets c, whose elements have the value type of `dtype`, to a times b.
void multiply_thin(tenon_dtype dtype, const Block<const void>& a, const Block<const void>& b,
                   const Block<void>& c);

}  // namespace tenon::cpu
