#include "frame.h"

#include <tenon/new_memory.h>
#include <tenon/thread_state.h>

#include <algorithm>

#include "../pt2/confinement.h"

namespace tenon::pt2 {
namespace {

// Whether a value can go straight to an operator that was bound with this stand-in for it.
bool fits(const Value& value, const Value& stand_in) {
  if (value.kind != stand_in.kind || value.kind == TENON_VALUE_LIST) return false;
  return value.kind != TENON_VALUE_INTS || value.count == stand_in.count;
}

}  // namespace

Value Frame::operator[](Slot slot) const {
  if (!constants_[slot].is_none()) return constants_[slot];
  const auto found = values_.find(slot);
  if (found == values_.end()) return {};
  return found->second;
}

void Frame::clear(Span<Slot> slots) {
  for (const Slot slot : slots) values_.erase(slot);
}

Boxed Frame::read(const Operand& operand) const {
  if (!operand.items.empty()) return read_list(operand);
  return operand.slot ? Boxed((*this)[*operand.slot]) : operand.value;
}

std::vector<Boxed> Frame::read(Span<Operand> operands) const {
  std::vector<Boxed> values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) values.push_back(read(operand));
  return values;
}

Boxed Frame::read_list(const Operand& list) const {
  const std::vector<Boxed> items = read(Span<Operand>(list.items));
  const auto all = [&](int32_t kind) {
    return std::ranges::all_of(items, [&](const Value& item) { return item.kind == kind; });
  };
  if (all(TENON_VALUE_INT)) {
    Shape integers;
    for (const Value& item : items) integers.push_back(item.integer());
    return Boxed(Value(Ints(integers)));
  }
  if (all(TENON_VALUE_TENSOR)) {
    std::vector<Tensor> tensors;
    tensors.reserve(items.size());
    for (const Value& item : items) tensors.push_back(item.tensor());
    return Boxed(Value(Tensors(tensors)));
  }
  return Boxed(Value(as_values(items)));
}

void Frame::write(Span<Operand> outputs, std::vector<Boxed> values) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Operand& output = outputs[i];
    if (output.slot) set(*output.slot, std::move(values[i]));
    if (output.items.empty()) continue;
    const Tensors tensors = values[i].tensors();
    require(tensors.size() == output.items.size(),
            "it gives {} tensors, but gave {} when the model was exported", tensors.size(),
            output.items.size());
    for (size_t j = 0; j < tensors.size(); ++j) {
      if (const auto slot = output.items[j].slot) set(*slot, Boxed(tensors[j]));
    }
  }
}

void Frame::run(const Node& node) {
  write(node.outputs, node.op != nullptr ? call_operator(node) : std::vector{call_function(node)});
}

std::vector<Boxed> Frame::call_operator(const Node& node) const {
  std::optional<AutocastScope> autocast;
  if (node.autocast) autocast.emplace(node.autocast->dtype, node.autocast->list);
  const ScopedValue clearing(fill_new_memory, node.clears_memory ? clear_new_memory : nullptr);
  const Schema& schema = *node.op->schema;
  SmallVector<Value, 12> arguments;
  std::vector<Boxed> lists;
  bool bound = true;
  for (const Operand& operand : node.operands) {
    if (operand.is_literal()) {
      arguments.push_back(operand.value);
    } else {
      arguments.push_back(operand.slot ? (*this)[*operand.slot]
                                       : Value(lists.emplace_back(read_list(operand))));
      bound &= fits(arguments.back(), operand.value);
    }
  }
  if (bound) {
    std::vector<Boxed> results(schema.results.size());
    dispatch(*node.op, arguments.data(), results.data());
    return results;
  }
  // Some value needs converting, such as a size that stands for a tensor or a float.
  std::vector<NamedValue> named;
  named.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    named.push_back({schema.arguments[i].name, arguments[i]});
  }
  return call(*node.op, {}, named);
}

Boxed Frame::call_function(const Node& node) const {
  std::vector<Scalar> numbers;
  for (const Value& value : read(Span<Operand>(node.operands))) {
    require<TypeError>(value.is_scalar(), "it takes numbers, but is given {}", value);
    numbers.push_back(value.scalar());
  }
  return Boxed(Value((*node.function)(numbers)));
}

}  // namespace tenon::pt2
