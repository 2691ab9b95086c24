// The backward pass.
#include <tenon/generated/functions.h>
#include <tenon/lazy_signs.h>
#include <tenon/own_elements.h>

#include <algorithm>
#include <unordered_map>

#include "history.h"

namespace tenon {
namespace autograd {
namespace {

// Undoes broadcasting, promotion, and the move of a tensor of rank 0 to another device.
Tensor fitted(Tensor grad, const Node::Output& wanted) {
  require<NotImplementedError>(!grad.has_key(DispatchKey::Sparse),
                               "a gradient can't be sparse; leave sparse and sparse_grad false");
  require_own_elements(grad, "a gradient");
  if (grad.sizes() != Ints(wanted.sizes)) {
    Shape axes;
    for (int64_t axis = 0; axis < grad.dim(); ++axis) {
      const int64_t own = axis - grad.dim() + wanted.sizes.ssize();
      if (own >= 0 && wanted.sizes[own] == grad.size(axis)) continue;
      require(own < 0 || wanted.sizes[own] == 1, "it gave {} as the gradient of a tensor of {}",
              grad, wanted.sizes);
      if (grad.size(axis) != 1) axes.push_back(axis);
    }
    grad = reshape(axes.empty() ? grad : sum(grad, Ints(axes), true), wanted.sizes);
  }
  if (is_complex(grad.dtype()) && !is_complex(wanted.dtype)) grad = real(grad);
  if (grad.dtype() != wanted.dtype) grad = grad.to(wanted.dtype);
  return grad.device() != wanted.device ? grad.to(wanted.device) : grad;
}

// Whether nothing else can see its memory.
bool is_private(const Tensor& tensor) {
  const auto is_single = [](const auto& object) {
    return object->references.load(std::memory_order_acquire) == 1;
  };
  const Ref<tenon_tensor>& base = tensor.handle()->base;
  const uint32_t sharers = tensor.storage()->references.load(std::memory_order_acquire);
  return is_single(tensor.handle()) && (base ? is_single(base) && sharers == 2 : sharers == 1) &&
         tensor.keys() == 0 && tensor.storage()->is_writable() &&
         is_dense(tensor.sizes(), tensor.strides());
}

void add_to(Tensor& total, Tensor grad) {
  if (!total.defined()) {
    total = std::move(grad);
  } else if (!grad_enabled() && is_private(total)) {
    total.add_(grad);
  } else {
    total = add(total, grad);
  }
}

// A kept gradient is written in place later, so it shares no memory. It has its tensor's layout.
void keep(GradSlot& slot, Tensor grad, const Node::Output& output) {
  const std::scoped_lock lock(slot.mutex);
  const Tensor kept = slot.get();
  if (kept.defined() && kept.sizes() == grad.sizes() && kept.dtype() == grad.dtype()) {
    slot.set(grad_enabled() || requires_grad(kept) ? add(kept, grad) : kept.add_(grad));
    return;
  }
  const Shape strides =
      is_dense(output.sizes, output.strides) ? output.strides : contiguous_strides(output.sizes);
  if (is_private(grad) && same_strides(output.sizes, grad.strides(), strides)) {
    cut_off(grad);
    slot.set(std::move(grad));
  } else {
    slot.set(empty_strided(output.sizes, strides, grad.options()).copy_(grad));
  }
}

class Pass {
 public:
  // With no `ends`, the pass reaches every leaf.
  Pass(Tensors outputs, Tensors ends, const BackwardOptions& options)
      : mode_(options.create_graph), retains_(options.retain_graph.value_or(options.create_graph)) {
    require(options.grad_outputs.empty() || options.grad_outputs.size() == outputs.size(),
            "there are {} gradients for {} outputs", options.grad_outputs.size(), outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      roots_.push_back(required_edge(outputs[i], "output", i));
    for (size_t i = 0; i < ends.size(); ++i) ends_.push_back(required_edge(ends[i], "input", i));
    list_nodes();
    for (size_t i = 0; i < outputs.size(); ++i) {
      send(roots_[i],
           seed(outputs[i], options.grad_outputs.empty() ? Tensor() : options.grad_outputs[i]));
    }
  }

  // Calls `reached(node, output, gradient)` for each end, or else each kept gradient.
  template <class Reached>
  void run(const Reached& reached) {
    for (Step& step : steps_) {
      if (!step.is_needed) continue;
      Node& node = *step.node;
      SmallVector<Tensor, 1> grads = std::move(step.grads);
      grads.resize(node.outputs.size());
      for (size_t i = 0; i < grads.size(); ++i) {
        if (ends_.empty() ? node.outputs[i].slot.expired() : !is_end(step, i)) continue;
        if (!grads[i].defined()) {
          reached(node, i, node.outputs[i].zeros());
        } else {
          reached(node, i, node.inputs.empty() ? std::move(grads[i]) : grads[i]);
        }
      }
      try {
        propagate(node, std::move(grads));
      } catch (Error& error) {
        error.add_context("the gradient of " + node.name());
        throw;
      }
    }
  }

  const std::vector<Edge>& ends() const { return ends_; }
  bool reaches(const Edge& edge) const { return places_.contains(edge.node.get()); }

 private:
  struct Step {
    Node* node;
    bool is_needed = false;
    SmallVector<size_t, 1> end_outputs{};
    SmallVector<Tensor, 1> grads{};
  };

  static Edge required_edge(const Tensor& tensor, const char* role, size_t place) {
    Edge edge = edge_of(tensor);
    require(static_cast<bool>(edge), "{} {} is {}, which doesn't require a gradient", role, place,
            tensor);
    return edge;
  }

  static Tensor seed(const Tensor& output, const Tensor& given) {
    if (!given.defined()) {
      require(output.numel() == 1 && !is_complex(output.dtype()),
              "{} isn't one real number, so its gradient must be given", output);
      return ones(output.sizes(), output.options());
    }
    require(
        given.sizes() == output.sizes() && is_complex(given.dtype()) == is_complex(output.dtype()),
        "the gradient given for {} is {}", output, given);
    return grad_enabled() ? given : detached(given);
  }

  static bool is_end(const Step& step, size_t output) {
    return std::ranges::count(step.end_outputs, output) != 0;
  }

  Step& step_of(const Edge& edge) { return steps_[places_.at(edge.node.get())]; }

  // Latest first, which puts each node before its inputs, and frees saved tensors soonest.
  void list_nodes() {
    std::vector<Node*> nodes;
    const auto visit = [&](const Edge& edge) {
      if (edge && places_.try_emplace(edge.node.get()).second) nodes.push_back(edge.node.get());
    };
    std::ranges::for_each(roots_, visit);
    for (size_t next = 0; next < nodes.size();) std::ranges::for_each(nodes[next++]->inputs, visit);
    std::ranges::sort(nodes, std::greater(), &Node::order);
    steps_.reserve(nodes.size());
    for (Node* node : nodes) {
      places_[node] = steps_.size();
      steps_.push_back({node, ends_.empty()});
    }
    for (const Edge& end : ends_) {
      if (reaches(end)) step_of(end).end_outputs.push_back(end.output);
    }
    for (size_t i = steps_.size(); i-- > 0 && !ends_.empty();) {
      steps_[i].is_needed = !steps_[i].end_outputs.empty() ||
                            std::ranges::any_of(steps_[i].node->inputs, [&](const Edge& edge) {
                              return edge && step_of(edge).is_needed;
                            });
    }
  }

  void send(const Edge& edge, Tensor grad) {
    Step& step = step_of(edge);
    step.grads.resize(edge.node->outputs.size());
    add_to(step.grads[edge.output], fitted(std::move(grad), edge.node->outputs[edge.output]));
  }

  void propagate(Node& node, SmallVector<Tensor, 1> grads) {
    SmallVector<bool, 8> needed;
    for (const Edge& edge : node.inputs) needed.push_back(edge && step_of(edge).is_needed);
    if (std::ranges::none_of(needed, std::identity())) return;
    std::vector<Tensor> gradients;
    if (std::ranges::any_of(grads, &Tensor::defined)) gradients = node.apply(grads, needed);
    grads.clear();
    if (!retains_) {
      node.is_spent = true;
      node.release();
    }
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (needed[i] && gradients[i].defined()) send(node.inputs[i], std::move(gradients[i]));
    }
  }

