// Overloads as type stubs spell them. The names with `_` are defined in tenon/_native.pyi.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "overloads.h"

namespace tenon::python {
namespace {

std::string parameter_type(const Argument& argument) {
  // In ArgumentType's order.
  constexpr std::array kTypes{"_Array",     "_int",    "_float",  "_bool",    "_Number",
                              "str",        "_DType",  "str",     "str",      "str",
                              "_Generator", "_Array",  "_Stream", "_Arrays",  "_OptionalArrays",
                              "_Ints",      "_Floats", "_Bools",  "_Numbers", "_Strings"};
  const bool repeats = argument.type == ArgumentType::Ints && argument.length > 0;
  return fmt::format("{}{}{}", kTypes.at(static_cast<size_t>(argument.type)),
                     repeats ? " | _int" : "", argument.optional ? " | None" : "");
}

std::string result_type(const Argument& result, Calling calling) {
  switch (result.type) {
    case ArgumentType::Tensor: return "_Tensor";
    case ArgumentType::Tensors:
      return calling == Calling::Exact ? "list[_Tensor]" : "tuple[_Tensor, ...]";
    case ArgumentType::Int: return "_int";
    case ArgumentType::Float: return "_float";
    case ArgumentType::Bool: return "_bool";
    case ArgumentType::DType: return "str";
    default: return "Any";
  }
}

std::string results_type(const Overload& overload) {
  const bool named = overload.has_named_results();
  std::vector<std::string> parts;
  for (const Argument& result : overload.op->schema->results) {
    parts.push_back(named ? result.name : result_type(result, overload.calling));
  }
  if (named) return fmt::format("_Named__{}", fmt::join(parts, "__"));
  if (parts.size() <= 1) return parts.empty() ? "None" : parts[0];
  return fmt::format("tuple[{}]", fmt::join(parts, ", "));
}

std::string signature(const Overload& overload, bool spread) {
  const Span<Argument> arguments = overload.op->schema->arguments;
  const bool exact = overload.calling == Calling::Exact;
  const auto may_be_absent = [&](size_t i) {
    return arguments[i].has_default || (arguments[i].optional && !exact);
  };
  const auto parameter = [&](size_t i, bool has_default) {
    const std::string_view name = arguments[i].name;
    return fmt::format("{}: {}{}", name == "from" ? "from_" : name, parameter_type(arguments[i]),
                       has_default ? " = ..." : "");
  };
  const auto& positions = overload.positions;
  std::vector<std::string> positional{"_", "/"};
  for (size_t k = overload.calling == Calling::Method ? 1 : 0; k < positions.size(); ++k) {
    const bool has_default = std::all_of(&positions[k], positions.end(), may_be_absent);
    positional.push_back(spread ? fmt::format("*{}: _int", arguments[positions[k]].name)
                                : parameter(positions[k], has_default));
  }
  std::vector<std::string> named;
  const size_t outs = arguments.size() - overload.first_out;
  for (size_t i = 0; i < (outs == 1 ? arguments.size() : overload.first_out); ++i) {
    if (std::ranges::count(positions, i) == 0) named.push_back(parameter(i, may_be_absent(i)));
  }
  if (outs > 1) named.emplace_back("out: _Arrays");
  if (overload.is_factory) named.emplace_back("requires_grad: _bool = ...");
  if (!named.empty() && !spread) positional.emplace_back("*");
  positional.insert(positional.end(), named.begin(), named.end());
  return fmt::format("({}) -> {}", fmt::join(positional, ", "), results_type(overload));
}

}  // namespace

std::vector<std::string> signatures_of(const Overload& overload) {
  if (!overload.spreads) return {signature(overload, false)};
  return {signature(overload, false), signature(overload, true)};
}

}  // namespace tenon::python
