// The slots that parts of a program name.
#pragma once

#include <set>

#include "program.h"

namespace tenon::pt2 {

inline void add_slots(Span<Operand> operands, std::set<Slot>& slots) {
  for (const Operand& operand : operands) {
    operand.for_each_slot([&](Slot slot) { slots.insert(slot); });
  }
}

// With those of its subgraphs.
inline void add_uses(const Node& node, std::set<Slot>& slots) {
  add_slots(node.operands, slots);
  for (const Block& block : node.blocks) {
    add_slots(block.results, slots);
    for (const Node& inner : block.nodes) add_uses(inner, slots);
  }
}

}  // namespace tenon::pt2
