// What the interpreter's slots need, since they bypass nanobind's calls for speed.
#pragma once

#include "binding.h"

namespace tenon::python {

inline PyTypeObject* tensor_type = nullptr;

// Null for any other object.
inline const Tensor* as_tensor(nb::handle object) {
  const bool is_tensor = Py_TYPE(object.ptr()) == tensor_type && nb::inst_ready(object);
  return is_tensor ? nb::inst_ptr<Tensor>(object) : nullptr;
}

inline const Tensor& tensor_in(nb::handle object) {
  const Tensor* tensor = as_tensor(object);
  require<TypeError>(tensor != nullptr, "this Tensor is uninitialised; make one with tenon.tensor");
  return *tensor;
}

inline nb::object wrap(Tensor tensor) {
  nb::object object = nb::inst_alloc(tensor_type);
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

// Within a `catch`, makes that exception Python's pending one.
void raise_in_python() noexcept;

// The object that `work` gives, or null with an exception pending.
template <class Work>
PyObject* guarded(const Work& work) noexcept {
  try {
    return work().release().ptr();
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

template <class Function>
PyType_Slot slot(int which, Function* function) {
  return {which, reinterpret_cast<void*>(function)};
}

void add_arithmetic_slots(std::vector<PyType_Slot>& slots);
void add_indexing_slots(std::vector<PyType_Slot>& slots);
void bind_conversions(nb::module_& module, nb::class_<Tensor>& tensor);
// Adds a method for each of the catalogue's functions whose name the class doesn't have yet.
void bind_functions(nb::module_& module, nb::class_<Tensor>& tensor);

// conversions.cpp: a copy of a number, an array, or nested sequences of them.
Tensor tensor_from_python(nb::handle data, const TensorOptions& options);

}  // namespace tenon::python
