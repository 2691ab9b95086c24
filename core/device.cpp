// The table of device kinds, indexed by dispatch key.
#include <tenon/caches.h>
#include <tenon/device_state.h>
#include <tenon/pinned_memory.h>

#include <array>
#include <atomic>
#include <deque>

namespace tenon {
namespace {

struct DeviceKind {
  std::string name;
  std::atomic<bool> loaded{false};
  tenon_device api{};
  std::deque<DeviceState> devices;
};

class DeviceTable {
 public:
  DeviceTable() {
    prepare(kHostMemory).loaded = true;
    prepare({.size = sizeof(tenon_device), .name = "meta", .count = 1}).loaded = true;
  }

  int reserve(std::string_view name) {
    int key = 0;
    while (key < count() && kinds_[key]->name != name) ++key;
    if (key == count()) {
      kinds_.at(key) = std::make_unique<DeviceKind>(std::string(name));
      count_.store(key + 1, std::memory_order_release);
    }
    return key;
  }
  DeviceKind& prepare(const tenon_device& api) {
    const int key = reserve(api.name);
    DeviceKind& kind = *kinds_[key];
    kind.devices.clear();  // Those of a load that failed.
    kind.api = api;
    for (int index = 0; index < api.count; ++index) {
      kind.devices.emplace_back(Device::from_key(key, index), kind.api);
    }
    return kind;
  }
  int count() const { return count_.load(std::memory_order_acquire); }
  DeviceKind& operator[](int key) const { return *kinds_[key]; }

 private:
  std::array<std::unique_ptr<DeviceKind>, kMaxDeviceKinds> kinds_{};
  std::atomic<int> count_{0};
};

// Never destroyed: tensors in statics are released after it would be.
DeviceTable& table() {
  static auto* const devices = new DeviceTable;
  return *devices;
}

}  // namespace

DeviceState& device_state(Device device) {
  require<DeviceError>(device.key() >= 0 && device.key() < table().count(),
                       "no device has the key {}", device.key());
  DeviceKind& kind = table()[device.key()];
  require<DeviceError>(kind.loaded, "the plugin of device '{}' has been unloaded", kind.name);
  require<DeviceError>(device.index() < kind.api.count, "there is no device {}:{}; '{}' has {}",
                       kind.api.name, device.index(), kind.api.name, kind.api.count);
  return kind.devices[device.index()];
}

std::optional<int> find_device_key(std::string_view name) {
  for (int key = 0; key < table().count(); ++key) {
    if (table()[key].loaded && table()[key].name == name) return key;
  }
  return std::nullopt;
}

int device_kind_count() { return table().count(); }

const tenon_device* loaded_device_kind(int key) {
  return table()[key].loaded ? &table()[key].api : nullptr;
}

int reserve_device_key(std::string_view name) { return table().reserve(name); }

void prepare_device_kind(const tenon_device& api) { table().prepare(api); }

void publish_device_kind(int key) noexcept { table()[key].loaded = true; }

void require_device_kind_unused(int key) {
  empty_added_caches();
  require<PluginError>(pinned_bytes(key) == 0, "tensors still hold {} bytes that '{}' pinned",
                       pinned_bytes(key), table()[key].name);
  for (DeviceState& state : table()[key].devices) {
    state.allocator.trim(0);
    const int64_t bytes = state.allocator.use().live_bytes;
    require<PluginError>(bytes == 0, "tensors on {} still hold {} bytes", state.device, bytes);
    require<PluginError>(!state.streams_are_held(), "a stream of {} is still held", state.device);
  }
}

void remove_device_kind(int key) {
  table()[key].loaded = false;
  table()[key].devices.clear();
}

std::string to_string(Device device) {
  const std::string name = device_state(device).api.name;
  return device.is_cpu() || device.is_meta() ? name : name + ":" + std::to_string(device.index());
}

}  // namespace tenon
