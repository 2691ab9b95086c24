#include "capture.h"

#include <tenon/device_state.h>
#include <tenon/log.h>

#include <algorithm>

namespace tenon::graph {
namespace {

constexpr size_t kLeastNodes = 3;  // Launching a graph costs about as much as this many kernels.
constexpr int64_t kMostCopiedBytes = 1 << 20;
constexpr int kMostTrustingCuts = 4;  // After these, every argument and result is taken to move.

std::optional<Device> device_of(const Node& node) {
  if (!node.is_opaque()) return node.task.device;
  if (node.capturable) return node.task.operands[0].storage->device();
  return std::nullopt;
}

bool is_worth_copying(const Buffer& buffer) {
  const StorageBody& storage = *buffer.storage;
  return buffer.role == Buffer::Argument && buffer.writers.empty() && buffer.readers.size() > 1 &&
         storage.bytes() <= kMostCopiedBytes && !storage.is_constant() &&
         device_state(storage.device()).api.copy != nullptr;
}

}  // namespace

std::optional<Device> Capture::device_for(const Graph& graph) {
  if (graph.nodes.size() < kLeastNodes) return std::nullopt;
  for (const Node& node : graph.nodes) {
    const std::optional<Device> device = device_of(node);
    if (device && device_state(*device).api.begin_graph != nullptr) return device;
  }
  return std::nullopt;
}

Capture::Capture(const Graph& graph, Stream stream) : graph_(graph), stream_(std::move(stream)) {
  for (const auto& [storage, buffer] : graph.buffers) {
    if (storage->device() != stream_.device() || buffer.role == Buffer::Constant) continue;
    if (buffer.role == Buffer::Temporary) {
      workspace_.of(buffer.storage.get());
    } else if (!buffer.readers.empty() || !buffer.writers.empty()) {
      externals_.push_back({&buffer});
    }
  }
}

int64_t Capture::bytes() const {
  int64_t bytes = 0;
  for (const auto& [placeholder, storage] : workspace_.bound) bytes += storage->bytes();
  for (const External& external : externals_) bytes += external.copy ? external.copy->bytes() : 0;
  for (const Run& run : runs_) bytes += run.graph ? run.graph->scratch_bytes() : 0;
  return bytes;
}

// Whether any has moved for the first time.
bool Capture::note_addresses(Memory& memory) {
  bool moved = false;
  for (External& external : externals_) {
    StorageBody& storage = *memory.of(external.buffer->storage.get());
    storage.use_on_current_stream();
    if (replays_ > 0 && !external.moves && storage.buffer() != external.address) {
      moved = external.moves = true;
    }
    external.address = storage.buffer();
  }
  return moved;
}

void Capture::cut_into_runs() {
  runs_.clear();
  std::vector<bool> fixed(graph_.nodes.size());
  for (size_t place = 0; place < fixed.size(); ++place) {
    const Node& node = graph_.nodes[place];
    fixed[place] = device_of(node) == stream_.device() && node.is_pure() &&
                   (node.is_opaque() || is_capturable(node.task));
  }
  for (External& external : externals_) {
    const Buffer& buffer = *external.buffer;
    external.moves |= cuts_ >= kMostTrustingCuts && buffer.role != Buffer::Captured;
    if (!external.moves || external.copy) continue;
    if (is_worth_copying(buffer)) {
      external.copy = StorageBody::allocate(buffer.storage->bytes(), stream_.device());
      continue;
    }
    for (const size_t place : buffer.readers) fixed[place] = false;
    for (const size_t place : buffer.writers) fixed[place] = false;
  }
  for (size_t first = 0, last = 0; first < fixed.size(); first = last) {
    while (last < fixed.size() && fixed[last] == fixed[first]) ++last;
    runs_.push_back({first, last, fixed[first] && last - first >= kLeastNodes});
  }
  ++cuts_;
}

void Capture::run_nodes(const Run& run, Memory& memory) const {
  for (size_t place = run.first; place < run.last; ++place) memory.run(graph_.nodes[place]);
}

void Capture::capture(Run& run, Memory& memory) const {
  run.wants_graph = false;
  try {
    run.graph = std::make_unique<DeviceGraph>(stream_, [&] { run_nodes(run, memory); });
    log_message(LogLevel::Info, "captured {} nodes as a graph on {}", run.last - run.first,
                stream_.device());
  } catch (const Error& error) {
    run.wants_graph = error.status() == TENON_ERROR_OUT_OF_MEMORY;  // That may pass.
    log_message(LogLevel::Info, "nodes run singly, as their capture failed: {}", error.what());
  }
}

void Capture::replay(Memory& memory) {
  if (note_addresses(memory)) runs_.clear();
  Memory used = memory;
  used.bound.insert(workspace_.bound.begin(), workspace_.bound.end());
  // The first replay shows where things are, and has plans do what they do only once.
  if (replays_++ == 0) {
    run_nodes({0, graph_.nodes.size(), false}, used);
  } else if (runs_.empty()) {
    cut_into_runs();
  }

  for (const External& external : externals_) {
    StorageBody* storage = external.buffer->storage.get();
    if (!external.buffer->writers.empty()) memory.of(storage)->note_write();
    if (!external.copy) continue;
    copy_bytes(*external.copy, 0, *memory.of(storage), 0, storage->bytes());
    used.bound[storage] = external.copy;
  }
  for (Run& run : runs_) {
    if (run.wants_graph) capture(run, used);
    run.graph ? run.graph->launch() : run_nodes(run, used);
  }
  memory.bound.merge(used.bound);  // For results on other devices.
}

}  // namespace tenon::graph
