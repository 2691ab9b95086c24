// Gradients. tenon/autograd.py wraps the functions.
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <tenon/autograd.h>
#include <tenon/generated/functions.h>

#include "binding.h"

namespace tenon::python {
namespace {

using namespace nb::literals;

// With None for an undefined tensor.
using Listed = std::vector<std::optional<Tensor>>;

std::vector<Tensor> from_listed(const Listed& listed) {
  std::vector<Tensor> tensors;
  for (const auto& tensor : listed) tensors.push_back(tensor.value_or(Tensor()));
  return tensors;
}

Listed to_listed(Tensors tensors) {
  Listed listed;
  for (const Tensor& x : tensors) listed.push_back(x.defined() ? std::optional(x) : std::nullopt);
  return listed;
}

void run_backward(const Tensor& self, const std::optional<Tensor>& gradient,
                  std::optional<bool> retain_graph, bool create_graph) {
  backward(self, {{gradient.value_or(Tensor())}, retain_graph, create_graph});
}

Listed gradients(const Listed& outputs, const Listed& inputs, const Listed& grad_outputs,
                 std::optional<bool> retain_graph, bool create_graph, bool allow_unused) {
  return to_listed(grad(from_listed(outputs), from_listed(inputs),
                        {from_listed(grad_outputs), retain_graph, create_graph, allow_unused}));
}

// `forward` gives the results and then the saved tensors. The wrappers take the interpreter's lock.
Listed apply_function(std::string name, const std::function<std::vector<Listed>(Listed)>& forward,
                      const std::function<Listed(Listed, Listed)>& backward, const Listed& inputs) {
  const Function function{[&](Tensors given, std::vector<Tensor>& saved) {
                            const std::vector<Listed> made = forward(to_listed(given));
                            saved = from_listed(made.at(1));
                            return from_listed(made.at(0));
                          },
                          [backward](Tensors grads, Tensors saved) {
                            return from_listed(backward(to_listed(grads), to_listed(saved)));
                          },
                          std::move(name)};
  return to_listed(function(from_listed(inputs)));
}

}  // namespace

void bind_autograd(nb::module_& module, nb::class_<Tensor>& tensor) {
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  tensor
      .def_prop_rw("requires_grad", requires_grad,
                   [](const Tensor& self, bool required) { requires_grad_(self, required); })
      .def_prop_rw(
          "grad", [](const Tensor& self) { return to_python(grad_of(self)); },
          [](const Tensor& self, const std::optional<Tensor>& gradient) {
            set_grad(self, gradient.value_or(Tensor()));
          },
          nb::for_setter(nb::arg("gradient").none()))
      .def("backward", run_backward, "gradient"_a = nb::none(), "retain_graph"_a = nb::none(),
           "create_graph"_a = false, unlocked, "Adds its gradient to each leaf's `grad`.");
  module.def("gradients", gradients, "outputs"_a, "inputs"_a, "grad_outputs"_a,
             "retain_graph"_a.none(), "create_graph"_a, "allow_unused"_a, unlocked);
  module.def("apply_function", apply_function);
  module.def("is_grad_enabled", grad_enabled, "Whether this thread's calls record history.");
  module.def("set_grad_enabled", set_grad_enabled);
}

}  // namespace tenon::python
