// The rules that give a derived form its samples.
#include "call.h"

namespace tenon::samples {
namespace {

using Kind = Term::Kind;

// How many tensors a _foreach_ form gets.
constexpr int64_t kListLength = 2;

bool is_factory_option(std::string_view name) {
  return name == "dtype" || name == "layout" || name == "device" || name == "pin_memory";
}

Term with_rank_0(Term term, Kind kind) {
  if (term.kind != Kind::Tensor) return term;
  term.kind = kind;
  term.tensor = {.dtype = term.tensor.dtype,
                 .range = term.tensor.range,
                 .exact = std::move(term.tensor.exact)};
  if (auto& exact = term.tensor.exact) exact->resize(1);
  return term;
}

Term repeated(const Term& term) {
  return {.kind = Kind::List, .items = std::vector(kListLength, term)};
}

std::optional<Term> converted(const Term& term, ArgumentType from, ArgumentType to, Form form) {
  // In a _foreach_ form, a plain Tensor stands for one number.
  if (form == Form::Foreach && to == ArgumentType::Tensor) {
    return term.kind == Kind::Tensor ? std::optional(with_rank_0(term, Kind::Tensor))
                                     : std::nullopt;
  }
  if (from == to) return term;
  if (term.kind == Kind::None)
    return to == ArgumentType::Scalar ? std::optional(term) : std::nullopt;
  switch (to) {
    case ArgumentType::Tensors:
      return term.kind == Kind::Tensor ? std::optional(repeated(term)) : std::nullopt;
    case ArgumentType::Scalars: return repeated(with_rank_0(term, Kind::DrawnNumber));
    case ArgumentType::Scalar: return with_rank_0(term, Kind::DrawnNumber);
    default: return term;
  }
}

std::optional<Term> default_of(const Argument& argument) {
  const Value value(argument.default_value);
  if (!argument.has_default) return std::nullopt;
  if (value.is_scalar()) return Term{.kind = Kind::Number, .number = value.scalar()};
  return value.is_none() ? std::optional(Term()) : std::nullopt;
}

// Nothing unless it is a dimension, or a list of some.
std::optional<Term> as_names(Term term, int64_t rank) {
  for (Term& item : term.items) {
    const auto name = as_names(item, rank);
    if (!name) return std::nullopt;
    item = *name;
  }
  if (!term.items.empty()) return term;
  const int64_t axis = term.kind == Kind::Number ? term.number.integer() : rank;
  if (axis < -rank || axis >= rank) return std::nullopt;
  return Term{.kind = Kind::String, .string = name_of_axis(axis < 0 ? axis + rank : axis)};
}

// For an overload that takes names where its base takes positions.
std::optional<Call> with_names(const Schema& schema, const Schema& base, Call call) {
  call.of_base = std::make_shared<const Call>(call);
  if (!call.arguments[0]) return std::nullopt;
  Term first = *call.arguments[0];
  const bool is_list = schema.arguments[0].type == ArgumentType::Tensors;
  Term& subject = is_list && !first.items.empty() ? first.items[0] : first;
  subject.tensor.named = true;
  const int64_t rank = std::ssize(subject.tensor.sizes);
  call.arguments = {first};
  for (const Argument& argument : schema.arguments.from(1)) {
    std::optional<Term>& term = call.arguments.emplace_back();
    const std::optional<size_t> index = find_argument(base, argument.name);
    if (!index) {  // A factory's names.
      term = Term{.kind = Kind::List};
      for (int64_t axis = 0; axis < std::ssize(first.items); ++axis) {
        term->items.push_back({.kind = Kind::String, .string = name_of_axis(axis)});
      }
      continue;
    }
    term = call.of_base->arguments[*index];
    if (!term && (argument.has_default || is_destination(argument))) continue;
    if (!term) term = default_of(base.arguments[*index]);
    if (term && argument.type != base.arguments[*index].type) term = as_names(*term, rank);
    if (!term) return std::nullopt;
  }
  return call;
}

}  // namespace

std::optional<Call> derive_call(const Operator& form, const Call& of_base) {
  const Schema& schema = *form.schema;
  const Schema& base = *form.base->schema;
  if (std::string_view(schema.text).find("Dimname") != std::string_view::npos) {
    return with_names(schema, base, of_base);
  }
  // The error may lie in a shape that these forms do away with.
  const bool reshapes = form.form == Form::Scalar || form.form == Form::Foreach;
  if (of_base.must_fail && reshapes) return std::nullopt;

  Call call = of_base;
  call.of_base = std::make_shared<const Call>(of_base);
  call.arguments.assign(schema.arguments.size(), std::nullopt);
  // Arguments correspond by position, since their names often differ.
  size_t index = 0;
  for (size_t i = 0; i < base.arguments.size(); ++i) {
    const Argument& of_base_argument = base.arguments[i];
    std::optional<Term> term = of_base.arguments[i];
    const bool carried_by_destination = form.form == Form::Out &&
                                        is_factory_option(of_base_argument.name) &&
                                        !find_argument(schema, of_base_argument.name);
    if (carried_by_destination || index == schema.arguments.size()) {
      if (term && (call.must_fail || !carried_by_destination)) return std::nullopt;
      continue;
    }
    const Argument& argument = schema.arguments[index];
    std::optional<Term>& derived = call.arguments[index++];
    if (!term && !argument.has_default) term = default_of(of_base_argument);
    if (!term && (argument.has_default || is_destination(argument))) continue;
    if (term) derived = converted(*term, of_base_argument.type, argument.type, form.form);
    if (!derived) return std::nullopt;
  }
  return call;
}

}  // namespace tenon::samples
