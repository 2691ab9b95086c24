// The cross entropy of scores with classes or with probabilities, which may be smoothed.
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "class_losses.h"
#include "views/axes.h"

namespace tenon {
namespace {

Tensor sum_over_classes(const Tensor& terms, const Tensor& weight) {
  const int64_t axis = class_axis(terms);
  if (!weight.defined()) return sum(terms, Ints{axis});
  return sum(terms * with_trailing_axes(weight, terms.dim() - 1 - axis), Ints{axis});
}

Tensor cross_entropy(const Tensor& self, const Tensor& target, const Tensor& weight,
                     int64_t reduction, int64_t ignore_index, double smoothing) {
  require_classes(self, weight);
  require(smoothing <= 1, "label_smoothing must be from 0 to 1, but is {}", smoothing);
  const Tensor log_probabilities = log_softmax(self, class_axis(self));
  // The share of each target that is spread evenly over the classes.
  const double spread = smoothing / static_cast<double>(self.size(class_axis(self)));
  if (target.sizes() == self.sizes()) {
    require<TypeError>(is_floating(target.dtype()),
                       "a target of self's sizes holds probabilities, but is {}", target);
    require(ignore_index < 0, "ignore_index is only for targets that are class indices");
    const Tensor wanted = smoothing > 0 ? target * (1 - smoothing) + spread : target;
    return reduce_losses(-sum_over_classes(log_probabilities * wanted, weight), reduction);
  }
  if (!(smoothing > 0))
    return nll_loss_nd(log_probabilities, target, weight, reduction, ignore_index);
  TargetLosses picked = pick_targets(detach(log_probabilities), target, weight, ignore_index);
  if (wants_gradient({self})) {
    const Tensor losses = nll_loss_nd(log_probabilities, target, weight, 0, ignore_index);
    picked.losses = to(losses, picked.losses.dtype());
  }
  const Tensor every_class = sum_over_classes(log_probabilities, weight);
  const Tensor is_ignored = reshape(to(target, DType::Int64), every_class.sizes()) == ignore_index;
  picked.losses =
      sub(picked.losses * (1 - smoothing), masked_fill(every_class, is_ignored, 0), spread);
  const bool is_mean = loss_reduction(reduction) == LossReduction::Mean;
  return to(
      is_mean ? sum(picked.losses) / sum(picked.weights) : reduce_losses(picked.losses, reduction),
      self.dtype());
}

}  // namespace

void define_cross_entropy(Definitions& d) {
  d.define("cross_entropy_loss", cross_entropy).samples(R"(
    t[6,5], int64[6]:0..5
    t[5], int64[]:{2}
    t[2,5,3], int64[2,3]:0..5, t[5]:1..3, 0, 1
    t[6,5], int64[6]:0..3, t[5]:1..3, 1, 2, 0.25
    t[2,5,3], int64[2,3]:0..5, None, 2, label_smoothing=0.5
    t[6,5], t[6,5]:0..1
    t[2,5,3], t[2,5,3]:0..1, t[5]:1..3, 0, label_smoothing=0.25
    !t[6,5], int64[6,5]:0..5
    !t[6,5], int64[6]:0..5, label_smoothing=1.5)");
}

}  // namespace tenon
