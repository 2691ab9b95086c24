// Pinned host memory, and telling the allocator of another stream's use.
#include <tenon/device_state.h>
#include <tenon/find_device.h>
#include <tenon/pinned_memory.h>

#include "options.h"

namespace tenon {
namespace {

Device pinning_device(std::optional<Device> named) {
  const std::optional<Device> device =
      named ? named : find_device([](const auto& api) { return api.allocate_pinned != nullptr; });
  if (!device) fail<DeviceError>("no device with pinned memory was found");
  return *device;
}

bool is_in_pinned_memory(const Tensor& self, std::optional<Device> device) {
  const std::optional<Device> owner = pinned_by(*self.storage());
  return owner && owner->key() == device.value_or(*owner).key();
}

Tensor pinned_copy(const Tensor& self, std::optional<Device> device) {
  require<DeviceError>(self.device().is_cpu(), "only a tensor on cpu can be pinned, not one on {}",
                       self.device());
  Tensor copy = make_pinned(self.sizes(), strides_as(self), self.dtype(), device);
  launch_copy(copy, self);
  return copy;
}

void record_use(const Operator& /*op*/, const Value* arguments, Results& /*results*/) {
  const Tensor& self = arguments[0].tensor();
  const auto& stream = *static_cast<const Stream*>(arguments[1].as.object);
  require<DeviceError>(stream.device() == self.device(), "the stream is of {}, but self is on {}",
                       stream.device(), self.device());
  if (self.device().is_meta() || self.storage()->is_placeholder()) return;
  const StreamScope scope(stream);
  self.storage()->use_on_current_stream();
}

}  // namespace

Tensor make_pinned(Ints sizes, Ints strides, DType dtype, std::optional<Device> device) {
  const int64_t bytes = Tensor::allocate(sizes, strides, dtype, Device::meta()).storage()->bytes();
  return Tensor::on_storage(allocate_pinned(bytes, pinning_device(device)), dtype, sizes, strides,
                            0);
}

// A valid call depends on the machine's devices, so tests on the mock device make those.
void define_pinning(Definitions& d) {
  d.define("is_pinned", is_in_pinned_memory).samples("t[3,4]");
  d.define("_pin_memory", pinned_copy).samples("!t[3,4], 'cpu'");
  d.define("pin_memory", [](const Tensor& self, std::optional<Device> device) {
     return is_in_pinned_memory(self, device) ? self : _pin_memory(self, device);
   }).samples("!t[3,4], 'cpu'");
  d.define_boxed("record_stream", record_use);
}

}  // namespace tenon
