// GLU: the first half along an axis, times the sigmoid of the second.
#include "slopes.h"

namespace tenon {
namespace {

struct Halves {
  Tensor value;
  Tensor gate;
};

Halves halves_of(const Tensor& x, int64_t dim) {
  require(x.dim() > 0, "a tensor of rank 0 can't be halved");
  const int64_t size = x.size(dim);
  require(size % 2 == 0, "dimension {} of {} must have an even size", dim, x);
  return {slice(x, dim, 0, size / 2), slice(x, dim, size / 2, size)};
}

Tensor apply_glu(Results& results, const Tensor& self, int64_t dim) {
  const auto [value, gate] = halves_of(self, dim);
  return pointwise(results, "glu", {kFloats}, {value, gate},
                   [](Expr x, Expr gate) { return x * sigmoid(gate); });
}

Tensor glu_gradient(Results& results, const Tensor& grad, const Tensor& self, int64_t dim) {
  require_dtype(self.dtype(), kFloats);
  const auto [value, gate] = halves_of(self, dim);
  require(grad.sizes() == value.sizes() && grad.dtype() == self.dtype(),
          "grad_output must be {}, but is {}", value, grad);
  Tensor result = results.make(0, self.sizes(), self.dtype(), self.device());
  const auto [to_value, to_gate] = halves_of(result, dim);
  Launch(value.sizes())
      .input(grad)
      .input(value)
      .input(gate)
      .output(to_value)
      .output(to_gate)
      .map("glu_backward", [](Trace& t) {
        const Expr s = sigmoid(t.input(2));
        t.output(0, t.input(0) * s);
        t.output(1, t.input(0) * s * t.input(1) * (1 - s));
      });
  return result;
}

Tensor glu_tangent(Results& results, const Tensor& output, const Tensor& x, const Tensor& dx,
                   int64_t dim) {
  require_dtype(x.dtype(), kFloats);
  const Halves change = halves_of(dx, dim);
  return pointwise(results, "glu_jvp", {kFloats},
                   {output, halves_of(x, dim).gate, change.value, change.gate},
                   [](Expr y, Expr gate, Expr value_change, Expr gate_change) {
                     return y * sigmoid(-gate) * gate_change + value_change * sigmoid(gate);
                   });
}

// The gate's gradient is the value's, times value * sigmoid(-gate).
Tensor glu_gradient_tangent(const Tensor& grad_x, const Tensor& /*grad_output*/, const Tensor& x,
                            const Tensor& grad_change, const Tensor& dx, int64_t dim) {
  const auto [value, gate] = halves_of(x, dim);
  const Halves change = halves_of(dx, dim);
  const Tensor to_value = halves_of(grad_x, dim).value;
  const Tensor open = sigmoid(gate);
  const Tensor shut = sigmoid(-gate);
  const Tensor first = grad_change * open + to_value * shut * change.gate;
  const Tensor second = first * value + to_value * (change.value - value * open * change.gate);
  return cat({first, second * shut}, dim);
}

}  // namespace

void define_gated_linear_unit(Definitions& d) {
  d.define("glu", apply_glu)
      .samples(R"(
    t[3,38]
    t[4,5]:transposed, 0
    !t[3,5]
    !t[])")
      .derivative("self <- grad, self, dim", [](const Tensor& grad, const Tensor& x, int64_t dim) {
        return glu_backward(grad, x, dim);
      });
  d.define("glu_backward", glu_gradient)
      .samples("t[3,19], t[3,38], -1\n t[2,5], t[4,5], 0\n !t[3,2], t[3,5], 1\n !t[3,3], t[3,4], 1")
      .derivative("grad_output <- grad, self, dim",
                  [](const Tensor& grad, const Tensor& x, int64_t dim) {
                    const Tensor slopes = glu_backward(ones_like(halves_of(x, dim).value), x, dim);
                    const Halves parts = halves_of(slopes * grad, dim);
                    return parts.value + parts.gate;
                  })
      // The Hessian is symmetric, so a tangent gives its product with `grad`.
      .derivative("self <- grad, result, grad_output, self, dim",
                  [](const Tensor& grad, const Tensor& result, const Tensor& grad_output,
                     const Tensor& x, int64_t dim) {
                    return glu_gradient_tangent(result, grad_output, x, zeros_like(grad_output),
                                                grad, dim);
                  });
  d.define("glu_jvp", glu_tangent).samples("t[3,4], t[3,8], t[3,8], 1");
  d.define("glu_backward_jvp", glu_gradient_tangent)
      .samples("float32[3,8], float32[3,4], float32[3,8], float32[3,4], float32[3,8], 1");
}

}  // namespace tenon
