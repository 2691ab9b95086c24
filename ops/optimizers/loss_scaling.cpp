// Mixed precision's loss scale: taking it out of gradients, and adapting it.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "single.h"

namespace tenon {
namespace {

Tensor single_of(DType dtype, const Tensor& tensor, const char* name) {
  require<TypeError>(tensor.dtype() == dtype, "{} must be {}, but is {}", name, dtype, tensor);
  return single(tensor, name);
}

void unscale(Tensors gradients, const Tensor& found_inf, const Tensor& inv_scale) {
  const Tensor found = single_of(DType::Float32, found_inf, "found_inf");
  const Tensor factor = single_of(DType::Float32, inv_scale, "inv_scale");
  for (const Tensor& gradient : gradients) require_dtype(gradient.dtype(), kFloats);
  for (const Tensor& gradient : gradients) {
    Launch(gradient.sizes(), axis_range(0, gradient.dim()))
        .input(gradient)
        .input(found)
        .row_output(found)
        .reduce("find_non_finite", [](Trace& t) {
          // x - x is zero if x is finite, and otherwise NaN.
          t.output(0, where(isnan(t.sum(t.input(0) - t.input(0))), 1, t.input(1)));
        });
    Launch(gradient.sizes())
        .input(gradient)
        .input(factor)
        .output(gradient)
        .map("unscale", [](Trace& t) { t.output(0, t.input(0) * t.input(1)); });
  }
}

Tensor update_scale(const Tensor& self, const Tensor& growth_tracker, const Tensor& found_inf,
                    double growth, double backoff, int64_t interval) {
  const Tensor scale = single_of(DType::Float32, self, "the scale");
  const Tensor streak = single_of(DType::Int32, growth_tracker, "growth_tracker");
  Launch({})
      .input(scale)
      .input(streak)
      .input(single_of(DType::Float32, found_inf, "found_inf"))
      .parameter(growth)
      .parameter(backoff)
      .parameter(interval)
      .output(scale)
      .output(streak)
      .map("update_scale", [](Trace& t) {
        const Expr scale = t.input(0);
        const Expr overflowed = t.input(2) != 0;
        const Expr streak = t.input(1) + 1;
        const Expr is_due = streak == t.parameter(2);
        const Expr grown = scale * t.parameter(0, scale.type());
        t.output(0, where(overflowed, scale * t.parameter(1, scale.type()),
                          where(is_due && !isinf(grown), grown, scale)));
        t.output(1, where(overflowed || is_due, 0, streak));
      });
  return self;
}

}  // namespace

void define_loss_scaling(Definitions& d) {
  d.define("_amp_foreach_non_finite_check_and_unscale_", unscale).samples(R"(
    [t[37], t[2,3], t[0], t[]], float32[1]:{0}, float32[]:{0.25}
    [t[5], t[37]:special, t[5]], float32[]:{0}, float32[1]:{1}
    [float32[2]:{1,inf}], float32[]:{0}, float32[]:{0.5}
    [float32[5]], float32[]:{1}, float32[]:{0.5}
    ![t[5]], float32[2], float32[])");
  d.define("_amp_update_scale_", update_scale).samples(R"(
    float32[1]:{8}, int32[1]:{1}, float32[1]:{0}, 2.0, 0.5, 3
    float32[]:{8}, int32[]:{2}, float32[]:{0}, 2.0, 0.5, 3
    float32[]:{3e38}, int32[]:{2}, float32[]:{0}, 2.0, 0.5, 3
    float32[]:{8}, int32[]:{2}, float32[]:{1}, 2.0, 0.5, 3
    !float32[]:{8}, int64[]:{2}, float32[]:{1}, 2.0, 0.5, 3)");
}

}  // namespace tenon
