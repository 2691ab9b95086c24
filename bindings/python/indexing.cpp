// `x[...]`, and assignment to it.
#include <tenon/dynamic_syntax.h>

#include "long_calls.h"
#include "tensor_object.h"

namespace tenon::python {
namespace {

class Key {
 public:
  Key(const Tensor& self, nb::handle key) : self_(self) {
    if (!PyTuple_Check(key.ptr())) {
      indices_.push_back(convert(key));
      return;
    }
    for (const nb::handle entry : nb::borrow<nb::tuple>(key)) indices_.push_back(convert(entry));
  }

  Span<Index> indices() const { return indices_; }
  bool gives_a_view() const { return tensors_.empty(); }
  bool may_take_long() const {
    return may_be_long({self_}) || (!gives_a_view() && may_be_long(tensors_));
  }

 private:
  Index convert(nb::handle entry) {
    PyObject* raw = entry.ptr();
    if (PyLong_CheckExact(raw)) return place_in(raw);
    if (PySlice_Check(raw)) return slice_in(raw);
    if (raw == Py_None) return new_axis;
    if (raw == Py_Ellipsis) return ellipsis;
    if (const Tensor* tensor = as_tensor(entry)) return by_tensor(*tensor);
    if (nb::hasattr(entry, "__dlpack__")) return by_tensor(from_dlpack(entry));
    if (PyIndex_Check(raw) != 0 && !PyBool_Check(raw)) return place_in(raw);
    if (!PyBool_Check(raw) && (PySequence_Check(raw) == 0 || PyUnicode_Check(raw))) {
      fail<IndexError>("an index can't be a {}; use an int, a slice, ..., None, a tensor or a list",
                       nb::inst_name(entry).c_str());
    }
    const Tensor listed = tensor_from_python(entry, {.device = self_.device()});
    return by_tensor(listed.numel() == 0 ? listed.to(DType::Int64) : listed);
  }

  static int64_t place_in(PyObject* integer) {
    const Py_ssize_t place = PyNumber_AsSsize_t(integer, PyExc_IndexError);
    if (place == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return place;
  }

  static Slice slice_in(PyObject* slice) {
    Py_ssize_t start = 0;
    Py_ssize_t stop = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(slice, &start, &stop, &step) != 0) throw nb::python_error();
    if (start == 0 && stop == PY_SSIZE_T_MAX && step == 1) return {};
    return {start, stop, step};
  }

  // As in PyTorch, an integer tensor of rank 0 counts as an int.
  Index by_tensor(const Tensor& tensor) {
    if (tensor.dim() == 0 && is_integral(tensor.dtype()) && tensor.dtype() > DType::UInt8) {
      return unlocked_if(may_be_long({tensor}), [&] { return tensor.item<int64_t>(); });
    }
    if (gives_a_view()) tensors_.push_back(self_);
    tensors_.push_back(tensor);  // The index that is returned keeps it.
    return tensor;
  }

  const Tensor& self_;
  SmallVector<Index, 6> indices_;
  SmallVector<Value, 6> tensors_;  // If there are any, after the one that they index.
};

PyObject* get_item(PyObject* object, PyObject* entries) {
  return guarded([&] {
    const Tensor& self = tensor_in(object);
    const Key key(self, entries);
    return wrap(unlocked_if(!key.gives_a_view() && key.may_take_long(),
                            [&] { return subscript(self, key.indices()); }));
  });
}

int set_item(PyObject* object, PyObject* entries, PyObject* given) try {
  require<TypeError>(given != nullptr, "a tensor's elements can't be deleted");
  const Tensor& self = tensor_in(object);
  const Key key(self, entries);
  const Boxed value = from_python(given);
  unlocked_if(key.may_take_long() || (value.is_tensor() && may_be_long({value})),
              [&] { assign_subscript(self, key.indices(), value); });
  return 0;
} catch (...) {
  raise_in_python();
  return -1;
}

}  // namespace

void add_indexing_slots(std::vector<PyType_Slot>& slots) {
  slots.push_back(slot(Py_mp_subscript, get_item));
  slots.push_back(slot(Py_mp_ass_subscript, set_item));
}

}  // namespace tenon::python
