// A session through the C API. An exception that crossed it would end the process.
#include <tenon/c_api.h>
#include <tenon/error.h>

#include <array>
#include <memory>

#include "scenarios.h"

namespace tenon::testing {
namespace {

using Values = std::array<float, 2>;

template <class T>
struct Owned {
  ~Owned() { release(handle); }

  void (*release)(T*);
  T* handle = nullptr;
};

// Stops at the first error.
void compute(Values& values, tenon_error** error) noexcept {
  tenon_device_code mock = 0;
  Owned<tenon_tensor> x{tenon_tensor_release};
  Owned<tenon_tensor> negated{tenon_tensor_release};
  Owned<tenon_stream> stream{tenon_stream_release};
  Owned<tenon_generator> generator{tenon_generator_release};
  Owned<char> text{tenon_text_release};
  const int64_t size = 2;
  tenon_manual_seed(tenon_thread_count());
  if (tenon_device_find("mock", &mock, error) != TENON_OK ||
      tenon_generator_create(1, &generator.handle, error) != TENON_OK ||
      tenon_stream_current(mock, &stream.handle, error) != TENON_OK ||
      tenon_tensor_from_host(values.data(), sizeof values, &size, 1, TENON_FLOAT32, mock, &x.handle,
                             error) != TENON_OK ||
      tenon_aten_neg(x.handle, &negated.handle, error) != TENON_OK ||
      tenon_stream_synchronize(stream.handle, error) != TENON_OK ||
      tenon_device_name(mock, &text.handle, error) != TENON_OK) {
    return;
  }
  tenon_value argument{.kind = TENON_VALUE_TENSOR};
  argument.as.tensor = negated.handle;
  tenon_value result{};
  if (tenon_call_by_name("mock::scale", &argument, 1, &result, 1, error) == TENON_OK) {
    tenon_tensor_read(result.as.tensor, TENON_FLOAT32, values.data(), sizeof values, error);
  }
  tenon_value_release(&result);
}

Floats step() {
  Values values{1, 2};
  Owned<tenon_error> error{tenon_error_release};
  compute(values, &error.handle);
  if (error.handle == nullptr) return {values.begin(), values.end()};
  throw_error(tenon_error_status(error.handle), tenon_error_message(error.handle));
}

}  // namespace

Scenario c_api_scenario() {
  return {"c_api", [] { return step; }, {-2, -4}};
}

}  // namespace tenon::testing
