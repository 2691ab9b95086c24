// The class Tensor, and its members that are no operator of the catalogue.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <tenon/named.h>
#include <tenon/syntax.h>
#include <tenon/tensor_layout.h>

#include "long_calls.h"
#include "tensor_object.h"

namespace tenon::python {
namespace {

using namespace nb::literals;

nb::object as_tuple(Ints values) {
  nb::object tuple = nb::steal(PyTuple_New(values.ssize()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int64_t i = 0; i < values.ssize(); ++i) {
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(values[i]).release().ptr());
  }
  return tuple;
}

std::string printed(const Tensor& self) {
  return unlocked_if(may_be_long({self}), [&] { return to_string(self); });
}

int64_t row_count(const Tensor& self) {
  require<TypeError>(self.dim() > 0, "a tensor of rank 0 has no length and no rows");
  return self.size(0);
}

// Each row is made when it is reached.
nb::object rows_of(nb::handle self, bool reversed) {
  const nb::object builtins = nb::module_::import_("builtins");
  const nb::object places = builtins.attr("range")(row_count(tensor_in(self)));
  return builtins.attr("map")(self.attr("__getitem__"),
                              reversed ? builtins.attr("reversed")(places) : places);
}

void bind_layout(nb::class_<Tensor>& tensor) {
  tensor.def_prop_ro("shape", [](const Tensor& self) { return as_tuple(self.sizes()); })
      .def_prop_ro(
          "strides", [](const Tensor& self) { return as_tuple(self.strides()); }, "In elements.")
      .def_prop_ro("storage_offset", &Tensor::storage_offset, "In elements.")
      .def_prop_ro(
          "names", [](const Tensor& self) { return nb::tuple(nb::cast(names_of(self))); },
          "Of each dimension; '*' for none.")
      .def_prop_ro("ndim", &Tensor::dim)
      .def_prop_ro("dtype", [](const Tensor& self) { return to_string(self.dtype()); })
      .def_prop_ro("device", [](const Tensor& self) { return to_string(self.device()); })
      .def_prop_ro("layout", [](const Tensor& self) { return to_string(layout_of(self)); })
      .def_prop_ro("is_quantized", is_quantized)
      .def_prop_ro("is_nested", is_nested)
      .def("dim", &Tensor::dim)
      .def("numel", &Tensor::numel)
      .def("element_size", [](const Tensor& self) { return item_size(self.dtype()); })
      .def(
          "size",
          [](const Tensor& self, std::optional<int64_t> dim) {
            return dim ? nb::int_(self.size(*dim)) : as_tuple(self.sizes());
          },
          "dim"_a = nb::none())
      .def(
          "stride",
          [](const Tensor& self, std::optional<int64_t> dim) {
            return dim ? nb::int_(self.stride(*dim)) : as_tuple(self.strides());
          },
          "dim"_a = nb::none());
}

// PyTorch's attributes for operators, and its short forms of `to`.
void bind_shorthands(nb::class_<Tensor>& tensor) {
  using Pairs = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& [name, op] : Pairs{{"T", "aten::numpy_T"},
                                      {"H", "aten::matrix_H"},
                                      {"mT", "aten::mT"},
                                      {"mH", "aten::mH"},
                                      {"real", "aten::real"},
                                      {"imag", "aten::imag"},
                                      {"data", "aten::data"},
                                      {"is_leaf", "aten::is_leaf"},
                                      {"retains_grad", "aten::retains_grad"}}) {
    tensor.def_prop_ro(name, [op](const Tensor& self) { return to_python(call(op, {self})[0]); });
  }
  for (const auto& [name, target] : Pairs{{"bool", "bool"},
                                          {"byte", "uint8"},
                                          {"int", "int32"},
                                          {"long", "int64"},
                                          {"half", "float16"},
                                          {"bfloat16", "bfloat16"},
                                          {"float", "float32"},
                                          {"double", "float64"},
                                          {"cpu", "cpu"}}) {
    tensor.def(name, [target](nb::handle self) { return self.attr("to")(target); });
  }
}

}  // namespace

void bind_tensor(nb::module_& module) {
  std::vector<PyType_Slot> slots;
  add_arithmetic_slots(slots);
  add_indexing_slots(slots);
  slots.emplace_back();
  nb::class_<Tensor> tensor(module, "Tensor", "A strided view of memory on a device.",
                            nb::type_slots(slots.data()), nb::is_final());
  tensor_type = reinterpret_cast<PyTypeObject*>(tensor.ptr());
  tensor.def("__repr__", printed)
      .def("__len__", row_count)
      .def("__iter__", [](nb::handle self) { return rows_of(self, false); })
      .def("__reversed__", [](nb::handle self) { return rows_of(self, true); })
      .def("__contains__",
           [](nb::handle self, nb::handle item) { return self.attr("eq")(item).attr("any")(); });
  bind_layout(tensor);
  bind_shorthands(tensor);
  bind_conversions(module, tensor);
  bind_dlpack(module, tensor);
  bind_autograd(module, tensor);
  bind_functions(module, tensor);
}

}  // namespace tenon::python
