// The callables behind `tenon.ops`, Tensor's methods and `tenon.call`.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "overloads.h"
#include "tensor_object.h"

namespace tenon::python {
namespace {

struct Function {
  // Found when first needed, which keeps `import tenon` quick.
  const Overloads& overloads() {
    if (!found) found.emplace(name, calling);
    return *found;
  }

  std::string name;
  Calling calling;
  std::optional<Overloads> found{};
  nb::object exact_overloads{};  // A dict of those that have been named.
};

struct FunctionObject {
  PyObject base;
  vectorcallfunc call;
  Function* function;
};

PyTypeObject* function_type = nullptr;
PyTypeObject* method_type = nullptr;

Function& function_in(PyObject* object) {
  return *reinterpret_cast<FunctionObject*>(object)->function;
}

PyObject* call_function(PyObject* self, PyObject* const* objects, size_t flags, PyObject* names) {
  const size_t count = flags & ~PY_VECTORCALL_ARGUMENTS_OFFSET;
  return guarded([&] { return function_in(self).overloads().call(objects, count, names); });
}

nb::object new_function(Function function) {
  auto owned = std::make_unique<Function>(std::move(function));
  auto* object =
      PyObject_New(FunctionObject, owned->calling == Calling::Method ? method_type : function_type);
  if (object == nullptr) throw nb::python_error();
  object->call = call_function;
  object->function = owned.release();
  return nb::steal(&object->base);
}

nb::object exact_function(const Operator& op) {
  return new_function({op.name(), Calling::Exact, Overloads(op)});
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete &function_in(self);
  PyObject_Free(self);
  Py_DECREF(type);
}

// `add.Tensor` and `relu.default` are exact overloads.
PyObject* get_attribute(PyObject* self, PyObject* name) {
  return guarded([&] {
    Function& function = function_in(self);
    if (!function.exact_overloads.is_valid()) function.exact_overloads = nb::dict();
    PyObject* known = PyDict_GetItem(function.exact_overloads.ptr(), name);
    if (known != nullptr) return nb::borrow(known);
    const Operator* op = find_operator(function.name + "." + std::string(text_of(name)));
    if (op == nullptr) return nb::steal(PyObject_GenericGetAttr(self, name));
    nb::object exact = exact_function(*op);
    function.exact_overloads[nb::handle(name)] = exact;
    return exact;
  });
}

PyObject* bind_method(PyObject* self, PyObject* tensor, PyObject* /*type*/) {
  return guarded([&] {
    if (tensor == nullptr) return nb::borrow(self);
    return nb::module_::import_("types").attr("MethodType")(nb::handle(self), nb::handle(tensor));
  });
}

PyObject* describe(PyObject* self) {
  return PyUnicode_FromFormat("<tenon function %s>", function_in(self).name.c_str());
}

PyObject* get_name(PyObject* self, void* /*closure*/) {
  const std::string& name = function_in(self).name;
  return PyUnicode_FromString(name.c_str() + name.find("::") + 2);
}

PyObject* get_schemas(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    std::string text;
    for (const Overload& overload : function_in(self).overloads().all()) {
      text.append(text.empty() ? "" : "\n").append(overload.op->schema->text);
    }
    return nb::cast(text);
  });
}

PyObject* get_signatures(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    nb::list all;
    for (const Overload& overload : function_in(self).overloads().all()) {
      all.extend(nb::cast(signatures_of(overload)));
    }
    return all;
  });
}

PyTypeObject* make_type(const char* name, unsigned flags, PyType_Slot own_slot) {
  static std::array<PyMemberDef, 2> members{
      {{"__vectorcalloffset__", Py_T_PYSSIZET, offsetof(FunctionObject, call), Py_READONLY}, {}}};
  static std::array<PyGetSetDef, 4> properties{
      {{"__name__", get_name}, {"__doc__", get_schemas}, {"_signatures", get_signatures}, {}}};
  std::array slots{slot(Py_tp_call, PyVectorcall_Call),
                   slot(Py_tp_dealloc, destroy),
                   slot(Py_tp_repr, describe),
                   slot(Py_tp_members, members.data()),
                   slot(Py_tp_getset, properties.data()),
                   own_slot,
                   PyType_Slot{}};
  flags |=
      Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  PyType_Spec spec{name, sizeof(FunctionObject), 0, flags, slots.data()};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return reinterpret_cast<PyTypeObject*>(type);
}

// Its `self` is a dict of the catalogue's operators that have been called. A plugin's may go.
PyObject* call_by_name(PyObject* called, PyObject* const* objects, Py_ssize_t count,
                       PyObject* names) {
  return guarded([&] {
    require<TypeError>(count > 0 && PyUnicode_Check(objects[0]),
                       "call takes an operator's name first, such as 'aten::add.Tensor'");
    nb::object function = nb::borrow(PyDict_GetItem(called, objects[0]));
    if (!function.is_valid()) {
      const std::string_view name = text_of(objects[0]);
      function = exact_function(operator_named(name));
      if (name.starts_with("aten::")) nb::handle{called}[nb::handle(objects[0])] = function;
    }
    return function_in(function.ptr()).overloads().call(objects + 1, count - 1, names);
  });
}

nb::object find_function(const std::string& name) {
  Overloads overloads(name, Calling::Function);
  if (overloads.all().empty()) return nb::none();
  return new_function({name, Calling::Function, std::move(overloads)});
}

}  // namespace

void bind_functions(nb::module_& module, nb::class_<Tensor>& tensor) {
  function_type = make_type("tenon.function", 0, slot(Py_tp_getattro, get_attribute));
  method_type =
      make_type("tenon.method", Py_TPFLAGS_METHOD_DESCRIPTOR, slot(Py_tp_descr_get, bind_method));
  module.def("find_function", find_function, "All the overloads of a name, such as 'aten::add'.");

  static PyMethodDef call{
      "call", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_by_name)),
      METH_FASTCALL | METH_KEYWORDS,
      "Calls an operator by name, as in call('aten::add.Tensor', x, y, alpha=2).\n\n"
      "Gives a tuple for several results, and None for none."};
  module.attr("call") = nb::steal(PyCFunction_New(&call, nb::dict().ptr()));

  const nb::object members = tensor.attr("__dict__");
  std::string_view last;
  for (const Operator* op : all_operators()) {
    const std::string_view name = op->schema->function();
    if (name == last || !op->defined() || !is_offered(*op, Calling::Method)) continue;
    last = name;
    const nb::str key(name.data(), name.size());
    if (PySequence_Contains(members.ptr(), key.ptr()) != 0) continue;
    nb::setattr(tensor, key, new_function({"aten::" + std::string(name), Calling::Method}));
  }
}

}  // namespace tenon::python
