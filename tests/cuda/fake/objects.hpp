// What the parts of the driver share.
#pragma once

#include <mutex>

#include "fake.hpp"

struct CUctx_st {
  int device;
};

namespace fake_cuda {

// Any thread may call the driver, so whatever touches shared state holds this.
std::unique_lock<std::recursive_mutex> lock_driver();

bool is_pinned(const void* host, size_t bytes);
CUcontext context_of(CUstream stream);

inline CUresult require_context() {
  return current_context() != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

template <class Object>
CUresult create(Object** object) {
  const auto lock = lock_driver();
  *object = new Object{current_context()};
  ++state().live_objects;
  return require_context();
}

template <class Object>
CUresult destroy(Object* object) {
  const auto lock = lock_driver();
  delete object;
  --state().live_objects;
  return CUDA_SUCCESS;
}

inline void* memory(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace fake_cuda
