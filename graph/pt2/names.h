// The names that a module gives its inputs and outputs, which the graph's own have mangled.
#pragma once

#include <map>

#include "../files/json.h"
#include "expression.h"

namespace tenon::pt2 {

// A leaf of the module's nested arguments or results.
struct Leaf {
  std::string name;  // "feats['a.b']"; empty if nothing names it.
  Path path;         // {"feats", "a.b"}
};

// `count` leaves, in the graph's order.
std::vector<Leaf> input_leaves(const files::Json& graph_module, size_t count);
std::vector<Leaf> output_leaves(const files::Json& graph_module, size_t count);

class InputFinder {
 public:
  // The graph has one name for each leaf.
  InputFinder(Span<Leaf> inputs, Span<std::string> graph_names);

  // Which input a guard means by `L` and then this path.
  std::optional<size_t> operator()(const Path& path) const;

 private:
  std::map<Path, size_t> by_path_;
  std::map<std::string, size_t> by_graph_name_;
};

}  // namespace tenon::pt2