  GradScope mode_;
  // Each gradient has the dtype that the forward pass chose.
  KeyOff no_autocast_{DispatchKey::Autocast};
  // A rule pairs dimensions by position, whatever the saved tensors call them.
  KeyOff no_names_{DispatchKey::Named};
  bool retains_;
  std::vector<Edge> roots_;
  std::vector<Edge> ends_;
  std::vector<Step> steps_;
  std::unordered_map<const Node*, size_t> places_;
};

}  // namespace
}  // namespace autograd

using autograd::Node;

void backward(Tensors outputs, const BackwardOptions& options, Tensors inputs) {
  autograd::Pass pass(outputs, inputs, options);
  for (const Tensor& input : inputs) retain_grad(input);
  pass.run([](const Node& node, size_t output, Tensor grad) {
    if (const auto slot = node.outputs[output].slot.lock()) {
      autograd::keep(*slot, std::move(grad), node.outputs[output]);
    }
  });
}

std::vector<Tensor> grad(Tensors outputs, Tensors inputs, const BackwardOptions& options) {
  require(!inputs.empty(), "a gradient needs an input to be taken with respect to");
  autograd::Pass pass(outputs, inputs, options);
  std::unordered_multimap<const Node*, size_t> places;
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(options.allow_unused || pass.reaches(pass.ends()[i]),
            "the outputs don't depend on input {}, which is {}; pass allow_unused", i, inputs[i]);
    places.emplace(pass.ends()[i].node.get(), i);
  }
  std::vector<Tensor> gradients(inputs.size());
  pass.run([&](const Node& node, size_t output, const Tensor& gradient) {
    for (auto [place, end] = places.equal_range(&node); place != end; ++place) {
      if (pass.ends()[place->second].output != output) continue;
      gradients[place->second] = signs_of(gradient) != 0 ? clone(gradient) : gradient;
    }
  });
  return gradients;
}

}  // namespace tenon
