// Changes the order of temporaries' axes in memory. Convolutions are fastest on channels-last data,
// so their neighbours are made to use it too.
#include <algorithm>
#include <deque>
#include <map>

#include "graph.h"
#include "index_map.h"

namespace tenon::graph {
namespace {

// With fewer, as a picture has, the maps that make a convolution's input are faster along its
// lines.
constexpr int64_t kLeastChannels = 4;

Shape channels_last_strides(Ints sizes) {
  Shape order{0};
  for (int64_t axis = 2; axis < sizes.ssize(); ++axis) order.push_back(axis);
  order.push_back(1);
  return strides_in_order(sizes, order);
}

// Rewrites a node's accesses to the buffer that `before` and `after` both cover.
bool restride(Task& task, const Operand& before, const Operand& after) {
  const std::optional<Space> space = Space::of(before.sizes, before, after);
  const bool may_split = task.primitive == TENON_MAP || task.primitive == TENON_REDUCE;
  for (size_t i = 0; i < task.operands.size(); ++i) {
    if (task.operands[i].storage != before.storage) continue;
    const auto walk = space && task.operands[i].dtype == before.dtype
                          ? space->follow(task, i, may_split)
                          : std::nullopt;
    if (!walk) return false;
    Operand& operand = task.operands[i];
    const Operand moved = space->along(*walk, operand.sizes, after);
    operand.offset = moved.offset;
    for (size_t axis = 0; axis < operand.sizes.size(); ++axis) {
      if (walk->axis[axis] >= 0) operand.strides[axis] = moved.strides[axis];
    }
    if (operand.stride_parameter >= 0) {
      int64_t* parameter = &task.parameters[operand.stride_parameter];
      for (const int64_t stride : Ints(operand.strides).from(task.sizes.size()))
        *parameter++ = stride;
    }
    if (task.primitive == TENON_MATMUL &&
        !is_dense(Ints(operand.sizes).last(2), Ints(operand.strides).last(2))) {
      return false;
    }
  }
  return true;
}

// All of a buffer's users change, or none. Returns their places.
std::vector<size_t> reorder(Graph& graph, const Operand& image, Ints strides) {
  Operand after = image;
  after.strides = Shape(strides);
  const Buffer& buffer = graph.buffer(image);
  std::map<size_t, Task> changed;
  for (const std::vector<size_t>* users : {&buffer.writers, &buffer.readers}) {
    for (const size_t place : *users) {
      const Node& node = graph.nodes[place];
      const auto [entry, is_new] = changed.try_emplace(place, node.task);
      if (is_new && (node.is_opaque() || !restride(entry->second, image, after))) return {};
    }
  }
  std::vector<size_t> places;
  for (auto& [place, task] : changed) {
    graph.nodes[place].task = std::move(task);
    places.push_back(place);
  }
  return places;
}

bool is_map(const Node& node) { return !node.is_opaque() && node.task.primitive == TENON_MAP; }

// A map's one read of the storage, and the strides that would put it in the order of the output.
// Nothing unless it is of the whole storage, and isn't contiguous along the output's fastest axis.
std::optional<std::pair<Operand, Shape>> crossing_read(const Node& node,
                                                       const StorageBody* storage) {
  const auto& operands = node.task.operands;
  if (!is_map(node) || std::ranges::count(operands, storage, &Operand::storage) != 1) return {};
  const Operand& read = *std::ranges::find(operands, storage, &Operand::storage);
  const Operand& output = operands.back();
  if (!covers_storage(read) || read.sizes.size() != output.sizes.size()) return {};
  for (size_t axis = 0; axis < read.sizes.size(); ++axis) {
    if (read.sizes[axis] > 1 && output.strides[axis] == 1 && read.strides[axis] != 1) {
      return std::pair(read, strides_in_order(read.sizes, axes_by_stride(output.strides)));
    }
  }
  return {};
}

}  // namespace

void follow_readers(Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!is_map(node) || node.task.output_count != 1) continue;
    const StorageBody* storage = node.task.operands.back().storage;
    const Buffer& buffer = graph.buffers.at(storage);
    if (buffer.role != Buffer::Temporary || buffer.writers.size() != 1 || buffer.readers.size() < 2)
      continue;
    const auto first = crossing_read(graph.nodes[buffer.readers[0]], storage);
    const auto agrees = [&](size_t place) {
      const auto other = crossing_read(graph.nodes[place], storage);
      return other && same_access(other->first, first->first) &&
             other->second == Ints(first->second);
    };
    if (first && std::ranges::all_of(buffer.readers, agrees))
      reorder(graph, first->first, first->second);
  }
}

void choose_layouts(Graph& graph, const StorageSet& fixed) {
  std::deque<Operand> pending;
  StorageSet seen = fixed;
  const auto consider = [&](const Operand& operand) {
    if (graph.buffer(operand).role == Buffer::Temporary && covers_storage(operand) &&
        seen.insert(operand.storage).second) {
      pending.push_back(operand);
    }
  };
  for (const Node& node : graph.nodes) {
    if (node.is_opaque() || !node.task.is_convolution()) continue;
    const auto& operands = node.task.operands;
    if (operands[0].sizes[1] >= kLeastChannels) consider(operands[0]);
    consider(node.task.primitive == TENON_CONVOLUTION_WEIGHT_GRADIENT ? operands[1]
                                                                      : operands.back());
  }
  for (; !pending.empty(); pending.pop_front()) {
    const Operand& image = pending.front();
    for (const size_t place : reorder(graph, image, channels_last_strides(image.sizes))) {
      // The order spreads through formulas that have the image's axes.
      const Task& task = graph.nodes[place].task;
      if (task.primitive > TENON_REDUCE || task.sizes.size() != image.sizes.size() ||
          task.sizes[1] != image.sizes[1]) {
        continue;
      }
      each_operand(graph.nodes[place],
                   [&](const Operand& operand, size_t /*number*/) { consider(operand); });
    }
  }
}

}  // namespace tenon::graph
