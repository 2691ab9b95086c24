// nvcc compiles this file. Each further instantiation costs the build several seconds.
#include "cub.hpp"

#include <cuda_runtime_api.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

namespace tenon::cuda {

struct RowStart {
  __host__ __device__ int operator()(int row) const { return row * length; }
  int length;
};

namespace {

// The segmented sort counts in an int, and gives each row one block. The other has the whole device
// for one row, and takes about a dozen launches.
int64_t rows_at_once(const PairSort& sort) {
  constexpr int64_t kMostPairs = 1 << 30;
  constexpr int64_t kBlocksInDevice = 128;
  constexpr int64_t kLaunchesInKeys = 4096;  // What one block sorts in the time of those launches.
  const int64_t rows = std::clamp<int64_t>(kMostPairs / sort.length, 1, sort.rows);
  return rows * (kLaunchesInKeys + sort.length / kBlocksInDevice) < sort.length ? 1 : rows;
}

template <class Key>
cudaError_t sort_rows(const PairSort& sort, int64_t first_row, int64_t rows, void* workspace,
                      size_t& bytes, cudaStream_t stream) {
  const int64_t first = first_row * sort.length;
  const Key* keys = static_cast<const Key*>(sort.keys) + first;
  Key* sorted_keys = static_cast<Key*>(sort.sorted_keys) + first;
  const uint32_t* places = sort.places + first;
  uint32_t* sorted_places = sort.sorted_places + first;
  const int length = static_cast<int>(sort.length);
  if (rows == 1) {
    return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, sorted_keys, places,
                                           sorted_places, length, 0, sort.key_bits, stream);
  }
  // This one is stable too: it takes the lowest digit first, so each of its passes has to be.
  const auto starts =
      thrust::make_transform_iterator(thrust::make_counting_iterator(0), RowStart{length});
  const int segments = static_cast<int>(rows);
  return cub::DeviceSegmentedRadixSort::SortPairs(workspace, bytes, keys, sorted_keys, places,
                                                  sorted_places, segments * length, segments,
                                                  starts, starts + 1, 0, sort.key_bits, stream);
}

}  // namespace
}  // namespace tenon::cuda

cudaError_t tenon_cub_sort(const tenon::cuda::PairSort* sort, void* workspace,
                           size_t* workspace_bytes, cudaStream_t stream) {
  using namespace tenon::cuda;
  const auto sort_batch = sort->key_bits > 32 ? sort_rows<uint64_t> : sort_rows<uint32_t>;
  const int64_t batch = rows_at_once(*sort);
  if (workspace == nullptr) *workspace_bytes = 0;
  for (int64_t row = 0; row < sort->rows; row += batch) {
    size_t bytes = *workspace_bytes;
    const cudaError_t status =
        sort_batch(*sort, row, std::min(batch, sort->rows - row), workspace, bytes, stream);
    if (status != cudaSuccess) {
      cudaGetLastError();  // CUB only peeks at it, so it would fail this thread's later sorts too.
      return status;
    }
    *workspace_bytes = std::max(*workspace_bytes, bytes);
  }
  return cudaSuccess;
}

const char* tenon_cub_error_text(cudaError_t status) { return cudaGetErrorString(status); }
