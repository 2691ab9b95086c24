// Functions whose derivatives their users write.
#include <algorithm>

#include "history.h"

namespace tenon {
namespace autograd {
namespace {

class FunctionNode : public Node {
 public:
  explicit FunctionNode(const Function& function)
      : backward_(function.backward), name_(function.name) {}

  std::string name() const override { return name_; }

  std::vector<Tensor> apply(Tensors grads, Span<bool> /*needed*/) override {
    if (released_) fail_released();
    std::vector<Tensor> filled;
    filled.reserve(grads.size());
    for (size_t i = 0; i < grads.size(); ++i) {
      filled.push_back(grads[i].defined() ? grads[i] : outputs[i].zeros());
    }
    std::vector<Tensor> restored;
    restored.reserve(saved.size());
    for (const SavedTensor& tensor : saved) restored.push_back(tensor.restore(*this));
    std::vector<Tensor> gradients = backward_(filled, restored);
    require(gradients.size() == inputs.size(), "it gave {} gradients for {} inputs",
            gradients.size(), inputs.size());
    return gradients;
  }

  void release() override {
    released_ = !saved.empty();
    saved.clear();
  }

  std::vector<SavedTensor> saved;

 private:
  decltype(Function::backward) backward_;
  std::string name_;
  bool released_ = false;
};

size_t place_of(const Tensor& tensor, Tensors list) {
  return std::ranges::find(list, tensor.handle(), &Tensor::handle) - list.begin();
}

}  // namespace
}  // namespace autograd

std::vector<Tensor> Function::operator()(Tensors inputs) const {
  using namespace autograd;
  using Origin = SavedTensor::Origin;
  const bool is_tracked = grad_enabled() && std::ranges::any_of(inputs, requires_grad);
  const NoGradScope untracked;
  std::vector<Tensor> saved;
  if (!is_tracked) return forward(inputs, saved);

  std::vector<Edge> edges;
  std::vector<uint32_t> versions;
  for (const Tensor& input : inputs) {
    edges.push_back(edge_of(input));
    versions.push_back(input.defined() ? input.version() : 0);
  }
  std::vector<Tensor> results = forward(inputs, saved);
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(!inputs[i].defined() || inputs[i].version() == versions[i],
            "{} wrote to its input {}, which a gradient can't follow", name, i);
  }
  const auto node = std::make_shared<FunctionNode>(*this);
  node->inputs.append(edges);
  for (const Tensor& tensor : saved) {
    if (const size_t input = place_of(tensor, inputs); input < inputs.size()) {
      node->saved.emplace_back(tensor, Origin::Input, input);
    } else {
      const size_t output = place_of(tensor, results);
      const bool is_output =
          output < results.size() && tensor.defined() && is_differentiable(tensor.dtype());
      node->saved.emplace_back(tensor, is_output ? Origin::Output : Origin::Constant, output);
    }
  }
  for (Tensor& result : results) {
    Edge edge = node->add_output(result);
    if (!result.defined() || !is_differentiable(result.dtype())) continue;
    // As a view it would lose this derivative when its base is next written, so it is a copy.
    const bool is_view = std::ranges::any_of(inputs, [&](const Tensor& input) {
      return input.defined() && input.storage().get() == result.storage().get();
    });
    result = adopt_result(is_view ? result.clone() : result, std::move(edge), {});
  }
  return results;
}

}  // namespace tenon
