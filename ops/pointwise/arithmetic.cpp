// Sums, products and signs.

#include "slopes.h"

namespace tenon {
namespace {

bool is_one(const Value& alpha) { return alpha.kind == TENON_VALUE_INT && alpha.integer() == 1; }

void check_alpha(Span<Value> operands, const Value& alpha) {
  require<TypeError>(!alpha.scalar().is_bool() || promoted_dtype(operands) == DType::Bool,
                     "alpha can be a bool only for tensors of bool");
}

Tensor add_values(Results& results, Span<Value> arguments) {
  if (is_one(arguments[2])) {
    return pointwise(results, "add", {}, arguments.first(2), [](Expr a, Expr b) { return a + b; });
  }
  check_alpha(arguments.first(2), arguments[2]);
  return pointwise(results, "add", {.operands = 2}, arguments,
                   [](Expr a, Expr b, Expr alpha) { return a + alpha * b; });
}

Tensor subtract_values(Results& results, Span<Value> arguments) {
  for (const Value& operand : arguments.first(2)) {
    require<TypeError>(operand.is_tensor() ? operand.tensor().dtype() != DType::Bool
                                           : operand.kind != TENON_VALUE_BOOL,
                       "bools can't be subtracted; use logical_xor or logical_not");
  }
  if (is_one(arguments[2])) {
    return pointwise(results, "sub", {}, arguments.first(2), [](Expr a, Expr b) { return a - b; });
  }
  check_alpha(arguments.first(2), arguments[2]);
  return pointwise(results, "sub", {.operands = 2}, arguments,
                   [](Expr a, Expr b, Expr alpha) { return a - alpha * b; });
}

// Counting from the nearer end makes both ends exact.
Expr interpolate(const Expr& start, const Expr& end, const Expr& weight) {
  const Expr near_start = abs(weight) < 0.5;
  return fma(where(near_start, weight, weight - 1), end - start, where(near_start, start, end));
}

Tensor lerp_values(Results& results, Span<Value> arguments) {
  const DType dtype = promoted_dtype(arguments[0]);
  require<TypeError>(promoted_dtype(arguments[1]) == dtype, "self is {}, but end is {}",
                     arguments[0], arguments[1]);
  const Value& weight = arguments[2];
  require<TypeError>(
      weight.is_scalar() || weight.tensor().dim() == 0 || weight.tensor().dtype() == dtype,
      "self is {}, but weight is {}", arguments[0], weight);
  const uint8_t operands = weight.is_scalar() ? 2 : 3;
  return pointwise(results, "lerp", {.accepts = kFloats | kComplexes, .operands = operands},
                   arguments, [](Expr a, Expr b, Expr w) { return interpolate(a, b, w); });
}

Tensor add_quotient(Results& results, Span<Value> arguments) {
  require<TypeError>(!is_integral(promoted_dtype({arguments[1], arguments[2]})),
                     "tensor1 and tensor2 can't both be integers; divide them with div");
  return pointwise(results, "addcdiv", {.operands = 3}, arguments,
                   [](Expr x, Expr a, Expr b, Expr value) { return x + value * a / b; });
}

Expr sign_of(const Expr& x) {
  if (x.type() == DType::Bool) return x;
  if (is_complex(x.type())) return where(x == 0, 0, x / abs(x));
  return cast(x > 0, x.type()) - cast(x < 0, x.type());
}

Tensor scaled_gradient(const Tensor& grad, const Scalar& alpha) { return chain(grad, alpha); }
Tensor subtrahend_gradient(const Tensor& grad, const Scalar& alpha) { return -chain(grad, alpha); }
Tensor factor_gradient(const Tensor& grad, const Tensor& other) { return chain(grad, other); }
Tensor scaled_factor_gradient(const Tensor& grad, const Tensor& other, const Scalar& value) {
  return chain(chain(grad, value), other);
}

Tensor magnitude_gradient(const Tensor& grad, const Tensor& x) { return grad * sgn(x); }

// Only a change at right angles to z turns it.
Tensor direction_gradient(const Tensor& grad, const Tensor& z, const Tensor& direction) {
  if (!is_complex(z.dtype())) return zeros_like(grad);
  const Tensor across = grad - direction * real(chain(grad, direction));
  return where(z == 0, 0, across / abs(z));
}

void define_signs(Definitions& d) {
  define_pointwise(d, "neg", {kNumbers}, [](Expr x) {
    return -x;
  }).derivative("self <- grad", [](const Tensor& grad) { return -grad; });
  define_pointwise(d, "abs", {kNumbers, PointwiseRule::Real}, [](Expr x) {
    return abs(x);
  }).derivative(kAtSelf, magnitude_gradient);
  d.define("abs_",
           [](const Tensor& self) {
             require_dtype(self.dtype(), kReals);
             return abs_out(self, self);
           })
      .samples(kUnarySamples)
      .derivative(kAtSelf, magnitude_gradient);
  define_pointwise(d, "sign", {kOrdered}, [](Expr x) {
    return sign_of(x);
  }).derivative("self <- grad", zero_gradient);
  define_pointwise(d, "sgn", {}, [](Expr x) {
    return sign_of(x);
  }).derivative("self <- grad, self, result", direction_gradient);
  define_pointwise(d, "signbit", {kOrdered, PointwiseRule::Bool},
                   [](Expr x) { return (is_floating(x.type()) ? bitcast(x) : x) < 0; });
  define_pointwise(d, "copysign.Tensor", kRealToFloat,
                   [](Expr magnitude, Expr sign) { return copysign(magnitude, sign); })
      .derivative("self <- grad, self, result",
                  [](const Tensor& grad, const Tensor& x, const Tensor& y) {
                    return grad * where(x == 0, 0, y.detach() / x.detach());
                  })
      .derivative("other <- grad", zero_gradient);
  d.define("positive", [](const Tensor& self) {
     require<TypeError>(self.dtype() != DType::Bool, "not defined for bool");
     return self;
   }).samples("t[3]");
  d.alias("negative", "neg");
  d.alias("absolute", "abs");
}

}  // namespace

void define_arithmetic(Definitions& d) {
  constexpr const char* kSumSamples = R"(
    t[3,37]:special, t[3,37]:special
    t[2,1,5], t[4,1], alpha=2
    t[2,3,4,5]:channels_last, t[3,1,1]
    t[5], t[5], alpha=0.5
    t[5], t[5], alpha=1j
    t[5], float64[]
    t[5], int32[5]
    t[5], float64[]:{2.5}
    int64[5], int64[]:{9007199254740993}
    t[0,3], t[3]
    !float32[3], float32[3], alpha=True
    !int8[3], int8[3], alpha=300
    !t[3], t[4])";
  define_on_values(d, "add.Tensor", add_values)
      .samples(kSumSamples)
      .derivative("self <- grad", same_gradient)
      .derivative("other <- grad, alpha", scaled_gradient);
  define_on_values(d, "sub.Tensor", subtract_values)
      .samples(kSumSamples)
      .derivative("self <- grad", same_gradient)
      .derivative("other <- grad, alpha", subtrahend_gradient);
  define_on_values(d, "rsub.Tensor",
                   [](Results& results, Span<Value> arguments) {
                     return subtract_values(results, {arguments[1], arguments[0], arguments[2]});
                   })
      .samples(kSumSamples)
      .derivative("self <- grad, alpha", subtrahend_gradient)
      .derivative("other <- grad", same_gradient);
  define_pointwise(d, "mul.Tensor", {.exact = PointwiseRule::Scalars},
                   [](Expr a, Expr b) { return a * b; })
      .derivative("self <- grad, other", factor_gradient)
      .derivative("other <- grad, self", factor_gradient);
  d.alias("subtract", "sub");
  d.alias("multiply", "mul");

