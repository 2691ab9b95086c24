// The program's signature: what each input and output of its graph is.
#include <fmt/ranges.h>

#include <algorithm>

#include "../files/context.h"
#include "../files/file_limits.h"
#include "enums.h"
#include "graph_reader.h"
#include "names.h"
#include "weights.h"

namespace tenon::pt2 {
namespace {

constexpr int64_t kSchemaMajor = 8;
constexpr std::string_view kMutation = "_mutation";

std::string choose_model(const Archive& archive, std::string_view wanted) {
  const std::vector<std::string> names = archive.models();
  require<FileError>(!names.empty(),
                     "the archive holds no exported program; one compiled by AOTInductor can't be "
                     "run, so save the program with torch.export.save");
  if (wanted.empty() && names.size() == 1) return names[0];
  if (std::ranges::count(names, wanted) > 0) return std::string(wanted);
  const std::string list = fmt::format("{}", fmt::join(names, ", "));
  require(!wanted.empty(), "the archive holds several models, so name one of them: {}", list);
  fail("the archive has no model '{}', only: {}", wanted, list);
}

void check_version(const Json& exported) {
  const Json& version = exported["schema_version"];
  const int64_t major = version["major"].integer();
  require<NotImplementedError>(
      major == kSchemaMajor, "its schema version is {}.{}, {} than the {}.x that Tenon reads",
      major, version["minor"].integer(), major > kSchemaMajor ? "newer" : "older", kSchemaMajor);
}

// The graph's name for an Argument; empty for a literal.
std::string value_name(const Json& argument) {
  const Json& content = argument.choice();
  if (content.key() == "as_tensor") return content["name"].string();
  const Json* name = content.key().starts_with("as_sym_") ? content.find("as_name") : nullptr;
  return name != nullptr ? name->string() : "";
}

// The value that a SymInt had in the example.
int64_t example_value(const Json& size) {
  const Json& choice = size.choice();
  return choice.key() == "as_int" ? choice.integer() : choice["hint"]["as_int"].integer();
}

Shape example_values(const Json& list) {
  files::require_rank(list.array().size());
  Shape values;
  for (const Json& size : list.array()) values.push_back(example_value(size));
  return values;
}

Port::Kind kind_of(const Value& value) {
  switch (value.kind) {
    case TENON_VALUE_TENSOR: return Port::Kind::Tensor;
    case TENON_VALUE_INT: return Port::Kind::Int;
    case TENON_VALUE_FLOAT: return Port::Kind::Float;
    case TENON_VALUE_BOOL: return Port::Kind::Bool;
    case TENON_VALUE_STRING: return Port::Kind::String;
    case TENON_VALUE_NONE: return Port::Kind::None;
    default: fail<NotImplementedError>("an input or output such as {} is not supported", value);
  }
}

bool is_user_input(const Json& spec) {
  return spec.choice().key() == "user_input" || spec.choice().key() == "constant_input";
}

class Reader {
 public:
  Reader(const Archive& archive, const std::string& model, Device device)
      : archive_(archive),
        model_(model),
        exported_(archive.json("models/" + model + ".json")),
        graph_reader_(program_, device) {
    check_version(exported_);
  }

  Program read() && {
    std::vector<Operand> placeholders;
    for (const Json& input : graph()["inputs"].array()) {
      require<NotImplementedError>(input.find("as_custom_obj") == nullptr,
                                   "a custom_obj input (a TorchBind object) is not supported");
      placeholders.push_back(graph_reader_.define(input, scope_));
    }
    graph_reader_.read_nodes(graph(), scope_, program_.main.nodes);
    graph_reader_.require_all_supported();
    read_inputs(placeholders);
    name_inputs();
    read_conditions();
    read_outputs();
    program_.file = archive_.mapping();
    return std::move(program_);
  }

 private:
  const Json& module() const { return exported_["graph_module"]; }
  const Json& graph() const { return module()["graph"]; }

  // The signature has one for each of the graph's inputs, and one for each output.
  const std::vector<Json>& specs(std::string_view field, std::string_view graph_field) const {
    const std::vector<Json>& list = module()["signature"][field].array();
    require<FileError>(list.size() == graph()[graph_field].array().size(),
                       "the signature doesn't match the graph's {}", graph_field);
    return list;
  }

  void read_inputs(Span<Operand> placeholders) {
    const std::vector<Json>& all = specs("input_specs", "inputs");
    leaves_ = input_leaves(module(), std::ranges::count_if(all, is_user_input));
    WeightFolder weights(archive_, model_, "weights");
    WeightFolder constants(archive_, model_, "constants");
    for (size_t i = 0; i < all.size(); ++i) {
      const Json& spec = all[i].choice();
      const Operand& operand = placeholders[i];
      if (is_user_input(all[i])) {
        const Json* name = spec.find("name");
        add_input(name != nullptr ? name->string() : value_name(graph()["inputs"].array()[i]),
                  operand);
        continue;
      }
      const std::string& kind = spec.key();
      require<NotImplementedError>(
          kind == "parameter" || kind == "buffer" || kind == "tensor_constant",
          "a {} input is not supported", kind);
      if (!operand.slot) fail<FileError>("a {} should be a tensor", kind);
      const bool in_state_dict =
          kind == "parameter" || (kind == "buffer" && spec["persistent"].boolean());
      const std::string& name = spec[kind + "_name"].string();
      weight_slots_.emplace(name, *operand.slot);
      program_.weights.push_back(
          {name, *operand.slot, (in_state_dict ? weights : constants).tensor(name)});
    }
  }

