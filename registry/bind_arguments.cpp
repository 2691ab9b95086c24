// Checks and converts a dynamic caller's arguments against a schema.
#include <tenon/operator.h>

#include <algorithm>

namespace tenon {
namespace {

using Converted = std::optional<Boxed>;

Converted convert(ArgumentType type, const Value& value);

// The items of any kind of list.
std::optional<std::vector<Value>> items_of(const Value& value) {
  const auto items = [](auto list) { return std::vector<Value>(list.begin(), list.end()); };
  switch (value.kind) {
    case TENON_VALUE_INTS: return items(value.list<int64_t>());
    case TENON_VALUE_FLOATS: return items(value.list<double>());
    case TENON_VALUE_BOOLS: return items(value.list<bool>());
    case TENON_VALUE_TENSORS: return items(value.list<Tensor>());
    case TENON_VALUE_LIST: return items(value.list<Value>());
    default: return std::nullopt;
  }
}

template <class T>
Converted convert_list(ArgumentType item_type, const Value& value, bool none_allowed = false) {
  const auto items = items_of(value);
  if (!items) return std::nullopt;
  SmallVector<Boxed, 8> converted;
  SmallVector<T, 8> list;
  for (const Value& item : *items) {
    Converted one = none_allowed && item.is_none() ? Boxed() : convert(item_type, item);
    if (!one) return std::nullopt;
    const Value& kept = converted.emplace_back(std::move(*one));
    if constexpr (std::is_same_v<T, Tensor>) {
      list.push_back(kept.tensor());
    } else if constexpr (std::is_same_v<T, Value>) {
      list.push_back(kept);
    } else {
      list.push_back(kept.scalar().to<T>());
    }
  }
  return Boxed(Value(Span<T>(list)));
}

template <class Parse>
Converted named_or(int32_t kind, const Value& value, const Parse& parse) {
  if (value.kind == TENON_VALUE_STRING) return Boxed(Value(parse(value.string())));
  return value.kind == kind ? Converted(value) : std::nullopt;
}

Converted convert(ArgumentType type, const Value& value) {
  const auto same_if = [&](bool fits) { return fits ? Converted(value) : std::nullopt; };
  const auto object = [&](uint32_t which) {
    return same_if(value.kind == TENON_VALUE_OBJECT && value.count == which);
  };
  const bool integral = value.kind == TENON_VALUE_INT || value.kind == TENON_VALUE_BOOL;
  switch (type) {
    case ArgumentType::Tensor:
      if (value.is_scalar()) return Boxed(Tensor::from_number(value.scalar()));
      return same_if(value.is_tensor());
    case ArgumentType::Int: return integral ? Converted(Value(value.integer())) : std::nullopt;
    case ArgumentType::Bool:
      return integral ? Converted(Value(value.integer() != 0)) : std::nullopt;
    case ArgumentType::Float:
      if (integral) return Boxed(Value(value.scalar().real()));
      return same_if(value.kind == TENON_VALUE_FLOAT);
    case ArgumentType::Scalar: return same_if(value.is_scalar());
    case ArgumentType::String: return same_if(value.kind == TENON_VALUE_STRING);
    case ArgumentType::DType: return named_or(TENON_VALUE_DTYPE, value, parse_dtype);
    case ArgumentType::Layout: return named_or(TENON_VALUE_LAYOUT, value, parse_layout);
    case ArgumentType::MemoryFormat:
      return named_or(TENON_VALUE_MEMORY_FORMAT, value, parse_memory_format);
    case ArgumentType::Device:
      return named_or(TENON_VALUE_DEVICE, value,
                      [](std::string_view name) { return Device(name); });
    case ArgumentType::Generator: return object(Value::kGenerator);
    case ArgumentType::Storage:
      return value.is_tensor() ? Converted(value) : object(Value::kStorage);
    case ArgumentType::Stream: return object(Value::kStream);
    case ArgumentType::Tensors: return convert_list<Tensor>(ArgumentType::Tensor, value);
    case ArgumentType::OptionalTensors:
      return convert_list<Tensor>(ArgumentType::Tensor, value, true);
    case ArgumentType::Ints:
      if (value.kind == TENON_VALUE_INTS) return Boxed(value);
      return convert_list<int64_t>(ArgumentType::Int, value);
    case ArgumentType::Floats: return convert_list<double>(ArgumentType::Float, value);
    case ArgumentType::Bools: return convert_list<bool>(ArgumentType::Bool, value);
    case ArgumentType::Scalars: return convert_list<Value>(ArgumentType::Scalar, value);
    case ArgumentType::Strings: return convert_list<Value>(ArgumentType::String, value);
  }
  return std::nullopt;
}

Boxed bind(const Argument& argument, const Value& value) {
  if (value.is_none() && argument.optional) return {};
  if (argument.type == ArgumentType::Ints && argument.length > 0 && value.kind == TENON_VALUE_INT) {
    return Boxed(Value(Ints(Shape(argument.length, value.integer()))));
  }
  if (argument.type == ArgumentType::Strings && argument.length == 1 &&
      value.kind == TENON_VALUE_STRING) {
    return Boxed(Value(Span<Value>(value)));
  }
  Converted converted =
      argument.written && value.is_scalar() ? std::nullopt : convert(argument.type, value);
  if (!converted) {
    fail<TypeError>("'{}' must be {}, but is {}", argument.name, to_string(argument.type), value);
  }
  if (argument.type == ArgumentType::Bools && argument.length > 0) {
    require<TypeError>(converted->count == argument.length, "'{}' must have {} items, but is {}",
                       argument.name, argument.length, value);
  }
  return std::move(*converted);
}

std::vector<Boxed> bind_all(Span<Argument> arguments, Span<Value> positional,
                            Span<NamedValue> named) {
  const auto most =
      static_cast<size_t>(std::ranges::count(arguments, false, &Argument::keyword_only));
  require<TypeError>(positional.size() <= most, "takes {} positional arguments, but got {}", most,
                     positional.size());
  SmallVector<const Value*, 16> given(arguments.size());
  for (size_t i = 0; i < positional.size(); ++i) given[i] = &positional[i];
  for (const NamedValue& item : named) {
    const auto* found = std::ranges::find_if(
        arguments, [&](const Argument& argument) { return argument.name == item.name; });
    require<TypeError>(found != arguments.end(), "has no argument named '{}'", item.name);
    const Value*& slot = given[found - arguments.begin()];
    require<TypeError>(slot == nullptr, "got '{}' twice", item.name);
    slot = &item.value;
  }
  std::vector<Boxed> bound;
  bound.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    require<TypeError>(given[i] != nullptr || argument.has_default, "'{}' is missing",
                       argument.name);
    bound.push_back(given[i] != nullptr ? bind(argument, *given[i])
                                        : Boxed(Value(argument.default_value)));
  }
  return bound;
}

}  // namespace

std::vector<Boxed> bind_arguments(const Operator& op, Span<Value> positional,
                                  Span<NamedValue> named) {
  try {
    return bind_all(op.schema->arguments, positional, named);
  } catch (Error& error) {
    error.add_context(op.name());
    throw;
  }
}

std::vector<Boxed> call(const Operator& op, Span<Value> positional, Span<NamedValue> named) {
  const std::vector<Boxed> arguments = bind_arguments(op, positional, named);
  std::vector<Boxed> results(op.schema->results.size());
  dispatch(op, as_values(arguments).data(), results.data());
  return results;
}

}  // namespace tenon
