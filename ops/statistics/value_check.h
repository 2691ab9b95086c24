// Errors that depend on values, without reading them on the host.
#pragma once

#include <tenon/launch.h>

namespace tenon {

// A ValueError unless every one of these bools is true. A device raises it when next synchronised.
template <const char* Message>
void check_all(const Tensor& condition) {
  Launch(condition.sizes())
      .input(condition)
      .output(Tensor::allocate(condition.sizes(), DType::Bool, condition.device()))
      .map("check", [](Trace& t) {
        check(t.input(0), TENON_ERROR_VALUE, Message);
        t.output(0, t.input(0));
      });
}

}  // namespace tenon
