#include "history.h"

#include <tenon/generated/functions.h>

namespace tenon {
namespace autograd {
namespace {

constexpr DispatchKey kKey = DispatchKey::Autograd;

constinit std::atomic<uint64_t> nodes_made{0};

class LeafNode : public Node {
 public:
  std::string name() const override { return "a leaf"; }
  std::vector<Tensor> apply(Tensors /*grads*/, Span<bool> /*needed*/) override { return {}; }
};

History* stored_history(const Tensor& tensor) {
  return tensor.defined() && tensor.has_key(kKey) ? static_cast<History*>(tensor.annotation(kKey))
                                                  : nullptr;
}

}  // namespace

Node::Output::Output(const Tensor& tensor) {
  if (!tensor.defined()) return;
  sizes.append(tensor.sizes());
  strides.append(tensor.strides());
  dtype = tensor.dtype();
  device = tensor.device();
}

Tensor Node::Output::zeros() const {
  if (!is_differentiable(dtype)) return {};
  return tenon::zeros(sizes, {.dtype = dtype, .device = device});
}

Node::Node() : order(nodes_made.fetch_add(1, std::memory_order_relaxed)) {}

// The outermost destructor frees the others in turn, so that a long chain takes no stack.
Node::~Node() {
  static constinit thread_local std::vector<std::shared_ptr<Node>>* waiting = nullptr;
  std::vector<std::shared_ptr<Node>> own;
  const ScopedValue outermost(waiting, waiting != nullptr ? waiting : &own);
  for (Edge& edge : inputs) {
    try {
      if (edge) waiting->push_back(std::move(edge.node));
    } catch (const std::bad_alloc&) {
      edge.node.reset();
    }
  }
  while (!own.empty()) {
    const std::shared_ptr<Node> next = std::move(own.back());
    own.pop_back();
  }
}

Edge Node::add_output(const Tensor& tensor) {
  outputs.emplace_back(tensor);
  return {shared_from_this(), outputs.size() - 1};
}

History* history_of(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  History* history = stored_history(tensor);
  if (!tensor.handle()->base) {
    // With gradients off, a leaf may have been resized or given other data.
    if (history != nullptr && history->is_leaf) {
      const Node::Output& known = history->edge.node->outputs[0];
      if (known.sizes != tensor.sizes() || known.dtype != tensor.dtype() ||
          known.device != tensor.device()) {
        make_leaf(tensor);
      }
    }
    return history;
  }
  const Tensor base = tensor.base();
  const History* of_base = history_of(base);
  if (of_base == nullptr || (history != nullptr && history->writes == of_base->writes)) {
    return history;
  }
  Edge edge = strided_view_edge(base, of_base->edge, tensor);
  return edge ? &attach(tensor, std::move(edge)) : nullptr;
}

Edge edge_of(const Tensor& tensor) {
  const History* history = history_of(tensor);
  return history != nullptr ? history->edge : Edge();
}

History& attach(const Tensor& tensor, Edge edge) {
  if (stored_history(tensor) == nullptr) {
    tensor.annotate(kKey, std::make_shared<History>());
    tensor.set_key(kKey);
  }
  History& history = *stored_history(tensor);
  if (history.slot) {
    if (!history.is_leaf) history.edge.node->outputs[history.edge.output].slot.reset();
    edge.node->outputs[edge.output].slot = history.slot;
  }
  history.edge = std::move(edge);
  if (const History* of_base = stored_history(tensor.base())) history.writes = of_base->writes;
  return history;
}

void make_leaf(const Tensor& tensor) {
  // Made first, or a failure would leave a tensor that requires a gradient and keeps none.
  auto slot = std::make_shared<GradSlot>();
  Edge edge = std::make_shared<LeafNode>()->add_output(tensor);
  tensor.handle()->base = {};
  History& history = attach(tensor, std::move(edge));
  if (!history.slot) history.slot = std::move(slot);
  history.edge.node->outputs[0].slot = history.slot;
  history.is_leaf = true;
}

void cut_off(const Tensor& tensor) {
  tensor.handle()->base = {};
  if (!tensor.has_key(kKey)) return;
  tensor.set_key(kKey, false);
  tensor.annotate(kKey, nullptr);
}

Tensor detached(const Tensor& tensor) {
  if (!tensor.defined() || tensor.is_number()) return tensor;
  const KeyOff untracked(kKey);
  Tensor alias = tensor.view_with(tensor.sizes(), tensor.strides(), tensor.storage_offset());
  cut_off(alias);
  return alias;
}

void require_not_leaf(const Tensor& tensor) {
  if (!tensor.defined()) return;
  const Tensor base = tensor.base();
  const History* history = stored_history(base.defined() ? base : tensor);
  require(history == nullptr || !history->is_leaf,
          "{} is {}a leaf that requires a gradient, so it can be written only with gradients off",
          tensor, base.defined() ? "a view of " : "");
}

void note_overwritten(const Tensor& tensor, Edge edge) {
  const Tensor base = tensor.base();
  if (base.defined()) {
    Edge patched = patched_edge(base, edge_of(base), tensor, edge);
    require<NotImplementedError>(static_cast<bool>(patched),
                                 "a gradient can't follow a write to {} through a view as {}", base,
                                 tensor.dtype());
    ++attach(base, std::move(patched)).writes;
    // Its own gradient must pass through the base's, to leave out what is written later.
    history_of(tensor);
  } else {
    ++attach(tensor, std::move(edge)).writes;
  }
}

Tensor adopt_result(Tensor result, Edge edge, Span<Value> arguments) {
  Tensor viewed;
  for (const Value& argument : arguments) {
    for (const Tensor& tensor : argument.tensors()) {
      if (!tensor.defined() || tensor.storage().get() != result.storage().get()) continue;
      if (!viewed.defined() || tensor.has_key(kKey)) viewed = tensor;
    }
  }
  // Something else may hold this handle, and mustn't gain a history.
  if (result.handle()->references.load(std::memory_order_relaxed) > 1) result = detached(result);
  result.handle()->base = {};
  if (viewed.defined()) {
    const Tensor base = viewed.base();
    result.handle()->base = Ref<tenon_tensor>::share((base.defined() ? base : viewed).handle());
  }
  attach(result, std::move(edge));
  return result;
}

void note_view(const Tensor& source, const Tensor& view) {
  Edge edge = grad_enabled() ? strided_view_edge(source, edge_of(source), view) : Edge();
  if (edge) {
    attach(view, std::move(edge));
  } else {
    cut_off(view);
  }
}

SavedTensor::SavedTensor(const Tensor& tensor, Origin origin, size_t place)
    : data_(detached(tensor)), origin_(origin), place_(place) {
  if (data_.defined()) version_ = data_.version();
}

void SavedTensor::exempt_if_written() {
  if (data_.defined() && version_ != data_.version()) version_.reset();
}

Tensor SavedTensor::restore(Node& owner) const {
  if (!data_.defined()) return data_;
  require(!version_ || *version_ == data_.version(),
          "its gradient needs {} as it was, but that has since been written in place", data_);
  if (origin_ == Origin::Constant || !grad_enabled()) return data_;
  Edge edge =
      origin_ == Origin::Input ? owner.inputs[place_] : Edge{owner.shared_from_this(), place_};
  if (!edge) return data_;
  Tensor tracked = detached(data_);
  attach(tracked, std::move(edge));
  return tracked;
}

void fail_released() {
  fail("an earlier pass freed the tensors that it saved; give that pass retain_graph");
}

}  // namespace autograd

bool requires_grad(const Tensor& tensor) { return autograd::history_of(tensor) != nullptr; }

Tensor grad_of(const Tensor& tensor) {
  const autograd::History* history = autograd::history_of(tensor);
  return history != nullptr && history->slot ? history->slot->get() : Tensor();
}

void set_grad(const Tensor& tensor, const Tensor& gradient) {
  const autograd::History* history = autograd::history_of(tensor);
  if (history == nullptr || !history->slot) {
    require(!gradient.defined(), "{} keeps no gradient; call requires_grad_ or retain_grad",
            tensor);
    return;
  }
  if (gradient.defined()) {
    require(gradient.sizes() == tensor.sizes() && gradient.dtype() == tensor.dtype() &&
                gradient.device() == tensor.device(),
            "the gradient of {} on {} can't be {} on {}", tensor, tensor.device(), gradient,
            gradient.device());
  }
  history->slot->set(gradient);
}

bool grad_enabled() { return (this_thread.keys_off & key_bit(DispatchKey::Autograd)) == 0; }

void set_grad_enabled(bool enabled) {
  constexpr DispatchKeys kBit = key_bit(DispatchKey::Autograd);
  this_thread.keys_off = enabled ? this_thread.keys_off & ~kBit : this_thread.keys_off | kBit;
}

GradScope::GradScope(bool enabled) : was_enabled_(grad_enabled()) { set_grad_enabled(enabled); }
GradScope::~GradScope() { set_grad_enabled(was_enabled_); }

}  // namespace tenon
