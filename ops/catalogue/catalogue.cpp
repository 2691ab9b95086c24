// Builds the table of operators, on first use, from the schemas, the definitions and the rules.
#include <tenon/definitions.h>
#include <tenon/derivative.h>
#include <tenon/families.h>
#include <tenon/providers.h>

#include <algorithm>

#include "invoke.h"
#include "layers/named/names.h"
#include "table.h"

namespace tenon {
namespace {

constexpr size_t kNamespaceLength = std::string_view("aten::").size();

constinit std::span<Operator> operators;
constinit std::vector<std::pair<std::string_view, std::string_view>>* aliases = nullptr;
constinit const char* current_family = nullptr;
constinit const char** families = nullptr;  // By place in the table.

std::string_view short_name(const Operator& op) { return op.name() + kNamespaceLength; }

Operator& listed(std::string_view name) {
  const auto found = std::ranges::lower_bound(operators, name, {}, short_name);
  require(found != operators.end() && short_name(*found) == name, "the catalogue has no aten::{}",
          name);
  return *found;
}

std::span<Operator> overloads(std::string_view function) {
  const auto first = std::ranges::lower_bound(operators, function, {}, short_name);
  return {first, std::find_if(first, operators.end(), [&](const Operator& op) {
            return op.schema->function() != function;
          })};
}

Derivative& derivative_of(Operator& op) {
  if (op.derivative == nullptr) op.derivative = new Derivative;
  return *op.derivative;
}

bool same_arguments(const Operator& a, const Operator& b) {
  return std::ranges::equal(a.schema->arguments, b.schema->arguments,
                            [](const Argument& x, const Argument& y) {
                              return x.type == y.type && x.written == y.written &&
                                     (y.optional || !x.optional);
                            }) &&
         a.schema->results.size() == b.schema->results.size();
}

// Each of these returns whether it defined anything.
bool derive_aliases() {
  bool progress = false;
  for (const auto& [name, target] : *aliases) {
    for (const char* suffix : {"", "_"}) {
      for (Operator& op : overloads(std::string(name) + suffix)) {
        for (const Operator& base : overloads(std::string(target) + suffix)) {
          if (op.defined() || !base.defined() || !same_arguments(op, base)) continue;
          derive(op, Form::Alias, base);
          progress = true;
        }
      }
    }
  }
  return progress;
}

bool derive_forms() {
  bool progress = false;
  for (const auto& [number, form, base] : kDerivations) {
    if (operators[number].defined() || !operators[base].defined()) continue;
    derive(operators[number], form, operators[base]);
    progress = true;
  }
  return progress;
}

// The table is never destroyed, so that the destructors of statics can call operators.
bool build_table() try {
  operators = {new Operator[kSchemas.size()], kSchemas.size()};
  families = new const char*[kSchemas.size()]();
  for (size_t i = 0; i < kSchemas.size(); ++i) {
    operators[i].schema = &kSchemas[i];
    operators[i].effects.writes = written_arguments(kSchemas[i]);
  }
  std::remove_pointer_t<decltype(aliases)> alias_list;
  const ScopedValue collecting(aliases, &alias_list);
  Definitions definitions;
  define_all(definitions);
  while (derive_forms()) {
  }
  while (derive_aliases()) {
    while (derive_forms()) {
    }
  }
  named::derive_from_positional(operators);
  return true;
} catch (const std::bad_alloc&) {
  // The next call starts again.
  for (const Operator& op : operators) delete op.derivative;
  delete[] std::exchange(operators, {}).data();
  delete[] std::exchange(families, nullptr);
  throw;
}

}  // namespace

std::span<Operator> catalogue() {
  [[maybe_unused]] static const bool built = build_table();
  return operators;
}

void begin_family(const char* name) { current_family = name; }

std::string_view family_of(const Operator& op) {
  if (op.base != nullptr) return family_of(*op.base);
  const bool is_listed = op.defined() && std::string_view(op.name()).starts_with("aten::");
  return is_listed ? families[&op - operators.data()] : "";
}

void require_defined_tensors(int number, const Value* arguments) {
  const Schema& schema = kSchemas[number];
  for (const Argument& argument : schema.arguments) {
    const Value& value = *arguments++;
    if (argument.type == ArgumentType::Tensor) {
      require<TypeError>(argument.optional || !value.is_none(), "{}: '{}' is an undefined tensor",
                         schema.name, argument.name);
    } else if (argument.type == ArgumentType::Tensors) {
      require<TypeError>(std::ranges::all_of(value.tensors(), &Tensor::defined),
                         "{}: '{}' holds an undefined tensor", schema.name, argument.name);
    }
  }
}

void dispatch_by_number(int number, const Value* arguments, Boxed* results) {
  dispatch(catalogue()[number], arguments, results);
}

void Definitions::alias(std::string_view name, std::string_view target) {
  require(!overloads(name).empty() && !overloads(target).empty(), "the catalogue lacks {} or {}",
          name, target);
  aliases->emplace_back(name, target);
}

Defined Definitions::define_boxed(std::string_view name, Operator::Definition definition,
                                  const void* data, bool takes_numbers) {
  Operator& op = listed(name);
  require(!op.defined(), "{} is defined twice", op.name());
  families[&op - operators.data()] = current_family;
  op.definition = definition;
  op.data = data;
  op.takes_numbers = takes_numbers;
  return Defined(op);
}

Defined Definitions::operator[](std::string_view name) { return Defined(listed(name)); }

void Definitions::refuse(std::string_view name, const char* reason) {
  require(!overloads(name).empty(), "the catalogue has no aten::{}", name);
  for (Operator& op : overloads(name)) op.refusal = reason;
}

Defined Definitions::define_checked(std::string_view name, const TypedFunction& function) {
  const Schema& schema = *listed(name).schema;
  require(fits_schema(function, schema), "a definition doesn't match {}", schema.text);
  return define_boxed(name, function.run, function.address);
}

Defined& Defined::samples(const char* text) {
  op_.samples = text;
  return *this;
}

Defined& Defined::writes(std::string_view argument) {
  const Span<Argument> arguments = op_.schema->arguments;
  const auto* found = std::ranges::find(arguments, argument, &Argument::name);
  require(found != arguments.end(), "{} has no argument '{}'", op_.name(), argument);
  op_.effects.writes |= uint64_t{1} << (found - arguments.begin());
  return *this;
}

Defined& Defined::add_derivative(const char* signature, const TypedFunction& function) {
  derivative_of(op_).rules.push_back({signature, function});
  return *this;
}

Defined& Defined::no_derivative(const char* arguments) {
  Derivative& derivative = derivative_of(op_);
  derivative.constant_arguments = arguments;
  derivative.is_constant = arguments == nullptr;
  return *this;
}

Defined& Defined::random() {
  op_.effects.random = true;
  return *this;
}

Defined& Defined::data_dependent() {
  op_.effects.data_dependent = true;
  return *this;
}

Defined& Defined::returns_input() {
  op_.effects.returns_input = true;
  return *this;
}

}  // namespace tenon
