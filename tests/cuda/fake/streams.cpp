// Streams, events, copies and graphs.
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "objects.hpp"

using Work = std::function<void()>;

struct Backlog {
  void run_until(int64_t count) {
    while (done < count) {
      const Work next = std::move(work.front());
      work.pop_front();
      ++done;
      next();
    }
  }
  int64_t queued() const { return done + std::ssize(work); }

  std::deque<Work> work;
  int64_t done = 0;
};

struct CUgraph_st {
  CUcontext context;
  std::vector<Work> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {
  CUcontext context;
  std::shared_ptr<Backlog> backlog = std::make_shared<Backlog>();
  std::optional<CUgraph_st> capture;
  bool is_capture_spoilt = false;
};
struct CUevent_st {
  CUcontext context;
  bool is_timed = false;
  std::shared_ptr<Backlog> backlog;
  int64_t place = 0;
};

namespace fake_cuda {
namespace {

std::set<CUstream>& streams() {
  static auto* const all = new std::set<CUstream>;
  return *all;
}

// Null unless it is live, and of the current context.
CUstream find(CUstream stream) {
  const auto lock = lock_driver();
  static auto* const legacy = new std::map<CUcontext, CUstream>;
  if (stream == nullptr || stream == CU_STREAM_LEGACY) {
    stream = (*legacy)[current_context()];
    if (stream == nullptr)
      stream = (*legacy)[current_context()] = new CUstream_st{current_context()};
    streams().insert(stream);
  }
  return streams().contains(stream) && stream->context == current_context() ? stream : nullptr;
}

CUresult queue(CUstream stream, Work work) {
  return enqueue(stream, std::move(work)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult wait_for(CUstream_st& stream) {
  const auto lock = lock_driver();
  if (stream.capture) {
    stream.is_capture_spoilt = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  ++state().waits;
  stream.backlog->run_until(stream.backlog->queued());
  return CUDA_SUCCESS;
}

// With pageable memory, the driver may wait for the stream.
CUresult copy_with_host(void* to, const void* from, size_t bytes, const void* host,
                        CUstream stream) {
  const CUresult status = queue(stream, [=] { std::memcpy(to, from, bytes); });
  return status != CUDA_SUCCESS || is_pinned(host, bytes) ? status : wait_for(*find(stream));
}

}  // namespace

bool is_capturing(CUstream stream) { return find(stream) != nullptr && find(stream)->capture; }

bool enqueue(CUstream stream, Work work) {
  const auto lock = lock_driver();
  stream = find(stream);
  if (stream == nullptr) return false;
  if (stream->capture) {
    stream->capture->nodes.push_back(std::move(work));
    return true;
  }
  stream->backlog->work.push_back(std::move(work));
  if (!state().is_lazy) stream->backlog->run_until(stream->backlog->queued());
  return true;
}

CUcontext context_of(CUstream stream) { return stream->context; }

}  // namespace fake_cuda

using namespace fake_cuda;

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  const auto lock = lock_driver();
  const CUresult status = create(stream);
  streams().insert(*stream);
  return status;
}

CUresult cuStreamDestroy(CUstream stream) {
  const auto lock = lock_driver();
  if (stream->capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  stream->backlog->run_until(stream->backlog->queued());
  streams().erase(stream);
  return destroy(stream);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return find(stream) != nullptr ? wait_for(*find(stream)) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuCtxSynchronize() {
  const auto lock = lock_driver();
  for (CUstream stream : streams()) {
    if (stream->context != current_context()) continue;
    if (const CUresult status = wait_for(*stream); status != CUDA_SUCCESS) return status;
  }
  return require_context();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  if (is_capturing(stream)) return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
  return queue(stream, [other = event->backlog, place = event->place] { other->run_until(place); });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  const CUresult status = create(event);
  (*event)->is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
  return status;
}

CUresult cuEventDestroy(CUevent event) { return destroy(event); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const auto lock = lock_driver();
  stream = find(stream);
  if (stream == nullptr || event->context != stream->context) return CUDA_ERROR_INVALID_HANDLE;
  event->backlog = stream->backlog;
  event->place = stream->backlog->queued();
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  const auto lock = lock_driver();
  return event->backlog->done >= event->place ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  const auto lock = lock_driver();
  if (cuEventQuery(event) != CUDA_SUCCESS) ++state().waits;
  event->backlog->run_until(event->place);
  return CUDA_SUCCESS;
}

// Each piece of work takes a millisecond.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  if (!start->is_timed || !end->is_timed) return CUDA_ERROR_INVALID_HANDLE;
  *milliseconds = static_cast<float>(end->place - start->place);
  return cuEventQuery(start) != CUDA_SUCCESS ? CUDA_ERROR_NOT_READY : cuEventQuery(end);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy_with_host(memory(to), from, bytes, from, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_with_host(to, memory(from), bytes, to, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return queue(stream, [=] { std::memcpy(memory(to), memory(from), bytes); });
}

CUresult cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                            size_t height, CUstream stream) {
  if (to % 4 != 0 || pitch % 4 != 0 || pitch < 4 * width) return CUDA_ERROR_INVALID_VALUE;
  return queue(stream, [=] {
    for (size_t row = 0; row < height; ++row) {
      std::fill_n(static_cast<unsigned*>(memory(to + row * pitch)), width, value);
    }
  });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return cuMemsetD2D32Async(to, 4 * count, value, count, 1, stream);
}

// The other modes forbid allocating.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  if (find(stream) != stream || stream->capture || mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  stream->capture = {stream->context};
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  if (!stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  const CUgraph_st captured = *stream->capture;
  stream->capture.reset();
  if (stream->is_capture_spoilt) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  const CUresult status = create(graph);
  **graph = captured;
  return status;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  const auto lock = lock_driver();
  *executable = new CUgraphExec_st{*graph};
  ++state().live_objects;
  return require_context();
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  if (executable->context != current_context()) return CUDA_ERROR_INVALID_VALUE;
  return queue(stream, [nodes = executable->nodes] {
    for (const Work& node : nodes) node();
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(graph); }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return destroy(executable); }
