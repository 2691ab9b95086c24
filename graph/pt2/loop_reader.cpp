// The graph reader's loops over a first axis: scan, map, associative_scan and vmap.
#include <algorithm>

#include "graph_reader.h"
#include "uses.h"

namespace tenon::pt2 {
namespace {

Node move_axis(const Operand& tensor, const Operand& from, const Operand& to,
               const Operand& result) {
  Node node = operator_node("vmap", operator_named("aten::movedim.int"),
                            {{"self", tensor}, {"source", from}, {"destination", to}});
  node.outputs = {result};
  return node;
}

// Moves into the loop's body the nodes that depend on its slices. The others run once, before it.
void share_out(std::vector<Node> region, Node& loop, std::vector<Node>& before) {
  std::vector<Node>& body = loop.blocks[0].nodes;
  std::set<Slot> varying;
  add_slots(loop.carried, varying);
  for (Node& node : region) {
    std::set<Slot> used;
    add_uses(node, used);
    if (std::ranges::any_of(used, [&](Slot slot) { return varying.contains(slot); })) {
      add_slots(node.outputs, varying);
      body.push_back(std::move(node));
      continue;
    }
    require<NotImplementedError>(
        body.empty() || node.op == nullptr || written_arguments(*node.op->schema) == 0,
        "'{}' writes to a tensor that vmap doesn't map; save the program after "
        "run_decompositions()",
        node.name);
    before.push_back(std::move(node));
  }
}

}  // namespace

// scan(graph, carried, sliced, additional); map(graph, sliced, additional); and
// associative_scan(graph, sliced, additional), whose graph takes two sets of slices.
Node GraphReader::read_scan(const Call& call, Node::Kind kind, bool has_carried) {
  const size_t lists = has_carried ? 2 : 1;
  require<FileError>(
      call.graphs.size() == 1 && call.list_sizes.size() >= lists && call.list_sizes[lists - 1] > 0,
      "it takes a graph, and tensors to loop over");
  const size_t sliced = call.list_sizes[lists - 1];
  Node node{.kind = kind, .state_count = has_carried ? call.list_sizes[0] : 0};
  const Span<Operand> looped = Span<Operand>(call.operands).first(node.state_count + sliced);
  node.operands.assign(looped.begin(), looped.end());
  const bool is_prefix = kind == Node::Kind::PrefixScan;
  if (is_prefix) node.state_count = sliced;
  for (size_t i = 0; i < node.state_count + sliced; ++i) {
    node.carried.push_back(program_.new_slot(looped[i % looped.size()].value));
  }
  std::vector<Operand> arguments = node.carried;
  arguments.insert(arguments.end(), call.operands.begin() + looped.ssize(), call.operands.end());
  Block& body = node.blocks.emplace_back();
  body.results = read_subgraph(*call.graphs[0], arguments, body.nodes);
  require<FileError>(
      is_prefix ? body.results.size() == sliced : body.results.size() >= node.state_count,
      "its graph gives the wrong number of results");
  return node;
}

// The nodes from vmap's start to its end lie in the graph itself, and are written for one slice.
void GraphReader::read_vmap(const Json& start, Span<Json>& rest, Scope& scope,
                            std::vector<Node>& nodes) {
  const auto deeper = go_deeper();
  const auto operands_of = [&](const Json& json, size_t count) {
    std::vector<Operand> operands = read_higher_order_call(json, scope).operands;
    require<FileError>(operands.size() == count && json["outputs"].array().size() == 1,
                       "{} takes {} arguments, and has one result", json["target"].string(), count);
    return operands;
  };
  const Operand randomness = operands_of(start, 2)[1];
  require<NotImplementedError>(
      randomness.value.kind == TENON_VALUE_STRING && randomness.value.string() == "error",
      "vmap with random numbers is not supported; save the program after run_decompositions()");

  Node loop{.kind = Node::Kind::Scan, .name = "vmap", .blocks = std::vector<Block>(1)};
  std::vector<Node> region;
  std::vector<Node> after;
  const Operand first_axis = Operand::of(0);
  while (true) {
    require<FileError>(!rest.empty(), "vmap has no end");
    const Json& json = rest[0];
    const std::string& target = json["target"].string();
    if (target == kVmapInput) {  // (tensor, axis, level)
      const std::vector<Operand> given = operands_of(json, 3);
      loop.operands.push_back(program_.new_slot(given[0].value));
      region.push_back(move_axis(given[0], given[1], first_axis, loop.operands.back()));
      loop.carried.push_back(define(json["outputs"].array()[0], scope));
    } else if (target == kVmapOutput) {  // (tensor, level, size, axis)
      const std::vector<Operand> given = operands_of(json, 4);
      loop.blocks[0].results.push_back(given[0]);
      loop.outputs.push_back(program_.new_slot(given[0].value));
      after.push_back(move_axis(loop.outputs.back(), first_axis, given[3],
                                define(json["outputs"].array()[0], scope)));
    } else if (target != kVmapEnd) {
      read_next(rest, scope, region);
      continue;
    }
    rest = rest.from(1);
    if (target == kVmapEnd) break;
  }
  require<FileError>(!loop.operands.empty() || loop.outputs.empty(), "vmap maps no tensor");
  share_out(std::move(region), loop, nodes);
  if (loop.outputs.empty() && loop.blocks[0].nodes.empty()) return;
  nodes.push_back(std::move(loop));
  std::ranges::move(after, std::back_inserter(nodes));
}

}  // namespace tenon::pt2
