// Turning a graph's JSON into blocks of nodes.
#pragma once

#include <tenon/thread_state.h>

#include <map>
#include <set>

#include "program.h"

namespace tenon::pt2 {

class GraphReader {
 public:
  // The values of one graph, by name.
  using Scope = std::map<std::string, Operand>;

  GraphReader(Program& program, Device device) : program_(program), device_(device) {}

  // Gives a slot to each value that an Argument names.
  Operand define(const files::Json& argument, Scope& scope);
  Operand use(const files::Json& argument, const Scope& scope) const;
  void read_nodes(const files::Json& graph, Scope& scope, std::vector<Node>& nodes);

  // An error that lists every target so far that can't be run.
  void require_all_supported() const;

 private:
  using Json = files::Json;
  using Naming = std::function<Operand(const std::string& name, const Value& kind)>;

  static constexpr std::string_view kVmapStart =
      "torch._functorch.predispatch._vmap_increment_nesting";
  static constexpr std::string_view kVmapEnd =
      "torch._functorch.predispatch._vmap_decrement_nesting";
  static constexpr std::string_view kVmapInput = "torch._functorch.predispatch._add_batch_dim";
  static constexpr std::string_view kVmapOutput = "torch._functorch.predispatch._remove_batch_dim";

  // What a higher-order operator is given, with lists flattened.
  struct Call {
    std::vector<Operand> operands;
    std::vector<const Json*> graphs;
    std::vector<size_t> list_sizes;
  };

  Operand read_argument(std::string_view tag, const Json& content, const Naming& named) const;
  // Takes the first of the nodes, or all that lie in the vmap that it starts.
  void read_next(Span<Json>& rest, Scope& scope, std::vector<Node>& nodes);
  void read_node(const Json& json, Scope& scope, std::vector<Node>& nodes);
  std::optional<Node> read_call(const Json& json, const Scope& scope);
  Call read_higher_order_call(const Json& json, const Scope& scope) const;
  Node read_cond(const Call& call);
  Node read_while_loop(const Call& call);
  Node read_scan(const Call& call, Node::Kind kind, bool has_carried);
  void read_vmap(const Json& start, Span<Json>& rest, Scope& scope, std::vector<Node>& nodes);
  void inline_wrapper(const Json& json, size_t settings, Scope& scope, std::vector<Node>& nodes);
  std::vector<Operand> read_subgraph(const Json& graph, Span<Operand> arguments,
                                     std::vector<Node>& nodes);
  // Makes the name in an Argument stand for this value.
  void bind(const Json& argument, const Operand& value, Scope& scope) const;
  void note_unsupported(const Json& json);
  ScopedValue<size_t> go_deeper();

  Program& program_;
  Device device_;
  std::set<std::string> unsupported_;
  std::optional<Autocast> autocast_;
  size_t depth_ = 0;  // Of subgraphs and vmaps.
};

}  // namespace tenon::pt2
