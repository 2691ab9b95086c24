// Continuous distributions other than the uniform and the normal.
#include <limits>
#include <numbers>

#include "../creation/options.h"
#include "../pointwise/slopes.h"
#include "draws.h"

namespace tenon {
namespace {

// The formula gets the two numbers as parameters 0 and 1.
Tensor fill_floats(const Tensor& self, double a, double b, const Generator& generator,
                   const char* tag, Formula formula) {
  require_dtype(self.dtype(), kFloats);
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .parameter(a)
      .parameter(b)
      .output(self)
      .map(tag, formula);
  return self;
}

Tensor fill_exponential(const Tensor& self, double rate, const Generator& generator) {
  require(rate > 0, "lambd must be above 0, but is {}", rate);
  return fill_floats(self, -1 / rate, 0, generator, "exponential", [](Trace& t) {
    const Expr factor = t.parameter(0, t.output_dtype(0));
    t.output(0, log(open_fraction(element_bits(t), factor.type())) * factor);
  });
}

Tensor fill_cauchy(const Tensor& self, double median, double sigma, const Generator& generator) {
  require(sigma > 0, "sigma must be above 0, but is {}", sigma);
  return fill_floats(self, median, sigma, generator, "cauchy", [](Trace& t) {
    const Expr median = t.parameter(0, t.output_dtype(0));
    const Expr turn = (open_fraction(element_bits(t), median.type()) - 0.5) * std::numbers::pi;
    t.output(0, fma(tan(turn), t.parameter(1, median.type()), median));
  });
}

Tensor fill_log_normal(const Tensor& self, double mean, double deviation,
                       const Generator& generator) {
  require(deviation > 0, "std must be above 0, but is {}", deviation);
  return fill_floats(self, mean, deviation, generator, "log_normal", [](Trace& t) {
    const Expr mean = t.parameter(0, t.output_dtype(0));
    const Expr normal = ElementDraws(t, mean.type()).normal(0);
    t.output(0, exp(fma(normal, t.parameter(1, mean.type()), mean)));
  });
}

struct GammaSample {
  Expr value;      // For a shape of at least 1.
  Expr log_boost;  // The logarithm of the factor that takes it to a smaller shape.
};

// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000). Over 95% of tries
// are accepted.
GammaSample draw_gamma(const Trace& t, const Expr& shape) {
  const ElementDraws draws(t, shape.type());
  const Expr d = where(shape < 1, shape + 1, shape) - 1.0 / 3;
  const Expr c = 1 / sqrt(9 * d);
  Loop loop(kMostTries, {d});
  const Expr normal = draws.normal(2 * loop.index() + 1);
  const Expr step = c * normal;
  const Expr excess = step * fma(step, step + 3, 3);  // (1 + step)^3 - 1
  const Expr bound = fma(d, 3 * log1p(step) - excess, normal * normal * 0.5);
  const Expr rejected = step <= -1 || log(draws.fraction(2 * loop.index() + 2)) >= bound;
  loop.end({d * ((1 + step) * (1 + step) * (1 + step))}, rejected);
  return {loop[0], where(shape < 1, log(draws.fraction(0)) / maximum(shape, 0), 0)};
}

double least_normal(DType dtype) {
  if (dtype == DType::Float16) return 0x1p-14;
  return dtype == DType::Float64 ? 0x1p-1022 : 0x1p-126;
}

// No sample is 0, since densities are taken of it.
Tensor sample_gamma(Results& results, const Tensor& self, const Generator& generator) {
  require_dtype(self.dtype(), kFloats);
  Tensor result = make_like(results, self, {}, MemoryFormat::Contiguous);
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .input(self)
      .output(result)
      .map("standard_gamma", [](Trace& t) {
        const auto [value, log_boost] = draw_gamma(t, t.input(0));
        const Expr sample = value * exp(log_boost);
        const double least = least_normal(t.output_dtype(0));
        t.output(0, where(sample > least, sample, least));
      });
  return result;
}

// Gamma samples over their sum. Those of small shapes underflow, so it works with logarithms.
Tensor sample_dirichlet(const Tensor& self, const Generator& generator) {
  require_dtype(self.dtype(), kFloats);
  const Tensor logarithms =
      Tensor::allocate(self.sizes(), compute_dtype(self.dtype()), self.device());
  with_random_bits(Launch(self.sizes()), generator, self.numel())
      .input(self)
      .output(logarithms)
      .map("sample_dirichlet", [](Trace& t) {
        const auto [value, log_boost] = draw_gamma(t, t.input(0));
        t.output(0, maximum(log(value) + log_boost, -largest_finite(value.type())));
      });
  const double below_one = 1 - std::ldexp(1.0, -significant_bits(self.dtype()));
  return clamp(softmax(logarithms, -1), least_normal(self.dtype()), below_one).to(self.dtype());
}

}  // namespace

void define_continuous(Definitions& d) {
  d.define("exponential_", fill_exponential)
      .random()
      .samples("~t[3,4], 2.5\n t[3], inf\n !t[3], 0.0")
      .derivative("self <- grad", zero_gradient);
  d.define("cauchy_", fill_cauchy)
      .random()
      .samples("~t[3,4], 1.0, 2.0\n !t[3], 0.0, 0.0")
      .derivative("self <- grad", zero_gradient);
  d.define("log_normal_", fill_log_normal)
      .random()
      .samples("~t[3,4]\n !t[3], 0.0, 0.0")
      .derivative("self <- grad", zero_gradient);
  d.define("_standard_gamma", sample_gamma)
      .random()
      .samples("~t[3,4]:0.1..4\n float32[3]:{0,nan,inf}")
      .derivative("self <- grad, self, result",
                  [](const Tensor& grad, const Tensor& shape, const Tensor& x) {
                    return grad * _standard_gamma_grad(shape, x);
                  });
  d.define("_sample_dirichlet", sample_dirichlet).random().samples("~t[3,4]:0.1..4\n t[3,1]:1..4");
}

}  // namespace tenon
