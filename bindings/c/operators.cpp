// The checked call that every operator goes through.
#include <algorithm>

#include "boundary.h"

namespace tenon::c_api {
namespace {

static_assert(int{TENON_OBJECT_GENERATOR} == Value::kGenerator &&
              int{TENON_OBJECT_STREAM} == Value::kStream);

bool is_list(const tenon_value& value, int32_t kind) {
  return value.kind == kind && value.count <= kLongestList &&
         (value.as.object != nullptr || value.count == 0);
}

bool is_code(const tenon_value& value, int32_t kind, uint64_t last) {
  return value.kind == kind && static_cast<uint64_t>(value.as.integer) <= last;
}

// Whether a definition can be given the value as it is. Rare types are left to the slow path.
[[gnu::always_inline]] inline bool is_exact(const Argument& argument, const tenon_value& value) {
  using enum ArgumentType;
  if (value.kind == TENON_VALUE_TENSOR)
    return argument.type == Tensor && value.as.tensor != nullptr;
  if (value.kind == TENON_VALUE_NONE) return argument.optional && value.as.tensor == nullptr;
  switch (argument.type) {
    case Int: return value.kind == TENON_VALUE_INT;
    case Float: return value.kind == TENON_VALUE_FLOAT;
    case Bool: return is_code(value, TENON_VALUE_BOOL, 1);
    case Scalar:
      return (value.kind >= TENON_VALUE_INT && value.kind <= TENON_VALUE_COMPLEX) ||
             is_code(value, TENON_VALUE_BOOL, 1);
    case String: return is_list(value, TENON_VALUE_STRING);
    case DType: return is_code(value, TENON_VALUE_DTYPE, TENON_DTYPE_COUNT - 1);
    case Layout: return is_code(value, TENON_VALUE_LAYOUT, TENON_JAGGED);
    case MemoryFormat: return is_code(value, TENON_VALUE_MEMORY_FORMAT, TENON_CHANNELS_LAST_3D);
    case Device: return is_code(value, TENON_VALUE_DEVICE, TENON_CPU);
    case Ints: return is_list(value, TENON_VALUE_INTS);
    case Floats: return is_list(value, TENON_VALUE_FLOATS);
    case OptionalTensors: return is_list(value, TENON_VALUE_TENSORS);
    case Tensors:
      return is_list(value, TENON_VALUE_TENSORS) &&
             std::count(value.as.tensors, value.as.tensors + value.count, nullptr) == 0;
    default: return false;
  }
}

// Whether a well-formed value that `is_exact` passed over needs no conversion after all.
bool is_exact_once_checked(const Argument& argument, const tenon_value& value) {
  if (argument.type == ArgumentType::Device) return value.kind == TENON_VALUE_DEVICE;
  return argument.type == ArgumentType::Generator && value.kind == TENON_VALUE_OBJECT &&
         value.count == Value::kGenerator;
}

void convert_and_call(const Operator& op, const Value* values, Boxed* results) {
  std::vector<NamedValue> named;
  std::vector<std::vector<Value>> lists;
  for (const Argument& argument : op.schema->arguments) {
    Value value = tidied(*values++);
    if (value.kind == TENON_VALUE_LIST) {
      std::vector<Value>& items = lists.emplace_back();
      for (const Value& item : value.list<Value>()) items.push_back(tidied(item));
      value.as.values = items.data();
    }
    named.push_back({argument.name, value});
  }
  dispatch(op, as_values(bind_arguments(op, {}, named)).data(), results);
}

[[gnu::noinline]] void complete_and_call(const Operator& op, const tenon_value* arguments,
                                         size_t count, Boxed* results) {
  const Span<Argument> wanted = op.schema->arguments;
  std::array<tenon_value, kMostArguments> values;
  bool exact = true;
  try {
    require<TypeError>(count <= wanted.size(), "takes {} arguments, but got {}", wanted.size(),
                       count);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (i >= count || arguments[i].kind == TENON_VALUE_DEFAULT) {
        require<TypeError>(wanted[i].has_default, "'{}' is missing", wanted[i].name);
        values[i] = wanted[i].default_value;
        continue;
      }
      values[i] = arguments[i];
      if (is_exact(wanted[i], values[i])) continue;
      require_well_formed(values[i], wanted[i].name);
      exact = exact && is_exact_once_checked(wanted[i], values[i]);
    }
  } catch (Error& error) {
    error.add_context(op.name());
    throw;
  }
  (exact ? dispatch : convert_and_call)(op, static_cast<const Value*>(values.data()), results);
}

const Operator* operator_of(const tenon_operator* op) {
  return reinterpret_cast<const Operator*>(op);
}

}  // namespace

void checked_call(const Operator& op, const tenon_value* arguments, size_t count, Boxed* results) {
  const Span<Argument> wanted = op.schema->arguments;
  bool exact = count == wanted.size();
  for (size_t i = 0; exact && i < count; ++i) exact = is_exact(wanted[i], arguments[i]);
  if (!exact) return complete_and_call(op, arguments, count, results);
  dispatch(op, static_cast<const Value*>(arguments), results);
}

}  // namespace tenon::c_api

using namespace tenon;
using namespace tenon::c_api;

tenon_status tenon_operator_find(const char* name, const tenon_operator** result,
                                 tenon_error** error) {
  return guarded(nullptr, error, [&] {
    const tenon_operator*& found = cleared(result, "result");
    found = reinterpret_cast<const tenon_operator*>(&operator_named(given(name, "name")));
  });
}

const char* tenon_operator_schema(const tenon_operator* op) {
  return op != nullptr ? operator_of(op)->schema->text : nullptr;
}

size_t tenon_operator_result_count(const tenon_operator* op) {
  return op != nullptr ? operator_of(op)->schema->results.size() : 0;
}

tenon_status tenon_operator_call(const tenon_operator* op, const tenon_value* arguments,
                                 size_t count, tenon_value* results, size_t result_count,
                                 tenon_error** error) {
  size_t made = 0;
  const tenon_status status = guarded(nullptr, error, [&] {
    const Operator& called = *operator_of(given(op, "op"));
    require<TypeError>(result_count == called.schema->results.size(),
                       "{}: has {} results, but was given room for {}", called.name(),
                       called.schema->results.size(), result_count);
    given_list(results, result_count, "results");
    for (; made < result_count; ++made) new (results + made) Boxed();
    given_list(arguments, count, "arguments");
    checked_call(called, arguments, count, static_cast<Boxed*>(results));
  });
  if (status != TENON_OK) {
    for (size_t i = 0; i < made; ++i) tenon_value_release(results + i);
  }
  return status;
}

tenon_status tenon_call_by_name(const char* name, const tenon_value* arguments, size_t count,
                                tenon_value* results, size_t result_count, tenon_error** error) {
  const tenon_operator* op = nullptr;
  const tenon_status status = tenon_operator_find(name, &op, error);
  if (status != TENON_OK) return status;
  return tenon_operator_call(op, arguments, count, results, result_count, error);
}
