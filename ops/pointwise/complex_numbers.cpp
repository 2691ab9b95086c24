// Complex numbers from their parts.

#include <numbers>

#include "slopes.h"

namespace tenon {
namespace {

Tensor from_parts(Results& results, const Tensor& a, const Tensor& b, const char* tag,
                  Formula formula) {
  require<TypeError>(a.dtype() == b.dtype() && real_dtype(complex_dtype(a.dtype())) == a.dtype(),
                     "the parts must be both float16, float32 or float64, but they are {} and {}",
                     a, b);
  const Shape sizes = broadcast_sizes(a.sizes(), b.sizes());
  Tensor result =
      results.make(0, sizes, strides_like(sizes, {a, b}), complex_dtype(a.dtype()),
                   a.dim() > 0 || b.device() == Device::cpu() ? a.device() : b.device());
  Launch(sizes).input(a).input(b).output(result).map(tag, formula);
  return result;
}

Expr argument_of(const Expr& z) {
  if (is_complex(z.type())) return atan2(imag(z), real(z));
  return where(isnan(z), z, where(z < 0, constant(std::numbers::pi, z.type()), 0));
}

// As in PyTorch, the result for a complex tensor is contiguous.
Tensor take_argument(Results& results, const Tensor& self) {
  constexpr Formula kArgument = pointwise_formula([](Expr z) { return argument_of(z); });
  if (!is_complex(self.dtype()))
    return run_pointwise(results, "angle", kToFloat, {self}, kArgument);
  return run_pointwise(results, "angle", {.result = PointwiseRule::Real}, {contiguous(self)},
                       kArgument);
}

Tensor argument_gradient(const Tensor& grad, const Tensor& z) {
  if (!is_complex(z.dtype())) return zeros_like(grad);
  return where(z == 0, 0, grad * Scalar::complex(0, 1) / conjugated(z));
}

constexpr const char* kPartSamples = R"(
  float32[3,37], float32[3,37]
  float64[2,1,5], float64[4,1]
  float32[], float32[3]
  float16[5], float16[5]
  !float32[3], float64[3]
  !int64[3], int64[3])";

}  // namespace

void define_complex_numbers(Definitions& d) {
  d.define("complex",
           [](Results& results, const Tensor& real_part, const Tensor& imag_part) {
             return from_parts(results, real_part, imag_part, "complex",
                               [](Trace& t) { t.output(0, complex(t.input(0), t.input(1))); });
           })
      .samples(kPartSamples)
      .derivative("real <- grad", [](const Tensor& grad) { return real(grad); })
      .derivative("imag <- grad", [](const Tensor& grad) { return imag(grad); });
  d.define("polar",
           [](Results& results, const Tensor& magnitude, const Tensor& turn) {
             return from_parts(results, magnitude, turn, "polar", [](Trace& t) {
               t.output(0, complex(t.input(0) * cos(t.input(1)), t.input(0) * sin(t.input(1))));
             });
           })
      .samples(kPartSamples)
      .derivative("abs <- grad, angle",
                  [](const Tensor& grad, const Tensor& turn) {
                    return real(grad) * cos(turn) + imag(grad) * sin(turn);
                  })
      .derivative("angle <- grad, result",
                  [](const Tensor& grad, const Tensor& z) { return imag(chain(grad, z)); });
  define_pointwise(d, "_conj_physical", {}, [](Expr z) {
    return conjugated(z);
  }).derivative("self <- grad", [](const Tensor& grad) { return conj_physical(grad); });
  d.define(
       "conj_physical",
       [](const Tensor& self) { return is_complex(self.dtype()) ? _conj_physical(self) : self; })
      .returns_input()
      .samples(kUnarySamples);
  d.define("angle", take_argument).samples(kUnarySamples).derivative(kAtSelf, argument_gradient);
}

}  // namespace tenon
