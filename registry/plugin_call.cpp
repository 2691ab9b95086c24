// Calls plugins' operator kernels and layers, and serves their calls back.
#include <tenon/choices.h>
#include <tenon/device_state.h>
#include <tenon/key_handlers.h>
#include <tenon/lazy_signs.h>
#include <tenon/log.h>
#include <tenon/observer.h>
#include <tenon/plugin_slot.h>
#include <tenon/recorder.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "registry.h"

namespace tenon {
namespace {

struct Call : tenon_call {
  Call(const Operator& called, const Value* values, Boxed* outputs, Device where)
      : tenon_call{.size = sizeof(tenon_call),
                   .name = called.name(),
                   .argument_count = static_cast<uint32_t>(called.schema->arguments.size()),
                   .result_count = static_cast<uint32_t>(called.schema->results.size()),
                   .arguments = values,
                   .results = outputs,
                   .device_index = where.index(),
                   .threads = thread_count(),
                   .stream = device_state(where).current_stream()->handle()},
        op(called),
        device(where) {}

  const Operator& op;
  Device device;
};

bool writes(const Operator& op, size_t argument) {
  return (op.effects.writes >> argument & 1) != 0;
}

// A device that is asked for by name, or else the first that isn't `cpu`.
Device device_of(Span<Value> arguments) {
  Device device;
  for (const Value& argument : arguments) {
    if (argument.kind == TENON_VALUE_DEVICE) return argument.device();
    for (const Tensor& tensor : argument.tensors()) {
      if (tensor.defined() && device.is_cpu()) device = tensor.device();
    }
  }
  return device;
}

// A kernel sees only its own device's memory, as it is. So calls that mix devices, and those that
// take lazy views, go to the definition.
bool all_on(Span<Value> arguments, Device device) {
  return std::ranges::all_of(arguments, [&](const Value& argument) {
    return std::ranges::all_of(argument.tensors(), [&](const Tensor& tensor) {
      return !tensor.defined() || (tensor.device() == device && signs_of(tensor) == 0);
    });
  });
}

std::vector<const KernelList::Entry*> kernels_for(const Operator& op, Device device) {
  std::vector<const KernelList::Entry*> found;
  if (const KernelList* list = op.kernels.load(std::memory_order_acquire)) {
    for (const KernelList::Entry& entry : list->entries) {
      if (entry.device_key == device.key()) found.push_back(&entry);
    }
  }
  return found;
}

// A result with a `!` is the argument with the same mark.
void return_written_arguments(const Operator& op, const Value* arguments, Boxed* results) {
  const Schema& schema = *op.schema;
  for (size_t r = 0; r < schema.results.size(); ++r) {
    const auto* same =
        std::ranges::find(schema.arguments, schema.results[r].alias, &Argument::alias);
    if (schema.results[r].written && same != schema.arguments.end()) {
      results[r] = Boxed(arguments[same - schema.arguments.begin()]);
    }
  }
}

// Runs the definition on `meta`, which checks the arguments and gives the results' layouts.
void allocate_results(const Operator& op, const Value* arguments, Boxed* results, Device device) {
  const auto like = [](const Tensor& tensor, Device where) {
    return Tensor::allocate(tensor.sizes(), tensor.strides(), tensor.dtype(), where);
  };
  std::vector<Boxed> shapes;
  {
    const ScopedValue pause(this_thread.recorder, nullptr);
    for (size_t i = 0; i < op.schema->arguments.size(); ++i) {
      const bool is_device = op.schema->arguments[i].type == ArgumentType::Device;
      shapes.push_back(is_device ? Boxed(Value(Device::meta()))
                                 : map_tensors(arguments[i], [&](const Tensor& tensor) {
                                     return tensor.is_number() ? tensor
                                                               : like(tensor, Device::meta());
                                   }));
    }
    Results inferred(results);
    op.definition(op, as_values(shapes).data(), inferred);
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t k = 0; k < shapes[i].tensors().size() && writes(op, i); ++k) {
      const Tensor& real = arguments[i].tensors()[k];
      const Tensor& shape = shapes[i].tensors()[k];
      if (real.sizes() != shape.sizes()) real.set_layout(shape.sizes(), shape.strides());
    }
  }
  for (size_t r = 0; r < op.schema->results.size(); ++r) {
    if (op.schema->results[r].written) continue;
    results[r] = map_tensors(results[r], [&](const Tensor& shape) { return like(shape, device); });
  }
}

// Calls `visit(tensor, written)` for the arguments' tensors, then the results'.
template <class Visit>
void each_tensor(const Operator& op, const Value* arguments, const Value* results, Visit visit) {
  const size_t count = op.schema->arguments.size();
  for (size_t i = 0; i < count + (results != nullptr ? op.schema->results.size() : 0); ++i) {
    for (const Tensor& tensor : (i < count ? arguments[i] : results[i - count]).tensors()) {
      if (tensor.defined()) visit(tensor, i >= count || writes(op, i));
    }
  }
}

bool run_kernels(const Operator& op, const Value* arguments, Boxed* results, Device device) {
  each_tensor(op, arguments, results, [](const Tensor& tensor, bool written) {
    tensor.storage()->use_on_current_stream();
    if (written) tensor.storage()->note_write();
  });
  const Call call(op, arguments, results, device);
  for (const KernelList::Entry* kernel : kernels_for(op, device)) {
    const ObservedWork observed({kernel->plugin, "kernel", device});
    const tenon_status status = call_slot(kernel->api.run, &call);
    if (status == TENON_DECLINED) continue;
    check_status(status);
    note_launch(kernel->plugin);
    ChoiceScope::note_provider(kernel->plugin, op.name(), kernel->api.priority);
    for (size_t r = 0; r < op.schema->results.size(); ++r) {
      const Argument& result = op.schema->results[r];
      require<PluginError>(result.type != ArgumentType::Tensor || result.optional || op.defined() ||
                               results[r].is_tensor(),
                           "plugin '{}' didn't allocate result {}", kernel->plugin, r);
    }
    return true;
  }
  return false;
}

// A kernel declines only when it is run, so each replay may have to use the definition instead.
void record_kernel_call(const Operator& op, const Value* arguments, Boxed* results, Device device) {
  OpaqueWork work{.random = op.effects.random};
  each_tensor(op, arguments, results, [&](const Tensor& tensor, bool written) {
    work.tensors.push_back(tensor);
    work.written.push_back(written);
  });
  std::vector<Boxed> pattern;
  const auto blank = [marker = Tensor::from_number(0)](const Tensor& /*tensor*/) { return marker; };
  for (const Value& value : op.all_of(arguments)) pattern.push_back(map_tensors(value, blank));
  for (size_t r = 0; r < op.schema->results.size(); ++r) {
    pattern.push_back(map_tensors(results[r], blank));
  }
  work.run = [&op, pattern, device](Tensors tensors) {
    const Tensor* next = tensors.begin();
    std::vector<Boxed> values;
    values.reserve(pattern.size());
    for (const Boxed& value : pattern) {
      values.push_back(map_tensors(value, [&](const Tensor& /*marker*/) { return *next++; }));
    }
    Boxed* outputs = values.data() + op.schema->arguments.size();
    if (run_kernels(op, as_values(values).data(), outputs, device)) return;
    std::vector<Boxed> computed(op.schema->results.size());
    Results fresh(computed.data());
    op.definition(op, as_values(values).data(), fresh);
    for (size_t r = 0; r < computed.size(); ++r) {
      for (size_t k = 0; k < computed[r].tensors().size(); ++k) {
        call("aten::copy_", {outputs[r].tensors()[k], computed[r].tensors()[k]});
      }
    }
  };
  this_thread.recorder->record(std::move(work));
}

// For an operator that has no definition, and a kernel only on `cpu`.
void call_on_host(const Operator& op, const Value* arguments, Boxed* results, Device device) {
  if (this_thread.recorder != nullptr)
    throw Unrecordable("only its kernel knows its results' shapes");
  note_host_fallback(device, "a kernel for it");
  const ObservedWork observed({"", "a kernel for it", device});
  const auto offset_of = [](const Tensor& tensor) {
    return tensor.storage_offset() * item_size(tensor.dtype());
  };
  const auto bytes_of = [](const Tensor& tensor) {
    return extent(tensor.sizes(), tensor.strides()) * item_size(tensor.dtype());
  };
  HostMirror mirror;
  each_tensor(op, arguments, nullptr, [&](const Tensor& tensor, bool written) {
    mirror.add(*tensor.storage(), tensor.dtype(), tensor.storage_offset(),
               extent(tensor.sizes(), tensor.strides()),
               written ? HostMirror::Writes::Some : HostMirror::Writes::None);
  });
  mirror.download();
  std::vector<Boxed> on_host;
  for (const Value& argument : op.all_of(arguments)) {
    on_host.push_back(argument.kind == TENON_VALUE_DEVICE
                          ? Boxed(Value(Device::cpu()))
                          : map_tensors(argument, [&](const Tensor& tensor) {
                              const auto place = mirror.find(*tensor.storage(), offset_of(tensor));
                              return Tensor::on_storage(
                                  Storage::share(place.storage), tensor.dtype(), tensor.sizes(),
                                  tensor.strides(), place.offset / item_size(tensor.dtype()));
                            }));
  }
  Results host_results(results);
  redispatch(op, as_values(on_host).data(), host_results);
  mirror.upload();
  for (size_t r = 0; r < op.schema->results.size(); ++r) {
    if (op.schema->results[r].written) continue;
    results[r] = map_tensors(results[r], [&](const Tensor& tensor) {
      Tensor copy = Tensor::allocate(tensor.sizes(), tensor.strides(), tensor.dtype(), device);
      copy_bytes(*copy.storage(), 0, *tensor.storage(), offset_of(tensor), bytes_of(tensor));
      return copy;
    });
  }
  return_written_arguments(op, arguments, results);
}

template <class Body>
tenon_status guarded(const Body& body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (const Error& error) {
    return note_plugin_failure(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return note_plugin_failure(TENON_ERROR_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return note_plugin_failure(TENON_ERROR_VALUE, error.what());
  }
}

void host_log(int32_t level, const char* message) {
  const auto known =
      static_cast<LogLevel>(std::clamp<int32_t>(level, TENON_LOG_DEBUG, TENON_LOG_WARNING));
  for (const auto line : std::views::split(std::string_view(message), '\n')) {
    log_message(known, "{}", std::string_view(line.begin(), line.end()));
  }
}

void host_view(const tenon_tensor* tensor, tenon_view* view) {
  view->buffer = tensor->storage->buffer();
  view->offset = tensor->offset * item_size(tensor->dtype);
  view->layout = {static_cast<tenon_dtype>(tensor->dtype),
                  static_cast<uint32_t>(tensor->sizes.size()), tensor->sizes.data(),
                  tensor->strides.data()};
}

tenon_status host_allocate_result(const tenon_call* call, uint32_t index, tenon_dtype dtype,
                                  uint32_t rank, const int64_t* sizes) {
  return guarded([&] {
    require<PluginError>(index < call->result_count && dtype < TENON_DTYPE_COUNT,
                         "a kernel asked for result {} with dtype {}", index, dtype);
    static_cast<Boxed*>(call->results)[index] = Boxed(Tensor::allocate(
        {sizes, rank}, static_cast<DType>(dtype), static_cast<const Call*>(call)->device));
  });
}

tenon_status host_proceed(const tenon_call* call) {
  return guarded([&] {
    dispatch(static_cast<const Call*>(call)->op, static_cast<const Value*>(call->arguments),
             static_cast<Boxed*>(call->results));
  });
}

tenon_status host_read(const tenon_tensor* tensor, tenon_dtype dtype, void* host) {
  return guarded([&] {
    require<PluginError>(dtype < TENON_DTYPE_COUNT, "a plugin asked to read dtype {}", dtype);
    const ScopedValue plain(this_thread.layers, 0U);
    const KeyOff untracked(DispatchKey::Autograd);
    const Tensor source(Ref<tenon_tensor>::share(const_cast<tenon_tensor*>(tensor)));
    const Tensor copy = Tensor::allocate(source.sizes(), static_cast<DType>(dtype), Device::cpu());
    call("aten::copy_", {copy, source});
    copy.read(host);
  });
}

}  // namespace

constinit const tenon_host kHost{sizeof(tenon_host),   TENON_ABI_MAJOR, TENON_ABI_MINOR,
                                 note_plugin_failure,  host_log,        host_view,
                                 host_allocate_result, host_proceed,    host_read};

bool call_plugin_kernel(const Operator& op, const Value* arguments, Results& results) {
  const Device device = device_of(op.all_of(arguments));
  Boxed* values = results.values();
  if (!kernels_for(op, device).empty() && all_on(op.all_of(arguments), device)) {
    const bool shapes_known = op.defined() && !op.effects.data_dependent;
    if (shapes_known) allocate_results(op, arguments, values, device);
    return_written_arguments(op, arguments, values);
    if (this_thread.recorder != nullptr) {
      if (!shapes_known) throw Unrecordable("only its kernel knows its results' shapes");
      record_kernel_call(op, arguments, values, device);
      return true;
    }
    if (run_kernels(op, arguments, values, device)) return true;
    std::fill_n(values, op.schema->results.size(), Boxed());
  }
  if (op.defined() || op.kernels.load(std::memory_order_relaxed) == nullptr) return false;
  require<NotImplementedError>(
      !device.is_cpu() && !device.is_meta() && !kernels_for(op, Device::cpu()).empty(),
      "no plugin's kernel for {} accepts this call on {}", op.name(), device);
  call_on_host(op, arguments, values, device);
  return true;
}

void call_layer(const Operator& op, const Value* arguments, Boxed* results) {
  const uint32_t layers = this_thread.layers;
  const ScopedValue below(this_thread.layers, layers & (layers - 1));
  const Call call(op, arguments, results, device_of(op.all_of(arguments)));
  check_status(call_slot(layer_at(std::countr_zero(layers)).run, &call));
}

}  // namespace tenon
