// Products of integer matrices, which wrap.
#pragma once

#include "matmul_block.hpp"

namespace tenon::cpu {

// Adds a times b to c. All three are row-major.
void add_product(const Block<const uint32_t>& a, const Block<const uint32_t>& b,
                 const Block<uint32_t>& c);
void add_product(const Block<const uint64_t>& a, const Block<const uint64_t>& b,
                 const Block<uint64_t>& c);

}  // namespace tenon::cpu
