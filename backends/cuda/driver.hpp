// Calling the CUDA driver. Every call through `driver()` throws if it fails.
#pragma once

#include <cuda.h>

#include "library.hpp"

namespace tenon::cuda {

template <>
void check(CUresult status, const char* call);

struct Driver {
  const Library& library;
  TENON_CUDA_IMPORT(cuCtxGetCurrent);
  TENON_CUDA_IMPORT(cuCtxPopCurrent);
  TENON_CUDA_IMPORT(cuCtxPushCurrent);
  TENON_CUDA_IMPORT(cuCtxSetCurrent);
  TENON_CUDA_IMPORT(cuCtxSynchronize);
  TENON_CUDA_IMPORT(cuDeviceGet);
  TENON_CUDA_IMPORT(cuDeviceGetAttribute);
  TENON_CUDA_IMPORT(cuDeviceGetCount);
  TENON_CUDA_IMPORT(cuDeviceGetName);
  TENON_CUDA_IMPORT(cuDevicePrimaryCtxRetain);
  TENON_CUDA_IMPORT(cuDeviceTotalMem);
  TENON_CUDA_IMPORT(cuEventCreate);
  TENON_CUDA_IMPORT(cuEventDestroy);
  TENON_CUDA_IMPORT(cuEventElapsedTime);
  TENON_CUDA_IMPORT(cuEventQuery);
  TENON_CUDA_IMPORT(cuEventRecord);
  TENON_CUDA_IMPORT(cuEventSynchronize);
  TENON_CUDA_IMPORT(cuGraphDestroy);
  TENON_CUDA_IMPORT(cuGraphExecDestroy);
  TENON_CUDA_IMPORT(cuGraphInstantiateWithFlags);
  TENON_CUDA_IMPORT(cuGraphLaunch);
  TENON_CUDA_IMPORT(cuLaunchKernel);
  TENON_CUDA_IMPORT(cuMemAlloc);
  TENON_CUDA_IMPORT(cuMemAllocFromPoolAsync);
  TENON_CUDA_IMPORT(cuMemFree);
  TENON_CUDA_IMPORT(cuMemFreeAsync);
  TENON_CUDA_IMPORT(cuMemFreeHost);
  TENON_CUDA_IMPORT(cuMemHostAlloc);
  TENON_CUDA_IMPORT(cuMemPoolCreate);
  TENON_CUDA_IMPORT(cuMemPoolSetAttribute);
  TENON_CUDA_IMPORT(cuMemcpyDtoDAsync);
  TENON_CUDA_IMPORT(cuMemcpyDtoHAsync);
  TENON_CUDA_IMPORT(cuMemcpyHtoDAsync);
  TENON_CUDA_IMPORT(cuMemsetD2D32Async);
  TENON_CUDA_IMPORT(cuMemsetD32Async);
  TENON_CUDA_IMPORT(cuModuleGetFunction);
  TENON_CUDA_IMPORT(cuModuleLoadData);
  TENON_CUDA_IMPORT(cuStreamBeginCapture);
  TENON_CUDA_IMPORT(cuStreamCreate);
  TENON_CUDA_IMPORT(cuStreamDestroy);
  TENON_CUDA_IMPORT(cuStreamEndCapture);
  TENON_CUDA_IMPORT(cuStreamSynchronize);
  TENON_CUDA_IMPORT(cuStreamWaitEvent);
};

// Starts the driver. Fails, saying why, if it is absent or too old, if it has no device, and in a
// child that was forked after it started.
const Driver& driver();

// False in such a child, where nothing of the driver's or its libraries' may be touched.
bool driver_is_usable();

// A buffer's handle is its address on the device.
inline CUdeviceptr address_of(const void* buffer) { return reinterpret_cast<CUdeviceptr>(buffer); }

inline void* handle_of(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

struct FreeBuffer {
  void operator()(void* buffer) const {
    clean_up([&] { driver().cuMemFree(address_of(buffer)); });
  }
};
using Buffer = std::unique_ptr<void, FreeBuffer>;

}  // namespace tenon::cuda
