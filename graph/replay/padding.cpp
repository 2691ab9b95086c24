// An image that is padded with zeros only to be convolved need never exist.
#include <algorithm>

#include "graph.h"

namespace tenon::graph {
namespace {

bool is_plain_map(const Node& node, size_t inputs) {
  return !node.is_opaque() && node.is_pure() && node.task.primitive == TENON_MAP &&
         node.task.first_output() == inputs && node.task.output_count == 1;
}

bool writes_zeros(const Node& node) {
  if (!is_plain_map(node, 0)) return false;
  return std::ranges::all_of(node.task.kernel->program().code, [&](const tenon_instruction& one) {
    return one.op == TENON_OP_CAST || one.op == TENON_OP_NARROW ||
           (one.op == TENON_OP_CONST && one.imm == 0) ||
           (one.op == TENON_OP_PARAM && node.task.parameters[one.imm] == 0);
  });
}

bool is_copy(const Node& node) {
  if (!is_plain_map(node, 1)) return false;
  const auto& code = node.task.kernel->program().code;
  const auto& operands = node.task.operands;
  return code.size() == 1 && code[0].op == TENON_OP_LOAD &&
         operands[0].dtype == operands[1].dtype && operands[0].stride_parameter < 0 &&
         operands[0].sizes == Ints(node.task.sizes);
}

// The convolution on the copy's source, if the copy fills the very middle of its input.
std::optional<Task> with_more_padding(Task convolution, const Task& copy) {
  const Operand& padded = convolution.operands[0];
  const Operand& middle = copy.operands[1];
  if (middle.dtype != padded.dtype || copy.sizes.size() != padded.sizes.size() ||
      !same_strides(copy.sizes, middle.strides, padded.strides)) {
    return std::nullopt;
  }
  int64_t offset = 0;
  for (size_t axis = 0; axis < padded.sizes.size(); ++axis) {
    const int64_t spare = padded.sizes[axis] - copy.sizes[axis];
    if (spare < 0 || spare % 2 != 0 || (axis < 2 && spare != 0)) return std::nullopt;
    if (axis >= 2) convolution.geometry.padding[axis - 2] += spare / 2;
    offset += spare / 2 * padded.strides[axis];
  }
  if (offset != middle.offset) return std::nullopt;
  convolution.operands[0] = copy.operands[0];
  return convolution;
}

void absorb_padding_at(Graph& graph, size_t place) {
  Task& task = graph.nodes[place].task;
  const Buffer& padded = graph.buffer(task.operands[0]);
  const std::vector<size_t>& writers = padded.writers;
  if (padded.role != Buffer::Temporary || padded.readers.size() != 1 || writers.size() < 2 ||
      writers.back() >= place || !covers_storage(task.operands[0]) ||
      std::ranges::count(task.operands, task.operands[0].storage, &Operand::storage) != 1) {
    return;
  }
  const Node& copy = graph.nodes[writers.back()];
  const auto is_border = [&](size_t writer) { return writes_zeros(graph.nodes[writer]); };
  if (!is_copy(copy) || !std::all_of(writers.begin(), writers.end() - 1, is_border)) return;
  const std::vector<size_t>& changes = graph.buffer(copy.task.operands[0]).writers;
  const auto next_change = std::ranges::upper_bound(changes, writers.back());
  if (next_change != changes.end() && *next_change <= place) return;
  std::optional<Task> wider = with_more_padding(task, copy.task);
  if (!wider || !is_accepted(*wider)) return;
  task = std::move(*wider);
  for (const size_t writer : writers) graph.nodes[writer].removed = true;
}

}  // namespace

void absorb_padding(Graph& graph) {
  for (size_t place = 0; place < graph.nodes.size(); ++place) {
    const Node& node = graph.nodes[place];
    if (!node.is_opaque() && node.task.primitive == TENON_CONVOLUTION) {
      absorb_padding_at(graph, place);
    }
  }
  graph.index();
}

}  // namespace tenon::graph
