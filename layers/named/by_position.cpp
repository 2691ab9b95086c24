// The one rule for overloads that take names: each name becomes its dimension's position in the
// first argument, and a factory's `names` go on its result.
#include <algorithm>

#include "catalogue/table.h"
#include "names.h"

namespace tenon::named {
namespace {

constexpr std::string_view kResultNames = "names";

// Null if there is none.
const Argument* argument_named(const Operator& op, std::string_view name) {
  const auto* found = std::ranges::find(op.schema->arguments, name, &Argument::name);
  return found == op.schema->arguments.end() ? nullptr : found;
}

ArgumentType positional_type(ArgumentType type) {
  if (type == ArgumentType::String) return ArgumentType::Int;
  return type == ArgumentType::Strings ? ArgumentType::Ints : type;
}

bool are_twins(const Operator& op, const Operator& twin) {
  const bool is_factory = op.schema->arguments[0].type == ArgumentType::Ints;
  return twin.schema->arguments.size() + (is_factory ? 1 : 0) == op.schema->arguments.size() &&
         std::ranges::all_of(twin.schema->arguments, [&](const Argument& wanted) {
           const Argument* given = argument_named(op, wanted.name);
           return given != nullptr && positional_type(given->type) == wanted.type;
         });
}

void by_position(const Operator& op, const Value* arguments, Results& results) {
  const auto value_of = [&](const Argument* argument) -> const Value& {
    return arguments[argument - op.schema->arguments.begin()];
  };
  const Names names = unified(arguments[0].tensors());
  std::vector<Boxed> positional;
  for (const Argument& wanted : op.base->schema->arguments) {
    const Argument* given = argument_named(op, wanted.name);
    if (given->type == wanted.type) {
      positional.emplace_back(value_of(given));
      continue;
    }
    Shape axes;
    for (const std::string& name : names_in(value_of(given))) {
      axes.push_back(axis_named(names, name));
    }
    positional.emplace_back(wanted.type == ArgumentType::Int ? Value(axes[0]) : Value(Ints(axes)));
  }
  std::optional<Names> result_names;
  if (const Argument* given = argument_named(op, kResultNames)) {
    // They are checked before an out tensor is written.
    const Shape ones(arguments[0].count, 1);
    result_names = names_in(value_of(given), ones.ssize());
    set_names(Tensor::allocate(ones, DType::Bool, Device::meta()), *result_names);
  }
  redispatch(*op.base, as_values(positional).data(), results);
  if (result_names) set_names(results.values()->tensor(), *result_names);
}

}  // namespace

void derive_from_positional(std::span<Operator> operators) {
  for (auto op = operators.begin(); op != operators.end(); ++op) {
    if (op->defined() || std::string_view(op->schema->text).find("Dimname") == std::string::npos)
      continue;
    // A function's overloads are neighbours.
    const auto is_other = [&](const Operator& other) {
      return other.schema->function() != op->schema->function();
    };
    const auto first = std::find_if(std::reverse_iterator(op), operators.rend(), is_other).base();
    for (const Operator& twin : std::span(first, std::find_if(op, operators.end(), is_other))) {
      if (!twin.defined() || !are_twins(*op, twin)) continue;
      derive(*op, Form::Alias, twin);
      op->definition = by_position;
      break;
    }
  }
}

bool resolves_names(const Operator& op) { return op.definition == by_position; }

}  // namespace tenon::named
