// CUB's radix sorts as a stable sort, and the CUDA runtime's errors.
#include "radix_sort.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

namespace fake_cuda {
namespace {

thread_local cudaError_t last_status = cudaSuccess;

void sort_segment(const RadixCall& call, int begin, int end) {
  std::multimap<uint64_t, int> order;  // Equal keys stay in the order that they came in.
  const auto* keys = static_cast<const char*>(call.keys);
  for (int index = begin; index < end; ++index) {
    uint64_t key = 0;
    std::memcpy(&key, keys + index * call.key_bytes, call.key_bytes);
    order.emplace(key >> call.begin_bit << (64 - call.end_bit + call.begin_bit), index);
  }
  for (const auto& [key, index] : order) {
    std::memcpy(static_cast<char*>(call.sorted_keys) + begin * call.key_bytes,
                keys + index * call.key_bytes, call.key_bytes);
    call.sorted_places[begin++] = call.places[index];
  }
}

}  // namespace

std::function<cudaError_t(const RadixCall&)>& on_radix_sort() {
  static std::function<cudaError_t(const RadixCall&)> hook;
  return hook;
}

cudaError_t radix_sort(void* workspace, size_t& bytes, const RadixCall& call, CUstream stream) {
  const size_t needed = call.count * (call.key_bytes + sizeof(uint32_t));
  if (workspace == nullptr) {
    bytes = needed;
    return cudaSuccess;
  }
  if (bytes < needed) return cudaErrorInvalidValue;
  if (on_radix_sort() && last_status == cudaSuccess) last_status = on_radix_sort()(call);
  if (last_status != cudaSuccess) return last_status;
  const bool is_queued = enqueue(stream, [=] {
    std::memset(workspace, 0x5a, needed);
    for (const auto& [begin, end] : call.segments) sort_segment(call, begin, end);
  });
  return is_queued ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

}  // namespace fake_cuda

cudaError_t cudaGetLastError() { return std::exchange(fake_cuda::last_status, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t /*status*/) { return "fake error"; }
