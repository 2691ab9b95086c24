// What a function did, as a list of primitives over buffers, and the passes that improve it.
#pragma once

#include <tenon/operator.h>
#include <tenon/recorder.h>
#include <tenon/task.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <unordered_map>
#include <unordered_set>

namespace tenon::graph {

struct Buffer {
  enum Role : uint8_t {
    Argument,  // Stands for an argument's storage.
    Captured,  // Was there before the recording, and may change between replays.
    Constant,
    Result,     // Allocated anew for each replay.
    Temporary,  // Nothing outside sees it, so its layout and place are ours to choose.
  };

  bool is_internal() const { return role >= Result; }

  Role role;
  Storage storage;      // A placeholder unless it is captured or constant.
  bool folded = false;  // A constant that this graph computed, and alone holds.
  // Places in `Graph::nodes`, in order, as of the last `Graph::index`.
  std::vector<size_t> writers;
  std::vector<size_t> readers;
};

struct Node {
  bool is_opaque() const { return static_cast<bool>(opaque); }
  // Whether only its outputs tell that it ran, and they depend on its inputs alone.
  bool is_pure() const { return task.random_parameter < 0 && !random; }
  bool writes(size_t operand) const {
    return is_opaque() ? written[operand] : operand >= task.first_output();
  }
  // A scatter or a plugin's kernel may keep some of what was in its outputs.
  bool reads(size_t operand) const {
    return !writes(operand) || is_opaque() || task.primitive == TENON_SCATTER;
  }

  // An opaque node uses only the operands, which may then have any dtype.
  Task task;
  std::function<void(Tensors)> opaque;
  std::vector<bool> written;
  bool random = false;
  bool capturable = false;       // Of an opaque node.
  const Operator* op = nullptr;  // For messages.
  bool removed = false;
};

using StorageSet = std::unordered_set<const StorageBody*>;

// A buffer is known by its storage's address, which is what operands hold.
struct Graph {
  Buffer& buffer(const Operand& operand) { return buffers.at(operand.storage); }
  Buffer& add_buffer(Buffer::Role role, Storage storage);
  StorageBody* add_temporary(int64_t bytes, Device device) {
    return add_buffer(Buffer::Temporary, StorageBody::placeholder(bytes, device)).storage.get();
  }
  // Drops removed nodes and unused buffers, and lists each buffer's writers and readers.
  void index();

  std::vector<Node> nodes;
  std::unordered_map<const StorageBody*, Buffer> buffers;
};

// Calls `visit(operand, number)` for those that are in memory.
template <class SomeNode, class Visit>
void each_operand(SomeNode& node, const Visit& visit) {
  for (size_t i = 0; i < node.task.operands.size(); ++i) {
    if (node.task.operands[i].storage != nullptr) visit(node.task.operands[i], i);
  }
}

// Whether it reaches each element of its storage exactly once, with no indexed axes.
bool covers_storage(const Operand& operand);

// Runs a node whose operands are all real.
void run(const Node& node, Task& task);

// What a graph's placeholders stand for in one replay.
struct Memory {
  // Allocates for a placeholder that isn't bound yet.
  StorageBody* of(StorageBody* storage);
  void run(const Node& node);

  boost::unordered_flat_map<const StorageBody*, Storage> bound;
};

// Runs the function with its work recorded into the graph, which already has its arguments'
// buffers.
std::vector<Boxed> record(Graph& graph, const std::function<std::vector<Boxed>()>& function);

// The passes, in the order that they run. Each leaves the graph indexed.

// Gives each whole overwrite a buffer of its own, so that in-place operators fuse like any others.
void separate_versions(Graph& graph);
// Removes the nodes and outputs that nothing depends on.
void remove_unused(Graph& graph);
// Transposes a map's result once, as it is written, where several maps would each do so.
void follow_readers(Graph& graph);
// Computes now whatever depends only on constants.
void fold_constants(Graph& graph);
// Gives a convolution the padding that was written around its input.
void absorb_padding(Graph& graph);
// Makes the temporaries around convolutions channels-last, but for those that are `fixed`.
void choose_layouts(Graph& graph, const StorageSet& fixed);
void fuse(Graph& graph);
// On the host, takes a large batch through neighbouring convolutions a few samples at a time.
void slice_batches(Graph& graph);
// Moves the temporaries into one for each device, sharing space among those never alive together.
void plan_memory(Graph& graph);

}  // namespace tenon::graph
