// Listing operators.
#include "binding.h"

namespace tenon::python {
namespace {

nb::list written_arguments(const Operator& op) {
  nb::list names;
  for (size_t i = 0; i < op.schema->arguments.size(); ++i) {
    const Argument& argument = op.schema->arguments[i];
    if (argument.written || (op.effects.writes >> i & 1U) != 0) names.append(argument.name);
  }
  return names;
}

nb::list list_operators() {
  nb::list all;
  for (const Operator* op : all_operators()) all.append(nb::cast(op, nb::rv_policy::reference));
  return all;
}

}  // namespace

void bind_operators(nb::module_& module) {
  nb::class_<Operator>(module, "Operator", "One schema of the catalogue, or of a plugin.")
      .def_prop_ro("name", &Operator::name)
      .def_prop_ro("schema", [](const Operator& op) { return op.schema->text; })
      .def_prop_ro("defined", &Operator::defined)
      .def_ro("base", &Operator::base, nb::rv_policy::reference,
              "The operator that this form is derived from, or None.")
      .def_prop_ro("writes", written_arguments, "The names of the arguments that it may write.")
      .def_prop_ro("random", [](const Operator& op) { return op.effects.random; })
      .def_prop_ro("data_dependent", [](const Operator& op) { return op.effects.data_dependent; })
      .def("__repr__", [](const Operator& op) { return op.schema->text; });
  module.def("operators", list_operators, "Every operator, defined or not.");
}

}  // namespace tenon::python
