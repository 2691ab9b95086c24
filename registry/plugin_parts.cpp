// Checks a plugin's description, before anything is registered.
#include <tenon/device_state.h>

#include <algorithm>
#include <cctype>

#include "registry.h"

namespace tenon {
namespace {

template <class... Slots>
bool all_or_none(Slots... slots) {
  return ((slots != nullptr) && ...) || ((slots == nullptr) && ...);
}

void require_whole_options(const tenon_device& device) {
  const auto require_whole = [&](const char* option, bool has_basis, auto first, auto... rest) {
    require<PluginError>(all_or_none(first, rest...) && (first == nullptr || has_basis),
                         "device '{}' has only some of the slots that {} needs", device.name,
                         option);
  };
  const bool has_events = device.record_event != nullptr;
  const bool has_streams = device.create_stream != nullptr;
  require_whole("pinned memory", has_events, device.allocate_pinned, device.deallocate_pinned,
                device.queue_upload, device.queue_download, device.query_event);
  require_whole("timing", has_events, device.record_timed_event, device.seconds_between);
  require_whole("a graph", has_streams, device.begin_graph, device.finish_graph,
                device.launch_graph, device.destroy_graph);
  require_whole("DLPack", has_streams, device.dlpack_device_type != 0 ? &device : nullptr,
                device.dlpack_stream, device.dlpack_lend, device.dlpack_reclaim);
}

struct Checker : PluginParts {
  explicit Checker(const tenon_plugin& plugin) {
    for (const auto* device : entries(plugin.devices)) add(at_our_size(*device));
    for (const char* text : entries(plugin.schemas)) add(parse_schema(text));
    for (const auto* primitive : entries(plugin.primitives)) add(at_our_size(*primitive));
    for (const auto* kernel : entries(plugin.kernels)) add(at_our_size(*kernel));
    for (const auto* layer : entries(plugin.layers)) add(at_our_size(*layer));
  }

  bool is_device(std::string_view name) const {
    return find_device_key(name) ||
           std::ranges::any_of(devices, [&](const auto& device) { return device.name == name; });
  }
  bool is_new_operator(std::string_view name) const {
    return std::ranges::any_of(schemas, [&](const auto& schema) { return schema->name == name; });
  }

  void add(const tenon_device& device) {
    const std::string_view name = device.name != nullptr ? device.name : "";
    require_device_name(name);
    require<PluginError>(!is_device(name), "there is already a device named '{}'", name);
    require<PluginError>(device.count >= 0 && device.count <= 0xffff,
                         "device '{}' has a count of {}", name, device.count);
    require<PluginError>(device.allocate && device.deallocate && device.upload && device.download,
                         "device '{}' lacks one of allocate, deallocate, upload and download",
                         name);
    require<PluginError>(
        all_or_none(device.create_stream, device.destroy_stream, device.synchronize) &&
            all_or_none(device.record_event, device.wait_event, device.destroy_event),
        "device '{}' has only some of the slots for streams or for events", name);
    require_whole_options(device);
    devices.push_back(device);
    require<PluginError>(device_kind_count() + devices.size() <= kMaxDeviceKinds,
                         "there can be at most {} kinds of device", kMaxDeviceKinds);
  }

  void add(std::shared_ptr<const Schema> schema) {
    const std::string_view name = schema->name;
    require<PluginError>(!name.starts_with("aten::"), "{} must be in the plugin's own namespace",
                         name);
    require<PluginError>(find_operator(name) == nullptr && !is_new_operator(name),
                         "there is already an operator named {}", name);
    schemas.push_back(std::move(schema));
  }

  void require_device(const char* name) const {
    require<PluginError>(name != nullptr, "a primitive or kernel names no device");
    require<PluginError>(is_device(name), "it extends the device '{}', which isn't loaded", name);
  }

  void add(const tenon_primitive& primitive) {
    require_device(primitive.device);
    require<PluginError>(primitive.prepare && primitive.run, "primitive {} lacks prepare or run",
                         primitive.primitive);
    primitives.push_back(primitive);
  }

  void add(const tenon_kernel& kernel) {
    require_device(kernel.device);
    require<PluginError>(kernel.name && kernel.run, "a kernel lacks its name or run");
    if (!is_new_operator(kernel.name)) {
      const Operator* op = find_operator(kernel.name);
      require<PluginError>(op != nullptr, "it has a kernel for {}, which is no operator",
                           kernel.name);
      const bool is_view = std::ranges::any_of(op->schema->results, [](const Argument& result) {
        return result.alias && !result.written;
      });
      require<PluginError>(!is_view, "{} may return a view, so it can't have a kernel",
                           kernel.name);
    }
    kernels.push_back(kernel);
  }

  void add(const tenon_layer& layer) {
    require<PluginError>(layer.name && layer.run, "a layer lacks its name or run");
    layers.push_back(layer);
  }
};

}  // namespace

void require_device_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::islower(c) || std::isdigit(c) || c == '_';
  };
  require<PluginError>(!name.empty() && std::ranges::all_of(name, allowed),
                       "'{}' is not a device name: use lower-case letters, digits and '_'", name);
}

PluginParts checked_parts(const tenon_plugin& plugin) { return Checker(plugin); }

}  // namespace tenon
