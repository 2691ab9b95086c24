#include "aliasing.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "../pt2/confinement.h"

namespace tenon::pt2 {
namespace {

// The writes that schemas leave out are to running statistics, which only change in training. Were
// they taken for state in inference too, no normalisation could be folded into its neighbours.
bool is_in_inference(const Node& node) {
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const std::string_view name = node.op->schema->arguments[i].name;
    const Operand& flag = node.operands[i];
    if ((name == "training" || name == "use_input_stats") && flag.is_literal()) {
      return flag.value.kind == TENON_VALUE_BOOL && flag.value.integer() == 0;
    }
  }
  return false;
}

}  // namespace

Aliasing::Aliasing(const Program& program)
    : parents_(program.slot_count), written_(program.slot_count), addressed_(program.slot_count) {
  std::iota(parents_.begin(), parents_.end(), 0);
  std::map<const StorageBody*, Slot> first_user;
  for (const Weight& weight : program.weights) {
    join(first_user.emplace(weight.tensor.storage().get(), weight.slot).first->second, weight.slot);
  }
  visit(program.main);
  for (Slot& parent : parents_) parent = parents_[parent];
  for (const Mutation& mutation : program.mutations) written_[group(mutation.target)] = true;
}

Slot Aliasing::root(Slot slot) {
  while (parents_[slot] != slot) slot = parents_[slot] = parents_[parents_[slot]];
  return slot;
}

void Aliasing::join(Slot a, Slot b) {
  const Slot kept = std::min(root(a), root(b));
  const Slot merged = std::max(root(a), root(b));
  parents_[merged] = kept;
  if (written_[merged]) written_[kept] = true;
  if (addressed_[merged]) addressed_[kept] = true;
}

void Aliasing::join(const Operand& a, const Operand& b) {
  std::optional<Slot> in_a;
  std::optional<Slot> in_b;
  a.for_each_slot([&](Slot slot) { in_a = slot; });
  b.for_each_slot([&](Slot slot) { in_b = slot; });
  if (!in_a || !in_b) return;
  a.for_each_slot([&](Slot slot) { join(slot, *in_b); });
  b.for_each_slot([&](Slot slot) { join(slot, *in_a); });
}

void Aliasing::visit(const Block& block) {
  for (const Node& node : block.nodes) {
    if (node.op != nullptr) visit_operator(node);
    for (const Block& inner : node.blocks) visit(inner);
    if (node.blocks.empty() || node.kind == Node::Kind::PrefixScan) continue;
    for (size_t i = 0; i < node.carried.size(); ++i) join(node.carried[i], node.operands[i]);
    // A scan's results after the state are stacked anew.
    const size_t shared = node.kind == Node::Kind::Scan ? node.state_count : node.outputs.size();
    for (size_t i = 0; i < shared; ++i) {
      join(node.outputs[i], node.blocks.back().results[i]);
      if (node.kind == Node::Kind::Cond) {
        join(node.outputs[i], node.blocks[0].results[i]);
      } else {
        join(node.carried[i], node.blocks.back().results[i]);
      }
    }
  }
}

void Aliasing::visit_operator(const Node& node) {
  const Schema& schema = *node.op->schema;
  const Effects& effects = node.op->effects;
  leaves_views_ |= may_leave_views(*node.op);
  const uint64_t unlisted_writes = is_in_inference(node) ? 0 : effects.writes;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Argument& argument = schema.arguments[i];
    const Operand& operand = node.operands[i];
    if (argument.written || (i < 64 && (unlisted_writes >> i & 1) != 0)) {
      operand.for_each_slot([&](Slot slot) { written_[root(slot)] = true; });
    }
    if (i == 0 && schema.function().starts_with("as_strided")) {
      operand.for_each_slot([&](Slot slot) { addressed_[root(slot)] = true; });
    }
    for (size_t j = 0; j < node.outputs.size(); ++j) {
      const bool annotated = argument.alias != 0 && argument.alias == schema.results[j].alias;
      if (annotated || (i == 0 && effects.returns_input)) join(operand, node.outputs[j]);
    }
  }
}

void append_mutations(Program& program, const Aliasing& aliasing) {
  std::vector<Node>& nodes = program.main.nodes;
  // A value that shares memory with a target must be taken before any target changes.
  std::set<Slot> targets;
  for (const Mutation& mutation : program.mutations)
    targets.insert(aliasing.group(mutation.target));
  const auto keep_apart = [&](Operand& value) {
    if (!value.slot || !targets.contains(aliasing.group(*value.slot))) return;
    nodes.push_back(operator_node("output", operator_named("aten::clone"), {{"self", value}}));
    value = nodes.back().outputs.emplace_back(program.new_slot(value.value));
  };
  for (Operand& result : program.main.results) keep_apart(result);
  for (Mutation& mutation : program.mutations) keep_apart(mutation.value);
  for (const auto& [slot, value] : program.mutations) {
    const Operand target{.value = Boxed(Tensor::from_number(0)), .slot = slot};
    nodes.push_back(operator_node("mutation", operator_named("aten::copy_"),
                                  {{"self", target}, {"src", value}}));
    nodes.back().outputs.emplace_back();
  }
  program.mutations.clear();
}

}  // namespace tenon::pt2
