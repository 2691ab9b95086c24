// A batch of large images is too much for the host's caches, so a few samples at a time go through
// several layers.
#include <algorithm>

#include "graph.h"

namespace tenon::graph {
namespace {

constexpr int64_t kMostSlices = 64;  // Each has nodes of its own.

// What one node's operands may total, for the next node to find them in a cache.
int64_t cached_bytes() { return int64_t{std::max(thread_count(), 2)} << 22; }

int64_t bytes_of(const Operand& operand) {
  return element_count(operand.sizes) * item_size(operand.dtype);
}

bool is_batched(const Task& task, size_t operand) {
  return task.operands[operand].sizes[0] > 1 && !(task.is_convolution() && operand == 1);
}

int64_t batched_bytes(const Node& node) {
  int64_t bytes = 0;
  each_operand(node, [&](const Operand& operand, size_t i) {
    if (is_batched(node.task, i)) bytes += bytes_of(operand);
  });
  return bytes;
}

// The size of its first axis, if slices along that may run apart and reread little. Otherwise 0.
int64_t batch_of(const Node& node) {
  const Task& task = node.task;
  if (node.is_opaque() || !node.is_pure() || !task.device.is_cpu() || task.sizes.empty() ||
      task.sizes[0] < 2) {
    return 0;
  }
  const bool may_slice = task.primitive == TENON_CONVOLUTION
                             ? bytes_of(task.operands[1]) <= batched_bytes(node) / task.sizes[0]
                             : task.primitive <= TENON_REDUCE && !has_axis(task.row, 0);
  return may_slice ? task.sizes[0] : 0;
}

// Whether each sample keeps to its own equal share of the storage.
bool keeps_to_shares(const Operand& operand, int64_t batch) {
  const int64_t share = operand.strides[0];
  return operand.sizes[0] == batch &&
         share * batch * item_size(operand.dtype) == operand.storage->bytes() &&
         operand.offset + extent(Ints(operand.sizes).from(1), Ints(operand.strides).from(1)) <=
             share;
}

// Where the nodes from `begin` on stop being independent from one sample to another.
size_t end_of_run(Graph& graph, size_t begin) {
  const int64_t batch = batch_of(graph.nodes[begin]);
  StorageSet written;
  StorageSet mixed;
  size_t end = begin;
  for (; batch != 0 && end < graph.nodes.size() && batch_of(graph.nodes[end]) == batch; ++end) {
    const Node& node = graph.nodes[end];
    bool fits = true;
    each_operand(node, [&](const Operand& operand, size_t i) {
      if (node.writes(i)) written.insert(operand.storage);
      if (!is_batched(node.task, i) || !keeps_to_shares(operand, batch))
        mixed.insert(operand.storage);
      fits = fits && (!written.contains(operand.storage) ||
                      (graph.buffer(operand).is_internal() && !mixed.contains(operand.storage)));
    });
    if (!fits) break;
  }
  return end;
}

// Nothing if a plugin declines a slice. A temporary that only these nodes use is a slice's own.
std::vector<Node> sliced(Graph& graph, size_t begin, size_t end, int64_t samples) {
  const int64_t batch = graph.nodes[begin].task.sizes[0];
  const auto is_inside = [&](const std::vector<size_t>& users) {
    return !users.empty() && users.front() >= begin && users.back() < end;
  };
  std::vector<Node> nodes;
  for (int64_t first = 0; first < batch; first += samples) {
    const int64_t count = std::min(samples, batch - first);
    std::unordered_map<const StorageBody*, StorageBody*> own;
    for (size_t place = begin; place < end; ++place) {
      Task& task = nodes.emplace_back(graph.nodes[place]).task;
      task.sizes[0] = count;
      for (size_t i = 0; i < task.operands.size(); ++i) {
        if (!is_batched(task, i)) continue;
        Operand& operand = task.operands[i];
        operand.sizes[0] = count;
        const Buffer* buffer = operand.storage != nullptr ? &graph.buffer(operand) : nullptr;
        if (buffer == nullptr || buffer->role != Buffer::Temporary || !is_inside(buffer->writers) ||
            !is_inside(buffer->readers)) {
          operand.offset += first * operand.strides[0];
          continue;
        }
        StorageBody*& storage = own[operand.storage];
        if (storage == nullptr) {
          storage = graph.add_temporary(operand.storage->bytes() / batch * count, task.device);
        }
        operand.storage = storage;
      }
      if (!is_accepted(task)) return {};
    }
  }
  return nodes;
}

}  // namespace

void slice_batches(Graph& graph) {
  std::vector<Node> nodes;
  for (size_t begin = 0; begin < graph.nodes.size();) {
    // The run is cut after its last large convolution.
    const size_t limit = end_of_run(graph, begin);
    size_t end = begin;
    int64_t largest = 0;
    for (size_t place = begin; place < limit; ++place) {
      const Node& node = graph.nodes[place];
      if (!node.task.is_convolution() || batched_bytes(node) <= cached_bytes()) continue;
      largest = std::max(largest, batched_bytes(node));
      end = place + 1;
    }
    std::vector<Node> slices;
    if (end > begin + 1) {
      const int64_t batch = graph.nodes[begin].task.sizes[0];
      slices = sliced(graph, begin, end,
                      std::max(cached_bytes() / (largest / batch), (batch - 1) / kMostSlices + 1));
    }
    if (!slices.empty()) begin = end;
    std::ranges::move(slices, std::back_inserter(nodes));
    for (const size_t next = std::max(limit, begin + (slices.empty() ? 1 : 0)); begin < next;
         ++begin) {
      nodes.push_back(std::move(graph.nodes[begin]));
    }
  }
  graph.nodes = std::move(nodes);
  graph.index();
}

}  // namespace tenon::graph
