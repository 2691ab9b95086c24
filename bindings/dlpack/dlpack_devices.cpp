#include "dlpack_devices.h"

#include <tenon/device_state.h>
#include <tenon/find_device.h>
#include <tenon/plugin_slot.h>

namespace tenon::dlpack {

Device device_for(DLDevice place) {
  const int type = place.device_type;
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost) return Device::cpu();
  const std::optional<Device> first = find_device([&](const tenon_device& api) {
    return type != 0 && api.dlpack_device_type == type && place.device_id >= 0 &&
           place.device_id < api.count;
  });
  require_sharable(
      first.has_value(),
      "no plugin has DLPack's device {} of type {}; `tenon backends` lists the devices",
      place.device_id, type);
  return Device::from_key(first.value_or(Device()).key(), place.device_id);
}

DLDevice dlpack_device(Device device) {
  if (device.is_cpu()) return {kDLCPU, 0};
  const int32_t type = device_state(device).api.dlpack_device_type;
  return {type != 0 ? static_cast<DLDeviceType>(type) : kDLExtDev, device.index()};
}

int64_t current_stream_number(Device device) {
  return device_state(device).api.dlpack_stream(Stream::current(device).state()->handle());
}

ConsumerStream::ConsumerStream(const Tensor& tensor, std::optional<int64_t> number)
    : ours_(Stream::current(tensor.device())), number_(number) {
  constexpr int64_t kUnordered = -1;
  tensor.storage()->use_on_current_stream();
  if (number != kUnordered) check_status(order(device_state(ours_.device()).api.dlpack_lend));
}

// It fails only on a device that is lost, as at exit, whose memory won't be reused.
ConsumerStream::~ConsumerStream() { order(device_state(ours_.device()).api.dlpack_reclaim); }

tenon_status ConsumerStream::order(tenon_status (*slot)(void*, const int64_t*)) const {
  return call_slot(slot, ours_.state()->handle(), number_ ? &*number_ : nullptr);
}

}  // namespace tenon::dlpack
