#pragma once

#include "../../../radix_sort.hpp"

namespace cub {

struct DeviceRadixSort {
  template <class Key>
  static cudaError_t SortPairs(void* workspace, size_t& bytes, const Key* keys, Key* sorted_keys,
                               const uint32_t* places, uint32_t* sorted_places, int count,
                               int begin_bit, int end_bit, cudaStream_t stream) {
    return fake_cuda::radix_sort(workspace, bytes,
                                 {false,
                                  sizeof(Key),
                                  keys,
                                  sorted_keys,
                                  places,
                                  sorted_places,
                                  count,
                                  {{0, count}},
                                  begin_bit,
                                  end_bit},
                                 stream);
  }
};

}  // namespace cub
