// What the parts of the Python module share.
#pragma once

#include <nanobind/nanobind.h>
#include <tenon/operator.h>

namespace tenon::python {

namespace nb = nanobind;

// values.cpp
int64_t integer_of(nb::handle object);
// It lasts as long as the str.
std::string_view text_of(nb::handle object);
Boxed from_python(nb::handle object);
nb::object to_python(const Value& value);
// None for no value, a tuple for several.
nb::object results_to_python(Span<Value> results);
std::string path_from_python(nb::handle path);

// dlpack.cpp
Tensor from_dlpack(nb::handle array);
void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor);

// dlpack_c_exchange.cpp. The first gives an undefined tensor where `__dlpack__` has to be used.
Tensor take_by_c_exchange(nb::handle array);
nb::object lend_by_c_exchange(const Tensor& tensor, nb::handle type);

void bind_autograd(nb::module_& module, nb::class_<Tensor>& tensor);
void bind_tensor(nb::module_& module);
void bind_compile(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_autocast(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_random(nb::module_& module);
void bind_model(nb::module_& module);
void bind_testing(nb::module_& module);

}  // namespace tenon::python
