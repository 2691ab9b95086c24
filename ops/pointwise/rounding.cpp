// Rounding to whole numbers and to decimal places.

#include <cmath>

#include "slopes.h"

namespace tenon {
namespace {

Tensor round_to_places(Results& results, const Tensor& self, int64_t decimals) {
  require_dtype(self.dtype(), kFloats);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Formula formula =
      decimals > 0 ? pointwise_formula([](Expr x, Expr scale) { return round(x * scale) / scale; })
                   : pointwise_formula([](Expr x, Expr scale) { return round(x / scale) * scale; });
  return run_pointwise(results, "round_decimals", {}, {self, scale}, formula);
}

}  // namespace

void define_rounding(Definitions& d) {
  define_pointwise(d, "floor", {kReals}, [](Expr x) {
    return floor(x);
  }).derivative("self <- grad", zero_gradient);
  define_pointwise(d, "ceil", {kReals}, [](Expr x) {
    return ceil(x);
  }).derivative("self <- grad", zero_gradient);
  define_pointwise(d, "trunc", {kReals}, [](Expr x) {
    return trunc(x);
  }).derivative("self <- grad", zero_gradient);
  define_pointwise(d, "frac", {kFloats}, [](Expr x) {
    return x - trunc(x);
  }).derivative("self <- grad", same_gradient);
  define_pointwise(d, "round", {kReals}, [](Expr x) { return round(x); })
      .samples(R"(
    t[3,37]:special
    float32[6]:{-2.5,-1.5,-0.5,0.5,1.5,2.5})")
      .derivative("self <- grad", zero_gradient);
  d.define("round.decimals", round_to_places)
      .samples(R"(
    t[3,37]:special, decimals=2
    t[3,37]:0..100, decimals=-1
    t[5], decimals=0)")
      .derivative("self <- grad", zero_gradient);
  d.alias("fix", "trunc");
  d.define("special_round", round_to_places)
      .samples("t[3,37], decimals=1")
      .derivative("self <- grad", zero_gradient);
}

}  // namespace tenon
