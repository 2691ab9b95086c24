// Between Python's objects and tagged values.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "tensor_object.h"

namespace tenon::python {
namespace {

Boxed list_from_python(nb::handle sequence) {
  if (Py_EnterRecursiveCall(" in a list argument") != 0) throw nb::python_error();
  const std::unique_ptr<PyObject, void (*)(PyObject*)> depth(
      sequence.ptr(), [](PyObject* /*list*/) { Py_LeaveRecursiveCall(); });
  std::vector<Boxed> items;
  for (const nb::handle item : sequence) items.push_back(from_python(item));
  return Boxed(Value(as_values(items)));
}

template <class T>
nb::object list_to_python(const Value& list) {
  nb::list items;
  for (const T& item : list.list<T>()) items.append(to_python(Value(item)));
  return items;
}

}  // namespace

int64_t integer_of(nb::handle object) {
  const int64_t integer = PyLong_AsLongLong(object.ptr());
  if (integer == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return integer;
}

std::string_view text_of(nb::handle object) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

Boxed from_python(nb::handle object) {
  PyObject* raw = object.ptr();
  if (Py_TYPE(raw) == tensor_type) return Boxed(Tensor(tensor_in(object)));
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return Boxed(Value(raw == Py_True));
  if (PyLong_Check(raw)) return Boxed(Value(integer_of(object)));
  if (PyFloat_Check(raw)) return Boxed(Value(PyFloat_AsDouble(raw)));
  if (PyUnicode_Check(raw)) return Boxed(Value(text_of(object)));
  if (PyList_Check(raw) || PyTuple_Check(raw)) return list_from_python(object);
  if (PyComplex_Check(raw)) {
    return Boxed(Value(Scalar::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw))));
  }
  if (nb::isinstance<Generator>(object)) return Boxed(Value(nb::cast<const Generator&>(object)));
  if (nb::hasattr(object, "__dlpack__")) return Boxed(from_dlpack(object));
  if (nb::hasattr(object, "item")) {  // NumPy's scalars.
    const nb::object item = object.attr("item")();
    if (!item.type().is(object.type())) return from_python(item);
  }
  fail<TypeError>("an argument can't be a {}; use a tensor, number, string, list or None",
                  nb::inst_name(object).c_str());
}

nb::object to_python(const Value& value) {
  switch (value.kind) {
    case TENON_VALUE_NONE: return nb::none();
    case TENON_VALUE_BOOL: return nb::bool_(value.integer() != 0);
    case TENON_VALUE_INT: return nb::int_(value.integer());
    case TENON_VALUE_FLOAT: return nb::float_(value.real());
    case TENON_VALUE_COMPLEX:
      return nb::steal(PyComplex_FromDoubles(value.as.parts[0], value.as.parts[1]));
    case TENON_VALUE_TENSOR: return wrap(value.tensor());
    case TENON_VALUE_STRING: return nb::cast(value.string());
    case TENON_VALUE_DTYPE: return nb::cast(to_string(value.dtype()));
    case TENON_VALUE_DEVICE: return nb::cast(to_string(value.device()));
    case TENON_VALUE_LAYOUT: return nb::cast(to_string(static_cast<Layout>(value.integer())));
    case TENON_VALUE_MEMORY_FORMAT:
      return nb::cast(to_string(static_cast<MemoryFormat>(value.integer())));
    case TENON_VALUE_INTS: return list_to_python<int64_t>(value);
    case TENON_VALUE_FLOATS: return list_to_python<double>(value);
    case TENON_VALUE_BOOLS: return list_to_python<bool>(value);
    case TENON_VALUE_TENSORS: return list_to_python<Tensor>(value);
    case TENON_VALUE_LIST: return list_to_python<Value>(value);
    default:
      require<NotImplementedError>(value.count == Value::kGenerator,
                                   "storages and streams have no Python type");
      return nb::cast(Generator(*static_cast<const Generator*>(value.as.object)));
  }
}

nb::object results_to_python(Span<Value> results) {
  if (results.size() <= 1) return results.empty() ? nb::none() : to_python(results[0]);
  return nb::tuple(list_to_python<Value>(Value(results)));
}

std::string path_from_python(nb::handle path) {
  const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path));
  return {bytes.c_str(), bytes.size()};
}

}  // namespace tenon::python
