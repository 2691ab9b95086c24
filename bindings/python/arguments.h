// The arguments of one call from Python, as tagged values. Common ones need no allocation.
#pragma once

#include <memory_resource>

#include "binding.h"

namespace tenon::python {

class Arguments {
 public:
  // As vectorcall gives them: the objects that `names` names follow the `count` positional ones.
  Arguments(PyObject* const* objects, size_t count, PyObject* names);

  Span<Value> positional() const { return positional_; }
  Span<NamedValue> named() const { return named_; }
  // The Python object in which this very tensor was passed, or null.
  PyObject* object_of(const Tensor& tensor) const;

  // What these give lasts as long as the arguments.
  Value keep(Boxed value) { return kept_.emplace_back(std::move(value)); }
  template <class T>
  T* allocate(size_t count) {
    return static_cast<T*>(memory_.allocate(count * sizeof(T), alignof(T)));
  }

 private:
  Value convert(PyObject* object);
  Value convert_list(PyObject* list, size_t count, PyObject* (*item_at)(PyObject*, Py_ssize_t));

  PyObject* const* objects_;
  SmallVector<Value, 8> positional_;
  SmallVector<NamedValue, 6> named_;
  SmallVector<Boxed, 8> kept_;
  std::array<std::byte, 512> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};
};

}  // namespace tenon::python
