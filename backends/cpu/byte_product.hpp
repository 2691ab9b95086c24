// Products of int8 matrices with int32 sums, four terms to an instruction.
#pragma once

#include "matmul_block.hpp"

namespace tenon::cpu {

// Sets c to a times b. c is row-major, and b is row-major or column-major.
void multiply_bytes(const Block<const int8_t>& a, const Block<const int8_t>& b,
                    const Block<int32_t>& c);

}  // namespace tenon::cpu
