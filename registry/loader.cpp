// Opens and closes plugins.
#define BOOST_DLL_USE_STD_FS
#include <fmt/format.h>
#include <tenon/device_state.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/log.h>
#include <tenon/plugin_slot.h>

#include <algorithm>
#include <boost/dll/shared_library.hpp>
#include <charconv>
#include <list>
#include <set>

#include "plugin_files.h"
#include "registry.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;

PluginInfo describe_plugin(const tenon_plugin& plugin, const fs::path& file) {
  PluginInfo info{plugin.name, file.string(), plugin.description ? plugin.description : ""};
  std::set<std::string> extended;
  for (const auto* primitive : entries(plugin.primitives)) extended.insert(primitive->device);
  for (const auto* kernel : entries(plugin.kernels)) extended.insert(kernel->device);
  for (const tenon_device* device : entries(plugin.devices)) {
    extended.erase(device->name);
    for (int index = 0; index < device->count; ++index) {
      const char* line = device->describe != nullptr ? device->describe(index) : nullptr;
      info.devices.push_back({fmt::format("{}:{}", device->name, index), line ? line : ""});
    }
  }
  if (info.name == "cpu" && extended.erase("cpu") != 0) {
    info.devices.push_back({"cpu", fmt::format("{} threads", thread_count())});
  }
  info.extends.assign(extended.begin(), extended.end());
  return info;
}

class Loader {
 public:
  std::recursive_mutex mutex;
  std::string host_problem;

  PluginInfo load(const fs::path& path) {
    try {
      return open(fs::weakly_canonical(fs::absolute(path)));
    } catch (const OutOfMemoryError& error) {
      fail<OutOfMemoryError>("can't load '{}': {}", path.string(), error.what());
    } catch (const Error& error) {
      fail<PluginError>("can't load '{}': {}", path.string(), error.what());
    } catch (const fs::filesystem_error& error) {
      fail<PluginError>("can't load '{}': {}", path.string(), error.code().message());
    }
  }

  // Returns why the plugin isn't loaded, or nothing if it is. Running out of memory is an error
  // instead, so that it isn't remembered.
  std::string try_load(const std::string& name, const fs::path& file) {
    if (is_skipped(name)) return "TENON_SKIP_PLUGINS names it";
    try {
      if (name != "cpu" || find(name) == nullptr) load(file);
      return {};
    } catch (const OutOfMemoryError&) {
      throw;
    } catch (const Error& error) {
      log_message(LogLevel::Warning, "{}", error.what());
      return error.what();
    }
  }

  // Opens the plugin of that name and those that extend it. Returns why it failed, if it did.
  std::string open_device(const std::string& name) {
    const auto files = plugin_files();
    const auto own = files.find(name);
    if (own == files.end()) {
      std::string folders;
      for (const fs::path& folder : search_folders()) {
        folders += (folders.empty() ? "" : " or ") + folder.string();
      }
      return fmt::format("there is no {}{}.so in {}", kPluginPrefix, name, folders);
    }
    // These are noted first, since nothing comes here again once the device exists.
    for (const auto& [other, file] : files) {
      Extension extension(file);
      if (extension.device == name && find(other) == nullptr) {
        deferred_.emplace(other, std::move(extension));
      }
    }
    std::string problem = try_load(name, own->second);
    if (const auto key = find_device_key(name); key && problem.empty()) open_deferred(*key, {});
    return problem;
  }

  // Opens the device's extensions that add this primitive, and those that don't say what they add.
  void open_deferred(int device_key, std::string_view primitive,
                     std::optional<std::string_view> condition = {}) {
    for (const auto& [name, extension] : std::map(deferred_)) {
      const bool adds_it = extension.adds(primitive, condition);
      if (find_device_key(extension.device) != device_key) continue;
      if (!adds_it && !extension.primitives.empty()) continue;
      // No plan can have been made for the primitives that it names, so none is outdated.
      const ScopedValue quietly(outdates_plans_, !adds_it);
      try_load(name, extension.file);
      deferred_.erase(name);
    }
  }

  void unload(const std::string& name) {
    try {
      require<PluginError>(find(name) != nullptr, "no plugin of that name is loaded");
      require<PluginError>(name != "cpu", "every device falls back on it");
      unregister_plugin(name);
    } catch (Error& error) {
      error.add_context(fmt::format("can't unload '{}'", name));
      throw;
    }
    std::erase_if(loaded_, [&](const Loaded& plugin) { return plugin.info.name == name; });
  }

