#include "recording.h"

#include <fmt/format.h>
#include <tenon/device_state.h>
#include <tenon/lazy_signs.h>
#include <tenon/log.h>
#include <tenon/providers.h>

#include <algorithm>

#include "capture.h"

namespace tenon::graph {
namespace {

// Two storages can borrow the same memory. Where buffers aren't addresses, each is its own range.
struct MemoryRange {
  MemoryRange(const StorageBody& storage, bool is_written)
      : device(storage.device().code()), written(is_written) {
    const bool is_address = has_addresses(storage.device());
    start = reinterpret_cast<uintptr_t>(is_address ? storage.buffer() : &storage);
    end = start + (is_address ? storage.bytes() : 1);
  }

  int32_t device;
  bool written;
  uintptr_t start, end;
};

bool any_written_overlaps(std::vector<MemoryRange>& ranges) {
  std::ranges::sort(ranges, {}, [](const auto& one) { return std::pair(one.device, one.start); });
  uintptr_t used_until = 0;
  uintptr_t written_until = 0;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const MemoryRange& range = ranges[i];
    if (i > 0 && range.device != ranges[i - 1].device) used_until = written_until = 0;
    if (range.start < (range.written ? used_until : written_until)) return true;
    used_until = std::max(used_until, range.end);
    if (range.written) written_until = std::max(written_until, range.end);
  }
  return false;
}

bool is_convolution(const Node& node) { return !node.is_opaque() && node.task.is_convolution(); }

// Only its operator knows a convolution's default, so one that plugins decline in a new layout goes
// back to the recorded one. Returns false if one is declined even then.
bool lay_out_and_fuse(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_convolution)) {
    fuse(graph);
    return true;
  }
  const Graph recorded = graph;
  for (StorageSet fixed;; graph = recorded) {
    choose_layouts(graph, fixed);
    fuse(graph);
    const size_t fixed_before = fixed.size();
    bool accepted = true;
    for (const Node& node : graph.nodes) {
      if (!is_convolution(node) || is_accepted(node.task)) continue;
      accepted = false;
      each_operand(
          node, [&](const Operand& operand, size_t /*number*/) { fixed.insert(operand.storage); });
    }
    if (fixed.size() == fixed_before) return accepted;
  }
}

void log_nodes(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const Task& task = node.task;
    log_message(LogLevel::Debug, "{} {}: {}, {} operands, {} instructions",
                node.is_opaque() ? "call" : primitive_name(task.primitive), task.sizes,
                node.op != nullptr ? node.op->name() : "", task.operands.size(),
                task.kernel != nullptr ? task.kernel->program().code.size() : 0);
  }
}

}  // namespace

Recording::Recording(const CompiledFunction::Function& function, Span<Value> arguments) {
  Bound placeholders;
  std::vector<Tensor> given;
  const auto stand_in = [&](const Tensor& tensor) {
    if (tensor.is_number()) return tensor;
    const StorageBody& real = *tensor.storage();
    Storage& storage = placeholders[&real];
    if (!storage) {
      storage =
          graph_.add_buffer(Buffer::Argument, StorageBody::placeholder(real.bytes(), real.device()))
              .storage;
      if (real.is_constant()) storage->make_constant();
    }
    given.push_back(tensor);
    return stand_ins_.emplace_back(same_view_of(storage, tensor));
  };
  std::vector<Boxed> stand_in_arguments;
  for (const Value& argument : arguments)
    stand_in_arguments.push_back(map_tensors(argument, stand_in));

  results_ = record(graph_, [&] { return function(as_values(stand_in_arguments)); });
  for (size_t i = 0; i < given.size(); ++i) {
    const Storage& storage = placeholders.at(given[i].storage().get());
    const Tensor& now = stand_ins_[i];
    stand_in_numbers_[now.handle()] = i;
    if (storage->bytes() != given[i].storage()->bytes() || now.strides() != given[i].strides() ||
        !same_elements(now, same_view_of(storage, given[i]))) {
      throw Unrecordable("a recording can't change the shape of its arguments");
    }
  }
  optimise();
}

Recording::~Recording() {
  if (capturing_device_) forget_captures(graph_);
}

void Recording::optimise() {
  recorded_nodes = std::ssize(graph_.nodes);
  for (const auto pass :
       {separate_versions, remove_unused, follow_readers, fold_constants, absorb_padding}) {
    pass(graph_);
  }
  runnable_ = lay_out_and_fuse(graph_);
  if (!runnable_) {
    log_message(LogLevel::Warning,
                "a function isn't replayed, since a convolution that was taken is declined once "
                "its weights are constant");
  }
  slice_batches(graph_);
  plan_memory(graph_);
  replayed_nodes = std::ssize(graph_.nodes);
  for (const auto& [storage, buffer] : graph_.buffers) {
    if (buffer.role == Buffer::Temporary) workspace_bytes += storage->bytes();
    if (buffer.folded) folded_bytes += storage->bytes();
    if (buffer.role <= Buffer::Captured) external_.push_back(&buffer);
  }
  capturing_device_ = Capture::device_for(graph_);
  log_message(LogLevel::Info, "recorded {} nodes, which became {} with {} bytes of workspace",
              recorded_nodes, replayed_nodes, workspace_bytes);
  log_nodes(graph_);
}

// The passes took distinct buffers to be distinct memory.
bool Recording::writes_to_an_alias(const Bound& bound) const {
  if (std::ranges::all_of(external_, [](const Buffer* one) { return one->writers.empty(); })) {
    return false;
  }
  std::vector<MemoryRange> ranges;
  ranges.reserve(external_.size());
  for (const Buffer* buffer : external_) {
    const Storage& real =
        buffer->role == Buffer::Argument ? bound.at(buffer->storage.get()) : buffer->storage;
    if (real->bytes() > 0) ranges.emplace_back(*real, !buffer->writers.empty());
  }
  return any_written_overlaps(ranges);
}

std::optional<std::vector<Boxed>> Recording::replay(Span<Value> arguments) const {
  Memory memory;
  std::vector<const Tensor*> given;
  each_tensor(arguments, [&](const Tensor& tensor) {
    memory.bound[stand_ins_[given.size()].storage().get()] = tensor.storage();
    given.push_back(&tensor);
  });
  if (!runnable_ || writes_to_an_alias(memory.bound)) return std::nullopt;
  // A usage scope counts each launch.
  if (capturing_device_ && this_thread.usage == nullptr) {
    replay_captured(graph_, *capturing_device_, memory);
  } else {
    for (const Node& node : graph_.nodes) memory.run(node);
  }

  std::vector<Boxed> results;
  results.reserve(results_.size());
  for (const Boxed& result : results_) {
    results.push_back(map_tensors(result, [&](const Tensor& tensor) {
      if (!tensor.storage()->is_placeholder()) return tensor;
      const auto argument = stand_in_numbers_.find(tensor.handle());
      if (argument != stand_in_numbers_.end()) return *given[argument->second];
      return same_view_of(Storage::share(memory.of(tensor.storage().get())), tensor);
    }));
  }
  return results;
}

}  // namespace tenon::graph
