#include "graph_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "../files/context.h"
#include "../files/file_limits.h"
#include "confinement.h"
#include "enums.h"

namespace tenon::pt2 {
namespace {

using files::Json;

constexpr std::string_view kOperators = "torch.ops.";
constexpr std::string_view kCond = "torch.ops.higher_order.cond";
constexpr std::string_view kWhileLoop = "torch.ops.higher_order.while_loop";
constexpr std::string_view kScan = "torch.ops.higher_order.scan";
constexpr std::string_view kMap = "torch.ops.higher_order.map_impl";
constexpr std::string_view kPrefixScan = "torch.ops.higher_order.associative_scan";
constexpr std::string_view kVmapSetUp = "torch._functorch.predispatch.lazy_load_decompositions";
// What `transformers` exports for its experts where PyTorch has no kernel for aten::_grouped_mm.
constexpr std::string_view kGroupedProduct = "torch.ops.transformers.grouped_mm_fallback.default";
constexpr std::string_view kGradMode = "torch.ops.higher_order.wrap_with_set_grad_enabled";
constexpr std::string_view kAutocast = "torch.ops.higher_order.wrap_with_autocast";

double read_float(const Json& number) {
  if (!number.is_string()) return number.number();
  using Limits = std::numeric_limits<double>;
  if (number.string() == "Infinity") return Limits::infinity();
  if (number.string() == "-Infinity") return -Limits::infinity();
  require<FileError>(number.string() == "NaN", "'{}' is not a number", number.string());
  return Limits::quiet_NaN();
}

// "torch.ops.aten.relu.default" is "aten::relu". Other targets are left as they are.
std::string operator_name(std::string_view target) {
  if (!target.starts_with(kOperators)) return std::string(target);
  target.remove_prefix(kOperators.size());
  if (target.ends_with(".default")) target = target.substr(0, target.rfind('.'));
  std::string name(target);
  const size_t dot = name.find('.');
  return dot == std::string::npos ? name : name.replace(dot, 1, "::");
}

std::string node_name(const Json& node) {
  const Json* name = node.find("name");
  return name != nullptr ? name->string() : operator_name(node["target"].string());
}

Operand list_of(std::vector<Operand> items) {
  std::vector<Value> values;
  values.reserve(items.size());
  for (const Operand& item : items) values.push_back(item.value);
  Operand list = Operand::of(Value(Span<Value>(values)));
  if (!std::ranges::all_of(items, &Operand::is_literal)) list.items = std::move(items);
  return list;
}

void flatten(const Operand& operand, std::vector<Operand>& flat) {
  if (operand.value.kind != TENON_VALUE_LIST) return flat.push_back(operand);
  flat.insert(flat.end(), operand.items.begin(), operand.items.end());
  if (!operand.is_literal()) return;
  for (const Value& item : operand.value.list<Value>()) flat.push_back(Operand::of(item));
}

// wrap_with_autocast(device type, dtype, enabled, cached, graph, ...). A region for a type of
// device that none of its tensors was on changes nothing.
std::optional<Autocast> autocast_within(const Json& wrapper, std::optional<Autocast> around) {
  const std::vector<Json>& inputs = wrapper["inputs"].array();
  require<FileError>(inputs.size() > 4, "it takes four settings and a graph");
  const std::string& type = inputs[0]["arg"]["as_string"].string();
  const auto is_there = [&](const Json& tensor) {
    return tensor["device"]["type"].string() == type;
  };
  const Json& graph = inputs[4]["arg"]["as_graph"]["graph"];
  if (std::ranges::none_of(graph["tensor_values"].members(), is_there)) return around;
  if (!inputs[2]["arg"]["as_bool"].boolean()) return Autocast();
  const DType dtype = read_dtype(inputs[1]["arg"]["as_scalar_type"]);
  require<NotImplementedError>(is_half(dtype), "autocast to {} is not supported", dtype);
  return Autocast{dtype, type == "cpu" ? AutocastList::Cpu : AutocastList::Accelerator};
}

}  // namespace

Node operator_node(std::string name, const Operator& op, Span<NamedOperand> arguments) {
  std::vector<NamedValue> named;
  for (const auto& [key, operand] : arguments) named.push_back({key, operand.value});
  std::vector<Boxed> bound = bind_arguments(op, {}, named);
  Node node{.name = std::move(name), .op = &op, .clears_memory = leaves_memory_unwritten(op)};
  for (size_t i = 0; i < bound.size(); ++i) {
    const NamedOperand* given =
        std::ranges::find(arguments, op.schema->arguments[i].name, &NamedOperand::name);
    Operand& operand = node.operands.emplace_back();
    if (given != arguments.end()) operand = given->operand;
    operand.value = std::move(bound[i]);
    // A number that stands for a tensor is shared by every thread, and never changes.
    if (operand.is_literal() && operand.value.is_tensor()) {
      operand.value.tensor().storage()->make_constant();
    }
  }
  return node;
}

Operand GraphReader::read_argument(std::string_view tag, const Json& content,
                                   const Naming& named) const {
  const auto inner = [&] { return read_argument(content.choice().key(), content.choice(), named); };
  const auto symbolic = [&](const Value& kind) {
    const Json* name = content.find("as_name");
    return name != nullptr ? named(name->string(), kind) : inner();
  };
  if (tag == "as_none") return {};
  if (tag == "as_int") return Operand::of(content.integer());
  if (tag == "as_float") return Operand::of(read_float(content));
  if (tag == "as_bool") return Operand::of(content.boolean());
  if (tag == "as_string") return Operand::of(std::string_view(content.string()));
  if (tag == "as_complex") {
    return Operand::of(Scalar::complex(read_float(content["real"]), read_float(content["imag"])));
  }
  if (tag == "as_scalar_type") return Operand::of(read_dtype(content));
  if (tag == "as_layout") return Operand::of(read_layout(content));
  if (tag == "as_memory_format") return Operand::of(read_memory_format(content));
  if (tag == "as_device") return Operand::of(device_);
  if (tag == "as_tensor") return named(content["name"].string(), Tensor::from_number(0));
  if (tag == "as_optional_tensor") return inner();
  if (tag == "as_sym_int") return symbolic(0);
  if (tag == "as_sym_float") return symbolic(0.0);
  if (tag == "as_sym_bool") return symbolic(false);
  require<NotImplementedError>(tag.ends_with('s') && content.is_array(),
                               "an argument of the kind {} is not supported", tag);
  std::vector<Operand> items;
  for (const Json& item : content.array()) {
    items.push_back(read_argument(tag.substr(0, tag.size() - 1), item, named));
    require<NotImplementedError>(items.back().value.kind != TENON_VALUE_LIST,
                                 "a list of lists is not supported");
  }
  return list_of(std::move(items));
}

Operand GraphReader::define(const Json& argument, Scope& scope) {
  const Json& choice = argument.choice();
  return read_argument(choice.key(), choice, [&](const std::string& name, const Value& kind) {
    return scope[name] = program_.new_slot(kind);
  });
}

Operand GraphReader::use(const Json& argument, const Scope& scope) const {
  const Json& choice = argument.choice();
  return read_argument(choice.key(), choice, [&](const std::string& name, const Value& /*kind*/) {
    const auto found = scope.find(name);
    require<FileError>(found != scope.end(), "the value '{}' is used before it is made", name);
    return found->second;
  });
}

void GraphReader::read_nodes(const Json& graph, Scope& scope, std::vector<Node>& nodes) {
  for (Span<Json> rest = graph["nodes"].array(); !rest.empty();) read_next(rest, scope, nodes);
}

void GraphReader::read_next(Span<Json>& rest, Scope& scope, std::vector<Node>& nodes) {
  const Json& node = rest[0];
  rest = rest.from(1);
  if (node["target"].string() == kVmapStart) return read_vmap(node, rest, scope, nodes);
  in_context("node '" + node_name(node) + "'", [&] { read_node(node, scope, nodes); });
}

void GraphReader::read_node(const Json& json, Scope& scope, std::vector<Node>& nodes) {
  const std::string& target = json["target"].string();
  if (target == kVmapSetUp) return;
  // Nothing here has gradients, so this wrapper changes nothing.
  if (target == kGradMode) return inline_wrapper(json, 1, scope, nodes);
  if (target == kAutocast) {
    const ScopedValue region(autocast_, autocast_within(json, autocast_));
    return inline_wrapper(json, 4, scope, nodes);
  }

  std::optional<Node> node = read_call(json, scope);
  std::vector<Operand> outputs;
  for (const Json& output : json["outputs"].array()) outputs.push_back(define(output, scope));
  if (!node) return note_unsupported(json);

  node->name = node_name(json);
  if (node->kind == Node::Kind::Operator) {
    node->outputs = std::move(outputs);
    node->autocast = autocast_;
  } else {
    for (const Operand& output : outputs) flatten(output, node->outputs);
  }
  const size_t results = node->op != nullptr    ? node->op->schema->results.size()
                         : node->blocks.empty() ? 1
                                                : node->blocks.back().results.size();
  require<FileError>(node->outputs.size() == results, "it has {} outputs, but {} gives {}",
                     node->outputs.size(), operator_name(target), results);
  nodes.push_back(std::move(*node));
}

std::optional<Node> GraphReader::read_call(const Json& json, const Scope& scope) {
  const std::string& target = json["target"].string();
  if (target == kCond) return read_cond(read_higher_order_call(json, scope));
  if (target == kWhileLoop) return read_while_loop(read_higher_order_call(json, scope));
  if (target == kScan || target == kMap || target == kPrefixScan) {
    const Node::Kind kind = target == kPrefixScan ? Node::Kind::PrefixScan : Node::Kind::Scan;
    return read_scan(read_higher_order_call(json, scope), kind, target == kScan);
  }
  if (target == kGroupedProduct) {
    const std::vector<Operand> given = read_higher_order_call(json, scope).operands;
    require<FileError>(given.size() == 3, "it takes two factors and the groups' ends");
    return operator_node({}, operator_named("aten::_grouped_mm"),
                         {{"self", given[0]}, {"mat2", given[1]}, {"offs", given[2]}});
  }
  if (const ScalarFunction* function = find_scalar_function(target)) {
    return Node{.kind = Node::Kind::Scalar,
                .operands = read_higher_order_call(json, scope).operands,
                .function = function};
  }
  const Operator* op = find_operator(operator_name(target));
  if (op == nullptr || !is_available(*op, device_)) return std::nullopt;
  std::vector<NamedOperand> arguments;
  for (const Json& input : json["inputs"].array()) {
    arguments.push_back({input["name"].string(), use(input["arg"], scope)});
  }
  confine_call(*op, arguments, device_);
  return operator_node({}, *op, arguments);
}

GraphReader::Call GraphReader::read_higher_order_call(const Json& json, const Scope& scope) const {
  Call call;
  for (const Json& input : json["inputs"].array()) {
    if (const Json* graph = input["arg"].find("as_graph")) {
      call.graphs.push_back(&(*graph)["graph"]);
    } else {
      const size_t before = call.operands.size();
      flatten(use(input["arg"], scope), call.operands);
      call.list_sizes.push_back(call.operands.size() - before);
    }
  }
  return call;
}

// cond(predicate, true_graph, false_graph, operands)
Node GraphReader::read_cond(const Call& call) {
  require<FileError>(call.graphs.size() == 2 && !call.operands.empty(),
                     "cond takes a predicate and two graphs");
  Node node{.kind = Node::Kind::Cond, .operands = {call.operands[0]}};
  for (const Json* graph : call.graphs) {
    Block& block = node.blocks.emplace_back();
    block.results = read_subgraph(*graph, Span<Operand>(call.operands).from(1), block.nodes);
  }
  require<FileError>(node.blocks[0].results.size() == node.blocks[1].results.size(),
                     "the branches of cond give different numbers of results");
  return node;
}

// while_loop(condition_graph, body_graph, carried, additional)
Node GraphReader::read_while_loop(const Call& call) {
  require<FileError>(call.graphs.size() == 2 && call.list_sizes.size() == 2,
                     "while_loop takes two graphs and two lists");
  Node node{.kind = Node::Kind::While};
  std::vector<Operand> arguments = call.operands;
  for (size_t i = 0; i < call.list_sizes[0]; ++i) {
    node.operands.push_back(arguments[i]);
    arguments[i] = node.carried.emplace_back(program_.new_slot(arguments[i].value));
  }
  for (const Json* graph : call.graphs) {
    Block& block = node.blocks.emplace_back();
    block.results = read_subgraph(*graph, arguments, block.nodes);
  }
  require<FileError>(
      node.blocks[0].results.size() == 1 && node.blocks[1].results.size() == node.carried.size(),
      "the graphs of while_loop give the wrong numbers of results");
  return node;
}

// wrapper(settings..., graph, arguments...)
void GraphReader::inline_wrapper(const Json& json, size_t settings, Scope& scope,
                                 std::vector<Node>& nodes) {
  const Call call = read_higher_order_call(json, scope);
  require<FileError>(call.graphs.size() == 1 && call.operands.size() >= settings,
                     "a wrapper takes {} settings and a graph", settings);
  const std::vector<Operand> results =
      read_subgraph(*call.graphs[0], Span<Operand>(call.operands).from(settings), nodes);
  const std::vector<Json>& outputs = json["outputs"].array();
  if (results.empty()) return;  // Its one output is then None.
  require<FileError>(outputs.size() == results.size(), "it has {} outputs, but its graph gives {}",
                     outputs.size(), results.size());
  for (size_t i = 0; i < outputs.size(); ++i) bind(outputs[i], results[i], scope);
}

std::vector<Operand> GraphReader::read_subgraph(const Json& graph, Span<Operand> arguments,
                                                std::vector<Node>& nodes) {
  const std::vector<Json>& inputs = graph["inputs"].array();
  require<FileError>(inputs.size() == arguments.size(),
                     "a subgraph takes {} values, but is given {}", inputs.size(),
                     arguments.size());
  const auto deeper = go_deeper();
  Scope scope;
  for (size_t i = 0; i < inputs.size(); ++i) bind(inputs[i], arguments[i], scope);
  read_nodes(graph, scope, nodes);
  std::vector<Operand> results;
  for (const Json& output : graph["outputs"].array()) flatten(use(output, scope), results);
  return results;
}

void GraphReader::bind(const Json& argument, const Operand& value, Scope& scope) const {
  const Json& choice = argument.choice();
  read_argument(choice.key(), choice, [&](const std::string& name, const Value& /*kind*/) {
    // Each use of the name would copy it.
    require<FileError>(value.value.kind != TENON_VALUE_STRING, "'{}' can't be a string", name);
    return scope[name] = value;
  });
}

// Its subgraphs are read only to find what else is missing.
void GraphReader::note_unsupported(const Json& json) {
  const std::string name = operator_name(json["target"].string());
  const Operator* op = find_operator(name);
  const bool is_refused = op != nullptr && op->refusal != nullptr;
  unsupported_.insert(is_refused ? fmt::format("{} ({})", name, op->refusal) : name);
  for (const Json& input : json["inputs"].array()) {
    const Json* subgraph = input["arg"].find("as_graph");
    if (subgraph == nullptr) continue;
    const Json& graph = (*subgraph)["graph"];
    const auto deeper = go_deeper();
    Scope scope;
    std::vector<Node> dropped;
    for (const Json& argument : graph["inputs"].array()) define(argument, scope);
    read_nodes(graph, scope, dropped);
  }
}

ScopedValue<size_t> GraphReader::go_deeper() {
  files::require_at_most(depth_ + 1, files::kMaxSubgraphDepth,
                         "the nesting of subgraphs and vmaps");
  return {depth_, depth_ + 1};
}

void GraphReader::require_all_supported() const {
  if (unsupported_.empty()) return;
  fail<NotImplementedError>("the model needs {} that Tenon doesn't have on {}: {}",
                            unsupported_.size() == 1
                                ? std::string("an operator")
                                : fmt::format("{} operators", unsupported_.size()),
                            device_, fmt::format("{}", fmt::join(unsupported_, ", ")));
}

}  // namespace tenon::pt2
