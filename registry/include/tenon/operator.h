// The dispatch table: operators, and calling them by name.
#pragma once

#include <tenon/schema.h>
#include <tenon/value.h>

namespace tenon {

class Results;
struct Derivative;
struct KernelList;

// What a call does beyond what its schema says.
struct Effects {
  uint64_t writes = 0;          // Bit i: it may write argument i, whether or not that has a `!`.
  bool random = false;          // It draws from a generator.
  bool data_dependent = false;  // It reads tensors' values on the host, as for a result's shape.
  bool returns_input = false;   // A result may be a view of the first argument with no `(a)`.
};

struct Operator {
  using Definition = void (*)(const Operator& op, const Value* arguments, Results& results);

  const char* name() const { return schema->name; }
  // Whether it has a definition. One without may still have a plugin's kernel.
  bool defined() const { return definition != nullptr; }
  Span<Value> all_of(const Value* arguments) const { return {arguments, schema->arguments.size()}; }

  const Schema* schema = nullptr;
  Definition definition = nullptr;
  const void* data = nullptr;  // The definition's own.
  std::atomic<const KernelList*> kernels{nullptr};
  Form form = Form::Own;
  bool takes_numbers = false;  // The definition accepts a bare number for a Tensor.
  const Operator* base = nullptr;
  Effects effects;
  Derivative* derivative = nullptr;  // Null if it differentiates through its parts, or its base.
  const char* refusal = nullptr;     // Why it will never be defined, and what to use instead.
  const char* samples = "";          // Sample calls, one to a line; empty for a derived form.
  mutable std::atomic<int64_t> host_fallbacks{0};
};

// ATen's operators by name, then those of the plugins loaded so far. They last as long as the
// process.
std::vector<const Operator*> all_operators();
// "aten::add.Tensor", "aten::relu" or "aten::relu.default". Null if there is none.
const Operator* find_operator(std::string_view name);
// The same, but an error if there is none.
const Operator& operator_named(std::string_view name);
// Whether a call on this device can run at all, if only on the host.
bool is_available(const Operator& op, Device device);

struct NamedValue {
  std::string_view name;
  Value value;
};

// Every argument in the schema's order, with defaults filled in and types checked. It converts what
// a dynamic caller would give: an int for a float or an int[n]; a number for a Tensor; a string for
// a dtype, device, layout or memory format; and a LIST for any kind of list.
std::vector<Boxed> bind_arguments(const Operator& op, Span<Value> positional,
                                  Span<NamedValue> named = {});

// The arguments are as `bind_arguments` gives them. `results` has a None for each result.
void dispatch(const Operator& op, const Value* arguments, Boxed* results);

// Binds and dispatches.
std::vector<Boxed> call(const Operator& op, Span<Value> positional, Span<NamedValue> named = {});
inline std::vector<Boxed> call(std::string_view name, Span<Value> positional,
                               Span<NamedValue> named = {}) {
  return call(operator_named(name), positional, named);
}

}  // namespace tenon
