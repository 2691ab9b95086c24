// The entry points of libtenon-cub.so, which holds CUB's sorts and a CUDA runtime of its own. That
// runtime works in the thread's current context.
#pragma once

#include <driver_types.h>

#include <cstddef>
#include <cstdint>

namespace tenon::cuda {

// CUB's kernels are built for this architecture and later ones.
inline constexpr int kOldestCubArchitecture = 80;
inline constexpr int64_t kLongestCubRow = INT32_MAX;

// Dense rows of unsigned keys, each with a place, in device memory. No two arrays overlap.
struct PairSort {
  int64_t rows;
  int64_t length;
  int key_bits;  // The low ones, which are sorted. A key has 32 in memory, or 64 if it needs more.
  const void* keys;
  const uint32_t* places;
  void* sorted_keys;
  uint32_t* sorted_places;
};

}  // namespace tenon::cuda

extern "C" {

// Queues a stable sort of each row. With no workspace, it only gives the bytes that one needs.
cudaError_t tenon_cub_sort(const tenon::cuda::PairSort* sort, void* workspace,
                           size_t* workspace_bytes, cudaStream_t stream);

const char* tenon_cub_error_text(cudaError_t status);
}