  void add_input(const std::string& graph_name, const Operand& operand) {
    const size_t index = program_.inputs.size();
    const std::string name = leaves_[index].name.empty() ? graph_name : leaves_[index].name;
    files::require_within(graph_name.size(), files::kMaxPortName, "the length of an input's name");
    if (operand.slot) input_slots_.emplace(graph_name, *operand.slot);
    Input& input = program_.inputs.emplace_back(Input{graph_name, operand});
    SizeRules& rules = program_.size_rules;
    in_context("input '" + name + "'", [&] {
      program_.input_ports.push_back(port(name, graph_name, operand));
      program_.input_ports.back().frozen = operand.is_literal();
      if (operand.is_literal()) return;
      if (!operand.value.is_tensor()) {
        return rules.add_size(index, name, std::nullopt,
                              graph()["sym_int_values"].find(graph_name));
      }
      const Json& meta = graph()["tensor_values"][graph_name];
      require_strided(meta);
      const Shape sizes = example_values(meta["sizes"]);
      const Shape strides = example_values(meta["strides"]);
      require<FileError>(sizes.size() == strides.size(), "its sizes and strides differ in length");
      input.dtype = read_dtype(meta["dtype"]);
      input.axis_order = axes_by_stride(strides);
      input.dense_from_start =
          is_dense(sizes, strides) && example_value(meta["storage_offset"]) == 0;
      for (int64_t axis = 0; axis < sizes.ssize(); ++axis) {
        rules.add_size(index, name, axis, &meta["sizes"].array()[axis]);
      }
    });
  }

  void name_inputs() {
    const size_t count = program_.inputs.size();
    auto& by_name = program_.inputs_by_name;
    for (size_t i = 0; i < count; ++i) by_name.emplace(program_.input_ports[i].name, i);
    for (size_t i = 0; i < count; ++i) by_name.emplace(program_.inputs[i].graph_name, i);
  }

  Port port(const std::string& name, const std::string& graph_name, const Operand& operand) {
    Port result{.name = name, .kind = kind_of(operand.value)};
    if (operand.is_literal()) {
      result.type = to_string(operand.value);
    } else if (result.kind == Port::Kind::Tensor) {
      const Json& meta = graph()["tensor_values"][graph_name];
      files::require_rank(meta["sizes"].array().size());
      std::vector<std::string> sizes;
      for (const Json& size : meta["sizes"].array()) {
        sizes.push_back(program_.size_rules.describe(size));
      }
      result.type = fmt::format("{}[{}]", read_dtype(meta["dtype"]), fmt::join(sizes, ", "));
    } else if (const Json* size = graph()["sym_int_values"].find(graph_name)) {
      result.type = "int " + program_.size_rules.describe(*size);
    } else {
      result.type = result.kind == Port::Kind::Float ? "float" : "bool";
    }
    return result;
  }

  void read_conditions() {
    SizeRules& rules = program_.size_rules;
    rules.plan_solving();
    rules.add_ranges(exported_["range_constraints"]);
    const Json* guards = exported_.find("guards_code");
    if (guards == nullptr) return;
    std::vector<std::string> graph_names;
    std::vector<Value> literals;
    for (const Input& input : program_.inputs) {
      graph_names.push_back(input.graph_name);
      literals.push_back(input.operand.value);
    }
    const InputFinder finder(leaves_, graph_names);
    const auto find = std::cref(finder);
    for (const Json& guard : guards->array()) rules.add_guard(guard.string(), find, literals);
  }

  void read_outputs() {
    const std::vector<Json>& all = specs("output_specs", "outputs");
    for (const Json& spec : all) {
      const std::string& kind = spec.choice().key();
      require<NotImplementedError>(kind == "user_output" || kind.ends_with(kMutation),
                                   "a {} output is not supported", kind);
    }
    const auto is_result = [](const Json& spec) { return spec.choice().key() == "user_output"; };
    const std::vector<Leaf> leaves = output_leaves(module(), std::ranges::count_if(all, is_result));
    for (size_t i = 0; i < all.size(); ++i) {
      const Json& argument = graph()["outputs"].array()[i];
      Operand value = graph_reader_.use(argument, scope_);
      if (!is_result(all[i])) {
        program_.mutations.push_back({mutated_slot(all[i].choice()), std::move(value)});
        continue;
      }
      const size_t index = program_.output_ports.size();
      const std::string& key = leaves[index].name;
      program_.output_ports.push_back(
          port(key.empty() ? fmt::format("output_{}", index) : key, value_name(argument), value));
      program_.main.results.push_back(std::move(value));
    }
  }

  Slot mutated_slot(const Json& spec) const {
    const std::string kind = spec.key().substr(0, spec.key().size() - kMutation.size());
    const std::string& name = spec[kind + "_name"].string();
    const std::map<std::string, Slot>& slots = kind == "user_input" ? input_slots_ : weight_slots_;
    if (const auto found = slots.find(name); found != slots.end()) return found->second;
    fail<FileError>("the graph writes to a {} '{}' that it doesn't have", kind, name);
  }

  const Archive& archive_;
  std::string model_;
  Json exported_;
  Program program_;
  GraphReader graph_reader_;
  GraphReader::Scope scope_;
  std::vector<Leaf> leaves_;
  std::map<std::string, Slot> input_slots_;
  std::map<std::string, Slot> weight_slots_;
};

}  // namespace

Program read_program(const std::string& path, Device device, std::string_view name) {
  const Archive archive(path);
  return Reader(archive, choose_model(archive, name), device).read();
}

}  // namespace tenon::pt2
