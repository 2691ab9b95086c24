// The parts of the mock plugin.
#pragma once

#include <tenon/plugin.h>

#include <atomic>

namespace mock {

extern const tenon_device kDevice;
// Those that the settings choose, then NULL.
const tenon_primitive* const* offered_primitives();
extern const char* const kSchemas[];
extern const tenon_kernel* const kKernels[];
extern const tenon_layer* const kLayers[];

inline std::atomic<int64_t> launch_count = 0;
inline std::atomic<int64_t> graph_launch_count = 0;
inline std::atomic<int64_t> downloaded_bytes = 0;
inline std::atomic<int64_t> pinned_allocation_count = 0;

}  // namespace mock
