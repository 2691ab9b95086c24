// Plugins, devices and streams, and the settings that calls run under.
#include <tenon/autocast.h>
#include <tenon/plugins.h>

#include "boundary.h"

using namespace tenon;
using namespace tenon::c_api;

struct tenon_generator : Generator {};
struct tenon_stream : Stream {};

struct tenon_scope {
  std::shared_ptr<void> setting;
  tenon_scope* outer;
};

namespace {

constinit thread_local tenon_scope* innermost_scope = nullptr;

template <class Setting, class Choice>
void begin(tenon_scope*& scope, const Choice& choice) {
  scope = innermost_scope = new tenon_scope{std::make_shared<Setting>(choice), innermost_scope};
}

tenon_value devices_of(const std::vector<PluginInfo>& plugins) {
  std::vector<Value> devices;
  for (const PluginInfo& plugin : plugins) {
    for (const auto& device : plugin.devices) devices.emplace_back(Device(device.name));
  }
  return hand_over(Boxed(Value(Span<Value>(devices))));
}

}  // namespace

tenon_status tenon_load_plugin(const char* path, tenon_value* devices, tenon_error** error) {
  return guarded(nullptr, error, [&] {
    if (devices != nullptr) *devices = Value();
    const PluginInfo plugin = load_plugin(given(path, "path"));
    if (devices != nullptr) *devices = devices_of({plugin});
  });
}

tenon_status tenon_unload_plugin(const char* name, tenon_error** error) {
  return guarded(nullptr, error, [&] { unload_plugin(given(name, "name")); });
}

tenon_status tenon_list_devices(tenon_value* devices, tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_value& list = cleared(devices, "devices");
    list = devices_of(discover_plugins());
  });
}

tenon_status tenon_device_find(const char* name, tenon_device_code* device, tenon_error** error) {
  return guarded(nullptr, error,
                 [&] { *given(device, "device") = Device(given(name, "name")).code(); });
}

tenon_status tenon_device_name(tenon_device_code device, char** text, tenon_error** error) {
  return guarded(__func__, error, [&] {
    char*& made = cleared(text, "text");
    made = hand_over(to_string(given_device(device)));
  });
}

tenon_status tenon_synchronize(tenon_device_code device, tenon_error** error) {
  return guarded(nullptr, error, [&] { synchronize(given_device(device)); });
}

tenon_status tenon_stream_create(tenon_device_code device, tenon_stream** result,
                                 tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_stream*& made = cleared(result, "result");
    made = new tenon_stream{Stream(given_device(device))};
  });
}

tenon_status tenon_stream_current(tenon_device_code device, tenon_stream** result,
                                  tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_stream*& made = cleared(result, "result");
    made = new tenon_stream{Stream::current(given_device(device))};
  });
}

tenon_status tenon_stream_wait(tenon_stream* stream, tenon_stream* other, tenon_error** error) {
  return guarded(__func__, error, [&] { given(stream, "stream")->wait(*given(other, "other")); });
}

tenon_status tenon_stream_synchronize(tenon_stream* stream, tenon_error** error) {
  return guarded(nullptr, error, [&] { given(stream, "stream")->synchronize(); });
}

void tenon_stream_release(tenon_stream* stream) { delete stream; }

tenon_status tenon_scope_begin_stream(tenon_stream* stream, tenon_scope** scope,
                                      tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_scope*& made = cleared(scope, "scope");
    begin<StreamScope, Stream>(made, *given(stream, "stream"));
  });
}

tenon_status tenon_scope_begin_autocast(tenon_dtype dtype, tenon_scope** scope,
                                        tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_scope*& made = cleared(scope, "scope");
    begin<AutocastScope>(
        made, dtype != TENON_NO_DTYPE ? std::optional(given_dtype(dtype)) : std::nullopt);
  });
}

tenon_status tenon_scope_begin_strict(bool strict, tenon_scope** scope, tenon_error** error) {
  return guarded(__func__, error, [&] { begin<StrictScope>(cleared(scope, "scope"), strict); });
}

tenon_status tenon_scope_end(tenon_scope* scope, tenon_error** error) {
  return guarded(__func__, error, [&] {
    require(given(scope, "scope") == innermost_scope, "it isn't this thread's innermost scope");
    delete std::exchange(innermost_scope, scope->outer);
  });
}

int32_t tenon_thread_count() { return thread_count(); }

tenon_status tenon_set_thread_count(int32_t count, tenon_error** error) {
  return guarded(__func__, error, [&] { set_thread_count(count); });
}

void tenon_manual_seed(uint64_t seed) { manual_seed(seed); }

tenon_status tenon_generator_create(uint64_t seed, tenon_generator** result, tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_generator*& made = cleared(result, "result");
    made = new tenon_generator{Generator(seed)};
  });
}

void tenon_generator_release(tenon_generator* generator) { delete generator; }
