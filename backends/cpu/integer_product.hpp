// Products of integer matrices, which wrap.
#pragma once

#include "matmul_block.hpp"

namespace tenon::cpu {

// Writes a times b to c, or adds it. All three are row-major.
void multiply_words(const Block<const uint32_t>& a, const Block<const uint32_t>& b,
                    const Block<uint32_t>& c, bool accumulate);
void multiply_words(const Block<const uint64_t>& a, const Block<const uint64_t>& b,
                    const Block<uint64_t>& c, bool accumulate);

}  // namespace tenon::cpu
