// Variances, deviations and the logarithm of a sum of exponentials.
#include "reduction.h"

namespace tenon {
namespace {

enum Spread : uint8_t { kVariance, kDeviation };

// The deviations' own mean is the rounding error of the first mean. Taking it out makes the
// variance of equal values exactly 0.
template <Spread Which>
void spread_formula(Trace& t) {
  const Expr x = t.input(0);
  const DType type = real_dtype(x.type());
  const Expr count = t.parameter(0, type);
  const Expr mean = t.sum(x) / count;
  // One stage sums both, as the parts of a complex number.
  const Expr deviation = x - mean;
  const Expr totals = t.sum(complex(real(deviation), squared_magnitude(deviation)));
  const Expr error = (is_complex(x.type()) ? t.sum(deviation) : real(totals)) / count;
  const Expr squares = maximum(imag(totals) - count * squared_magnitude(error), 0);
  const Expr variance = where(isinf(imag(totals)), imag(totals), squares) / t.parameter(1, type);
  t.output(0, Which == kVariance ? variance : sqrt(variance));
  t.output(1, where(isnan(error), mean, mean + error));
}

template <Spread Which, bool WithMean>
auto spread_of(Results& results, const Tensor& self, OptionalInts dims,
               const std::optional<Scalar>& correction, bool keepdim) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  const Reduction reduction(self, dims, keepdim);
  const auto count = static_cast<double>(reduction.count());
  Tensor spread = reduction.make_result(results, real_dtype(self.dtype()));
  Tensor means;
  if (WithMean) means = reduction.make_result(results, self.dtype(), 1);
  Launch(self.sizes(), reduction.axes())
      .input(self)
      .parameter(count)
      .parameter(std::max(count - correction.value_or(1).real(), 0.0))
      .row_output(spread)
      .row_output(means)
      .reduce(Which == kVariance ? "var" : "std", spread_formula<Which>);
  if constexpr (WithMean) {
    return std::tuple(std::move(spread), std::move(means));
  } else {
    return spread;
  }
}

// A deviation of 0 has a kink, where the gradient is taken as 0.
template <Spread Which>
Tensor spread_gradient(const Tensor& grad, const Tensor& self, const Tensor& spread,
                       OptionalInts dims, const std::optional<Scalar>& correction) {
  const Reduction reduction(self, dims, true);
  const double freedom =
      std::max(static_cast<double>(reduction.count()) - correction.value_or(1).real(), 0.0);
  const Tensor slope =
      Which == kVariance ? mul(grad, 2 / freedom) : div(quotient_or_zero(grad, spread), freedom);
  return mul(reduction.restored(slope), sub(self, mean(self, dims, true)));
}

template <Spread Which>
Tensor spread_and_mean_gradient(const Tensor& grad, const Tensor& of_mean, const Tensor& self,
                                const Tensor& spread, OptionalInts dims,
                                const std::optional<Scalar>& correction) {
  if (!of_mean.defined()) return spread_gradient<Which>(grad, self, spread, dims, correction);
  const Reduction reduction(self, dims, true);
  const Tensor share = reduction.restored(div(of_mean, reduction.count()));
  if (!grad.defined()) return expand(share, self.sizes());
  return add(spread_gradient<Which>(grad, self, spread, dims, correction), share);
}

template <Spread Which, bool WithMean>
auto call_spread(const Tensor& self, OptionalInts dims, bool unbiased, bool keepdim) {
  const std::optional<Scalar> correction = unbiased ? 1 : 0;
  if constexpr (WithMean) {
    return Which == kVariance ? var_mean(self, dims, correction, keepdim)
                              : std_mean(self, dims, correction, keepdim);
  } else {
    return Which == kVariance ? var(self, dims, correction, keepdim)
                              : self.std(dims, correction, keepdim);
  }
}

template <Spread Which, bool WithMean>
void define_spread(Definitions& d, const std::string& name) {
  Defined general = d.define(name + ".correction", spread_of<Which, WithMean>);
  if (WithMean) {
    general.derivative("self <- grad?, grad1?, self, result, dim, correction",
                       spread_and_mean_gradient<Which>);
  } else if (Which == kDeviation) {
    general.derivative("self <- grad, self, result, dim, correction", spread_gradient<Which>);
  } else {
    general.derivative("self <- grad, self, dim, correction",
                       [](const Tensor& grad, const Tensor& self, OptionalInts dims,
                          const std::optional<Scalar>& correction) {
                         return spread_gradient<kVariance>(grad, self, {}, dims, correction);
                       });
  }
  general.samples(R"(
    t[3,37]
    t[37,19], [0], correction=0, keepdim=True
    t[2,3,4], [0,-1], correction=1.5
    float32[3,37]:1000..1001, [1]
    float32[3,2], [1], correction=3
    float32[3,0], [1]
    float32[]
    !t[3], [1])");
  d.define(name + ".dim", call_spread<Which, WithMean>).samples(R"(
    t[3,37], [1]
    t[3,5], None, False, True)");
  d.define(name, [](const Tensor& self, bool unbiased) {
     return call_spread<Which, WithMean>(self, {}, unbiased, false);
   }).samples(R"(
    t[3,37]
    t[3,5], False)");
}

Tensor log_of_exponentials(Results& results, const Tensor& self, Ints dims, bool keepdim) {
  require_dtype(self.dtype(), kComputable);
  const DType dtype = is_integral(self.dtype()) ? DType::Float32 : self.dtype();
  const Reduction reduction(self, OptionalInts(dims), keepdim);
  return reduction.run(results, dtype, "logsumexp", [](Trace& t) {
    const Expr x = t.input(0, t.output_dtype(0));
    const Expr largest = t.max(real(x));
    const Expr shift = where(isinf(largest), 0, largest);
    t.output(0, log(t.sum(exp(x - shift))) + shift);
  });
}

}  // namespace

void define_spreads(Definitions& d) {
  define_spread<kVariance, false>(d, "var");
  define_spread<kDeviation, false>(d, "std");
  define_spread<kVariance, true>(d, "var_mean");
  define_spread<kDeviation, true>(d, "std_mean");
  d.define("logsumexp", log_of_exponentials)
      .derivative("self <- grad, self, result, dim",
                  [](const Tensor& grad, const Tensor& self, const Tensor& result, Ints dims) {
                    const Reduction reduction(self, OptionalInts(dims), true);
                    return mul(reduction.restored(grad),
                               conj(exp(sub(self, reduction.restored(result)))));
                  })
      .samples(R"(
    t[3,37], [1]
    t[2,3,4], [0,-1], True
    float32[19,3]:special, [1]
    float32[3,2]:{-inf,-inf,inf,1,1000,1001}, [1]
    float32[3,0], [1]
    !t[3], [1])");
  d.alias("special_logsumexp", "logsumexp");
}

}  // namespace tenon
