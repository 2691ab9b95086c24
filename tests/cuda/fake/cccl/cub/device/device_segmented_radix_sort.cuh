#pragma once

#include "../../../radix_sort.hpp"

namespace cub {

struct DeviceSegmentedRadixSort {
  template <class Key, class Offsets>
  static cudaError_t SortPairs(void* workspace, size_t& bytes, const Key* keys, Key* sorted_keys,
                               const uint32_t* places, uint32_t* sorted_places, int count,
                               int segment_count, Offsets begins, Offsets ends, int begin_bit,
                               int end_bit, cudaStream_t stream) {
    std::vector<std::pair<int, int>> segments(segment_count);
    for (int index = 0; index < segment_count; ++index)
      segments[index] = {begins[index], ends[index]};
    return fake_cuda::radix_sort(workspace, bytes,
                                 {true, sizeof(Key), keys, sorted_keys, places, sorted_places,
                                  count, segments, begin_bit, end_bit},
                                 stream);
  }
};

}  // namespace cub
