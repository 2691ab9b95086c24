// The path of every call: plugins' layers, dispatch keys, plugins' kernels, then the definition.
#include <tenon/key_handlers.h>
#include <tenon/lazy_signs.h>

#include <bit>
#include <stdexcept>

#include "registry.h"

namespace tenon {
namespace {

[[gnu::cold]] void fail_undefined(const Operator& op) {
  if (op.refusal != nullptr) fail<NotImplementedError>("{}", op.refusal);
  if (&op == this_thread.current_operator) fail<NotImplementedError>("not implemented yet");
  fail<NotImplementedError>("needs {}, which is not implemented yet", op.name());
}

[[gnu::always_inline]] inline void route(const Operator& op, const Value* arguments,
                                         Boxed* values) {
  if (this_thread.layers != 0) [[unlikely]] {
    call_layer(op, arguments, values);
  } else {
    Results results(values);
    pass_on(op, arguments, results);
  }
}

// Returns false, having done nothing, if none of the keys is on.
bool call_first_key(unsigned keys, const Operator& op, const Value* arguments, Results& results) {
  keys &= ~unsigned{this_thread.keys_off};
  if (keys != 0) kKeyHandlers[std::countr_zero(keys)](op, arguments, results);
  return keys != 0;
}

[[gnu::noinline]] bool call_tensors_key(const Operator& op, const Value* arguments,
                                        Results& results) {
  unsigned keys = 0;
  for (const Value& argument : op.all_of(arguments)) {
    for (const Tensor& tensor : argument.tensors()) {
      if (!tensor.defined()) continue;
      keys |= tensor.keys();
      // A view's base may have gained a history since the view was made.
      if (const auto& base = tensor.handle()->base)
        keys |= base->keys & key_bit(DispatchKey::Autograd);
    }
  }
  if (const Results::Destinations* destinations = results.destinations()) {
    for (const Value& out : Span<Value>(destinations->tensors, op.schema->results.size())) {
      for (const Tensor& tensor : out.tensors())
        keys |= tensor.keys() & key_bit(DispatchKey::Autograd);
    }
  }
  return call_first_key(keys, op, arguments, results);
}

}  // namespace

void pass_on(const Operator& op, const Value* arguments, Results& results) {
  if (this_thread.keys_on != 0) [[unlikely]] {
    if (call_first_key(this_thread.keys_on, op, arguments, results)) return;
  }
  redispatch(op, arguments, results);
}

void redispatch(const Operator& op, const Value* arguments, Results& results) {
  if (tensors_carry_keys.load(std::memory_order_relaxed)) [[unlikely]] {
    if (call_tensors_key(op, arguments, results)) return;
  }
  call_device(op, arguments, results);
}

void call_device(const Operator& op, const Value* arguments, Results& results) {
  if (op.kernels.load(std::memory_order_relaxed) != nullptr || !op.defined()) [[unlikely]] {
    if (call_plugin_kernel(op, arguments, results)) return;
    if (!op.defined()) fail_undefined(op);
  }
  op.definition(op, arguments, results);
}

void dispatch(const Operator& op, const Value* arguments, Boxed* results) {
  if (this_thread.current_operator != nullptr) {
    route(op, arguments, results);
    return;
  }
  if (registry_epoch.load(std::memory_order_acquire) == 0) [[unlikely]] {
    open_host_plugins();
  }
  // Errors name the operator that the user called, not the ones that it is made of.
  const ScopedValue outermost(this_thread.current_operator, &op);
  try {
    route(op, arguments, results);
  } catch (Error& error) {
    error.add_context(op.name());
    throw;
  } catch (const std::bad_alloc&) {
    fail<OutOfMemoryError>("{}: out of host memory", op.name());
  } catch (const std::length_error&) {
    fail<OutOfMemoryError>("{}: a list would be too long for the host's memory", op.name());
  }
}

Tensor Results::make(int index, Ints sizes, Ints strides, DType dtype, Device device) const {
  if (destinations_ != nullptr && destinations_->tensors[index].is_tensor()) {
    const Tensor& out = destinations_->tensors[index].tensor();
    bool usable = out.dtype() == dtype && out.device() == device && signs_of(out) == 0;
    for (const Value& input : destinations_->inputs) {
      for (const Tensor& tensor : input.tensors()) {
        // Resizing could reach any part of a shared storage.
        usable = usable && !(tensor.defined() && (tensor.storage().get() == out.storage().get() ||
                                                  may_overlap(tensor, out)));
      }
    }
    if (usable && out.sizes() != sizes && destinations_->resizable) out.set_layout(sizes, strides);
    if (usable && out.sizes() == sizes && same_strides(sizes, out.strides(), strides)) return out;
  }
  return Tensor::allocate(sizes, strides, dtype, device);
}

}  // namespace tenon
