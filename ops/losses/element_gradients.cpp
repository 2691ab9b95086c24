// The gradients of the losses that compare each element with its own target.
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "loss.h"

namespace tenon {
namespace {

// What a loss's gradient gives to each of the elements of `self`.
double share_of(const Tensor& self, int64_t reduction) {
  return loss_reduction(reduction) == LossReduction::Mean
             ? 1 / static_cast<double>(std::max<int64_t>(self.numel(), 1))
             : 1;
}

// The slope is a function of x, y and a number. It is written for Exprs and Tensors alike, so that
// it can be one map, or calls that differentiate.
template <class Slope>
Tensor gradient_by(Results& results, const char* tag, const Tensor& grad, const Tensor& self,
                   const Tensor& target, int64_t reduction, double number, Slope slope) {
  const double share = share_of(self, reduction);
  require_dtype(self.dtype(), kFloats);
  if (wants_gradient({grad, self, target})) return grad * share * slope(self, target, number);
  return pointwise(results, tag, {.accepts = kFloats, .operands = 3},
                   {self, target, grad, Scalar(share), Scalar(number)},
                   [](const Expr& x, const Expr& y, const Expr& g, const Expr& part,
                      const Expr& n) { return g * part * Slope()(x, y, n); });
}

Tensor squared_gradient(Results& results, const Tensor& grad, const Tensor& self,
                        const Tensor& target, int64_t reduction) {
  return contiguous(
      gradient_by(results, "mse_loss_backward", grad, self, target, reduction, 2,
                  [](const auto& x, const auto& y, const auto& two) { return (x - y) * two; }));
}

Tensor huber_gradient(Results& results, const Tensor& grad, const Tensor& self,
                      const Tensor& target, int64_t reduction, double delta) {
  return contiguous(gradient_by(results, "huber_loss_backward", grad, self, target, reduction,
                                delta, [](const auto& x, const auto& y, const auto& bend) {
                                  return where(x - y <= -bend, -bend,
                                               where(x - y >= bend, bend, x - y));
                                }));
}

Tensor smooth_gradient(Results& results, const Tensor& grad, const Tensor& self,
                       const Tensor& target, int64_t reduction, double beta) {
  if (beta == 0) return grad * share_of(self, reduction) * sign(self - target);
  return contiguous(gradient_by(results, "smooth_l1_loss_backward", grad, self, target, reduction,
                                beta, [](const auto& x, const auto& y, const auto& bend) {
                                  return where(x - y <= -bend, -1,
                                               where(x - y >= bend, 1, (x - y) / bend));
                                }));
}

Tensor margin_gradient(Results& results, const Tensor& grad, const Tensor& self,
                       const Tensor& target, int64_t reduction) {
  return gradient_by(
      results, "soft_margin_loss_backward", grad, self, target, reduction, 0,
      [](const auto& x, const auto& y, const auto& /*unused*/) { return -y * sigmoid(-x * y); });
}

Tensor probability_gradient(Results& results, const Tensor& grad, const Tensor& self,
                            const Tensor& target, const Tensor& weight, int64_t reduction) {
  constexpr double kLeastVariance = 1e-12;
  require(self.sizes() == target.sizes(), "sizes differ: self is {}, target is {}", self, target);
  return gradient_by(results, "binary_cross_entropy_backward", weighted(grad, weight), self, target,
                     reduction, static_cast<float>(kLeastVariance),
                     [](const auto& p, const auto& y, const auto& least) {
                       return (p - y) / where(p * (1 - p) < least, least, p * (1 - p));
                     });
}

// A mean is over the broadcast elements.
Tensor beside(const Tensor& x, const Tensor& other) {
  return x.sizes() == other.sizes() ? x : expand(x, broadcast_sizes(x.sizes(), other.sizes()));
}

// For a loss that is symmetric in its two operands, so that one rule does for both.
template <auto Backward, class... Rest>
Tensor first_derivative(const Tensor& grad, const Tensor& x, const Tensor& y, Rest... rest) {
  return Backward(grad, beside(x, y), y, rest...);
}

Tensor logit_derivative(const Tensor& grad, const Tensor& x, const Tensor& y, const Tensor& weight,
                        const Tensor& pos_weight, int64_t reduction) {
  const Tensor slope =
      pos_weight.defined() ? (1 - y) * sigmoid(x) - y * pos_weight * sigmoid(-x) : sigmoid(x) - y;
  return weighted(grad * share_of(x, reduction), weight) * slope;
}

Tensor logit_target_derivative(const Tensor& grad, const Tensor& x, const Tensor& weight,
                               const Tensor& pos_weight, int64_t reduction) {
  const Tensor slope = pos_weight.defined() ? log_sigmoid(-x) - pos_weight * log_sigmoid(x) : -x;
  return weighted(grad * share_of(x, reduction), weight) * slope;
}

}  // namespace

void define_element_gradients(Definitions& d) {
  constexpr const char* kSamples = R"(
    t[], t[3,7], t[3,7], 1
    t[3,7], t[3,7], t[7], 0
    t[], t[3,7], t[3,7], 2
    !t[], t[3], t[4], 1)";
  d.define("mse_loss_backward", squared_gradient).samples(kSamples);
  d.define("soft_margin_loss_backward", margin_gradient).samples(kSamples);
  constexpr const char* kBentSamples = R"(
    t[], t[3,7], t[3,7], 1, 1.0
    t[3,7], t[3,7], t[7], 0, 2.5
    !t[], t[3], t[4], 1, 1.0)";
  d.define("huber_loss_backward", huber_gradient).samples(kBentSamples);
  d.define("smooth_l1_loss_backward", smooth_gradient).samples(kBentSamples);
  d.define("binary_cross_entropy_backward", probability_gradient).samples(R"(
    t[], t[3,7]:0.1..0.9, t[3,7]:0..1
    t[3,7], t[3,7]:0.1..0.9, t[3,7]:0..1, t[7]:0..2, 0
    float32[4], float32[4]:{0,0,1,1}, float32[4]:{0,1,0,1}, None, 0
    !t[], t[3]:0..1, t[4]:0..1)");

  const auto squared = first_derivative<mse_loss_backward, int64_t>;
  d["mse_loss"]
      .derivative("self <- grad, self, target, reduction", squared)
      .derivative("target <- grad, target, self, reduction", squared);
  const auto huber = first_derivative<huber_loss_backward, int64_t, double>;
  d["huber_loss"]
      .derivative("self <- grad, self, target, reduction, delta", huber)
      .derivative("target <- grad, target, self, reduction, delta", huber);
  const auto smooth = first_derivative<smooth_l1_loss_backward, int64_t, double>;
  d["smooth_l1_loss"]
      .derivative("self <- grad, self, target, reduction, beta", smooth)
      .derivative("target <- grad, target, self, reduction, beta", smooth);
  const auto margin = first_derivative<soft_margin_loss_backward, int64_t>;
  d["soft_margin_loss"]
      .derivative("self <- grad, self, target, reduction", margin)
      .derivative("target <- grad, target, self, reduction", margin);
  d["binary_cross_entropy"]
      .derivative("self <- grad, self, target, weight, reduction", binary_cross_entropy_backward)
      .derivative("target <- grad, self, weight, reduction",
                  [](const Tensor& grad, const Tensor& p, const Tensor& weight, int64_t reduction) {
                    return weighted(grad * -share_of(p, reduction), weight) * logit(p);
                  })
      .no_derivative("weight");
  d["binary_cross_entropy_with_logits"]
      .derivative("self <- grad, self, target, weight, pos_weight, reduction", logit_derivative)
      .derivative("target <- grad, self, weight, pos_weight, reduction", logit_target_derivative)
      .no_derivative("weight, pos_weight");
}

}  // namespace tenon
