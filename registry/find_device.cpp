#include <tenon/device_state.h>
#include <tenon/find_device.h>
#include <tenon/plugins.h>

namespace tenon {

std::optional<Device> find_device(const std::function<bool(const tenon_device&)>& wanted) {
  const auto among_loaded = [&]() -> std::optional<Device> {
    for (int key = 0; key < device_kind_count(); ++key) {
      const tenon_device* api = loaded_device_kind(key);
      if (api != nullptr && api->count > 0 && wanted(*api)) return Device::from_key(key, 0);
    }
    return std::nullopt;
  };
  if (const auto device = among_loaded()) return device;
  discover_plugins();
  return among_loaded();
}

}  // namespace tenon
