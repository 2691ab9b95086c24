// Comparisons, and tests of what kind of value an element is.
#include <tenon/pointwise.h>

#include <limits>

namespace tenon {
namespace {

constexpr PointwiseRule kAnyToBool{kAnyDType, PointwiseRule::Bool};
constexpr PointwiseRule kOrderedToBool{kOrdered, PointwiseRule::Bool};

constexpr const char* kComparisonSamples = R"(
  t[3,37]:0..3:special, t[3,37]:0..3:special
  t[2,1,5], t[4,1]
  t[37]:0..3, int64[]:{1}
  t[37], float64[]:{0.5}
  t[5], int64[]:{-1}
  t[5], int64[]:{300}
  t[5], int32[5]
  float16[3]:{0.1,0.2,0.3}, float64[]:{0.1}
  int64[2]:{9007199254740992,9007199254740993}, int64[]:{9007199254740993}
  t[], t[]
  t[0,3], t[3]
  !t[3], t[4])";

template <class Function>
void define_comparison(Definitions& d, const std::string& name, PointwiseRule rule,
                       Function function) {
  define_pointwise(d, name + ".Tensor", rule, function).samples(kComparisonSamples);
}

Expr is_finite(const Expr& x) {
  if (is_complex(x.type())) return is_finite(real(x)) && is_finite(imag(x));
  return is_integral(x.type()) ? Expr(true) : abs(x) < std::numeric_limits<double>::infinity();
}

void closeness(Trace& t) {
  const DType dtype = is_integral(t.input_dtype(0)) ? DType::Float32 : t.input_dtype(0);
  const DType part = real_dtype(dtype);
  const Expr b = t.input(1, dtype);
  const Expr error = abs(convert(t.input(0, dtype) - b, dtype));
  const Expr allowed = convert(t.parameter(1, part) + abs(t.parameter(0, part) * b), part);
  const Expr close = t.input(0) == t.input(1) || (is_finite(error) && error <= allowed);
  t.output(0, t.option(0) != 0 ? close || (isnan(t.input(0)) && isnan(b)) : close);
}

Tensor compare_closeness(Results& results, const Tensor& self, const Tensor& other, double rtol,
                         double atol, bool equal_nan) {
  require<TypeError>(self.dtype() == other.dtype(), "self is {}, but other is {}", self, other);
  require(rtol >= 0 && atol >= 0, "rtol and atol can't be negative, but are {} and {}", rtol, atol);
  const Shape sizes = broadcast_sizes(self.sizes(), other.sizes());
  Tensor result = results.make(0, sizes, strides_like(sizes, {self, other}), DType::Bool,
                               self.device().is_cpu() ? other.device() : self.device());
  Launch(sizes)
      .input(self)
      .input(other)
      .parameter(rtol)
      .parameter(atol)
      .option(equal_nan ? 1 : 0)
      .output(result)
      .map("isclose", closeness);
  return result;
}

Expr is_infinity(const Expr& x, double sign) {
  return is_floating(x.type()) ? x == sign * std::numeric_limits<double>::infinity() : Expr(false);
}

}  // namespace

void define_comparisons(Definitions& d) {
  define_comparison(d, "eq", kAnyToBool, [](Expr a, Expr b) { return a == b; });
  define_comparison(d, "ne", kAnyToBool, [](Expr a, Expr b) { return a != b; });
  define_comparison(d, "lt", kOrderedToBool, [](Expr a, Expr b) { return a < b; });
  define_comparison(d, "le", kOrderedToBool, [](Expr a, Expr b) { return a <= b; });
  define_comparison(d, "gt", kOrderedToBool, [](Expr a, Expr b) { return a > b; });
  define_comparison(d, "ge", kOrderedToBool, [](Expr a, Expr b) { return a >= b; });
  d.alias("not_equal", "ne");
  d.alias("less", "lt");
  d.alias("less_equal", "le");
  d.alias("greater", "gt");
  d.alias("greater_equal", "ge");

  define_pointwise(d, "isnan", kAnyToBool, [](Expr x) { return isnan(x); });
  define_pointwise(d, "isinf", kAnyToBool, [](Expr x) { return isinf(x); });
  define_pointwise(d, "isfinite", kAnyToBool, [](Expr x) { return is_finite(x); });
  define_pointwise(d, "isposinf", kOrderedToBool, [](Expr x) { return is_infinity(x, 1); });
  define_pointwise(d, "isneginf", kOrderedToBool, [](Expr x) { return is_infinity(x, -1); });
  define_pointwise(d, "isreal", kAnyToBool, [](Expr x) { return imag(x) == 0; });
  d.define("isclose", compare_closeness).samples(R"(
    t[3,37]:special, t[3,37]:special, 0.25, 1.0
    t[3,37]:special, t[37]:special, equal_nan=True
    t[3], float64[3]
    !t[3], t[3], -1.0)");
}

}  // namespace tenon
