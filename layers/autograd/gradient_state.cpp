// The operators that read and change a tensor's gradient state.
#include <tenon/definitions.h>

#include "history.h"

namespace tenon {
namespace {

using namespace autograd;

bool has_no_history(const Tensor& self) {
  const History* history = history_of(self);
  return history == nullptr || history->is_leaf;
}

Tensor mark(const Tensor& self, bool required) {
  if (!required) {
    require(has_no_history(self), "{} isn't a leaf, so only detach can stop its gradient", self);
    if (requires_grad(self)) cut_off(self);
  } else if (!requires_grad(self)) {
    require<TypeError>(is_differentiable(self.dtype()),
                       "only floats and complex numbers have gradients, but self is {}", self);
    make_leaf(self);
  }
  return self;
}

void keep_gradient(const Tensor& self) {
  History* history = history_of(self);
  require(history != nullptr, "{} doesn't require a gradient", self);
  if (history->slot) return;
  // A tensor that was saved for a second derivative shares its edge with the original.
  std::weak_ptr<GradSlot>& slot = history->edge.node->outputs[history->edge.output].slot;
  history->slot = slot.expired() ? std::make_shared<GradSlot>() : slot.lock();
  slot = history->slot;
}

void replace_data(const Tensor& self, const Tensor& data) {
  require<TypeError>(!requires_grad(self) || is_differentiable(data.dtype()),
                     "{} requires a gradient, so its data can't be {}", self, data);
  require(has_no_history(self) || self.sizes() == data.sizes(),
          "{} isn't a leaf, so its data can't be {}", self, data);
  const NoGradScope untracked;
  self.become(data);
}

}  // namespace

void define_gradient_state(Definitions& d) {
  d.define("requires_grad_", mark).samples("t[2,3], False");
  d.define("detach", detached).samples("t[2,3]");
  d.define("data", detached).returns_input().samples("t[2,3]");
  d.define("detach_", [](const Tensor& self) {
     require(!requires_grad(self) || !self.base().defined(),
             "{} is a view, which can't be detached in place; use detach", self);
     cut_off(self);
     return self;
   }).samples("t[2,3]");
  d.define("set_data", replace_data).samples("t[2,3], t[4]");
  d.define("is_leaf", has_no_history).samples("t[2,3]");
  d.define("retain_grad", keep_gradient).samples("!t[2,3]");
  d.define("retains_grad", [](const Tensor& self) {
     return !has_no_history(self) && history_of(self)->slot != nullptr;
   }).samples("t[2,3]");
  d.define("output_nr", [](const Tensor& self) {
     return static_cast<int64_t>(edge_of(self).output);
   }).samples("t[2,3]");
  d.define("_version", [](const Tensor& self) -> int64_t {
     return self.version();
   }).samples("t[2,3]");
  // There is no inference mode: with gradients off, any tensor costs as little.
  d.define("is_inference", [](const Tensor& /*self*/) { return false; }).samples("t[2,3]");
  d.define("_backward", [](const Tensor& self, Tensors inputs, const Tensor& gradient,
                           std::optional<bool> retain_graph, bool create_graph) {
     backward(self, {{gradient}, retain_graph, create_graph}, inputs);
   }).samples("!t[], []");
  for (const char* name : {"_fw_primal", "_fw_primal_copy", "_make_dual", "_make_dual_copy",
                           "_unpack_dual", "_new_zeros_with_same_feature_meta"}) {
    d.refuse(name, "there is no forward-mode differentiation; use tenon::grad");
  }
}

}  // namespace tenon
