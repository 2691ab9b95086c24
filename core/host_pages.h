// Large blocks of host memory, straight from the system. Any whole pages of them can be given back,
// so the cache may split these blocks and join neighbours.
#pragma once

#include <tenon/plugin.h>

namespace tenon {

size_t round_to_pages(size_t bytes);
tenon_status map_pages(size_t bytes, void** buffer);
void unmap_pages(void* buffer, size_t bytes);

}  // namespace tenon
