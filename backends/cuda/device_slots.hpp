// The ABI's slots for the device "cuda". Each makes its device current, so any thread may call it.
#pragma once

#include "queue.hpp"

namespace tenon::cuda {

inline constexpr const char* kName = "cuda";

// Fails, saying why, if there is no GPU.
const tenon_device& device_slots();

template <class Body>
tenon_status on_device(int32_t index, const Body& body) {
  return plugin::guarded([&] {
    Device& device = Device::at(index);
    const Current current(device);
    return body(device);
  });
}

// For the handle of a stream, graph or event.
template <class Object, class Body>
tenon_status on(void* handle, const Body& body) {
  return plugin::guarded([&] {
    Object& object = *static_cast<Object*>(handle);
    const Current current(object.device());
    body(object);
  });
}

}  // namespace tenon::cuda
