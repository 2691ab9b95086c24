#include "coercion.h"

#include <tenon/autograd.h>

#include <algorithm>

#include "long_calls.h"

namespace tenon::python {
namespace {

bool names_a_dtype(std::string_view text) {
  static const auto* const kNames = [] {
    auto* names = new std::array<std::string, TENON_DTYPE_COUNT>;
    for (int code = 0; auto& name : *names) name = to_string(static_cast<DType>(code++));
    return names;
  }();
  return std::ranges::find(*kNames, text) != kNames->end();
}

// One that wants a gradient would silently lose it.
bool holds_a_number(const Value& value, Category highest) {
  return value.is_tensor() && value.tensor().dim() == 0 &&
         category(value.tensor().dtype()) <= highest &&
         !(grad_enabled() && requires_grad(value.tensor()));
}

bool is_of(ArgumentType type, const Value& value, bool loose);

bool is_list_of(ArgumentType type, const Value& list, bool loose, bool none_allowed = false) {
  if (list.kind == TENON_VALUE_INTS) return list.count == 0 || is_of(type, 0, loose);
  if (list.kind == TENON_VALUE_TENSORS) return type == ArgumentType::Tensor;
  return list.kind == TENON_VALUE_LIST &&
         std::ranges::all_of(list.list<Value>(), [&](const Value& item) {
           return item.is_none() ? none_allowed : is_of(type, item, loose);
         });
}

bool is_of(ArgumentType type, const Value& value, bool loose) {
  using enum ArgumentType;
  const bool is_int = value.kind == TENON_VALUE_INT;
  const bool is_bool = value.kind == TENON_VALUE_BOOL;
  const bool is_text = value.kind == TENON_VALUE_STRING;
  switch (type) {
    case Tensor: return value.is_tensor() || (loose && value.is_scalar());
    case Int: return is_int || (loose && (is_bool || holds_a_number(value, Category::Integer)));
    case Bool: return is_bool || (loose && is_int);
    case Float:
      return is_int || value.kind == TENON_VALUE_FLOAT ||
             (loose && (is_bool || holds_a_number(value, Category::Float)));
    case Scalar: return value.is_scalar() || (loose && holds_a_number(value, Category::Complex));
    case String:
    case Layout:
    case MemoryFormat: return is_text;
    case DType: return is_text && (loose || names_a_dtype(value.string()));
    case Device: return is_text && (loose || !names_a_dtype(value.string()));
    case Generator: return value.kind == TENON_VALUE_OBJECT && value.count == Value::kGenerator;
    case Storage: return loose && value.is_tensor();
    case Stream: return false;
    case Tensors: return is_list_of(Tensor, value, loose);
    case OptionalTensors: return is_list_of(Tensor, value, loose, true);
    case Ints: return is_list_of(Int, value, loose);
    case Floats: return is_list_of(Float, value, loose);
    case Bools: return is_list_of(Bool, value, loose);
    case Scalars: return is_list_of(Scalar, value, loose);
    case Strings: return is_list_of(String, value, loose);
  }
  return false;
}

Scalar number_in(const Value& value) {
  if (!value.is_tensor()) return value.scalar();
  return unlocked_if(may_be_long(value), [&] { return value.tensor().item(); });
}

std::optional<Value> coerce_in_place(const Argument& argument, const Value& value,
                                     Arguments& given) {
  switch (argument.type) {
    case ArgumentType::Int: return number_in(value).integer();
    case ArgumentType::Float: return number_in(value).real();
    case ArgumentType::Scalar: return number_in(value);
    case ArgumentType::Bool: return value.integer() != 0;
    case ArgumentType::Tensor: return given.keep(Boxed(Tensor::from_number(value.scalar())));
    case ArgumentType::DType: return parse_dtype(value.string());
    case ArgumentType::Layout: return parse_layout(value.string());
    case ArgumentType::MemoryFormat: return parse_memory_format(value.string());
    case ArgumentType::Device: return Device(value.string());
    case ArgumentType::String:
    case ArgumentType::Generator: return value;
    case ArgumentType::Tensors:
    case ArgumentType::OptionalTensors:
      return value.kind == TENON_VALUE_TENSORS ? std::optional(value) : std::nullopt;
    case ArgumentType::Ints:
      if (value.kind == TENON_VALUE_INT) {
        auto* repeated = given.allocate<int64_t>(argument.length);
        std::fill_n(repeated, argument.length, value.integer());
        return Ints(repeated, argument.length);
      }
      return value.kind == TENON_VALUE_INTS ? std::optional(value) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

bool fits(const Argument& argument, const Value& value, Fit fit) {
  if (value.is_none()) return argument.optional;
  if (value.kind == TENON_VALUE_INT && argument.type == ArgumentType::Ints) {
    return argument.length > 0;
  }
  if (value.kind == TENON_VALUE_STRING && argument.type == ArgumentType::Strings) {
    return argument.length == 1;
  }
  return is_of(argument.type, value, fit == Fit::Loose && !argument.written);
}

Value coerce(const Operator& op, const Argument& argument, const Value& value, Arguments& given) {
  if (value.is_none() || (value.is_tensor() && argument.type == ArgumentType::Tensor)) return value;
  try {
    if (const auto coerced = coerce_in_place(argument, value, given)) return *coerced;
  } catch (Error& error) {
    error.add_context(op.name());
    throw;
  }
  const Schema alone{op.name(), op.schema->text, argument, {}};
  return given.keep(std::move(bind_arguments({.schema = &alone}, {}, {{argument.name, value}})[0]));
}

}  // namespace tenon::python
