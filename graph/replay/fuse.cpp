// Decides which neighbours become one node. The fused node takes the later one's place.
#include <algorithm>

#include "graph.h"
#include "index_map.h"
#include "merge.h"

namespace tenon::graph {
namespace {

// Past these, a formula outgrows the registers and prefetchers that make fusing pay.
constexpr size_t kMostOperands = 12;
constexpr size_t kMostInstructions = 160;
// A formula with more arithmetic than this isn't recomputed for each element that it is broadcast
// to.
constexpr ptrdiff_t kCheapInstructions = 3;

bool has(const Task& task, uint16_t op) {
  return task.kernel != nullptr &&
         std::ranges::count(task.kernel->program().code, op, &tenon_instruction::op) != 0;
}

bool is_cheap(const Task& task) {
  const auto& code = task.kernel->program().code;
  const auto is_costly = [](uint16_t op) {
    return op == TENON_OP_DIV || op == TENON_OP_REM || op == TENON_OP_SQRT ||
           op == TENON_OP_GATHER || (op >= TENON_OP_LOOP && op != TENON_OP_NARROW);
  };
  return std::ranges::none_of(code, is_costly, &tenon_instruction::op) &&
         std::ranges::count_if(code, [](const auto& one) { return one.op >= TENON_OP_ADD; }) <=
             kCheapInstructions;
}

Span<Operand> inputs_of(const Task& task) {
  return Span<Operand>(task.operands).first(task.first_output());
}
Span<Operand> outputs_of(const Task& task) {
  return Span<Operand>(task.operands).last(task.output_count);
}

bool uses(Span<Operand> operands, const StorageBody* storage) {
  return std::ranges::count(operands, storage, &Operand::storage) != 0;
}

// `task`'s operands as another task's walk reaches them, on that task's axes.
Task moved_onto(const Task& task, const Space& space, const Space::Walk& walk, const Task& other) {
  Task moved = task;
  moved.sizes = other.sizes;
  for (Operand& operand : moved.operands) operand = space.along(walk, other.sizes, operand);
  return moved;
}

// Who reads each buffer among the nodes that are done with. A fusion leaves `Buffer::readers` as it
// was, true only of later nodes: correcting a long list each time would make a wide graph
// quadratic.
class EarlierReaders {
 public:
  explicit EarlierReaders(Graph& graph) : graph_(graph) {}

  void add(size_t place) {
    const Node& node = graph_.nodes[place];
    each_operand(node, [&](const Operand& operand, size_t i) {
      if (node.reads(i)) places_[operand.storage].push_back(place);
    });
  }

  bool any_after(size_t place, const Operand& operand) {
    const auto found = places_.find(operand.storage);
    if (found == places_.end()) return false;
    std::vector<size_t>& places = found->second;
    while (!places.empty() && graph_.nodes[places.back()].removed) places.pop_back();
    return !places.empty() && places.back() > place;
  }

 private:
  Graph& graph_;
  std::unordered_map<const StorageBody*, std::vector<size_t>> places_;
};

class Fusion {
 public:
  Fusion(Graph& graph, EarlierReaders& readers, size_t first, size_t second)
      : graph_(graph),
        readers_(readers),
        first_(first),
        second_(second),
        producer_(graph.nodes[first].task),
        consumer_(graph.nodes[second].task) {}

  // `read` is the consumer's operand, and is on one of the producer's outputs.
  std::optional<Task> attempt(size_t read) {
    const Operand& wanted = consumer_.operands[read];
    const Span<Operand> outputs = outputs_of(producer_);
    const Operand* output = std::ranges::find(outputs, wanted.storage, &Operand::storage);
    const auto written = static_cast<size_t>(output - producer_.operands.begin());
    if (output->dtype != wanted.dtype || wanted.stride_parameter >= 0 || !producer_can_wait())
      return std::nullopt;
    const bool fused = producer_.primitive == TENON_MAP ? into_consumer(written, read)
                                                        : into_producer(written, read);
    if (!fused || !reads_only_what_was_just_written()) return std::nullopt;

    Task merged = merge(producer_, consumer_, kept_outputs(), per_row_);
    const bool fits = merged.operands.size() <= kMostOperands &&
                      merged.kernel->program().code.size() <= kMostInstructions;
    return fits && is_accepted(merged) ? std::optional(std::move(merged)) : std::nullopt;
  }

 private:
  bool any_up_to_consumer(const std::vector<size_t>& places) const {
    const auto next = std::ranges::upper_bound(places, first_);
    return next != places.end() && *next <= second_;
  }

  // Nothing up to the consumer changes its inputs, or needs its outputs.
  bool producer_can_wait() const {
    for (const Operand& input : inputs_of(producer_)) {
      if (input.storage == nullptr) continue;
      if (any_up_to_consumer(graph_.buffer(input).writers) ||
          uses(outputs_of(producer_), input.storage))
        return false;
    }
    return std::ranges::all_of(outputs_of(producer_), [&](const Operand& output) {
      const Buffer& buffer = graph_.buffer(output);
      return buffer.is_internal() && buffer.writers.size() == 1 &&
             !readers_.any_after(first_, output);
    });
  }

