// What plugins have added to the dispatch table.
#pragma once

#include <tenon/providers.h>
#include <tenon/results.h>

namespace tenon {

// What a plugin offers, at this version's sizes.
struct PluginParts {
  std::vector<tenon_device> devices;
  std::vector<std::shared_ptr<const Schema>> schemas;
  std::vector<tenon_primitive> primitives;
  std::vector<tenon_kernel> kernels;
  std::vector<tenon_layer> layers;
};
PluginParts checked_parts(const tenon_plugin& plugin);

// Adds all of the parts, or fails having added none. The caller keeps other threads from doing so
// too.
void register_plugin(const char* plugin, const PluginParts& parts, bool outdates_plans = true);

// Takes it all away again, unless some of it is in use. No other thread is in a call.
void unregister_plugin(std::string_view name);

// Opens the plugins that were waiting for this primitive to be wanted, on this condition or any.
void open_plugins_for(Device device, int primitive, std::optional<std::string_view> condition);

// The layer that has this bit in `ThreadState::layers`.
const tenon_layer& layer_at(int bit);

// Returns false, having done nothing, if no kernel applies.
bool call_plugin_kernel(const Operator& op, const Value* arguments, Results& results);
void call_layer(const Operator& op, const Value* arguments, Boxed* results);

extern const tenon_host kHost;

// A plugin's struct at this version's size: what it lacks is zero, and what it adds is dropped.
template <class T>
T at_our_size(const T& theirs) {
  T ours{};
  __builtin_memcpy(&ours, &theirs, theirs.size < sizeof(T) ? theirs.size : sizeof(T));
  return ours;
}

// One of a plugin's lists, which end with a null.
template <class T>
Span<const T*> entries(const T* const* list) {
  size_t count = 0;
  while (list != nullptr && list[count] != nullptr) ++count;
  return {list, count};
}

}  // namespace tenon
