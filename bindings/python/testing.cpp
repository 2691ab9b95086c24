// tenon._native.testing: sample calls, and access to whole storages that needs no operator.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <tenon/choices.h>
#include <tenon/samples.h>

#include "binding.h"

namespace tenon::python {
namespace {

using Sizes = std::vector<int64_t>;

nb::object sample_arguments(const Sample& sample, std::string_view dtype, std::string_view device) {
  const auto arguments = sample.arguments(parse_dtype(dtype), device);
  if (!arguments) return nb::none();
  nb::list objects;
  for (const Value& value : as_values(*arguments)) {
    const bool is_number = value.is_tensor() && value.tensor().is_number();
    objects.append(to_python(is_number ? Value(value.tensor().number()) : value));
  }
  return objects;
}

Tensor copy_storage(const Tensor& tensor, std::string_view device) {
  const int64_t bytes = tensor.storage()->bytes();
  Tensor copy = Tensor::allocate(bytes, DType::UInt8, device);
  copy_bytes(*copy.storage(), 0, *tensor.storage(), 0, bytes);
  return copy;
}

Tensor on_storage_of(const Tensor& owner, std::string_view dtype, const Sizes& sizes,
                     const Sizes& strides, int64_t offset) {
  return Tensor::on_storage(owner.storage(), parse_dtype(dtype), sizes, strides, offset);
}

nb::tuple with_fallbacks(const nb::callable& work) {
  const ChoiceScope choices;
  const nb::object result = work();
  nb::list fallbacks;
  for (const auto& [op, lacking] : choices.fallbacks) fallbacks.append(nb::make_tuple(op, lacking));
  return nb::make_tuple(result, fallbacks);
}

// The arguments are converted once, so that a benchmark can time the calls alone.
nb::object repeated_call(std::string_view name, const nb::list& objects) {
  const Operator& op = operator_named(name);
  std::vector<Boxed> given;
  std::vector<NamedValue> named;
  require(objects.size() == op.schema->arguments.size(), "{} needs every argument", name);
  given.reserve(objects.size());
  named.reserve(objects.size());
  for (const nb::handle object : objects) given.push_back(from_python(object));
  for (const Boxed& value : given)
    named.push_back({op.schema->arguments[named.size()].name, value});
  const auto arguments = std::make_shared<std::vector<Boxed>>(bind_arguments(op, {}, named));
  return nb::cpp_function([&op, arguments](int64_t count) {
    std::vector<Boxed> results(op.schema->results.size());
    for (int64_t call = 0; call < count; ++call) {
      dispatch(op, as_values(*arguments).data(), results.data());
      for (Boxed& result : results) result = {};
    }
  });
}

}  // namespace

void bind_testing(nb::module_& module) {
  nb::module_ testing = module.def_submodule("testing", "For Tenon's own tests.");
  nb::class_<Sample>(testing, "Sample")
      .def_prop_ro("text", &Sample::text)
      .def_prop_ro("must_fail", &Sample::must_fail)
      .def_prop_ro("unpredictable", &Sample::unpredictable)
      .def_prop_ro("takes_dtype", &Sample::takes_dtype)
      .def("arguments", sample_arguments);
  testing.def("samples_of", samples_of);
  testing.def("parse_samples", parse_samples);
  testing.def("operator_named", operator_named, nb::rv_policy::reference);
  testing.def("copy_storage", copy_storage, "The bytes of a tensor's whole storage, on a device.");
  testing.def("repeated_call", repeated_call, "A function that makes this call so many times.");
  testing.def("on_storage_of", on_storage_of);
  testing.def(
      "with_fallbacks", with_fallbacks,
      "A function's result, and each (operator, what the device lacked) that it sent to the host.");
  testing.def("storage_id", [](const Tensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.storage().get());
  });
  testing.def("live_bytes", [](std::string_view device) { return memory_use(device).live_bytes; });
}

}  // namespace tenon::python
