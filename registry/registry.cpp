#include "registry.h"

#include <tenon/deferred_providers.h>
#include <tenon/device_state.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/plugins.h>
#include <tenon/thread_state.h>

#include <algorithm>
#include <list>

namespace tenon {

constinit std::atomic<uint32_t> registry_epoch{0};

namespace {

struct RegisteredPrimitive {
  int device_key;
  PrimitiveProvider provider;
};

struct RegisteredOperator {
  std::shared_ptr<const Schema> schema;
  // Null once that plugin is unloaded. Models may still point here, and work again if it is
  // reloaded.
  const char* plugin = nullptr;
  Operator op;
};

struct RegisteredLayer {
  const char* plugin = nullptr;  // Null if the place is free.
  tenon_layer api{};
  int scopes = 0;
};

// Lists, because what has been published must never move. Never destroyed.
struct Additions {
  std::recursive_mutex mutex;
  int64_t loads = 0;
  std::map<int, const char*> device_plugins;  // By key.
  std::list<RegisteredPrimitive> primitives;
  std::list<RegisteredOperator> operators;
  std::multimap<Operator*, KernelList>
      kernel_lists;  // The current ones, and those that they replaced.
  std::array<RegisteredLayer, 32> layers{};

  std::optional<int> find_layer(std::string_view name) const {
    for (size_t bit = 0; bit < layers.size(); ++bit) {
      if (layers.at(bit).plugin != nullptr && layers.at(bit).api.name == name)
        return static_cast<int>(bit);
    }
    return std::nullopt;
  }
};

Additions& additions() {
  static auto* const instance = new Additions;
  return *instance;
}

Operator* find_mutable(std::string_view name) {
  if (name.ends_with(".default")) name.remove_suffix(std::string_view(".default").size());
  const std::span<Operator> builtin = catalogue();
  const auto found = std::ranges::lower_bound(
      builtin, name, {}, [](const Operator& op) { return std::string_view(op.name()); });
  if (found != builtin.end() && found->name() == name) return &*found;
  const ForkSafeLock lock(additions().mutex);
  for (auto& [schema, plugin, op] : additions().operators) {
    if (plugin != nullptr && op.name() == name) return &op;
  }
  return nullptr;
}

// It has no plugin yet, so nothing finds it.
RegisteredOperator& reserve_operator(const std::shared_ptr<const Schema>& schema) {
  auto& operators = additions().operators;
  const auto found =
      std::ranges::find(operators, std::string_view(schema->text),
                        [](const RegisteredOperator& known) { return known.schema->text; });
  if (found != operators.end()) return *found;
  RegisteredOperator& added = operators.emplace_back(schema);
  added.op.schema = schema.get();
  added.op.effects.writes = written_arguments(*schema);
  added.op.effects.data_dependent = true;  // Only its kernel knows its results' shapes.
  return added;
}

// A plugin's entries, made apart from the tables so that adding them can't fail half-way.
class Entries {
 public:
  Entries(const char* plugin, const PluginParts& parts) : plugin_(plugin), layers_(parts.layers) {
    const int64_t load = ++additions().loads;
    for (const tenon_primitive& primitive : parts.primitives) {
      primitives_.push_back({reserve_device_key(primitive.device), {primitive, plugin, load}});
    }
    for (const auto& schema : parts.schemas) operators_.push_back(&reserve_operator(schema));
    for (const tenon_kernel& kernel : parts.kernels) add(kernel);
    for (const tenon_device& device : parts.devices) {
      device_plugins_[reserve_device_key(device.name)] = plugin;
      prepare_device_kind(device);
    }
  }