  std::vector<bool> kept_outputs() const {
    std::vector<bool> keep;
    for (const Operand& output : outputs_of(producer_)) {
      const Buffer& buffer = graph_.buffer(output);
      keep.push_back(buffer.role != Buffer::Temporary ||
                     (!buffer.readers.empty() && buffer.readers.back() > second_));
    }
    return keep;
  }
  bool keeps_any() const { return std::ranges::count(kept_outputs(), true) != 0; }

  // A map is computed where the consumer would have loaded its result.
  bool into_consumer(size_t written, size_t read) {
    if (consumer_.primitive > TENON_SCATTER) return false;
    const auto space = Space::of(producer_.sizes, producer_.operands[written], producer_.operands);
    const auto walk =
        space ? space->follow(consumer_, read, consumer_.primitive != TENON_SCAN) : std::nullopt;
    if (!walk) return false;
    if (!space->is_covered_by(*walk, consumer_.sizes)) {
      const bool recomputes = element_count(consumer_.sizes) > element_count(producer_.sizes);
      if (keeps_any() || has(producer_, TENON_OP_CHECK) || (recomputes && !is_cheap(producer_)))
        return false;
    }
    if (keeps_any() && consumer_.primitive > TENON_REDUCE) return false;
    if (has(producer_, TENON_OP_LOOP) &&
        (consumer_.primitive != TENON_MAP || has(consumer_, TENON_OP_LOOP)))
      return false;
    producer_ = moved_onto(producer_, *space, *walk, consumer_);
    return true;
  }

  // A map is applied to each result of a reduce or product as it is stored.
  bool into_producer(size_t written, size_t read) {
    const bool is_product = producer_.is_product();
    if (consumer_.primitive != TENON_MAP || (!is_product && producer_.primitive != TENON_REDUCE))
      return false;
    for (const uint16_t op : {TENON_OP_LOOP, TENON_OP_GATHER, TENON_OP_CHECK}) {
      if (has(consumer_, op)) return false;
    }
    if (is_product &&
        (keeps_any() || consumer_.output_count != 1 || has(consumer_, TENON_OP_POSITION)))
      return false;
    for (const Operand& output : outputs_of(consumer_)) {
      if (uses(inputs_of(consumer_), output.storage)) return false;
    }
    const auto space = Space::of(consumer_.sizes, consumer_.operands[read], consumer_.operands);
    const auto walk = space ? space->follow(producer_, written, !is_product) : std::nullopt;
    if (!walk || !space->is_covered_by(*walk, producer_.operands[written].sizes)) return false;
    per_row_ = !is_product &&
               producer_.kernel->program().stores[written - producer_.first_output()].per_row != 0;
    consumer_ = moved_onto(consumer_, *space, *walk, producer_);
    return true;
  }

  bool reads_only_what_was_just_written() const {
    return std::ranges::all_of(inputs_of(consumer_), [&](const Operand& input) {
      return !uses(outputs_of(producer_), input.storage) ||
             std::ranges::any_of(outputs_of(producer_),
                                 [&](const Operand& output) { return same_access(input, output); });
    });
  }

  Graph& graph_;
  EarlierReaders& readers_;
  size_t first_;
  size_t second_;
  Task producer_;
  Task consumer_;
  bool per_row_ = false;
};

bool is_fusible(const Node& node) { return node.is_pure() && !node.is_opaque(); }

bool fuse_with_a_producer(Graph& graph, EarlierReaders& readers, size_t place) {
  Node& node = graph.nodes[place];
  if (!is_fusible(node) || node.task.primitive > TENON_SCATTER) return false;
  for (size_t read = 0; read < node.task.first_output(); ++read) {
    if (node.task.operands[read].storage == nullptr) continue;
    const std::vector<size_t>& writers = graph.buffer(node.task.operands[read]).writers;
    if (writers.size() != 1 || writers[0] >= place || !is_fusible(graph.nodes[writers[0]]))
      continue;
    const size_t first = writers[0];
    std::optional<Task> fused = Fusion(graph, readers, first, place).attempt(read);
    if (!fused) continue;
    for (const Operand& output : outputs_of(graph.nodes[first].task)) {
      graph.buffer(output).writers.assign(uses(outputs_of(*fused), output.storage) ? 1 : 0, place);
    }
    graph.nodes[first].removed = true;
    if (graph.nodes[first].task.primitive != TENON_MAP ||
        has(graph.nodes[first].task, TENON_OP_CHECK)) {
      node.op = graph.nodes[first].op;
    }
    node.task = std::move(*fused);
    return true;
  }
  return false;
}

}  // namespace

void fuse(Graph& graph) {
  EarlierReaders readers(graph);
  for (size_t place = 0; place < graph.nodes.size(); ++place) {
    while (fuse_with_a_producer(graph, readers, place)) {
    }
    readers.add(place);
  }
  graph.index();
}

}  // namespace tenon::graph
