#include <tenon/lazy_signs.h>
#include <tenon/model.h>

#include <boost/unordered/unordered_flat_set.hpp>
#include <map>

#include "../files/context.h"
#include "aliasing.h"
#include "inputs.h"
#include "plan.h"

namespace tenon {
namespace {

// Copies each storage once, so that tensors which shared one still do.
class StorageCopier {
 public:
  explicit StorageCopier(Device device) : device_(device) {}

  Tensor operator()(const Tensor& tensor) {
    StorageBody& source = *tensor.storage();
    Storage& copy = copies_[&source];
    if (!copy) {
      copy = StorageBody::allocate(source.bytes(), device_);
      copy_bytes(*copy, 0, source, 0, source.bytes());
      source.note_packed();
    }
    return same_view_of(copy, tensor);
  }

 private:
  Device device_;
  std::map<const StorageBody*, Storage> copies_;
};

// What the graph gets in place of a caller's tensor, and may write.
struct InputCopy {
  Tensor given;
  Tensor used;
  uint32_t version;
};

std::vector<Tensor> as_tensors(std::vector<Boxed> outputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(outputs.size());
  for (Boxed& output : outputs) {
    if (output.is_scalar()) {
      const Tensor number = Tensor::from_number(output.scalar());
      tensors.push_back(Tensor::from_host(number.data_ptr(), {}, number.dtype()));
    } else {
      tensors.push_back(output.is_tensor() ? output.take_tensor() : Tensor());
    }
  }
  return tensors;
}

}  // namespace

struct LoadedModel {
  LoadedModel(pt2::Program read, Device where)
      : device(where), program(std::move(read)), aliasing(program), plan(prepare()) {}

  // Mapped weights would have other values, or none.
  void require_file_intact() const {
    const auto file = program.file.lock();
    require<FileError>(!file || !file->was_rewritten(),
                       "the model's file has been overwritten since it was loaded; load it again");
  }

  Device device;
  pt2::Program program;  // Its weights are only the state's first values, on `cpu`.
  pt2::Aliasing aliasing;
  std::vector<Boxed> constants;  // By slot.
  std::vector<std::string> state_names;
  pt2::Plan plan;

 private:
  pt2::Plan prepare() {
    check_addressed_inputs();
    append_mutations(program, aliasing);
    place_constants();
    return {program.main, constants};
  }

  void check_addressed_inputs() const {
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      const pt2::Input& input = program.inputs[i];
      require<NotImplementedError>(
          input.dense_from_start || !input.operand.slot ||
              !aliasing.is_addressed(*input.operand.slot),
          "as_strided reads input '{}', whose example was a slice of a larger tensor; export the "
          "module with a clone of it",
          program.input_ports[i].name);
    }
  }

  void place_constants() {
    constants.resize(program.slot_count);
    StorageCopier upload(device);
    std::vector<pt2::Weight> state;
    for (pt2::Weight& weight : program.weights) {
      if (aliasing.is_written(weight.slot)) {
        state_names.push_back(weight.name);
        state.push_back(std::move(weight));
      } else if (device.is_cpu()) {
        constants[weight.slot] = Boxed(weight.tensor);
      } else {
        constants[weight.slot] = Boxed(upload(weight.tensor));
        constants[weight.slot].tensor().storage()->make_constant();
      }
    }
    // Other threads will use the constants on streams of their own.
    if (!device.is_cpu() && !device.is_meta()) synchronize(device);
    program.weights = std::move(state);
  }
};

Instance::Instance(std::shared_ptr<const LoadedModel> model) : model_(std::move(model)) { reset(); }

void Instance::reset() {
  model_->require_file_intact();
  StorageCopier copy(model_->device);
  std::vector<Tensor> fresh;
  for (const pt2::Weight& weight : model_->program.weights) fresh.push_back(copy(weight.tensor));
  state_ = std::move(fresh);
}

std::vector<Boxed> Instance::call(Span<Value> positional, Span<NamedInput> named) {
  const LoadedModel& model = *model_;
  const pt2::Program& program = model.program;
  model.require_file_intact();
  const std::vector<Boxed> inputs = match_inputs(program, positional, named);

  pt2::Frame frame(model.constants);
  for (size_t i = 0; i < state_.size(); ++i) frame.set(program.weights[i].slot, Boxed(state_[i]));
  using pt2::Place;
  std::vector<InputCopy> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<pt2::Slot> slot = program.inputs[i].operand.slot;
    if (!slot) continue;
    frame.set(*slot, map_tensors(inputs[i], [&](const Tensor& given) {
      // A recording is for one offset, so successive slices of a data set would never replay.
      const Place place = model.aliasing.leaves_views()      ? Place::Alone
                          : model.aliasing.is_written(*slot) ? Place::Anywhere
                                                             : Place::AtStart;
      Tensor used = lay_out(given, program.inputs[i], model.device, place);
      if (model.aliasing.is_written(*slot) && !used.is_same(given)) {
        copies.push_back({given, used, used.version()});
      }
      return used;
    }));
  }

  std::vector<Boxed> outputs = model.plan.run(frame);

  for (const auto& [given, used, version] : copies) {
    if (used.version() != version) given.copy_(used);
  }
  // The caller may keep an output past the next call, write to it, and read its memory.
  boost::unordered_flat_set<const StorageBody*> in_state(state_.size());
  for (const Tensor& tensor : state_) in_state.insert(tensor.storage().get());
  const auto belongs_to_model = [&](const Storage& storage) {
    return storage->is_constant() || in_state.contains(storage.get());
  };
  for (Boxed& output : outputs) {
    if (output.is_tensor() &&
        (belongs_to_model(output.tensor().storage()) || signs_of(output.tensor()) != 0)) {
      output = Boxed(output.tensor().clone());
    }
  }
  return outputs;
}

std::vector<Tensor> Instance::run(Span<NamedInput> inputs) { return as_tensors(call({}, inputs)); }

std::vector<Tensor> Instance::operator()(Tensors inputs) {
  const std::vector<Value> values(inputs.begin(), inputs.end());
  return as_tensors(call(values));
}

Device Model::device() const { return loaded_->device; }
const std::vector<Port>& Model::inputs() const { return loaded_->program.input_ports; }
const std::vector<Port>& Model::outputs() const { return loaded_->program.output_ports; }
const std::vector<std::string>& Model::state() const { return loaded_->state_names; }

std::optional<size_t> Model::find_input(std::string_view name) const {
  return pt2::input_named(loaded_->program, name);
}

const std::vector<std::string>& Model::conditions() const {
  return loaded_->program.size_rules.conditions();
}

Model load_model(const std::string& path, Device device, std::string_view name) {
  return in_context(path, [&] {
    return Model(std::make_shared<LoadedModel>(pt2::read_program(path, device, name), device));
  });
}

}  // namespace tenon