  // Whoever finds a new operator, layer or device finds all of the plugin there: the first two are
  // looked up under the lock, and devices are added last.
  void publish() noexcept {
    Additions& added = additions();
    added.primitives.splice(added.primitives.end(), primitives_);
    for (RegisteredOperator* known : operators_) known->plugin = plugin_;
    for (const tenon_layer& layer : layers_) {
      *std::ranges::find(added.layers, nullptr, &RegisteredLayer::plugin) = {plugin_, layer};
    }
    for (const auto& [op, list] : kernel_lists_)
      op->kernels.store(&list, std::memory_order_release);
    added.kernel_lists.merge(kernel_lists_);
    for (const auto& [key, plugin] : device_plugins_) publish_device_kind(key);
    added.device_plugins.merge(device_plugins_);
  }

 private:
  void add(const tenon_kernel& kernel) {
    const auto own = std::ranges::find(
        operators_, std::string_view(kernel.name),
        [](const RegisteredOperator* known) { return std::string_view(known->op.name()); });
    Operator* op = own != operators_.end() ? &(*own)->op : find_mutable(kernel.name);
    const KernelList* earlier = op->kernels.load();
    auto& entries = kernel_lists_.try_emplace(op, earlier != nullptr ? *earlier : KernelList())
                        .first->second.entries;
    const auto place = std::ranges::find_if(
        entries, [&](const auto& entry) { return entry.api.priority < kernel.priority; });
    entries.insert(place, {kernel, reserve_device_key(kernel.device), plugin_});
  }

  const char* plugin_;
  Span<tenon_layer> layers_;
  std::list<RegisteredPrimitive> primitives_;
  std::vector<RegisteredOperator*> operators_;
  std::map<Operator*, KernelList> kernel_lists_;
  std::map<int, const char*> device_plugins_;
};

// Whether an entry, which may have no owner, is this plugin's.
auto owned_by(std::string_view plugin) {
  return [plugin](const char* owner) { return owner != nullptr && owner == plugin; };
}

void require_unused(std::string_view plugin) {
  const Additions& added = additions();
  const auto owns = owned_by(plugin);
  const auto require_not_extended = [&](int key, const char* by) {
    const auto owner = added.device_plugins.find(key);
    require<PluginError>(owns(by) || owner == added.device_plugins.end() || !owns(owner->second),
                         "plugin '{}' extends its device; unload that first", by);
  };
  for (const auto& [key, provider] : added.primitives) require_not_extended(key, provider.plugin);
  for (const auto& [op, list] : added.kernel_lists) {
    const bool its_own = std::ranges::any_of(added.operators, [&](const RegisteredOperator& known) {
      return &known.op == op && owns(known.plugin);
    });
    for (const KernelList::Entry& entry : list.entries) {
      require_not_extended(entry.device_key, entry.plugin);
      require<PluginError>(!its_own || owns(entry.plugin),
                           "plugin '{}' has a kernel for its {}; unload that first", entry.plugin,
                           op->name());
    }
  }
  for (const RegisteredLayer& layer : added.layers) {
    require<PluginError>(!owns(layer.plugin) || layer.scopes == 0, "its layer '{}' is on",
                         layer.api.name);
  }
  for (const auto& [key, owner] : added.device_plugins) {
    if (owns(owner)) require_device_kind_unused(key);
  }
}

}  // namespace

void register_plugin(const char* plugin, const PluginParts& parts, bool outdates_plans) {
  Additions& added = additions();
  const ForkSafeLock lock(added.mutex);
  for (const tenon_layer& layer : parts.layers) {
    require<PluginError>(!added.find_layer(layer.name), "there is already a layer named '{}'",
                         layer.name);
  }
  require<PluginError>(std::ssize(parts.layers) <=
                           std::ranges::count(added.layers, nullptr, &RegisteredLayer::plugin),
                       "there can be at most {} layers", added.layers.size());
  Entries(plugin, parts).publish();
  if (outdates_plans && registry_epoch != 0) ++registry_epoch;
}

void unregister_plugin(std::string_view name) {
  Additions& added = additions();
  const ForkSafeLock lock(added.mutex);
  require_unused(name);
  forget_plans();
  ++registry_epoch;
  const auto owns = owned_by(name);
  added.primitives.remove_if([&](const auto& entry) { return owns(entry.provider.plugin); });
  for (auto& [op, list] : added.kernel_lists) {
    std::erase_if(list.entries, [&](const auto& entry) { return owns(entry.plugin); });
    if (op->kernels == &list && list.entries.empty()) op->kernels = nullptr;
  }
  std::erase_if(added.kernel_lists,
                [](const auto& entry) { return entry.first->kernels != &entry.second; });
  for (RegisteredOperator& known : added.operators) {
    if (owns(known.plugin)) known.plugin = nullptr;
  }
  for (RegisteredLayer& layer : added.layers) {
    if (owns(layer.plugin)) layer = {};
  }
  std::erase_if(added.device_plugins, [&](const auto& entry) {
    if (owns(entry.second)) remove_device_kind(entry.first);
    return owns(entry.second);
  });
}

const char* primitive_name(int primitive) {
  constexpr std::array<const char*, TENON_PRIMITIVE_COUNT> kNames{"map",
                                                                  "reduce",
                                                                  "scan",
                                                                  "scatter",
                                                                  "sort",
                                                                  "matmul",
                                                                  "convolution",
                                                                  "convolution_input_gradient",
                                                                  "convolution_weight_gradient",
                                                                  "attention",
                                                                  "fft",
                                                                  "factorization"};
  return kNames.at(primitive);
}

std::vector<const PrimitiveProvider*> primitive_providers(Device device, int primitive) {
  return primitive_providers(device, primitive, std::nullopt);
}

std::vector<const PrimitiveProvider*> primitive_providers(
    Device device, int primitive, std::optional<std::string_view> condition) {
  open_plugins_for(device, primitive, condition);
  const ForkSafeLock lock(additions().mutex);
  std::vector<const PrimitiveProvider*> found;
  for (const auto& [key, provider] : additions().primitives) {
    if (key == device.key() && provider.api.primitive == primitive) found.push_back(&provider);
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const auto* one) { return one->api.priority; });
  return found;
}

