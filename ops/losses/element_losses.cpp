// Losses that compare each element with its own target.
#include <tenon/syntax.h>

#include <algorithm>
#include <numbers>

#include "loss.h"

namespace tenon {
namespace {

// The arguments are the two operands, and then weights that broadcast to them, or numbers. Where
// nothing needs promoting, the elements' losses are added up without being stored.
template <size_t Count, class Function>
Tensor loss_of(Results& results, const char* tag, const Value (&arguments)[Count],
               int64_t reduction, Function function) {
  const Tensor& first = arguments[0].tensor();
  const auto is_alike = [&](const Value& argument) {
    const Tensor& tensor = argument.is_tensor() ? argument.tensor() : first;
    return tensor.dtype() == first.dtype() && tensor.device() == first.device() &&
           !tensor.is_number();
  };
  constexpr PointwiseRule kRule{.accepts = kFloats, .operands = 2};
  if (loss_reduction(reduction) == LossReduction::None) {
    return pointwise(results, tag, kRule, {arguments, Count}, function);
  }
  if (!std::ranges::all_of(arguments, is_alike)) {
    Results fresh(nullptr);
    return reduce_losses(pointwise(fresh, tag, kRule, {arguments, Count}, function), reduction);
  }
  require_dtype(first.dtype(), kFloats);
  const Shape sizes = broadcast_sizes(first.sizes(), arguments[1].tensor().sizes());
  Tensor result = results.make(0, {}, first.dtype(), first.device());
  Launch launch(sizes, axis_range(0, sizes.ssize()));
  launch.borrowing();
  for (const Value& argument : arguments) launch.input(argument);
  launch.parameter(loss_reduction(reduction) == LossReduction::Mean ? element_count(sizes) : 1);
  launch.row_output(result).reduce(tag, [](Trace& t) {
    std::array<Expr, Count> inputs;
    for (size_t i = 0; i < Count; ++i) inputs[i] = t.input(static_cast<int>(i), t.output_dtype(0));
    const Expr total = t.sum(std::apply(Function(), inputs));
    t.output(0, total / t.parameter(0, total.type()));
  });
  return result;
}

Tensor squared_error(Results& results, const Tensor& self, const Tensor& target,
                     int64_t reduction) {
  return loss_of(results, "mse_loss", {self, target}, reduction,
                 [](const Expr& x, const Expr& y) { return (x - y) * (x - y); });
}

Tensor absolute_error(const Tensor& self, const Tensor& target, int64_t reduction) {
  return reduce_losses(abs(sub(self, target)), reduction);
}

Tensor smooth_absolute_error(Results& results, const Tensor& self, const Tensor& target,
                             int64_t reduction, double beta) {
  require(beta >= 0, "beta can't be negative, but is {}", beta);
  return loss_of(results, "smooth_l1_loss", {self, target, Scalar(beta)}, reduction,
                 [](const Expr& x, const Expr& y, const Expr& bend) {
                   const Expr error = abs(x - y);
                   return where(error < bend, 0.5 * error * error / bend, error - 0.5 * bend);
                 });
}

Tensor huber_error(Results& results, const Tensor& self, const Tensor& target, int64_t reduction,
                   double delta) {
  require(delta > 0, "delta must be positive, but is {}", delta);
  return loss_of(results, "huber_loss", {self, target, Scalar(delta)}, reduction,
                 [](const Expr& x, const Expr& y, const Expr& bend) {
                   const Expr error = abs(x - y);
                   return where(error < bend, 0.5 * error * error, bend * (error - 0.5 * bend));
                 });
}

Tensor divergence(const Tensor& self, const Tensor& target, int64_t reduction, bool log_target) {
  require_dtype(self.dtype(), kFloats);
  require_dtype(target.dtype(), kFloats);
  return reduce_losses(log_target ? mul(exp(target), sub(target, self))
                                  : sub(xlogy(target, target), mul(target, self)),
                       reduction);
}

void require_binary_targets(const Tensor& self, const Tensor& target, Tensors weights) {
  require(self.sizes() == target.sizes(), "sizes differ: self is {}, target is {}", self, target);
  for (const Tensor& weight : weights) {
    require(!weight.defined() || broadcast_sizes(self.sizes(), weight.sizes()) == self.sizes(),
            "the weights {} don't broadcast to {}", weight, self);
  }
}

Tensor entropy_of_probabilities(Results& results, const Tensor& self, const Tensor& target,
                                const Tensor& weight, int64_t reduction) {
  require_binary_targets(self, target, {weight});
  require<TypeError>(self.dtype() == target.dtype(), "dtypes differ: self is {}, target is {}",
                     self, target);
  return loss_of(results, "binary_cross_entropy", {self, target, weight}, reduction,
                 [](const Expr& p, const Expr& y, const Expr& scale) {
                   constexpr int kLeastLogarithm = -100;
                   check(p >= 0 && p <= 1 && y >= 0 && y <= 1, TENON_ERROR_VALUE,
                         "self and target must be from 0 to 1");
                   return weighted((y - 1) * maximum(log1p(-p), kLeastLogarithm) -
                                       y * maximum(log(p), kLeastLogarithm),
                                   scale);
                 });
}

Tensor entropy_of_logits(Results& results, const Tensor& self, const Tensor& target,
                         const Tensor& weight, const Tensor& pos_weight, int64_t reduction) {
  require_binary_targets(self, target, {weight, pos_weight});
  return loss_of(results, "binary_cross_entropy_with_logits", {target, self, weight, pos_weight},
                 reduction,
                 [](const Expr& y, const Expr& x, const Expr& scale, const Expr& positive_scale) {
                   // -log(sigmoid(x)) is max(-x, 0) + tail, which can't overflow.
                   const Expr tail = log1p(exp(-abs(x)));
                   return weighted(weighted(y, positive_scale) * (maximum(-x, 0) + tail) +
                                       (1 - y) * (maximum(x, 0) + tail),
                                   scale);
                 });
}

constexpr const char* kErrorSamples = R"(
  t[3,7], t[3,7]
  t[3,7], t[7], 0
  t[3,7], t[3,7], 2
  t[0], t[0]
  !t[3], t[4])";

Tensor soft_margin(Results& results, const Tensor& self, const Tensor& target, int64_t reduction) {
  require_dtype(self.dtype(), kFloats);
  require(broadcast_sizes(self.sizes(), target.sizes()) == self.sizes(),
          "the target {} doesn't broadcast to {}", target, self);
  const Tensor signs = to(target, self.dtype());
  return loss_of(
      results, "soft_margin_loss", {self, signs}, reduction,
      [](const Expr& x, const Expr& y) { return maximum(-x * y, 0) + log1p(exp(-abs(x * y))); });
}

// The full loss has Stirling's approximation to log(target!).
Tensor poisson_likelihood(const Tensor& input, const Tensor& target, bool log_input, bool full,
                          double eps, int64_t reduction) {
  Tensor losses = log_input ? exp(input) - target * input : input - target * log(input + eps);
  if (full) {
    const Tensor stirling =
        target * log(target) - target + 0.5 * log(2 * std::numbers::pi * target);
    losses = to(losses + masked_fill(stirling, target <= 1, 0), losses.dtype());
  }
  return reduce_losses(losses, reduction);
}

}  // namespace

