// What the functions of the C API share: catching errors, and checking what the caller gave.
#pragma once

#include <tenon/c_api.h>
#include <tenon/operator.h>

namespace tenon::c_api {

// In a handler: reports the current exception. The context may be null.
tenon_status report(const char* context, tenon_error** error) noexcept;

// Runs a function's body. `context` starts any error's message.
template <class Body>
tenon_status guarded(const char* context, tenon_error** error, const Body& body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (...) {
    return report(context, error);
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  require<TypeError>(pointer != nullptr, "'{}' is NULL", name);
  return pointer;
}

// Where a result goes. It is cleared first, so that a failure leaves nothing to release.
template <class T>
T& cleared(T* pointer, const char* name) {
  return *given(pointer, name) = T{};
}

inline constexpr size_t kMostArguments = 64;  // The schema parser's limit.
// A longer list is taken for a negative count.
inline constexpr size_t kLongestList = INT32_MAX;

template <class T>
Span<T> given_list(const T* items, size_t count, const char* name) {
  require<TypeError>(items != nullptr || count == 0, "'{}' is NULL, but has a count of {}", name,
                     count);
  require(count <= kLongestList, "'{}' has a count of more than {}", name, kLongestList);
  return {items, count};
}

inline Tensor shared(tenon_tensor* handle) { return Tensor(Ref<tenon_tensor>::share(handle)); }
inline Tensor given_tensor(tenon_tensor* handle) { return shared(given(handle, "tensor")); }
Tensors given_tensors(tenon_tensor* const* handles, size_t count, const char* name);
DType given_dtype(int64_t code);
Device given_device(int64_t code);
// An error unless it is a value that the library could have made.
void require_well_formed(const tenon_value& value, const char* name, int depth = 0);

// A caller may leave anything in the rest of a None, and give any number for true.
inline Value tidied(const tenon_value& value) {
  if (value.kind == TENON_VALUE_BOOL) return value.as.integer != 0;
  return value.kind == TENON_VALUE_NONE ? Value() : Value(value);
}

// The caller now owns what the box did.
inline tenon_value hand_over(Boxed box) { return std::exchange<Value>(box, Value()); }
char* hand_over(const std::string& text);

// Checks the arguments, fills in defaults, converts, and dispatches.
void checked_call(const Operator& op, const tenon_value* arguments, size_t count, Boxed* results);

}  // namespace tenon::c_api