  constexpr const char* kTernarySamples = R"(
    t[3,37]:special, t[3,37]:special, t[3,37]:special
    t[2,1,5], t[4,1], t[5]:1..4, value=2
    t[5], t[5], float32[5], value=0.5)";
  define_on_values(d, "addcmul",
                   [](Results& results, Span<Value> arguments) {
                     Value value = arguments[3];
                     if (is_integral(promoted_dtype(arguments.first(3))))
                       value = value.scalar().integer();
                     return pointwise(
                         results, "addcmul", {.accepts = kNumbers, .operands = 3},
                         {arguments[0], arguments[1], arguments[2], value},
                         [](Expr x, Expr a, Expr b, Expr value) { return x + value * a * b; });
                   })
      .samples(kTernarySamples)
      .derivative("self <- grad", same_gradient)
      .derivative("tensor1 <- grad, tensor2, value", scaled_factor_gradient)
      .derivative("tensor2 <- grad, tensor1, value", scaled_factor_gradient);
  define_on_values(d, "addcdiv", add_quotient)
      .samples(kTernarySamples)
      .derivative("self <- grad", same_gradient)
      .derivative("tensor1 <- grad, tensor2, value",
                  [](const Tensor& grad, const Tensor& b, const Scalar& value) {
                    return chain(grad, value) / conjugated(b);
                  })
      .derivative("tensor2 <- grad, tensor1, tensor2, value",
                  [](const Tensor& grad, const Tensor& a, const Tensor& b, const Scalar& value) {
                    return -chain(chain(grad, value), a / b / b);
                  });
  define_on_values(d, "lerp.Tensor", lerp_values)
      .samples(R"(
    t[3,37], t[3,37], t[3,37]:0..1
    t[2,1,5], t[4,1], t[]
    t[5], t[5], float64[]:{0.75}
    t[5], float64[5], t[5]
    t[5], t[5], float64[5])")
      .derivative(
          "self <- grad, weight",
          [](const Tensor& grad, const Tensor& weight) { return grad - chain(grad, weight); })
      .derivative("end <- grad, weight", factor_gradient)
      .derivative("weight <- grad, self, end",
                  [](const Tensor& grad, const Tensor& start, const Tensor& end) {
                    return chain(grad, end - start);
                  });
  define_signs(d);
}

}  // namespace tenon
