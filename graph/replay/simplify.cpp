// The passes that take work out of a graph, and the one that makes way for them.
#include <tenon/thread_state.h>

#include <algorithm>
#include <unordered_set>

#include "graph.h"

namespace tenon::graph {
namespace {

void drop_outputs(Task& task, const StorageSet& needed) {
  const auto is_needed = [&](const Operand& output) { return needed.contains(output.storage); };
  if (std::all_of(task.operands.begin() + task.first_output(), task.operands.end(), is_needed))
    return;
  Builder builder;
  builder.program = task.kernel->program();
  Program& program = builder.program;
  for (size_t n = task.output_count; n-- > 0;) {
    const size_t operand = program.input_count + n;
    if (is_needed(task.operands[operand]) || task.output_count == 1) continue;
    // A tag and a count can only stand for the first outputs.
    if (n + 1 < task.output_count) program.tag.clear();
    program.stores.erase(program.stores.begin() + static_cast<ptrdiff_t>(n));
    program.operand_dtypes.erase(program.operand_dtypes.begin() + static_cast<ptrdiff_t>(operand));
    task.operands.erase(operand);
    --task.output_count;
  }
  task.kernel = &Kernel::intern(task.primitive, builder.finish());
}

// Keeping a large result that is cheap to make from little would waste memory and bandwidth.
bool expands(const Node& node) {
  constexpr int64_t kAlwaysKept = 1 << 20;
  int64_t read = 0;
  int64_t written = 0;
  each_operand(node, [&](const Operand& operand, size_t i) {
    (node.writes(i) ? written : read) += element_count(operand.sizes) * item_size(operand.dtype);
  });
  return written > kAlwaysKept && written > 4 * read;
}

// Starts from every temporary, and takes away those that any other node writes or reads too early.
std::vector<bool> foldable_nodes(Graph& graph) {
  StorageSet varying;
  for (const auto& [storage, buffer] : graph.buffers) {
    if (buffer.role != Buffer::Constant && buffer.role != Buffer::Temporary)
      varying.insert(storage);
  }
  std::vector<bool> foldable(graph.nodes.size(), true);
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t place = 0; place < graph.nodes.size(); ++place) {
      const Node& node = graph.nodes[place];
      if (!foldable[place]) continue;
      bool constant = node.is_pure() && !expands(node);
      each_operand(node, [&](const Operand& operand, size_t /*number*/) {
        constant = constant && !varying.contains(operand.storage);
      });
      if (constant) continue;
      foldable[place] = false;
      changed = true;
      each_operand(node, [&](const Operand& operand, size_t /*number*/) {
        const std::vector<size_t>& writers = graph.buffer(operand).writers;
        if (!writers.empty() && writers.back() >= place) varying.insert(operand.storage);
      });
    }
  }
  return foldable;
}

}  // namespace

void separate_versions(Graph& graph) {
  // Backwards, so that the last version keeps the buffer that results refer to.
  std::unordered_map<const StorageBody*, StorageBody*> earlier_version;
  const auto rename = [&](Operand& operand) {
    const auto found = earlier_version.find(operand.storage);
    if (found != earlier_version.end()) operand.storage = found->second;
  };
  for (size_t place = graph.nodes.size(); place-- > 0;) {
    Node& node = graph.nodes[place];
    each_operand(node, [&](Operand& operand, size_t i) {
      if (!node.writes(i)) return;
      const StorageBody* original = operand.storage;
      const Buffer& buffer = graph.buffer(operand);
      const bool starts_version = buffer.is_internal() && buffer.writers.front() < place &&
                                  !node.reads(i) && covers_storage(operand);
      rename(operand);
      if (starts_version) {
        earlier_version[original] = graph.add_temporary(original->bytes(), original->device());
      }
    });
    each_operand(node, [&](Operand& operand, size_t i) {
      if (!node.writes(i)) rename(operand);
    });
  }
  graph.index();
}

void remove_unused(Graph& graph) {
  StorageSet needed;
  for (const auto& [storage, buffer] : graph.buffers) {
    if (buffer.role != Buffer::Temporary) needed.insert(storage);
  }
  for (size_t place = graph.nodes.size(); place-- > 0;) {
    Node& node = graph.nodes[place];
    const Kernel* kernel = node.task.kernel;
    bool keep = !node.is_pure() || node.is_opaque() ||
                (kernel != nullptr && !kernel->program().checks.empty());
    each_operand(node, [&](const Operand& operand, size_t i) {
      keep = keep || (node.writes(i) && needed.contains(operand.storage));
    });
    node.removed = !keep;
    if (!keep) continue;
    if (kernel != nullptr && node.task.output_count > 1) drop_outputs(node.task, needed);
    each_operand(node, [&](const Operand& operand, size_t i) {
      if (node.reads(i)) needed.insert(operand.storage);
    });
  }
  graph.index();
}

void fold_constants(Graph& graph) {
  const std::vector<bool> foldable = foldable_nodes(graph);
  std::unordered_map<const StorageBody*, Storage> values;
  std::unordered_set<int32_t> devices;
  for (size_t place = 0; place < graph.nodes.size(); ++place) {
    Node& node = graph.nodes[place];
    std::vector<const StorageBody*> finished;
    each_operand(node, [&](Operand& operand, size_t /*number*/) {
      const Buffer& buffer = graph.buffer(operand);
      if (buffer.role != Buffer::Temporary) return;
      if (foldable[place] && !values.contains(operand.storage)) {
        values[operand.storage] =
            StorageBody::allocate(operand.storage->bytes(), operand.storage->device());
      }
      const auto value = values.find(operand.storage);
      if (value == values.end()) return;
      if (!foldable[place]) {
        value->second->make_constant();
        devices.insert(value->second->device().code());
        graph.add_buffer(Buffer::Constant, value->second).folded = true;
      } else if (!buffer.readers.empty() && buffer.readers.back() == place &&
                 !buffer.writers.empty() && buffer.writers.back() < place) {
        finished.push_back(operand.storage);
      }
      operand.storage = value->second.get();
    });
    if (foldable[place]) {
      run(node, node.task);
      node.removed = true;
    }
    for (const StorageBody* storage : finished) values.erase(storage);
  }
  // Other threads will use the values on streams of their own.
  for (const int32_t device : devices) synchronize(Device::from_code(device));
  graph.index();
}

}  // namespace tenon::graph
