// How a gamma or beta sample moves with its shape, at a fixed quantile.
//
// That is -(dF / d shape) / density: the integral, over the tail above the sample, of the score
// d log(density) / d shape, weighted by the density relative to the sample's. The score's mean is
// 0, so the other tail gives the negative; the smaller tail is taken, since little cancels in it.
#include "../special/digamma.h"
#include "draws.h"

namespace tenon {
namespace {

// The integral over u > 0 of a function that falls off at about `width`, by the trapezoidal rule
// after Takahasi and Mori's substitution u = width * exp(s - 1 / exp(s) + exp(s) / 16).
template <class Function>
Expr integrate_tail(const Expr& width, const Function& function) {
  const bool single = width.type() == DType::Float32;
  const double step = single ? 0.125 : 0.0625;
  const double first = single ? -2.5 : -3.25;
  Loop loop(static_cast<int>((4.5 - first) / step),
            {constant(0, width.type()), constant(std::exp(first), width.type()),
             constant(std::exp(-first), width.type())});
  const Expr u = width * loop[1] * exp(loop[1] * 0.0625 - loop[2]);
  const Expr term = function(u) * u * fma(loop[1], 0.0625, 1 + loop[2]);
  // Far out, a negligible term is in the decay, rather than where the function changes sign.
  loop.end({loop[0] + term, loop[1] * std::exp(step), loop[2] * std::exp(-step)},
           loop[1] < 4 || abs(term) > abs(loop[0]) * (single ? 1e-7 : 1e-16));
  return loop[0] * step;
}

// The variable is the distance from log(x).
Expr gamma_sensitivity(const Expr& shape, const Expr& x) {
  const Expr side = where(x > shape + 0.25, constant(1, x.type()), -1);
  const Expr score = log(x) - positive_digamma(shape);
  return x * integrate_tail(1 / (abs(x - shape) + sqrt(x)), [&](const Expr& u) {
           return fma(side, score, u) * exp(side * u * shape - x * expm1(side * u));
         });
}

// The variable is the distance from logit(x). As in PyTorch, the result is divided by 1 - x.
Expr beta_sensitivity(const Expr& x, const Expr& shape, const Expr& total) {
  const Expr above = x * (total + 0.5) > shape + 0.25;
  const Expr beyond = where(above, 1 - x, x);
  const Expr rate = where(above, total - shape, shape);
  const Expr score = log(x) - positive_digamma(shape) + positive_digamma(total);
  const Expr width = 1 / (abs(x * total - shape) + sqrt(total * x * (1 - x)));
  return x * integrate_tail(width, [&](const Expr& u) {
           const Expr shrinkage = log1p(beyond * expm1(-u));
           return where(above, score - shrinkage, u + shrinkage - score) *
                  exp(-rate * u - total * shrinkage);
         });
}

Tensor sensitivity(Results& results, const char* tag, Span<Value> arguments, Formula formula) {
  for (const Value& argument : arguments) {
    require<TypeError>(promoted_dtype(argument) == promoted_dtype(arguments[0]),
                       "the dtypes of {} and {} differ", arguments[0], argument);
  }
  return contiguous(run_pointwise(results, tag, {kFloats}, arguments, formula));
}

}  // namespace

void define_sample_gradients(Definitions& d) {
  d.define("_standard_gamma_grad", [](Results& results, const Tensor& shape, const Tensor& x) {
     return sensitivity(results, "standard_gamma_grad", {shape, x},
                        pointwise_formula([](Expr a, Expr x) { return gamma_sensitivity(a, x); }));
   }).samples("t[3,7]:0.5..4, t[3,7]:0.5..4");
  d.define("_dirichlet_grad", [](Results& results, const Tensor& x, const Tensor& shape,
                                 const Tensor& total) {
     return sensitivity(results, "dirichlet_grad", {x, shape, total},
                        pointwise_formula([](Expr x, Expr a, Expr total) {
                          return beta_sensitivity(x, a, total);
                        }));
   }).samples("t[3,7]:0.1..0.9, t[3,7]:0.5..3, t[3,7]:4..6");
}

}  // namespace tenon