void define_element_losses(Definitions& d) {
  d.define("mse_loss", squared_error).samples(kErrorSamples);
  d.define("l1_loss", absolute_error).samples(kErrorSamples);
  d.define("smooth_l1_loss", smooth_absolute_error).samples(R"(
    t[3,7], t[3,7]
    t[3,7], t[7], 0, 2.5
    t[3,7], t[3,7], 2, 0.0
    !t[3], t[3], 1, -1.0)");
  d.define("huber_loss", huber_error).samples(R"(
    t[3,7], t[3,7]
    t[3,7], t[7], 0, 2.5
    !t[3], t[3], 1, 0.0)");
  d.define("kl_div", divergence).samples(R"(
    t[3,7]:-4..0, t[3,7]:0..1
    t[3], t[3]:{0,1,2}, 0
    t[3,7]:-4..0, t[3,7]:-4..0, 2, log_target=True)");
  d.define("binary_cross_entropy", entropy_of_probabilities).samples(R"(
    t[3,7]:0..1, t[3,7]:0..1
    t[3,7]:0..1, t[3,7]:0..1, t[7]:0..2, 2
    t[4]:{0,0,1,1}, t[4]:{0,1,0,1}, None, 0
    !t[2]:{0,2}, t[2]:{0,1}
    !t[3]:0..1, t[4]:0..1)");
  d.define("binary_cross_entropy_with_logits", entropy_of_logits).samples(R"(
    t[3,7], t[3,7]:0..1
    t[3,7], t[3,7]:0..1, t[3,1]:0..2, t[7]:0..2, 2
    float32[4]:{-200,-200,200,200}, float32[4]:{0,1,0,1}, None, None, 0
    !t[3], t[4]:0..1)");
  d.define("soft_margin_loss", soft_margin).samples(kErrorSamples);
  d.define("poisson_nll_loss", poisson_likelihood).samples(R"(
    t[3,7]:-2..2, t[3,7]:0..4, True, False, 1e-8, 1
    t[3,7]:1..4, t[7]:0..4, False, True, 0.1, 0
    !t[3], t[4], True, False, 1e-8, 1)");
}

}  // namespace tenon
