// Between tensors and Python's numbers, nested lists and NumPy's arrays.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <tenon/autograd.h>
#include <tenon/dynamic_syntax.h>
#include <tenon/generated/functions.h>

#include <complex>

#include "long_calls.h"
#include "tensor_object.h"

namespace tenon::python {
namespace {

using namespace nb::literals;

// Deeper lists would overflow the stack, as one that holds itself does.
constexpr size_t kDeepestNesting = 128;

bool is_sequence(nb::handle object) {
  PyObject* raw = object.ptr();
  return PyList_Check(raw) || PyTuple_Check(raw) || PyRange_Check(raw);
}

// The numbers of nested sequences, in row-major order.
class Flattened {
 public:
  // Returns false on meeting an array or a NumPy scalar, which has a dtype of its own.
  bool add(nb::handle object, size_t depth = 0) {
    PyObject* raw = object.ptr();
    if (PyFloat_CheckExact(raw)) return add_number(PyFloat_AsDouble(raw), depth);
    if (PyLong_CheckExact(raw)) return add_number(integer_of(object), depth);
    if (is_sequence(object)) return add_rows(object, depth);
    if (nb::hasattr(object, "dtype") || nb::hasattr(object, "__dlpack__")) return false;
    if (PyLong_Check(raw) || PyFloat_Check(raw) || PyComplex_Check(raw)) {
      return add_number(from_python(object), depth);
    }
    fail<TypeError>("a tensor can't hold a {}", nb::inst_name(object).c_str());
  }

  Tensor to_tensor(const TensorOptions& options) const {
    return unlocked_if(may_be_long({Ints(sizes_), options.device}),
                       [&] { return tensor_of_numbers(sizes_, numbers_, options); });
  }

 private:
  bool add_number(const Value& number, size_t depth) {
    require(depth == sizes_.size(), "the rows differ: a number stands for a row at depth {}",
            depth);
    numbers_.push_back(number);
    return true;
  }

  bool add_rows(nb::handle rows, size_t depth) {
    require(depth < kDeepestNesting, "the lists are nested more than {} deep", kDeepestNesting);
    const auto count = static_cast<int64_t>(nb::len(rows));
    if (depth == sizes_.size()) {
      require(numbers_.empty(), "the rows differ: a row stands for a number at depth {}", depth);
      sizes_.push_back(count);
    }
    require(count == sizes_[depth], "the rows at depth {} differ in length: {} and {}", depth,
            sizes_[depth], count);
    for (const nb::handle row : rows) {
      if (!add(row, depth + 1)) return false;
    }
    return true;
  }

