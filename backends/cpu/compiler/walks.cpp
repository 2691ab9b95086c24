#include "compiler/walks.hpp"

namespace tenon::cpu {

Walks::Walks(const Schedule& schedule)
    : steps_(schedule.nodes.size()), loop_of_(schedule.nodes.size(), TENON_NO_VALUE) {
  for (const Pass& pass : schedule.passes) {
    for (const Section* section : {&pass.row, &pass.columns}) {
      std::vector<Section::const_iterator> open;
      for (auto place = section->begin(); place != section->end(); ++place) {
        const uint16_t op = schedule.nodes[*place].op;
        if (op == TENON_OP_LOOP) open.push_back(place);
        if (op != TENON_OP_END) continue;
        find_in(schedule, *open.back(), {open.back() + 1, place});
        open.pop_back();
      }
    }
  }
}

std::span<const Value> Walks::in(Value loop) const {
  const auto found = walks_.find(loop);
  return found == walks_.end() ? std::span<const Value>() : found->second;
}

void Walks::find_in(const Schedule& schedule, Value loop, std::span<const Value> body) {
  const std::vector<Node>& nodes = schedule.nodes;
  std::vector<bool> changes(nodes.size());
  Section own;  // Without the inner loops.
  int depth = 0;
  for (const Value value : body) {
    const Node& node = nodes[value];
    changes[node.op == TENON_OP_NEXT ? node.a : value] = true;
    if (node.op == TENON_OP_LOOP) ++depth;
    if (depth == 0) own.push_back(value);
    if (node.op == TENON_OP_END) --depth;
  }
  const auto is_offset = [](const Node& node) { return node.type == TENON_INT64 && !node.varying; };
  const auto mark_stepping = [&](Value value) {
    steps_[value] = true;
    loop_of_[value] = loop;
  };
  for (const Value value : own) {
    const Node& node = nodes[value];
    if (node.op != TENON_OP_NEXT || !is_offset(nodes[node.a])) continue;
    const Node& next = nodes[node.b];
    if (next.op != TENON_OP_ADD || next.a != node.a || changes[next.b]) continue;
    increments_[node.a] = next.b;
    mark_stepping(node.a);
  }
  const auto is_even = [&](Value value) {
    return !changes[value] || (steps_[value] && loop_of_[value] == loop);
  };
  for (const Value value : own) {
    const Node& node = nodes[value];
    if (node.op == TENON_OP_GATHER) {
      const bool is_masked = nodes[node.b].op != TENON_OP_CONST || nodes[node.b].imm == 0;
      if (is_masked || nodes[node.a].varying || schedule.access[node.imm] > Access::contiguous) {
        continue;
      }
      walks_[loop].push_back(value);
      loop_of_[value] = loop;
    } else if (is_offset(node) &&
               (node.op == TENON_OP_ADD || node.op == TENON_OP_SUB || node.op == TENON_OP_MUL)) {
      const bool is_square = node.op == TENON_OP_MUL && changes[node.a] && changes[node.b];
      if (is_even(node.a) && is_even(node.b) && (changes[node.a] || changes[node.b]) &&
          !is_square) {
        mark_stepping(value);
      }
    }
  }
}

}  // namespace tenon::cpu
