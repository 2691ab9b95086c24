// Python's operators on tensors.
#include <algorithm>

#include "overloads.h"
#include "tensor_object.h"

namespace tenon::python {
namespace {

template <size_t N>
struct Name {
  constexpr Name(const char (&given)[N]) { std::copy_n(given, N, text.begin()); }
  std::array<char, N> text{};
};

// For anything else, Python asks the other operand.
bool is_operand(PyObject* object) {
  if (Py_TYPE(object) == tensor_type || PyFloat_CheckExact(object) || PyLong_Check(object)) {
    return true;
  }
  return PyComplex_Check(object) || PyFloat_Check(object) || nb::hasattr(object, "__dlpack__") ||
         (PyNumber_Check(object) != 0 && nb::hasattr(object, "item"));
}

template <Name Function, class... Operands>
PyObject* apply(Operands... operands) {
  return guarded([&]() -> nb::object {
    static const auto* const kOverloads =
        new Overloads(std::string("aten::") + Function.text.data(), Calling::Function);
    if (!(is_operand(operands) && ...)) return nb::not_implemented();
    const std::array objects{operands...};
    return kOverloads->call(objects.data(), objects.size(), nullptr);
  });
}

template <Name Function>
constexpr auto kUnary = apply<Function, PyObject*>;
template <Name Function>
constexpr auto kBinary = apply<Function, PyObject*, PyObject*>;

template <Name Function>
PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) return nb::not_implemented().release().ptr();
  return kBinary<Function>(base, exponent);
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  // In the order of Py_LT to Py_GE.
  constexpr std::array kRelations{kBinary<"lt">, kBinary<"le">, kBinary<"eq">,
                                  kBinary<"ne">, kBinary<"gt">, kBinary<"ge">};
  return kRelations[relation](self, other);
}

}  // namespace

void add_arithmetic_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(), {slot(Py_nb_negative, kUnary<"neg">),
                             slot(Py_nb_positive, kUnary<"positive">),
                             slot(Py_nb_absolute, kUnary<"abs">),
                             slot(Py_nb_invert, kUnary<"bitwise_not">),
                             slot(Py_nb_add, kBinary<"add">),
                             slot(Py_nb_inplace_add, kBinary<"add_">),
                             slot(Py_nb_subtract, kBinary<"sub">),
                             slot(Py_nb_inplace_subtract, kBinary<"sub_">),
                             slot(Py_nb_multiply, kBinary<"mul">),
                             slot(Py_nb_inplace_multiply, kBinary<"mul_">),
                             slot(Py_nb_true_divide, kBinary<"div">),
                             slot(Py_nb_inplace_true_divide, kBinary<"div_">),
                             slot(Py_nb_floor_divide, kBinary<"floor_divide">),
                             slot(Py_nb_inplace_floor_divide, kBinary<"floor_divide_">),
                             slot(Py_nb_remainder, kBinary<"remainder">),
                             slot(Py_nb_inplace_remainder, kBinary<"remainder_">),
                             slot(Py_nb_power, power<"pow">),
                             slot(Py_nb_inplace_power, power<"pow_">),
                             slot(Py_nb_and, kBinary<"bitwise_and">),
                             slot(Py_nb_inplace_and, kBinary<"bitwise_and_">),
                             slot(Py_nb_or, kBinary<"bitwise_or">),
                             slot(Py_nb_inplace_or, kBinary<"bitwise_or_">),
                             slot(Py_nb_xor, kBinary<"bitwise_xor">),
                             slot(Py_nb_inplace_xor, kBinary<"bitwise_xor_">),
                             slot(Py_nb_lshift, kBinary<"bitwise_left_shift">),
                             slot(Py_nb_inplace_lshift, kBinary<"bitwise_left_shift_">),
                             slot(Py_nb_rshift, kBinary<"bitwise_right_shift">),
                             slot(Py_nb_inplace_rshift, kBinary<"bitwise_right_shift_">),
                             slot(Py_nb_matrix_multiply, kBinary<"matmul">),
                             slot(Py_tp_richcompare, compare),
                             // `==` gives a tensor, but a tensor is still a key by its identity.
                             {Py_tp_hash, PyType_GetSlot(&PyBaseObject_Type, Py_tp_hash)}});
}

}  // namespace tenon::python
