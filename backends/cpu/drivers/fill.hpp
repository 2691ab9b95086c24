#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::cpu {

// Copies the first of `count` elements to the rest. `size` is a power of two up to 16 bytes.
void fill_with_first(std::byte* elements, int64_t size, int64_t count, int threads);

}  // namespace tenon::cpu
