// Operators that choose each element among their operands.

#include <limits>

#include "slopes.h"

#include "creation/filler.h"

namespace tenon {
namespace {

constexpr PointwiseRule kExtremum{.accepts = kOrdered, .exact = PointwiseRule::Nothing};

void require_numbers_fit(Span<Value> operands) {
  for (const Value& operand : operands) {
    if (operand.is_scalar()) require_fits(operand.scalar(), promoted_dtype(operands));
  }
}

Tensor clamp_between(Results& results, const Value& self, const Value& low, const Value& high) {
  require(!low.is_none() || !high.is_none(), "min and max can't both be None");
  const std::array<Value, 3> operands{self, low, high};
  require_numbers_fit(operands);
  // PyTorch clamps bools only on one side, by a tensor.
  if (low.is_scalar() || high.is_scalar() || (low.is_tensor() && high.is_tensor())) {
    require_dtype(promoted_dtype(operands), kReals);
  }
  return pointwise(results, "clamp", kExtremum, operands, [](Expr x, Expr low, Expr high) {
    const Expr raised = low.defined() ? maximum(x, low) : x;
    return high.defined() ? minimum(raised, high) : raised;
  });
}

Tensor choose(Results& results, Span<Value> arguments) {
  // Beside halves a number may overflow, as it may in scalar_tensor.
  const Span<Value> choices = arguments.from(1);
  if ((choices[0].is_scalar() || choices[1].is_scalar()) && !is_half(promoted_dtype(choices))) {
    require_numbers_fit(choices);
  }
  return pointwise(results, "where", {.accepts = kAnyDType, .condition = 0}, arguments,
                   [](Expr condition, Expr a, Expr b) { return where(condition, a, b); });
}

Tensor fill_masked(Results& results, Span<Value> arguments) {
  const Tensor& self = arguments[0].tensor();
  const Tensor& mask = arguments[1].tensor();
  Value value = arguments[2];
  require<TypeError>(mask.dtype() == DType::Bool, "the mask must be bool, but is {}", mask);
  require_dtype(self.dtype(), kComputable);
  require_filler(value, self.dtype());
  if (const std::optional<Scalar> number = number_in(value)) {
    if (category(self.dtype()) == Category::Integer) value = number->integer();
  }
  const Shape sizes = broadcast_sizes(self.sizes(), mask.sizes());
  Tensor result =
      map_result(results, sizes, contiguous_strides(sizes), self.dtype(), self.device());
  Launch(sizes).input(self).input(mask).input(value).output(result).map(
      "masked_fill",
      [](Trace& t) { t.output(0, where(t.input(1), t.input(2, t.output_dtype(0)), t.input(0))); });
  return result;
}

Expr replace_non_finite(DType dtype, const Expr& x, const Expr& nan, const Expr& above,
                        const Expr& below) {
  if (is_integral(dtype)) return x;
  const auto chosen = [](const Expr& given, double usual) {
    return given.defined() ? real(given) : Expr(usual);
  };
  const auto replace = [&](const Expr& part) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    Expr value = where(part == kInfinity, chosen(above, largest_finite(dtype)), part);
    value = where(part == -kInfinity, chosen(below, -largest_finite(dtype)), value);
    return where(isnan(part), chosen(nan, 0), value);
  };
  return is_complex(dtype) ? complex(replace(real(x)), replace(imag(x))) : replace(x);
}

Tensor replace_in_floats(Results& results, Span<Value> arguments) {
  const std::array<Value, 4> alone{arguments[0]};
  return pointwise(results, "nan_to_num", {.operands = 1},
                   is_integral(promoted_dtype(arguments[0])) ? Span<Value>(alone) : arguments,
                   [](DType dtype, Expr x, Expr nan, Expr above, Expr below) {
                     return replace_non_finite(dtype, x, nan, above, below);
                   });
}

// The gradient of `a` in the larger, or the smaller, of two. Equal operands share it.
Tensor share_of_larger(const Tensor& grad, const Tensor& a, const Tensor& b) {
  return where(a < b, 0, where(a == b, grad * 0.5, grad));
}
Tensor share_of_smaller(const Tensor& grad, const Tensor& a, const Tensor& b) {
  return share_of_larger(grad, b, a);
}

// A bound that is a number takes the whole gradient at a tie; one that is a tensor shares it.
Tensor clamped_gradient(const Tensor& grad, const Tensor& x, const Tensor& low,
                        const Tensor& high) {
  if (!high.defined())
    return low.is_number() ? where(x > low, grad, 0) : share_of_larger(grad, x, low);
  if (!low.defined())
    return high.is_number() ? where(x < high, grad, 0) : share_of_smaller(grad, x, high);
  if (low.is_number()) return where((x > low) & (x < high), grad, 0);
  return where((x < low) | (x > high), 0, where((x == low) ^ (x == high), grad * 0.5, grad));
}

// Where the bounds cross, the upper one wins.
Tensor lower_bound_gradient(const Tensor& grad, const Tensor& x, const Tensor& low,
                            const Tensor& high) {
  if (!high.defined()) return share_of_larger(grad, low, x);
  return where((x < low) & (low <= high), grad, where((x == low) & (low < high), grad * 0.5, 0));
}
Tensor upper_bound_gradient(const Tensor& grad, const Tensor& x, const Tensor& low,
                            const Tensor& high) {
  if (!low.defined()) return share_of_smaller(grad, high, x);
  return where((x > high) | (low > high), grad, where((x == high) & (low < high), grad * 0.5, 0));
}

Tensor gradient_where(const Tensor& grad, const Tensor& mask) { return where(mask, grad, 0); }
Tensor gradient_elsewhere(const Tensor& grad, const Tensor& mask) { return where(mask, 0, grad); }

void define_extrema(Definitions& d) {
  define_pointwise(d, "maximum", kExtremum, [](Expr a, Expr b) { return maximum(a, b); })
      .derivative("self <- grad, self, other", share_of_larger)
      .derivative("other <- grad, other, self", share_of_larger);
  define_pointwise(d, "minimum", kExtremum, [](Expr a, Expr b) { return minimum(a, b); })
      .derivative("self <- grad, self, other", share_of_smaller)
      .derivative("other <- grad, other, self", share_of_smaller);
  define_pointwise(d, "fmax", kExtremum,
                   [](Expr a, Expr b) { return where(isnan(b) || a > b, a, b); })
      .derivative("self <- grad, self, other", share_of_larger)
      .derivative("other <- grad, other, self", share_of_larger);
  define_pointwise(d, "fmin", kExtremum,
                   [](Expr a, Expr b) { return where(isnan(b) || a < b, a, b); })
      .derivative("self <- grad, self, other", share_of_smaller)
      .derivative("other <- grad, other, self", share_of_smaller);
  d.alias("max", "maximum");
  d.alias("min", "minimum");

  define_on_values(d, "clamp.Tensor",
                   [](Results& results, Span<Value> arguments) {
                     return clamp_between(results, arguments[0], arguments[1], arguments[2]);
                   })
      .samples(R"(
    t[3,37]:special, t[3,37]:special, t[37]:special
    t[3,37], t[]
    t[3,37], None, t[3,1]
    t[5], float32[5], int64[5]
    !t[3])")
      .derivative("self <- grad, self, min, max", clamped_gradient)
      .derivative("min <- grad, self, min, max", lower_bound_gradient)
      .derivative("max <- grad, self, min, max", upper_bound_gradient);
  define_on_values(d, "clamp_min.Tensor",
                   [](Results& results, Span<Value> arguments) {
                     return clamp_between(results, arguments[0], arguments[1], {});
                   })
      .samples(kBinarySamples)
      .derivative("self <- grad, self, min",
                  [](const Tensor& grad, const Tensor& x, const Tensor& low) {
                    return clamped_gradient(grad, x, low, {});
                  })
      .derivative("min <- grad, min, self", share_of_larger);
  define_on_values(d, "clamp_max.Tensor",
                   [](Results& results, Span<Value> arguments) {
                     return clamp_between(results, arguments[0], {}, arguments[1]);
                   })
      .samples(kBinarySamples)
      .derivative("self <- grad, self, max",
                  [](const Tensor& grad, const Tensor& x, const Tensor& high) {
                    return clamped_gradient(grad, x, {}, high);
                  })
      .derivative("max <- grad, max, self", share_of_smaller);
  d.alias("clip", "clamp");
}

}  // namespace

