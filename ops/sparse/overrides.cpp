#include "overrides.h"

#include <tenon/derivative.h>
#include <tenon/families.h>

#include <algorithm>

#include "parts.h"

namespace tenon::sparse {
namespace {

const Operator& aten(std::string_view name) { return operator_named("aten::" + std::string(name)); }

// Never destroyed, so that the destructors of statics can call operators.
const Overrides& overrides() {
  static const Overrides* const table = [] {
    auto* made = new Overrides;
    for (const auto add : {override_arithmetic, override_copies, override_products,
                           override_reductions, override_shapes}) {
      add(*made);
    }
    return made;
  }();
  return *table;
}

[[noreturn]] void refuse(const Operator& op, Span<Value> arguments) {
  if (op.refusal != nullptr) fail<NotImplementedError>("{}", op.refusal);
  Layout layout = Layout::Strided;
  for (const Value& argument : arguments) {
    for (const Tensor& tensor : argument.tensors()) {
      if (layout == Layout::Strided) layout = layout_of(tensor);
    }
  }
  fail<NotImplementedError>("{} isn't defined for the {} layout; use to_dense first",
                            op.schema->function(), layout);
}

}  // namespace

void Overrides::define_boxed(std::string_view name, Operator::Definition definition) {
  entries_[&aten(name)] = {definition};
}

void Overrides::allow(std::string_view name) { define_boxed(name, aten(name).definition); }

void Overrides::define_checked(std::string_view name, const TypedFunction& function) {
  const Operator& op = aten(name);
  require(fits_schema(function, *op.schema), "an override doesn't match {}", op.schema->text);
  entries_[&op] = {function.run, function.address};
}

bool Overrides::call(const Operator& op, const Value* arguments, Results& results) const {
  const auto found = entries_.find(&op);
  if (found == entries_.end()) return false;
  SmallVector<Value, 8> values(op.all_of(arguments));
  SmallVector<Tensor, 2> numbers;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_scalar() && op.schema->arguments[i].type == ArgumentType::Tensor) {
      values[i] = numbers.emplace_back(Tensor::from_number(values[i].scalar()));
    }
  }
  const Entry& entry = found->second;
  Operator typed;
  typed.data = entry.function;
  entry.run(entry.function != nullptr ? typed : op, values.data(), results);
  return true;
}

// It goes straight to definitions, so no plugin's kernel gets a sparse tensor.
void handle_call(const Operator& op, const Value* arguments, Results& results) {
  if (overrides().call(op, arguments, results)) return;
  if (op.form == Form::Own && family_of(op) != "sparse") refuse(op, op.all_of(arguments));
  op.definition(op, arguments, results);
}

}  // namespace tenon::sparse
