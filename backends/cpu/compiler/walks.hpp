// Gathers in a loop whose addresses can be prepared before it, wholly or in part.
#pragma once

#include <map>

#include "engine/schedule.hpp"

namespace tenon::cpu {

// A walk is an unmasked gather at a uniform offset, of one element or of a contiguous pack.
//
// A uniform INT64 steps if it grows by the same amount on each trip of its loop: a CARRY that is
// added to, or a sum, difference or product of such values and ones from outside the loop.
class Walks {
 public:
  explicit Walks(const Schedule& schedule);

  // Those in this LOOP, and not in one inside it.
  std::span<const Value> in(Value loop) const;
  // Whether `input` steps in the loop of `user`, which is a walk or also steps.
  bool follows(Value user, Value input) const {
    return steps_[input] && loop_of_[user] == loop_of_[input];
  }
  bool steps(Value value) const { return steps_[value]; }
  // What is added to a CARRY that steps.
  Value increment(Value carry) const { return increments_.at(carry); }

 private:
  void find_in(const Schedule& schedule, Value loop, std::span<const Value> body);

  std::map<Value, std::vector<Value>> walks_;
  std::map<Value, Value> increments_;
  std::vector<bool> steps_;
  std::vector<Value> loop_of_;  // For walks, and values that step.
};

}  // namespace tenon::cpu
