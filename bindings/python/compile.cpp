// Recording and replaying a Python function.
#include <tenon/compile.h>

#include "binding.h"

namespace tenon::python {
namespace {

using namespace nb::literals;

// A recording sees into a list only if it is one of tensors.
Boxed with_tensor_lists(nb::handle object) {
  Boxed value = from_python(object);
  if (value.kind != TENON_VALUE_LIST) return value;
  std::vector<Tensor> tensors;
  for (const Value& item : value.list<Value>()) {
    if (!item.is_tensor() && !item.is_none()) return value;
    tensors.push_back(item.tensor());
  }
  return Boxed(Value(Tensors(tensors)));
}

std::vector<Boxed> values_of(nb::handle sequence) {
  std::vector<Boxed> values;
  for (const nb::handle item : sequence) values.push_back(with_tensor_lists(item));
  return values;
}

class PythonFunction {
 public:
  PythonFunction(nb::callable function, bool when_repeated)
      : function_(std::move(function)),
        compiled_(
            [this](Span<Value> arguments) { return run(arguments); },
            when_repeated ? CompiledFunction::When::Repeated : CompiledFunction::When::First) {}
  PythonFunction(const PythonFunction&) = delete;
  PythonFunction& operator=(const PythonFunction&) = delete;
  ~PythonFunction() = default;

  nb::tuple call(const nb::args& args) const {
    const std::vector<Boxed> arguments = values_of(args);
    std::vector<Boxed> results;
    {
      const nb::gil_scoped_release unlocked;
      results = compiled_.call(as_values(arguments));
    }
    return nb::tuple(to_python(Value(as_values(results))));
  }

  nb::dict statistics() const {
    const CompiledFunction::Statistics now = compiled_.statistics();
    nb::dict counts;
    counts["eager_calls"] = now.eager_calls;
    counts["recordings"] = now.recordings;
    counts["replays"] = now.replays;
    counts["recorded_nodes"] = now.recorded_nodes;
    counts["replayed_nodes"] = now.replayed_nodes;
    counts["workspace_bytes"] = now.workspace_bytes;
    return counts;
  }

  // The function may refer back to this, as a bound method does.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<PythonFunction>(self)->function_.ptr());
    return 0;
  }

 private:
  std::vector<Boxed> run(Span<Value> arguments) const {
    const nb::gil_scoped_acquire locked;
    const nb::object results = function_(*nb::tuple(to_python(Value(arguments))));
    require<TypeError>(nb::isinstance<nb::tuple>(results) || nb::isinstance<nb::list>(results),
                       "a compiled function must return a tuple or a list");
    return values_of(results);
  }

  nb::callable function_;
  CompiledFunction compiled_;
};

}  // namespace

void bind_compile(nb::module_& module) {
  static const std::array<PyType_Slot, 2> kSlots{
      {{Py_tp_traverse, reinterpret_cast<void*>(PythonFunction::traverse)}, {0, nullptr}}};
  nb::class_<PythonFunction>(module, "CompiledFunction", nb::type_slots(kSlots.data()))
      .def("__call__", &PythonFunction::call)
      .def_prop_ro("statistics", &PythonFunction::statistics);
  module.def(
      "compile",
      [](nb::callable function, bool when_repeated) {
        return new PythonFunction(std::move(function), when_repeated);
      },
      "function"_a, nb::kw_only(), "when_repeated"_a = false, nb::rv_policy::take_ownership,
      "Records a function that returns a tuple, for each signature, and then replays it.");
}

}  // namespace tenon::python
