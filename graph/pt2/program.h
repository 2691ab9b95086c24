// An exported program, with its operators and arguments resolved.
#pragma once

#include <tenon/autocast.h>
#include <tenon/model.h>
#include <tenon/operator.h>

#include <map>

#include "../files/mapped_file.h"
#include "size_rules.h"

namespace tenon::pt2 {

// Where a value is kept while the program runs. Slots are numbered across all subgraphs, so a
// subgraph uses the values around it directly.
using Slot = uint32_t;

// A literal, a slot's value, or a list with some slots in it.
struct Operand {
  static Operand of(const Value& literal) { return {.value = Boxed(literal)}; }

  bool is_literal() const { return !slot && items.empty(); }
  template <class Visit>
  void for_each_slot(const Visit& visit) const {
    if (slot) visit(*slot);
    for (const Operand& item : items) item.for_each_slot(visit);
  }

  Boxed value;  // Unless it is a literal, this only has the right kind.
  std::optional<Slot> slot;
  std::vector<Operand> items;
};

struct Node;

struct Block {
  std::vector<Node> nodes;
  std::vector<Operand> results;
};

struct Node {
  enum class Kind : uint8_t { Operator, Scalar, Cond, While, Scan, PrefixScan };

  Kind kind = Kind::Operator;
  std::string name;
  // An operator's are in its schema's order, with literals converted and defaults filled in. Those
  // of cond are the predicate, and those of while_loop the first carried values. A Scan's are its
  // first state and then the tensors that it loops over; a PrefixScan has only those tensors.
  std::vector<Operand> operands;
  std::vector<Operand> outputs;  // A literal stands for one that is dropped.

  const Operator* op = nullptr;
  bool clears_memory = false;  // Or its results could show another caller's data.
  const ScalarFunction* function = nullptr;
  std::optional<Autocast> autocast;  // Of the region that an operator's call is in.
  // The true and false branches; the condition and the body; or a scan's body.
  std::vector<Block> blocks;
  std::vector<Operand> carried;  // The slots through which a loop's blocks get those values.
  size_t state_count = 0;        // How many of a scan's are state. The rest are slices.
};

// A parameter, buffer or constant, on `cpu`.
struct Weight {
  std::string name;
  Slot slot;
  Tensor tensor;
};

struct Input {
  std::string graph_name;
  Operand operand;  // A literal if it is frozen.
  // Of a tensor, in the example that it was exported with.
  DType dtype = DType::Float32;
  Shape axis_order;
  bool dense_from_start = true;
};

// A value that a functional graph leaves to be copied into one of its inputs.
struct Mutation {
  Slot target;
  Operand value;
};

struct Program {
  Operand new_slot(const Value& kind) { return {.value = Boxed(kind), .slot = slot_count++}; }

  Block main;  // Its results are the user's outputs.
  Slot slot_count = 0;
  std::vector<Weight> weights;
  std::vector<Input> inputs;
  std::vector<Port> input_ports;
  std::map<std::string, size_t, std::less<>> inputs_by_name;  // The module's, or else the graph's.
  std::vector<Port> output_ports;
  std::vector<Mutation> mutations;
  SizeRules size_rules;
  std::weak_ptr<const files::MappedFile> file;  // While any weight is mapped from it.
};

// `device` takes the place of every device in the file. An empty `name` is the only model.
Program read_program(const std::string& path, Device device, std::string_view name);

struct NamedOperand {
  std::string_view name;
  Operand operand;
};

// A call with checked arguments, and no outputs yet.
Node operator_node(std::string name, const Operator& op, Span<NamedOperand> arguments);

}  // namespace tenon::pt2