const Operator* find_operator(std::string_view name) { return find_mutable(name); }

const Operator& operator_named(std::string_view name) {
  const Operator* op = find_operator(name);
  if (op != nullptr) return *op;
  std::string overloads;
  const std::string stem = std::string(name.substr(0, name.find('.'))) + ".";
  for (const Operator* other : all_operators()) {
    if ((std::string(other->name()) + ".").starts_with(stem)) {
      overloads.append(overloads.empty() ? "; its overloads are " : ", ").append(other->name());
    }
  }
  fail("there is no operator named '{}'{}", name, overloads);
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const Operator& op : catalogue()) all.push_back(&op);
  const ForkSafeLock lock(additions().mutex);
  for (const RegisteredOperator& known : additions().operators) {
    if (known.plugin != nullptr) all.push_back(&known.op);
  }
  return all;
}

bool is_available(const Operator& op, Device device) {
  open_host_plugins();
  const KernelList* list = op.kernels.load(std::memory_order_acquire);
  return op.defined() ||
         (list != nullptr && std::ranges::any_of(list->entries, [&](const auto& entry) {
            return entry.device_key == device.key() || entry.device_key == Device::cpu().key();
          }));
}

const tenon_layer& layer_at(int bit) { return additions().layers.at(bit).api; }

LayerScope::LayerScope(std::string_view name) : saved_(this_thread.layers) {
  const ForkSafeLock lock(additions().mutex);
  const std::optional<int> bit = additions().find_layer(name);
  if (!bit) fail("no loaded plugin has a layer named '{}'", name);
  bit_ = *bit;
  ++additions().layers.at(bit_).scopes;
  this_thread.layers |= 1U << bit_;
}

LayerScope::~LayerScope() {
  this_thread.layers = saved_;
  const ForkSafeLock lock(additions().mutex);
  --additions().layers[bit_].scopes;
}

}  // namespace tenon