  Shape sizes_;
  std::vector<Value> numbers_;
};

Tensor copy_of_array(nb::handle data, const TensorOptions& options) {
  nb::object array = nb::borrow(data);
  // NumPy's scalars have no DLPack, and its arrays may have strides that can't be shared.
  if (nb::hasattr(data, "__array_interface__")) {
    array = nb::module_::import_("numpy").attr("asarray")(data, "order"_a = "C");
  }
  const Tensor shared = from_dlpack(array);
  return unlocked_if(may_be_long({shared, options.device}),
                     [&] { return _to_copy(shared.detach(), options); });
}

Tensor new_tensor(nb::handle data, const std::optional<std::string>& dtype,
                  const std::optional<std::string>& device, bool requires_grad) {
  TensorOptions options;
  if (dtype) options.dtype = parse_dtype(*dtype);
  if (device) options.device = Device(*device);
  const Tensor made = tensor_from_python(data, options);
  return requires_grad ? made.requires_grad_() : made;
}

template <class T, class Convert>
nb::object nested(Ints sizes, const std::vector<T>& values, size_t& next, const Convert& convert) {
  if (sizes.empty()) return nb::steal(convert(values[next++]));
  nb::object rows = nb::steal(PyList_New(sizes[0]));
  for (int64_t i = 0; i < sizes[0]; ++i) {
    nb::object row = rows.is_valid() ? nested(sizes.from(1), values, next, convert) : rows;
    if (!row.is_valid()) throw nb::python_error();
    PyList_SetItem(rows.ptr(), i, row.release().ptr());
  }
  return rows;
}

template <class T, class Convert>
nb::object list_of(const Tensor& self, const Convert& convert) {
  const Shape sizes = self.sizes();
  const auto values = unlocked_if(may_be_long({self}), [&] { return self.to_vector<T>(); });
  size_t next = 0;
  return nested(sizes, values, next, convert);
}

nb::object to_list(const Tensor& self) {
  require(!self.device().is_meta(), "a tensor on meta has no values");
  if (self.dtype() == DType::UInt64) return list_of<uint64_t>(self, PyLong_FromUnsignedLongLong);
  switch (category(self.dtype())) {
    case Category::Bool: return list_of<bool>(self, PyBool_FromLong);
    case Category::Integer: return list_of<int64_t>(self, PyLong_FromLongLong);
    case Category::Float: return list_of<double>(self, PyFloat_FromDouble);
    default:
      return list_of<std::complex<double>>(
          self, [](std::complex<double> z) { return PyComplex_FromDoubles(z.real(), z.imag()); });
  }
}

nb::object item_of(const Tensor& self) {
  require(self.numel() == 1, "only a tensor of one element is a number, not {}", self);
  // A Scalar can't hold every uint64.
  if (self.dtype() == DType::UInt64) return to_list(self.reshape(Ints()));
  return to_python(unlocked_if(may_be_long({self}), [&] { return self.item(); }));
}

nb::object index_of(const Tensor& self) {
  require<TypeError>(is_integral(self.dtype()) && self.numel() == 1,
                     "only an integer tensor of one element is an index, not {}", self);
  return nb::int_(item_of(self));
}

nb::object to_numpy(const Tensor& self, nb::handle dtype, std::optional<bool> copy) {
  const DType own = self.dtype();
  require<TypeError>(own != DType::BFloat16 && own != DType::Complex32 && !is_float8(own),
                     "NumPy has no {}; convert the tensor first, as with .float()", own);
  const Tensor plain = unlocked_if(
      may_be_long({self}), [&] { return self.to(Device::cpu()).resolve_conj().resolve_neg(); });
  require(copy != false || plain.storage().get() == self.storage().get(),
          "NumPy can't share the memory of this tensor, and copy=False was given");
  const nb::module_ numpy = nb::module_::import_("numpy");
  return numpy.attr("array")(numpy.attr("from_dlpack")(plain), dtype, "copy"_a = copy);
}

}  // namespace

Tensor tensor_from_python(nb::handle data, const TensorOptions& options) {
  if (Flattened numbers; numbers.add(data)) return numbers.to_tensor(options);
  if (!is_sequence(data)) return copy_of_array(data, options);
  if (Py_EnterRecursiveCall(" in a tensor's data") != 0) throw nb::python_error();
  const std::unique_ptr<PyObject, void (*)(PyObject*)> depth(
      data.ptr(), [](PyObject* /*list*/) { Py_LeaveRecursiveCall(); });
  std::vector<Tensor> rows;
  for (const nb::handle row : data) rows.push_back(tensor_from_python(row, options));
  return unlocked_if(may_be_long({Tensors(rows)}), [&] { return stack(rows); });
}

void bind_conversions(nb::module_& module, nb::class_<Tensor>& tensor) {
  module.def("tensor", new_tensor, "data"_a, nb::kw_only(), "dtype"_a = nb::none(),
             "device"_a = nb::none(), "requires_grad"_a = false,
             "A copy of a number, an array, or nested lists of them.");
  tensor.def("item", item_of, "The one element, as a number.")
      .def("tolist", to_list, "The elements, in nested lists.")
      .def(
          "numpy", [](const Tensor& self) { return to_numpy(self, nb::none(), std::nullopt); },
          "An array that shares a host tensor's memory, or a copy of another's.")
      .def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__bool__", [](const Tensor& self) { return PyObject_IsTrue(item_of(self).ptr()) == 1; })
      .def("__int__", [](const Tensor& self) { return nb::int_(item_of(self)); })
      .def("__float__", [](const Tensor& self) { return nb::float_(item_of(self)); })
      .def("__complex__",
           [](const Tensor& self) { return nb::handle(&PyComplex_Type)(item_of(self)); })
      .def("__index__", index_of)
      .def("__format__", [](nb::handle self, const nb::str& format) {
        const bool is_number = tensor_in(self).dim() == 0 && !tensor_in(self).device().is_meta();
        const nb::object shown = is_number ? item_of(tensor_in(self)) : nb::repr(self);
        return shown.attr("__format__")(format);
      });
  // So that `array + tensor` is left to the tensor.
  tensor.attr("__array_priority__") = 1000;
}

}  // namespace tenon::python
