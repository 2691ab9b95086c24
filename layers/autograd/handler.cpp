// The autograd key: what happens to a call in which some tensor requires a gradient.
#include <tenon/generated/functions.h>

#include <algorithm>

#include "../lazy_signs.h"
#include "layouts/shell.h"
#include "operator_node.h"

namespace tenon::autograd {
namespace {

// For values that were overwritten by something that doesn't depend on them.
class ZeroNode : public Node {
 public:
  std::string name() const override { return "an overwritten tensor"; }
  std::vector<Tensor> apply(Tensors /*grads*/, Span<bool> /*needed*/) override { return {{}}; }
};

// A plugin's own operator has no rules, so a gradient through it is an error.
const ParsedDerivative& derivative_of(const Operator& op) {
  static const auto* const none = new ParsedDerivative{.differentiable_results = ~uint64_t{0}};
  return op.derivative != nullptr ? parsed_derivative(op) : *none;
}

using Written = SmallVector<Tensor, 2>;

void add_tensors(Written& written, const Value& value) {
  for (const Tensor& tensor : value.tensors()) {
    if (tensor.defined()) written.push_back(tensor);
  }
}

Written destinations_of(const Operator& op, const Results& results) {
  Written written;
  for (size_t r = 0; results.destinations() != nullptr && r < op.schema->results.size(); ++r) {
    add_tensors(written, results.destinations()->tensors[r]);
  }
  return written;
}

void call_with_rules(const Operator& op, const Value* arguments, Results& results) {
  Written written = destinations_of(op, results);
  const size_t destination_count = written.size();
  for (size_t i = 0; i < op.schema->arguments.size(); ++i) {
    if (op.schema->arguments[i].written) add_tensors(written, arguments[i]);
  }
  for (const Tensor& tensor : written) require_not_leaf(tensor);

  const ParsedDerivative& derivative = derivative_of(op);
  const auto node = std::make_shared<OperatorNode>(op, derivative, arguments, written);
  {
    const NoGradScope untracked;
    pass_on(op, arguments, results);
  }
  Boxed* values = results.values();
  node->finish(as_values({values, op.schema->results.size()}).data());

  // A destination that the definition didn't use is written later, by a call of `copy_`.
  SmallVector<bool, 2> overwritten(written.size(), true);
  std::fill_n(overwritten.begin(), destination_count, false);
  SmallVector<Edge, 2> edges(written.size());
  size_t output = 0;
  const auto track = [&](Tensor tensor, size_t r) {
    Edge edge{node, output++};
    if (!tensor.defined()) return tensor;
    if (!node->is_wanted() || (derivative.differentiable_results >> r & 1) == 0 ||
        !is_differentiable(tensor.dtype())) {
      edge = {};
    }
    for (size_t i = 0; i < written.size(); ++i) {
      if (!written[i].is_same(tensor)) continue;
      overwritten[i] = true;
      edges[i] = std::move(edge);
      return tensor;
    }
    if (edge) return adopt_result(std::move(tensor), std::move(edge), op.all_of(arguments));
    return requires_grad(tensor) ? detached(tensor) : tensor;
  };
  for (size_t r = 0; r < op.schema->results.size(); ++r) {
    if (values[r].is_tensor()) {
      values[r].put_tensor(track(values[r].take_tensor(), r));
    } else if (values[r].kind == TENON_VALUE_TENSORS) {
      std::vector<Tensor> list;
      for (const Tensor& tensor : values[r].tensors()) list.push_back(track(tensor, r));
      values[r] = Boxed(Value(Tensors(list)));
    }
  }
  for (size_t i = 0; i < written.size(); ++i) {
    const bool is_repeat = std::any_of(written.begin(), written.begin() + i,
                                       [&](const Tensor& one) { return one.is_same(written[i]); });
    if (!overwritten[i] || is_repeat) continue;
    if (Edge old = edges[i] ? Edge() : edge_of(written[i])) {
      const auto zero = std::make_shared<ZeroNode>();
      zero->inputs.push_back(std::move(old));
      edges[i] = zero->add_output(written[i]);
    }
    if (edges[i]) note_overwritten(written[i], std::move(edges[i]));
  }
}

// The definition runs even where a plugin has a kernel, whose work would leave no history.
void call_through_parts(const Operator& op, const Value* arguments, Results& results) {
  if (results.destinations() == nullptr || op.form == Form::Alias || op.form == Form::Scalar) {
    return op.definition(op, arguments, results);
  }
  // The parts may save an argument that the result is about to be copied over.
  const Written written = destinations_of(op, results);
  SmallVector<Boxed, 8> safe;
  for (const Value& argument : op.all_of(arguments)) {
    safe.push_back(map_tensors(argument, [&](const Tensor& tensor) {
      const bool is_lost = std::ranges::any_of(written, [&](const Tensor& destination) {
        return destination.storage().get() == tensor.storage().get();
      });
      return is_lost ? tensor.clone() : tensor;
    }));
  }
  Results fresh(results.values());
  op.definition(op, as_values(safe).data(), fresh);
}

void change_view_in_place(const Operator& op, const Value* arguments, Results& results) {
  const Tensor& self = arguments[0].tensor();
  if (!self.base().defined()) require_not_leaf(self);
  Boxed view;
  Results of_base(&view);
  redispatch(*op.base, arguments, of_base);
  Edge edge = edge_of(view.tensor());
  const NoGradScope untracked;
  self.become(view.tensor());
  if (edge) attach(self, std::move(edge));
  results.values()->put_tensor(self);
}

}  // namespace

void handle_call(const Operator& op, const Value* arguments, Results& results) {
  // Views whose base has gained a history since they were made get their key here.
  for (const Value& argument : op.all_of(arguments)) {
    for (const Tensor& tensor : argument.tensors()) {
      if (is_shell(tensor)) {
        fail<NotImplementedError>(
            "it has no derivative with a {} operand; detach the others, or use {}",
            layout_name(tensor), shell_kind(tensor).way_to_dense);
      }
      history_of(tensor);
    }
  }
  if (op.derivative != nullptr || !op.defined()) return call_with_rules(op, arguments, results);
  if (op.form == Form::InPlaceView) return change_view_in_place(op, arguments, results);
  call_resolved(op, arguments, results, call_through_parts);
}

}  // namespace tenon::autograd
