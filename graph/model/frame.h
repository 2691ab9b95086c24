// The values of one run of a program, and running single calls on them.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "../pt2/program.h"

namespace tenon::pt2 {

class Frame {
 public:
  // `constants` has a value for each slot, which is None unless the slot never changes.
  explicit Frame(Span<Boxed> constants) : constants_(constants) {}

  // It borrows from the frame, until the slot is next set or cleared.
  Value operator[](Slot slot) const;
  void set(Slot slot, Boxed value) { values_[slot] = std::move(value); }
  Boxed take(Slot slot) { return std::move(values_[slot]); }
  void clear(Span<Slot> slots);

  Boxed read(const Operand& operand) const;
  std::vector<Boxed> read(Span<Operand> operands) const;
  void write(Span<Operand> outputs, std::vector<Boxed> values);

  // The node is an operator's or a scalar function's.
  void run(const Node& node);

 private:
  Boxed read_list(const Operand& list) const;
  std::vector<Boxed> call_operator(const Node& node) const;
  Boxed call_function(const Node& node) const;

  Span<Boxed> constants_;
  // Each stretch of a graph makes a frame, which mustn't cost as much as the whole graph.
  boost::unordered_flat_map<Slot, Boxed> values_;
};

}  // namespace tenon::pt2
