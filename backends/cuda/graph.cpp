#include "graph.hpp"

namespace tenon::cuda {

// In the relaxed mode, this thread and others may still allocate and load kernels.
Graph::Graph(Stream& stream)
    : Queue(stream.device(), stream.failure()),
      stream_(stream),
      capturing_(device().capture_mutex()) {
  driver().cuStreamBeginCapture(handle(), CU_STREAM_CAPTURE_MODE_RELAXED);
}

// A queued launch still needs the scratch memory, and the plans' kernels.
Graph::~Graph() {
  clean_up([this] {
    if (capturing_) end_capture();
    if (executable_) driver().cuStreamSynchronize(stream_.handle());
  });
}

// The capture ends even if this fails.
Graph::Captured Graph::end_capture() {
  CUgraph graph = nullptr;
  const CUresult status = driver().cuStreamEndCapture.unchecked(handle(), &graph);
  Captured captured(graph);
  library_locks_.clear();
  capturing_.unlock();
  close();
  check(status, "cuStreamEndCapture");
  return captured;
}

void Graph::finish() {
  const Captured captured = end_capture();
  executable_ =
      create<decltype(executable_)>(driver().cuGraphInstantiateWithFlags, captured.get(), 0);
  has_checks_ = take_checks();
}

void Graph::launch() {
  driver().cuGraphLaunch(executable_.get(), stream_.handle());
  if (has_checks_) stream_.note_checks();
}

// The nodes run in order, so a later one may have an earlier one's memory.
CUdeviceptr Graph::take_scratch(size_t bytes) {
  auto block = std::ranges::find_if(
      scratch_, [&](const Block& held) { return !held.is_taken && held.bytes >= bytes; });
  if (block == scratch_.end()) block = scratch_.insert(block, {device().allocate(bytes), bytes});
  block->is_taken = true;
  return address_of(block->buffer.get());
}

void Graph::return_scratch(CUdeviceptr address) {
  for (Block& block : scratch_) block.is_taken &= address_of(block.buffer.get()) != address;
}

}  // namespace tenon::cuda
