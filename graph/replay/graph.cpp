#include "graph.h"

#include <tenon/own_elements.h>
#include <tenon/thread_state.h>

namespace tenon::graph {
namespace {

class GraphRecorder final : public Recorder {
 public:
  explicit GraphRecorder(Graph& graph) : graph_(graph) {}

  void record(const Task& task) override { add({.task = task}); }

  void record(OpaqueWork work) override {
    Node node{.opaque = std::move(work.run),
              .written = std::move(work.written),
              .random = work.random,
              .capturable = work.capturable};
    for (const Tensor& tensor : work.tensors) {
      node.task.operands.push_back({tensor.storage().get(), tensor.dtype(), tensor.storage_offset(),
                                    tensor.sizes(), tensor.strides()});
    }
    add(std::move(node));
  }

  Buffer& meet(StorageBody* storage) {
    const auto known = graph_.buffers.find(storage);
    if (known != graph_.buffers.end()) return known->second;
    const Buffer::Role existing = storage->is_constant() ? Buffer::Constant : Buffer::Captured;
    return graph_.add_buffer(storage->is_placeholder() ? Buffer::Temporary : existing,
                             Storage::share(storage));
  }

 private:
  void add(Node node) {
    node.op = this_thread.current_operator;
    each_operand(node, [&](const Operand& operand, size_t /*number*/) { meet(operand.storage); });
    graph_.nodes.push_back(std::move(node));
  }

  Graph& graph_;
};

}  // namespace

Buffer& Graph::add_buffer(Buffer::Role role, Storage storage) {
  const StorageBody* key = storage.get();
  return buffers.emplace(key, Buffer{role, std::move(storage)}).first->second;
}

void Graph::index() {
  std::erase_if(nodes, [](const Node& node) { return node.removed; });
  for (auto& [storage, buffer] : buffers) {
    buffer.writers.clear();
    buffer.readers.clear();
  }
  for (size_t place = 0; place < nodes.size(); ++place) {
    const auto note = [place](std::vector<size_t>& users) {
      if (users.empty() || users.back() != place) users.push_back(place);
    };
    each_operand(nodes[place], [&](const Operand& operand, size_t i) {
      if (nodes[place].writes(i)) note(buffer(operand).writers);
      if (nodes[place].reads(i)) note(buffer(operand).readers);
    });
  }
  std::erase_if(buffers, [](const auto& entry) {
    const Buffer& buffer = entry.second;
    return buffer.role != Buffer::Argument && buffer.role != Buffer::Result &&
           buffer.writers.empty() && buffer.readers.empty();
  });
}

bool covers_storage(const Operand& operand) {
  return operand.stride_parameter < 0 && operand.offset == 0 &&
         is_dense(operand.sizes, operand.strides) &&
         element_count(operand.sizes) * item_size(operand.dtype) == operand.storage->bytes();
}

void run(const Node& node, Task& task) {
  const ScopedValue named(this_thread.current_operator, node.op);
  try {
    if (!node.is_opaque()) return submit(task);
    SmallVector<Tensor, 6> tensors;
    for (const Operand& operand : task.operands) {
      tensors.push_back(Tensor::on_storage(Storage::share(operand.storage), operand.dtype,
                                           operand.sizes, operand.strides, operand.offset));
    }
    node.opaque(tensors);
  } catch (Error& error) {
    if (node.op != nullptr) error.add_context(node.op->name());
    throw;
  }
}

StorageBody* Memory::of(StorageBody* storage) {
  if (!storage->is_placeholder()) return storage;
  Storage& memory = bound[storage];
  if (!memory) memory = StorageBody::allocate(storage->bytes(), storage->device());
  return memory.get();
}

void Memory::run(const Node& node) {
  Task task = node.task;
  for (Operand& operand : task.operands) {
    if (operand.storage != nullptr) operand.storage = of(operand.storage);
  }
  graph::run(node, task);
}

std::vector<Boxed> record(Graph& graph, const std::function<std::vector<Boxed>()>& function) {
  GraphRecorder recorder(graph);
  const ScopedValue recording(this_thread.recorder, &recorder);
  std::vector<Boxed> results = function();
  for (const Boxed& result : results) {
    for (const Tensor& tensor : result.tensors()) {
      if (!tensor.defined()) continue;
      require_own_elements(tensor, "a recording's result");
      Buffer& buffer = recorder.meet(tensor.storage().get());
      if (buffer.role == Buffer::Temporary) buffer.role = Buffer::Result;
    }
  }
  graph.index();
  return results;
}

}  // namespace tenon::graph
