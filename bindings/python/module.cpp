#include <nanobind/stl/string.h>
#include <tenon/plugins.h>

#include "tensor_object.h"

namespace tenon::python {
namespace {

using namespace nb::literals;

// Throws the exception in hand again, inside a function for which nanobind translates it.
nb::handle rethrow;

PyObject* python_type(tenon_status status) {
  switch (status) {
    case TENON_ERROR_VALUE: return PyExc_ValueError;
    case TENON_ERROR_TYPE: return PyExc_TypeError;
    case TENON_ERROR_INDEX: return PyExc_IndexError;
    case TENON_ERROR_NOT_IMPLEMENTED: return PyExc_NotImplementedError;
    case TENON_ERROR_OUT_OF_MEMORY: return PyExc_MemoryError;
    case TENON_ERROR_FILE: return PyExc_OSError;
    default: return PyExc_RuntimeError;
  }
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // As a format's argument, a message that quotes a file's bytes needn't be valid UTF-8.
    PyErr_Format(python_type(error.status()), "%s", error.what());
  }
}

nb::list load_plugin_at(nb::handle path) {
  nb::list names;
  for (const auto& device : load_plugin(path_from_python(path)).devices) {
    names.append(device.name.c_str());
  }
  return names;
}

void bind_module(nb::module_& module) {
  // Objects that other libraries still hold at exit are no leak of ours.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  rethrow = nb::cpp_function([] { throw; }).release();
  bind_tensor(module);
  bind_operators(module);
  bind_compile(module);
  bind_autocast(module);
  bind_layers(module);
  bind_random(module);
  bind_model(module);
  bind_testing(module);
  module.def(
      "unload_plugin", [](const std::string& name) { unload_plugin(name); }, "name"_a,
      "Closes a plugin that nothing uses. No other thread may be in a call.");
  module.def("load_plugin", load_plugin_at, "path"_a, "Loads a plugin, and names its devices.");
  module.def(
      "synchronize", [](const std::string& device) { synchronize(device); }, "device"_a,
      nb::call_guard<nb::gil_scoped_release>(),
      "Waits for the device's work so far, and raises the first error in it.");
  module.def("thread_count", thread_count, "How many host threads one operator may use.");
  module.def("set_thread_count", set_thread_count, "count"_a);
}

}  // namespace

void raise_in_python() noexcept { PyObject_CallNoArgs(rethrow.ptr()); }

}  // namespace tenon::python

NB_MODULE(_native, module) { tenon::python::bind_module(module); }
