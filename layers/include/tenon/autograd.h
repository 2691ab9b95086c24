// Reverse-mode differentiation. `x.requires_grad_()` starts it.
#pragma once

#include <tenon/tensor.h>

#include <functional>

namespace tenon {

// Whether it is a leaf that was marked, or was computed from one while gradients were on.
bool requires_grad(const Tensor& tensor);

// What `backward` has added up for a leaf, or for a tensor after `retain_grad`. It may be
// undefined.
Tensor grad_of(const Tensor& tensor);
// An undefined tensor clears it.
void set_grad(const Tensor& tensor, const Tensor& gradient);

struct BackwardOptions {
  // One for each output. An absent one is 1, and its output must have one real element.
  std::vector<Tensor> grad_outputs{};
  // Keep the saved tensors for another pass. By default, only with `create_graph`.
  std::optional<bool> retain_graph{};
  // Record the pass itself, so that the gradients can be differentiated.
  bool create_graph = false;
  // For `grad`: an input that the outputs don't depend on gets an undefined tensor, not an error.
  bool allow_unused = false;
};

// Adds the outputs' gradients to `grad_of` each leaf that they depend on, or of these inputs alone.
void backward(Tensors outputs, const BackwardOptions& options = {}, Tensors inputs = {});
// The gradients with respect to the inputs. No `grad_of` changes.
std::vector<Tensor> grad(Tensors outputs, Tensors inputs, const BackwardOptions& options = {});

// Whether this thread's calls record history. They do at first.
bool grad_enabled();
void set_grad_enabled(bool enabled);

// The same, while it exists.
class [[nodiscard]] GradScope {
 public:
  explicit GradScope(bool enabled);
  GradScope(const GradScope&) = delete;
  GradScope& operator=(const GradScope&) = delete;
  ~GradScope();

 private:
  bool was_enabled_;
};

struct [[nodiscard]] NoGradScope : GradScope {
  NoGradScope() : GradScope(false) {}
};

// A function with a derivative of its own.
struct Function {
  // It runs with gradients off, must not write to an input, and lists what `backward` needs.
  std::function<std::vector<Tensor>(Tensors inputs, std::vector<Tensor>& saved)> forward;
  // From a gradient for each float or complex result, to one for each input; undefined for zeros.
  // If it is made of differentiable calls on saved inputs and results, higher orders work too.
  std::function<std::vector<Tensor>(Tensors grads, Tensors saved)> backward;
  std::string name = "a user's function";

  std::vector<Tensor> operator()(Tensors inputs) const;
};

}  // namespace tenon
