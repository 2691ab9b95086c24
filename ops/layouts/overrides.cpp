#include "overrides.h"

#include <tenon/derivative.h>
#include <tenon/families.h>
#include <tenon/generated/functions.h>
#include <tenon/tensor_layout.h>

#include "shell.h"

namespace tenon {
namespace {

const Operator& aten(std::string_view name) { return operator_named("aten::" + std::string(name)); }

// The first among the arguments. An error if another is of another kind.
Tensor shell_among(Span<Value> arguments) {
  Tensor first;
  for (const Value& argument : arguments) {
    for (const Tensor& tensor : argument.tensors()) {
      if (!is_shell(tensor)) continue;
      if (!first.defined()) first = tensor;
      require<TypeError>(((first.keys() ^ tensor.keys()) & kShellKeys) == 0,
                         "no operator takes both a {} and a {} tensor", shell_kind(first).name,
                         shell_kind(tensor).name);
    }
  }
  return first;
}

[[noreturn]] void refuse(const Operator& op, const Tensor& shell) {
  if (op.refusal != nullptr) fail<NotImplementedError>("{}", op.refusal);
  fail<NotImplementedError>("{} isn't defined for the {} layout; use {} first",
                            op.schema->function(), layout_name(shell),
                            shell_kind(shell).way_to_dense);
}

Tensor convert_if_needed(const Tensor& self, const TensorOptions& options, bool non_blocking,
                         bool copy, std::optional<MemoryFormat> format) {
  const bool same = options.dtype.value_or(self.dtype()) == self.dtype() &&
                    options.layout.value_or(layout_of(self)) == layout_of(self) &&
                    options.device.value_or(self.device()) == self.device() &&
                    options.pin_memory != true && (!format || format == MemoryFormat::Preserve);
  return same && !copy ? self : _to_copy(self, options, non_blocking, format);
}

}  // namespace

Overrides::Overrides(std::string_view family) : family_(family) {
  define("to.dtype_layout", convert_if_needed);
  for (const char* name : {"alias", "data", "detach"}) define(name, share_parts);
  define("requires_grad_", [](const Tensor& self, bool required) {
    require<NotImplementedError>(!required, "a {} tensor can't have a gradient",
                                 shell_kind(self).name);
    return self;
  });
  for (const char* name : {"_assert_tensor_metadata",
                           "detach_",
                           "dim",
                           "get_device",
                           "is_complex",
                           "is_conj",
                           "is_distributed",
                           "is_floating_point",
                           "is_inference",
                           "is_leaf",
                           "is_neg",
                           "is_signed",
                           "lift_fresh",
                           "numel",
                           "refine_names",
                           "rename",
                           "rename_",
                           "resolve_conj",
                           "resolve_neg",
                           "result_type.Scalar",
                           "result_type.Scalar_Tensor",
                           "result_type.Tensor",
                           "size.int",
                           "sym_numel",
                           "sym_size.int",
                           "to.device",
                           "to.dtype"}) {
    allow(name);
  }
}

void Overrides::define_boxed(std::string_view name, Operator::Definition definition) {
  entries_[&aten(name)] = {definition};
}

void Overrides::allow(std::string_view name) { define_boxed(name, aten(name).definition); }

void Overrides::define_checked(std::string_view name, const TypedFunction& function) {
  const Operator& op = aten(name);
  require(fits_schema(function, *op.schema), "an override doesn't match {}", op.schema->text);
  entries_[&op] = {function.run, function.address};
}

void Overrides::handle(const Operator& op, const Value* arguments, Results& results) const {
  const Tensor shell = shell_among(op.all_of(arguments));
  const auto found = entries_.find(&op);
  if (found == entries_.end()) {
    if (op.form == Form::Own && family_of(op) != family_) refuse(op, shell);
    return op.definition(op, arguments, results);
  }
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
}

}  // namespace tenon
