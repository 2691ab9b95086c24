// Operators on a float's mantissa and exponent.
#include <cmath>
#include <numbers>

#include "float_fields.h"
#include "slopes.h"

namespace tenon {
namespace {

void split_exponent(Trace& t) {
  const Expr x = t.input(0);
  const int bits = stored_bits(x);
  const int offset = exponent_offset(x);
  const Expr is_small = abs(x) < 1;  // Scaling it up makes a subnormal normal.
  const Expr word = bitcast(where(is_small, x * 0x1p64, x));
  const Expr exponent = ((word >> bits) & (2 * offset + 1)) - (offset - 1);
  const Expr splits = x != 0 && !isinf(x) && !isnan(x);
  t.output(0, where(splits, bitcast(word - (exponent << bits)), x));
  t.output(1, where(splits, where(is_small, exponent - 64, exponent), 0));
}

std::tuple<Tensor, Tensor> take_exponent(Results& results, const Tensor& self) {
  require_dtype(self.dtype(), kFloats);
  const Shape strides = strides_as(self);
  Tensor mantissa = results.make(0, self.sizes(), strides, self.dtype(), self.device());
  Tensor exponent = results.make(1, self.sizes(), strides, DType::Int32, self.device());
  Launch(self.sizes()).input(self).output(mantissa).output(exponent).map("frexp", split_exponent);
  return {mantissa, exponent};
}

Tensor scale_by_exponent(Results& results, const Tensor& self, const Tensor& other) {
  return pointwise(results, "ldexp", kToFloat, {self, other}, [](Expr x, Expr n) {
    if (is_complex(n.type())) return x * pow(2, n);
    const Expr bounded = minimum(maximum(n, -4096), 4096);
    const Expr whole = trunc(bounded);
    const Expr fraction = exp((bounded - whole) * std::numbers::ln2);
    return where(isinf(n), x * exp(n), times_power_of_two(x, whole) * fraction);
  });
}

// A half is computed in float32, where its last place is further up.
Expr neighbour(DType dtype, const Expr& x, const Expr& toward) {
  const Expr size = abs(x);
  const Expr grows = (toward > x) ^ (x < 0) || x == 0;
  const int place = dtype == DType::Float16 ? 1 << 13 : dtype == DType::BFloat16 ? 1 << 16 : 1;
  const Expr bits = bitcast(size);
  Expr next = bitcast(where(grows, bits + place, bits - place));
  if (dtype == DType::Float16) {
    next = where(size <= 0x1p-14, size + where(grows, 0x1p-24, -0x1p-24), next);
    next = where(isinf(x), largest_finite(dtype), next);
  }
  next = copysign(next, where(x == 0, toward, x));
  return where(isnan(x) || isnan(toward), x + toward, where(x == toward, toward, next));
}

}  // namespace

void define_binary_floats(Definitions& d) {
  d.define("frexp.Tensor", take_exponent)
      .samples("t[3,37]:special\n t[]\n float32[3]:{1e-45,3e38,-1e-39}\n float64[2]:{5e-310,1}")
      .derivative("self <- grad, result1", [](const Tensor& grad, const Tensor& exponent) {
        return ldexp(grad, -exponent);
      });
  d.define("ldexp.Tensor", scale_by_exponent)
      .samples(R"(
    t[3,37]:special, t[3,37]
    t[2,1,5], int32[4,1]:-9..9
    float32[3]:{1e-30,1e30,1}, int64[3]:{200,-200,-149}
    !t[3], t[4])")
      .derivative("self <- grad, other",
                  [](const Tensor& grad, const Tensor& n) { return ldexp(grad, conjugated(n)); })
      .derivative("other <- grad, result",
                  by_slope([](const Tensor& y) { return y * std::numbers::ln2; }));
  define_pointwise(d, "nextafter", {.accepts = kFloats, .exact = PointwiseRule::Nothing},
                   [](DType dtype, Expr x, Expr toward) { return neighbour(dtype, x, toward); })
      .derivative("self <- grad, self, other",
                  [](const Tensor& grad, const Tensor& x, const Tensor& toward) {
                    return where(x == toward, 0, grad);
                  })
      .derivative("other <- grad", zero_gradient);
}

}  // namespace tenon
