// Exported models, and files of tensors.
#include <tenon/model.h>
#include <tenon/tensor_files.h>

#include <algorithm>

#include "boundary.h"

using namespace tenon;
using namespace tenon::c_api;

struct tenon_model {
  Model model;
  std::vector<tenon_port> inputs;
  std::vector<tenon_port> outputs;
};

struct tenon_instance {
  Instance instance;
  size_t output_count;
};

namespace {

std::vector<tenon_port> ports_of(const std::vector<Port>& ports) {
  std::vector<tenon_port> listed;
  listed.reserve(ports.size());
  for (const Port& port : ports)
    listed.push_back({port.name.c_str(), port.type.c_str(), port.frozen});
  return listed;
}

struct LoadedTensors : tenon_named_tensors {
  explicit LoadedTensors(std::vector<NamedTensor> loaded) : owners(std::move(loaded)) {
    for (const auto& [name, tensor] : owners) {
      name_list.push_back(name.c_str());
      handles.push_back(tensor.handle());
    }
    static_cast<tenon_named_tensors&>(*this) = {name_list.data(), handles.data(), owners.size()};
  }

  std::vector<NamedTensor> owners;
  std::vector<const char*> name_list;
  std::vector<tenon_tensor*> handles;
};

}  // namespace

tenon_status tenon_model_load(const char* path, tenon_device_code device, const char* name,
                              tenon_model** result, tenon_error** error) {
  return guarded(nullptr, error, [&] {
    tenon_model*& made = cleared(result, "result");
    const Model model =
        load_model(given(path, "path"), given_device(device), name != nullptr ? name : "");
    made = new tenon_model{model, ports_of(model.inputs()), ports_of(model.outputs())};
  });
}

void tenon_model_release(tenon_model* model) { delete model; }

tenon_status tenon_model_describe(const tenon_model* model, tenon_model_info* info,
                                  tenon_error** error) {
  return guarded(__func__, error, [&] {
    const auto& [loaded, inputs, outputs] = *given(model, "model");
    *given(info, "info") = {inputs.data(),  inputs.size(),         outputs.data(),
                            outputs.size(), loaded.state().size(), loaded.device().code()};
  });
}

tenon_status tenon_instance_create(const tenon_model* model, tenon_instance** result,
                                   tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_instance*& made = cleared(result, "result");
    made = new tenon_instance{given(model, "model")->model.instance(), model->outputs.size()};
  });
}

void tenon_instance_release(tenon_instance* instance) { delete instance; }

tenon_status tenon_instance_call(tenon_instance* instance, const tenon_value* inputs,
                                 const char* const* names, size_t count, tenon_value* outputs,
                                 size_t output_count, tenon_error** error) {
  return guarded(nullptr, error, [&] {
    given(instance, "instance");
    require<TypeError>(output_count == instance->output_count,
                       "the model has {} outputs, but was given room for {}",
                       instance->output_count, output_count);
    given_list(outputs, output_count, "outputs");
    std::fill_n(outputs, output_count, Value());
    given_list(inputs, count, "inputs");
    std::vector<Value> positional;
    std::vector<NamedInput> named;
    for (size_t i = 0; i < count; ++i) {
      const char* name = names != nullptr ? names[i] : nullptr;
      require_well_formed(inputs[i], name != nullptr ? name : "input", 1);
      if (name != nullptr) {
        named.emplace_back(name, tidied(inputs[i]));
      } else {
        positional.push_back(tidied(inputs[i]));
      }
    }
    for (Boxed& output : instance->instance.call(positional, named)) {
      *outputs++ = hand_over(std::move(output));
    }
  });
}

tenon_status tenon_instance_reset(tenon_instance* instance, tenon_error** error) {
  return guarded(__func__, error, [&] { given(instance, "instance")->instance.reset(); });
}

tenon_status tenon_load_tensors(const char* path, tenon_named_tensors** result,
                                tenon_error** error) {
  return guarded(nullptr, error, [&] {
    tenon_named_tensors*& made = cleared(result, "result");
    made = new LoadedTensors(load_tensors(given(path, "path")));
  });
}

void tenon_named_tensors_release(tenon_named_tensors* loaded) {
  delete static_cast<LoadedTensors*>(loaded);
}

tenon_status tenon_save_safetensors(const char* path, const char* const* names,
                                    tenon_tensor* const* tensors, size_t count,
                                    tenon_error** error) {
  return guarded(nullptr, error, [&] {
    given_list(names, count, "names");
    std::vector<NamedTensor> named;
    for (const Tensor& tensor : given_tensors(tensors, count, "tensors")) {
      named.push_back({given(*names++, "name"), tensor});
    }
    save_safetensors(given(path, "path"), named);
  });
}
