// What the stand-ins for CUB's headers call.
#pragma once

#include <driver_types.h>

#include <vector>

#include "fake.hpp"

namespace fake_cuda {

struct RadixCall {
  bool is_segmented;
  size_t key_bytes;
  const void* keys;
  void* sorted_keys;
  const uint32_t* places;
  uint32_t* sorted_places;
  int count;
  std::vector<std::pair<int, int>> segments;
  int begin_bit;
  int end_bit;
};

// It sees each sort as it is queued. The sort fails with its status, unless that is success.
std::function<cudaError_t(const RadixCall&)>& on_radix_sort();

// As in CUB, a failure repeats until cudaGetLastError is called.
cudaError_t radix_sort(void* workspace, size_t& bytes, const RadixCall& call, CUstream stream);

}  // namespace fake_cuda
