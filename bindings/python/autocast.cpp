// `with tenon.autocast("bfloat16"):`
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <tenon/autocast.h>

#include <list>

#include "binding.h"

namespace tenon::python {
namespace {

struct AutocastContext {
  std::optional<DType> dtype;
};

// By thread rather than by object, so that one object can be entered twice, and on any thread.
std::list<AutocastScope>& open_scopes() { return per_thread<std::list<AutocastScope>>(); }

}  // namespace

void bind_autocast(nb::module_& module) {
  nb::class_<AutocastContext>(module, "autocast",
                              "Mixed precision for this thread, in 'bfloat16' or 'float16'. None "
                              "turns it off.")
      .def(
          "__init__",
          [](AutocastContext* self, std::optional<std::string_view> dtype) {
            new (self) AutocastContext{dtype ? std::optional(parse_dtype(*dtype)) : std::nullopt};
          },
          nb::arg("dtype").none())
      .def("__enter__", [](const AutocastContext& self) { open_scopes().emplace_back(self.dtype); })
      .def("__exit__", [](const AutocastContext& /*self*/, const nb::args& /*error*/) {
        require(!open_scopes().empty(), "this thread hasn't entered autocast");
        open_scopes().pop_back();
      });
}

}  // namespace tenon::python