  std::vector<PluginInfo> discover() {
    std::vector<PluginInfo> skipped;
    for (const auto& [name, file] : plugin_files()) {
      const Extension extension(file);
      std::string problem;
      try {
        if (!extension.device.empty()) open_device(extension.device);
        problem = try_load(name, file);
      } catch (const OutOfMemoryError& error) {
        problem = error.what();
      }
      if (!problem.empty()) skipped.push_back({name, file.string(), "", std::move(problem)});
    }
    std::vector<PluginInfo> all;
    all.reserve(loaded_.size() + skipped.size());
    for (const Loaded& plugin : loaded_) all.push_back(plugin.info);
    all.insert(all.end(), skipped.begin(), skipped.end());
    return all;
  }

 private:
  struct Loaded {
    PluginInfo info;
    boost::dll::shared_library library;
  };

  const Loaded* find(const std::string& name) const {
    const auto found =
        std::ranges::find(loaded_, name, [](const Loaded& one) -> auto& { return one.info.name; });
    return found != loaded_.end() ? &*found : nullptr;
  }

  PluginInfo open(const fs::path& file) {
    require(fs::is_regular_file(file), "there is no such file");
    boost::dll::shared_library library;
    try {
      library.load(file, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
    } catch (const std::system_error& error) {
      fail("{}", error.what());
    }
    for (const Loaded& plugin : loaded_) {
      if (plugin.library == library) return plugin.info;
    }
    require(library.has("tenon_plugin_init"), "it isn't a plugin: it exports no tenon_plugin_init");
    const tenon_plugin* offered = nullptr;
    check_status(call_slot(&library.get<decltype(tenon_plugin_init)>("tenon_plugin_init"), &kHost,
                           &offered));
    require(offered != nullptr, "its tenon_plugin_init gave no plugin");
    const tenon_plugin plugin = at_our_size(*offered);
    require(plugin.abi_major == TENON_ABI_MAJOR,
            "it is for plugin ABI {}.{}, but this core has {}.{}", plugin.abi_major,
            plugin.abi_minor, kHost.abi_major, kHost.abi_minor);
    require(plugin.name != nullptr, "it has no name");
    if (const Loaded* twin = find(plugin.name)) {
      fail("a plugin named '{}' is already loaded, from {}", plugin.name, twin->info.path);
    }
    const PluginParts parts = checked_parts(plugin);
    PluginInfo info = describe_plugin(plugin, file);
    std::list<Loaded> entry;
    entry.emplace_back(info, std::move(library));
    register_plugin(plugin.name, parts, outdates_plans_);  // Nothing after this can fail.
    loaded_.splice(loaded_.end(), entry);
    deferred_.erase(info.name);
    log_message(LogLevel::Info, "loaded {} from {}", info.name, info.path);
    return info;
  }

  std::list<Loaded> loaded_;
  std::map<std::string, Extension> deferred_;  // Until one of their primitives is first wanted.
  bool outdates_plans_ = true;
};

// Never destroyed, so that no plugin is closed while statics still hold its tensors.
Loader& loader() {
  static auto* const instance = new Loader;
  return *instance;
}

}  // namespace

void open_host_plugins() {
  if (registry_epoch != 0) return;
  const ForkSafeLock lock(loader().mutex);
  if (registry_epoch != 0) return;
  loader().host_problem = loader().open_device("cpu");
  registry_epoch = 1;
}

void open_plugins_for(Device device, int primitive, std::optional<std::string_view> condition) {
  open_host_plugins();
  const ForkSafeLock lock(loader().mutex);
  loader().open_deferred(device.key(), primitive_name(primitive), condition);
}

void fail_on_host(const char* primitive) {
  const ForkSafeLock lock(loader().mutex);
  const std::string& problem = loader().host_problem;
  require<DeviceError>(problem.empty(), "device 'cpu' is unavailable: {}", problem);
  fail<NotImplementedError>("no plugin on cpu accepts this {}", primitive);
}

PluginInfo load_plugin(const std::string& path) {
  open_host_plugins();
  const ForkSafeLock lock(loader().mutex);
  return loader().load(path);
}

void unload_plugin(std::string_view name) {
  open_host_plugins();
  const ForkSafeLock lock(loader().mutex);
  loader().unload(std::string(name));
}

std::vector<PluginInfo> discover_plugins() {
  open_host_plugins();
  const ForkSafeLock lock(loader().mutex);
  return loader().discover();
}

Device::Device(std::string_view name) {
  const size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon);
  uint16_t index = 0;
  if (colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, index);
    require<DeviceError>(parsed.ec == std::errc() && parsed.ptr == end,
                         "'{}' is not a device: write NAME or NAME:INDEX", name);
  }
  std::optional<int> key = find_device_key(kind);
  if (!key) {
    open_host_plugins();
    const ForkSafeLock lock(loader().mutex);
    const std::string problem = loader().open_device(std::string(kind));
    key = find_device_key(kind);
    if (!key) {
      fail<DeviceError>("device '{}' is unavailable: {}", name,
                        problem.empty() ? "its plugin has no device of that name" : problem);
    }
  }
  *this = device_state(from_key(*key, index)).device;
}

}  // namespace tenon
