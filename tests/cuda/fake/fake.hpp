// Stand-ins for NVIDIA's driver and libraries, so that the plugin's host code runs with no GPU. The
// driver has two devices whose memory is the host's. It takes kernels, and never runs them. The
// libraries compute on the host.
//
// FAKE_CUDA_VERSION and FAKE_CUDA_INIT_STATUS set what starting it gives. FAKE_CUDA_LAZY sets
// `is_lazy`.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <string_view>

namespace fake_cuda {

struct Launch {
  int device;
  int64_t blocks;
  int64_t block_size;
  const int64_t* arguments;
  std::string_view cubin;
};

struct State {
  std::function<void(const Launch&)> on_launch;
  // Work is done only when something waits for it, so a missing wait gives a wrong value.
  bool is_lazy = false;
  int64_t free_bytes = int64_t{1} << 30;
  int live_objects = 0;  // Buffers, pinned memory, streams, events and graphs.
  int waits = 0;         // Of the host, for a stream or an event.
  int context_switches = 0;
  int blas_calls = 0;
  uint32_t dnn_notes = 0;  // A bit for each numerical note of the last cuDNN plan's engine.
};

State& state();

// For the libraries. False if the stream is gone, or isn't of the current context.
bool enqueue(CUstream stream, std::function<void()> work);
CUcontext current_context();
bool is_capturing(CUstream stream);

}  // namespace fake_cuda
