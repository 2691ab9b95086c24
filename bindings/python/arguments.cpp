#include "arguments.h"

#include "tensor_object.h"

namespace tenon::python {

Arguments::Arguments(PyObject* const* objects, size_t count, PyObject* names) : objects_(objects) {
  for (size_t i = 0; i < count; ++i) positional_.push_back(convert(objects[i]));
  const Py_ssize_t name_count = names != nullptr ? PyTuple_Size(names) : 0;
  for (Py_ssize_t i = 0; i < name_count; ++i) {
    named_.push_back({text_of(PyTuple_GetItem(names, i)), convert(objects[count + i])});
  }
}

PyObject* Arguments::object_of(const Tensor& tensor) const {
  for (size_t i = 0; i < positional_.size() + named_.size(); ++i) {
    const Value& value =
        i < positional_.size() ? positional_[i] : named_[i - positional_.size()].value;
    if (value.is_tensor() && value.tensor().is_same(tensor) &&
        Py_TYPE(objects_[i]) == tensor_type) {
      return objects_[i];
    }
  }
  return nullptr;
}

Value Arguments::convert(PyObject* object) {
  if (const Tensor* tensor = as_tensor(object)) return *tensor;
  if (PyLong_CheckExact(object)) return integer_of(object);
  if (PyFloat_CheckExact(object)) return PyFloat_AsDouble(object);
  if (object == Py_None) return {};
  if (PyBool_Check(object)) return object == Py_True;
  if (PyUnicode_CheckExact(object)) return text_of(object);
  if (PyList_CheckExact(object)) return convert_list(object, PyList_Size(object), PyList_GetItem);
  if (PyTuple_Check(object)) return convert_list(object, PyTuple_Size(object), PyTuple_GetItem);
  return keep(from_python(object));
}

Value Arguments::convert_list(PyObject* list, size_t count,
                              PyObject* (*item_at)(PyObject*, Py_ssize_t)) {
  const auto item = [&](size_t i) { return item_at(list, static_cast<Py_ssize_t>(i)); };
  if (count == 0) return Ints();
  if (PyLong_CheckExact(item(0))) {
    auto* integers = allocate<int64_t>(count);
    size_t i = 0;
    for (; i < count && PyLong_CheckExact(item(i)); ++i) integers[i] = integer_of(item(i));
    if (i == count) return Ints(integers, count);
  } else {
    // Another thread may empty the list during the call, so `kept_` owns these references.
    auto* tensors = allocate<Tensor>(count);
    size_t i = 0;
    for (; i < count; ++i) {
      const Tensor* tensor = as_tensor(item(i));
      if (tensor == nullptr) break;
      keep(Boxed(Tensor(*tensor)));
      new (tensors + i) Tensor(Ref<tenon_tensor>::adopt(tensor->handle()));
    }
    if (i == count) return Tensors(tensors, count);
  }
  return keep(from_python(list));
}

}  // namespace tenon::python
