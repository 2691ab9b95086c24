// Profiling, and plugins' layers. tenon/layers.py makes context managers of the scopes.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <tenon/plugins.h>
#include <tenon/profile.h>

#include "binding.h"

namespace tenon::python {
namespace {

// A scope must end on its own thread and in turn, so it can't wait for the garbage collector.
template <class Scope>
struct Closable {
  template <class... Arguments>
  explicit Closable(Arguments... arguments) : scope(std::in_place, arguments...) {}
  void close() { scope.reset(); }

  std::optional<Scope> scope;
};

}  // namespace

void bind_layers(nb::module_& module) {
  nb::class_<Profile::Row>(module, "ProfileRow")
      .def_ro("op", &Profile::Row::op)
      .def_ro("plugin", &Profile::Row::plugin)
      .def_ro("count", &Profile::Row::count)
      .def_ro("host_seconds", &Profile::Row::host_seconds)
      .def_ro("device_seconds", &Profile::Row::device_seconds);
  nb::class_<Profile>(module, "Profile", "Time by operator and plugin.")
      .def(nb::init<>())
      .def("rows", &Profile::rows)
      .def("__str__", &Profile::table)
      .def("save_trace",
           [](const Profile& self, nb::handle path) { self.save_trace(path_from_python(path)); });
  nb::class_<Closable<ProfileScope>>(module, "ProfileScope")
      .def(nb::init<>())
      .def("fill", [](const Closable<ProfileScope>& self,
                      Profile& profile) { profile = self.scope.value().profile(); })
      .def("close", &Closable<ProfileScope>::close);
  nb::class_<Closable<LayerScope>>(module, "LayerScope")
      .def(nb::init<std::string>())
      .def("close", &Closable<LayerScope>::close);
}

}  // namespace tenon::python
