// The nodes that only one arm of a selection needs, where they cost enough to branch around when no
// column takes that arm. Skipping them changes no result.
#pragma once

#include <map>
#include <span>

#include "engine/schedule.hpp"

namespace tenon::cpu {

class CostlyArms {
 public:
  explicit CostlyArms(const Schedule& schedule);

  // Whether the node is in some arm, and so leaves its place in its section.
  bool holds(Value value) const { return held_[value]; }
  // In order, what to compute just before a SELECT for the columns whose condition has this truth.
  std::span<const Value> arm(Value select, bool truth) const;

 private:
  class Finder;

  std::vector<bool> held_;
  std::map<std::pair<Value, bool>, Section> arms_;
};

}  // namespace tenon::cpu
