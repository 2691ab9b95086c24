#include "names.h"

#include <algorithm>
#include <cctype>

#include "../files/file_limits.h"

namespace tenon::pt2 {
namespace {

using files::Json;

// How a container is entered: by ['key'], by .field or by [index].
struct Step {
  enum class Kind : uint8_t { Key, Field, Index };

  std::string text() const {
    if (kind == Kind::Field) return "." + key;
    return kind == Kind::Key ? "['" + key + "']" : "[" + key + "]";
  }

  Kind kind;
  std::string key;
};

// PyTorch's pytree specs, in which a node has a type, a context and children.
class Trees {
 public:
  explicit Trees(const Json& graph_module)
      : named_tuples_(graph_module.find("treespec_namedtuple_fields")) {
    for (const Json& entry : graph_module["module_call_graph"].array()) {
      if (entry["fqn"].string().empty()) signature_ = entry.find("signature");
    }
    require<FileError>(signature_ != nullptr, "the module has no call signature");
  }

  const Json& signature() const { return *signature_; }

  Json tree(std::string_view field) const {
    const Json versioned = Json::parse(signature()[field].string());
    require<FileError>(versioned.array().size() == 2, "{} should be a version and a tree", field);
    return versioned.array()[1];
  }

  static const std::vector<Json>& children(const Json& node) {
    return node["children_spec"].array();
  }

  // One for each child.
  std::vector<Step> steps(const Json& node) const {
    std::vector<Step> found = named_steps(node);
    if (found.size() == children(node).size()) return found;
    found.clear();
    for (size_t i = 0; i < children(node).size(); ++i) {
      found.push_back({Step::Kind::Index, std::to_string(i)});
    }
    return found;
  }

  void collect(const Json& node, const Leaf& above, std::vector<Leaf>& leaves) const {
    // Each leaf has its own copy of the keys above it.
    size_t length = 0;
    for (const std::string& key : above.path) length += key.size();
    files::require_within(length, files::kMaxPortName, "the length of an input's or output's name");
    if (node.find("type") == nullptr) return leaves.push_back(above);
    const std::vector<Step> below = steps(node);
    for (size_t i = 0; i < below.size(); ++i) {
      Leaf leaf = above;
      if (!leaf.path.empty() && !leaf.name.empty()) leaf.name += below[i].text();
      if (leaf.path.empty() && below[i].kind != Step::Kind::Index) leaf.name = below[i].key;
      leaf.path.push_back(below[i].key);
      collect(children(node)[i], leaf, leaves);
    }
  }

 private:
  static std::vector<Step> listed(const Json& keys, Step::Kind kind) {
    std::vector<Step> found;
    for (const Json& key : keys.array()) {
      if (key.is_string()) found.push_back({kind, key.string()});
      if (key.is_integer()) found.push_back({Step::Kind::Index, std::to_string(key.integer())});
    }
    return found;
  }

  // A dict's context lists its keys, a dataclass's lists its fields and then those that are None,
  // and a named tuple's is the name of its type. Any class may have a context of its own.
  std::vector<Step> named_steps(const Json& node) const {
    const Json* context = node.find("context");
    if (context == nullptr || !context->is_string()) return {};
    if (const Json* tuple = named_tuples_ ? named_tuples_->find(context->string()) : nullptr) {
      const Json& fields = (*tuple)["field_names"];
      if (fields.array().size() != children(node).size()) return {};
      return listed(fields, Step::Kind::Field);
    }
    try {
      const Json keys = Json::parse(context->string());
      if (!keys.is_array() || keys.array().empty()) return {};
      const Json& first = keys.array()[0];
      return first.is_array() ? listed(first, Step::Kind::Field) : listed(keys, Step::Kind::Key);
    } catch (const FileError&) {
      return {};
    }
  }

  const Json* signature_ = nullptr;
  const Json* named_tuples_;
};

std::vector<Leaf> counted(std::vector<Leaf> leaves, size_t count, const char* what) {
  require<FileError>(leaves.size() == count, "the module has {} {}, but its graph has {}",
                     leaves.size(), what, count);
  return leaves;
}

// As the graph would name it.
std::string mangled(Span<std::string> path) {
  std::string name;
  for (const std::string& key : path) {
    if (!name.empty()) name += '_';
    for (const unsigned char letter : key) {
      name += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
    }
  }
  return name;
}

}  // namespace

std::vector<Leaf> input_leaves(const Json& graph_module, size_t count) {
  const Trees trees(graph_module);
  const Json root = trees.tree("in_spec");
  require<FileError>(Trees::children(root).size() == 2, "in_spec should hold args and kwargs");
  const std::vector<Json>& positional = Trees::children(Trees::children(root)[0]);
  const Json* names = trees.signature().find("forward_arg_names");
  std::vector<Leaf> leaves;
  for (size_t i = 0; i < positional.size(); ++i) {
    const bool named = names != nullptr && i < names->array().size();
    const std::string name = named ? names->array()[i].string() : "args_" + std::to_string(i);
    trees.collect(positional[i], {name, {name}}, leaves);
  }
  trees.collect(Trees::children(root)[1], {}, leaves);
  return counted(std::move(leaves), count, "inputs");
}

std::vector<Leaf> output_leaves(const Json& graph_module, size_t count) {
  const Trees trees(graph_module);
  std::vector<Leaf> leaves;
  trees.collect(trees.tree("out_spec"), {}, leaves);
  return counted(std::move(leaves), count, "outputs");
}

InputFinder::InputFinder(Span<Leaf> inputs, Span<std::string> graph_names) {
  for (size_t i = 0; i < inputs.size(); ++i) by_path_[{"flat_args", std::to_string(i)}] = i;
  for (size_t i = 0; i < inputs.size(); ++i) {
    by_path_.emplace(inputs[i].path, i);
    by_graph_name_.emplace(graph_names[i], i);
  }
}

std::optional<size_t> InputFinder::operator()(const Path& path) const {
  std::vector<Path> spellings{path};
  if (path.size() >= 2) {
    // *args is listed as args_0, args_1, ..., and **kwargs by its keys alone.
    Path inner(path.begin() + 1, path.end());
    spellings.push_back(inner);
    inner[0] = path[0] + "_" + path[1];
    spellings.insert(spellings.begin() + 1, inner);
  }
  for (const Path& spelling : spellings) {
    const auto found = by_path_.find(spelling);
    if (found != by_path_.end()) return found->second;
  }
  // A class that flattens itself may not record its fields' names, but the graph's names have them.
  for (const Path& spelling : spellings) {
    const auto found = by_graph_name_.find(mangled(spelling));
    if (found != by_graph_name_.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace tenon::pt2
