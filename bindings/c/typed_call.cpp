// Reads a typed function's C arguments by its schema, and stores its results.
#include "typed_call.h"

#include <tenon/providers.h>

#include <algorithm>
#include <cstdarg>
#include <forward_list>

#include "boundary.h"

namespace tenon::c_api {
namespace {

// Boxes the arguments, and checks nothing: a NULL becomes None, or a list that isn't well formed.
class Reader {
 public:
  explicit Reader(va_list& list) : list_(list) {}

  [[gnu::always_inline]] void read(const Argument& argument, tenon_value& value) {
    using enum ArgumentType;
    if (argument.type == Tensor) return handle(value, TENON_VALUE_TENSOR);
    switch (argument.type) {
      case Int: return number<int64_t>(argument, value, TENON_VALUE_INT);
      case Float: return number<double>(argument, value, TENON_VALUE_FLOAT);
      case Bool: return number<bool>(argument, value, TENON_VALUE_BOOL);
      case DType: return number<tenon_dtype>(argument, value, TENON_VALUE_DTYPE);
      case Layout: return number<int32_t>(argument, value, TENON_VALUE_LAYOUT);
      case Device: return number<tenon_device_code>(argument, value, TENON_VALUE_DEVICE);
      case MemoryFormat: return number<int32_t>(argument, value, TENON_VALUE_MEMORY_FORMAT);
      case Scalar: {
        const auto* scalar = next<const tenon_value*>();
        value = scalar != nullptr ? *scalar : Value();
        return;
      }
      case String: value = text(next<const char*>()); return;
      case Generator: return handle(value, TENON_VALUE_OBJECT, Value::kGenerator);
      case Stream: return handle(value, TENON_VALUE_OBJECT, Value::kStream);
      case Tensor:
      case Storage: return handle(value, TENON_VALUE_TENSOR);
      case Tensors:
      case OptionalTensors: return list(argument, value, TENON_VALUE_TENSORS);
      case Ints: return list(argument, value, TENON_VALUE_INTS);
      case Floats: return list(argument, value, TENON_VALUE_FLOATS);
      case Bools: return list(argument, value, TENON_VALUE_BOOLS);
      case Scalars:
      case Strings: return list(argument, value, TENON_VALUE_LIST);
    }
  }

  template <class T>
  T next() {
    return va_arg(list_, T);
  }

  static Value text(const char* given) { return given != nullptr ? Value(given) : Value(); }

 private:
  void handle(tenon_value& value, int32_t kind, uint32_t count = 0) {
    value.as.object = next<const void*>();
    value.kind = value.as.object != nullptr ? kind : TENON_VALUE_NONE;
    value.count = count;
  }

  template <class T>
  void number(const Argument& argument, tenon_value& value, int32_t kind) {
    decltype(+T()) promoted = 0;
    if (!argument.optional) {
      promoted = next<decltype(promoted)>();
    } else if (const T* pointer = next<const T*>()) {
      promoted = *pointer;
    } else {
      kind = TENON_VALUE_NONE;
    }
    value = Value(promoted);
    value.kind = kind;
  }

  void list(const Argument& argument, tenon_value& value, int32_t kind) {
    value.as.object = next<const void*>();
    value.count = static_cast<uint32_t>(std::min(next<size_t>(), kLongestList + 1));
    const bool none = argument.optional && value.as.object == nullptr && value.count == 0;
    value.kind = none ? TENON_VALUE_NONE : kind;
  }

  va_list& list_;
};

// A str[] arrives as C strings, which need somewhere to become values.
[[gnu::noinline]] void call_with_strings(const Operator& op, tenon_value* values, Boxed* results) {
  std::forward_list<std::vector<Value>> lists;
  const Span<Argument> arguments = op.schema->arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    tenon_value& value = values[i];
    if (arguments[i].type != ArgumentType::Strings || value.as.object == nullptr ||
        value.count > kLongestList) {
      continue;
    }
    std::vector<Value>& items = lists.emplace_front();
    const auto* texts = static_cast<const char* const*>(value.as.object);
    std::transform(texts, texts + value.count, std::back_inserter(items), Reader::text);
    value.as.values = items.data();
  }
  checked_call(op, values, arguments.size(), results);
}

// A failed call's results are None, which stores NULL or 0.
void store(ArgumentType type, tenon_value& result, void* place) {
  if (place == nullptr) return tenon_value_release(&result);
  if (type == ArgumentType::Tensor) {
    *static_cast<tenon_tensor**>(place) = result.as.tensor;
    return;
  }
  switch (type) {
    case ArgumentType::Tensors:
      *static_cast<tenon_tensor_list*>(place) = {result.as.tensors,
                                                 result.as.tensors != nullptr ? result.count : 0};
      break;
    case ArgumentType::Int: *static_cast<int64_t*>(place) = result.as.integer; break;
    case ArgumentType::Float: *static_cast<double*>(place) = result.as.real; break;
    case ArgumentType::Bool: *static_cast<bool*>(place) = result.as.integer != 0; break;
    case ArgumentType::DType:
      *static_cast<tenon_dtype*>(place) = static_cast<tenon_dtype>(result.as.integer);
      break;
    default: *static_cast<tenon_value*>(place) = result;
  }
}

}  // namespace
}  // namespace tenon::c_api

tenon_status call_typed(int number, ...) {
  using namespace tenon;
  using namespace tenon::c_api;
  static const Operator* const operators = catalogue().data();
  const Operator& op = operators[number];
  const Span<Argument> arguments = op.schema->arguments;
  const Span<Argument> wanted = op.schema->results;

  std::array<tenon_value, kMostArguments> values;
  std::array<tenon_value, kMostArguments> results;
  std::array<void*, kMostArguments> places;
  va_list list;
  va_start(list, number);
  Reader reader(list);
  bool has_strings = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    reader.read(arguments[i], values[i]);
    has_strings |= arguments[i].type == ArgumentType::Strings;
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    places[i] = reader.next<void*>();
    new (&results[i]) Boxed();
  }
  auto** error = reader.next<tenon_error**>();
  va_end(list);

  const tenon_status status = guarded(nullptr, error, [&] {
    auto* boxes = static_cast<Boxed*>(results.data());
    has_strings ? call_with_strings(op, values.data(), boxes)
                : checked_call(op, values.data(), arguments.size(), boxes);
  });
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (status != TENON_OK) tenon_value_release(&results[i]);
    store(wanted[i].type, results[i], places[i]);
  }
  return status;
}
