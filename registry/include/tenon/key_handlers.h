// What the dispatcher calls for each key above devices. `layers/` defines the handlers. Internal.
#pragma once

#include <tenon/results.h>
#include <tenon/thread_state.h>

namespace tenon {

// A number may stand for a Tensor argument. A handler may ignore the destinations. To pass a call
// on, it turns its key off and calls `pass_on`. To treat an operator as a composite, it leaves its
// key on and calls `call_device`: the calls that the definition makes, and a form's call of its
// base, come back.
using KeyHandler = void (*)(const Operator& op, const Value* arguments, Results& results);

// In DispatchKey's order.
extern const std::array<KeyHandler, kDispatchKeyCount> kKeyHandlers;

// Runs the call on the first key that is still on, or else on the device.
void pass_on(const Operator& op, const Value* arguments, Results& results);
// A plugin's kernel, or else the definition.
void call_device(const Operator& op, const Value* arguments, Results& results);

// While it exists, this thread's calls skip a key.
class [[nodiscard]] KeyOff {
 public:
  explicit KeyOff(DispatchKey key)
      : off_(this_thread.keys_off, this_thread.keys_off | key_bit(key)) {}

 private:
  ScopedValue<DispatchKeys> off_;
};

}  // namespace tenon
