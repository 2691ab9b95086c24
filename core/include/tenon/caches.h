// Caches above the allocator that hold a device's memory. Internal.
#pragma once

#include <cstddef>

namespace tenon {

// `empty` is called, from any thread, by `empty_cache`, when a device is out of memory, and before
// a plugin is unloaded.
void add_cache(void (*empty)());
void empty_added_caches();

// Eight sizes for each power of two, so that near sizes share blocks and at most a ninth is waste.
size_t block_size_for(size_t bytes);

}  // namespace tenon