void define_selection(Definitions& d) {
  define_extrema(d);
  define_on_values(d, "where.self", choose)
      .samples(R"(
    bool[3,37], t[3,37]:special, t[3,37]:special
    bool[4,1], t[2,1,5], t[]
    bool[5], t[5], float32[5]
    bool[3,4]:transposed, t[3,4], t[3,4]
    bool[0], t[1], t[]
    !float32[3], t[3], t[3]
    !bool[2], t[3], t[3])")
      .derivative("self <- grad, condition", gradient_where)
      .derivative("other <- grad, condition", gradient_elsewhere);
  define_on_values(d, "masked_fill.Tensor", fill_masked)
      .samples(R"(
    t[3,37], bool[3,37], t[]
    t[3,4]:transposed, bool[4], float32[]:0..4
    t[4], bool[3,4], t[]
    !t[3], int64[3], t[]
    !t[3], bool[3], t[3])")
      .derivative("self <- grad, mask", gradient_elsewhere)
      .derivative("value <- grad, mask", gradient_where);
  define_on_values(d, "nan_to_num", replace_in_floats)
      .samples(R"(
    t[3,37]:special
    t[3,37]:special, 1.5, 7.0, -7.0
    t[3,37]:special, neginf=0.0)")
      .derivative("self <- grad, self",
                  [](const Tensor& grad, const Tensor& x) { return grad * isfinite(x); });
  define_on_values(
      d, "heaviside",
      [](Results& results, Span<Value> arguments) {
        require<TypeError>(promoted_dtype(arguments[0]) == promoted_dtype(arguments[1]),
                           "self is {}, but values is {}", arguments[0], arguments[1]);
        return pointwise(results, "heaviside", {kOrdered}, arguments,
                         [](Expr x, Expr at_zero) { return where(x == 0, at_zero, x > 0); });
      })
      .samples(R"(
    t[3,37]:special, t[37]
    t[3], float32[3])")
      .derivative("self <- grad", zero_gradient)
      .derivative("values <- grad, self",
                  [](const Tensor& grad, const Tensor& x) { return where(x == 0, grad, 0); });
}

}  // namespace tenon
