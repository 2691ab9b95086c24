#include <nanobind/stl/string.h>
#include <tenon/syntax.h>

#include <sstream>

#include "binding.h"

namespace tenon::python {
namespace {

nb::tuple as_tuple(Ints values) { return nb::tuple(to_python(values)); }

std::string printed(const Tensor& tensor) {
  std::ostringstream text;
  text << tensor;
  return text.str();
}

}  // namespace

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor> tensor(module, "Tensor", "A strided view of memory on a device.");
  tensor.def_prop_ro("shape", [](const Tensor& self) { return as_tuple(self.sizes()); })
      .def_prop_ro(
          "strides", [](const Tensor& self) { return as_tuple(self.strides()); }, "In elements.")
      .def_prop_ro("storage_offset", &Tensor::storage_offset, "In elements.")
      .def_prop_ro("dtype", [](const Tensor& self) { return to_string(self.dtype()); })
      .def_prop_ro("device", [](const Tensor& self) { return to_string(self.device()); })
      .def("__repr__", printed);
  bind_dlpack(module, tensor);
  bind_autograd(module, tensor);
}

}  // namespace tenon::python
