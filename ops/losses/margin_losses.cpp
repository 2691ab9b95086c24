// Losses that ask for one score or distance to beat another by a margin.
#include <tenon/syntax.h>

#include "loss.h"
#include "normalization/widened.h"

namespace tenon {
namespace {

Tensor cosine_margin(const Tensor& a, const Tensor& b, const Tensor& target, double margin,
                     int64_t reduction) {
  constexpr double kLeastSquare = 1e-12;
  require(target.dim() <= 1 && a.dim() == target.dim() + 1 && b.dim() == a.dim(),
          "the inputs must have one axis more than a target of rank 0 or 1, but are {}, {} and {}",
          a, b, target);
  const auto dot = [](const Tensor& x, const Tensor& y) { return sum(x * y, Ints{-1}); };
  const Tensor cosine = dot(a, b) / sqrt((dot(a, a) + kLeastSquare) * (dot(b, b) + kLeastSquare));
  return reduce_losses(
      where(target == 1, 1 - cosine, where(target == -1, clamp_min(cosine - margin, 0), 0)),
      reduction);
}

Tensor hinge(const Tensor& self, const Tensor& target, double margin, int64_t reduction) {
  return reduce_losses(where(target != 1, clamp_min(full_like(self, margin) - self, 0), 0) +
                           where(target != -1, self, 0),
                       reduction);
}

Tensor ranking_margin(const Tensor& a, const Tensor& b, const Tensor& target, double margin,
                      int64_t reduction) {
  return reduce_losses(clamp_min(-target * (a - b) + margin, 0), reduction);
}

Tensor triplet_margin(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                      double margin, double p, double eps, bool swap, int64_t reduction) {
  require(anchor.dim() == positive.dim() && anchor.dim() == negative.dim(),
          "the ranks differ: the tensors are {}, {} and {}", anchor, positive, negative);
  Tensor far = pairwise_distance(anchor, negative, p, eps);
  if (swap) far = minimum(far, pairwise_distance(positive, negative, p, eps));
  return reduce_losses(clamp_min(margin + pairwise_distance(anchor, positive, p, eps) - far, 0),
                       reduction);
}

// [samples, classes], in the compute type.
Tensor as_rows(const Tensor& scores) {
  require_dtype(scores.dtype(), kFloats);
  require(scores.dim() <= 2 && (scores.dim() == 0 || scores.size(-1) > 0),
          "self must have a rank of at most 2, and some classes, but is {}", scores);
  return widened(scores.dim() == 2 ? scores : reshape(scores, {1, -1}));
}

void require_class_indices(const Tensor& target) {
  require<TypeError>(target.dtype() == DType::Int64, "target must be int64, but is {}", target);
}

// The gradient of each sample's mean over the classes, as a column.
Tensor per_class(const Tensor& grad, const Tensor& rows, int64_t reduction) {
  const int64_t wanted = loss_reduction(reduction) == LossReduction::None ? rows.size(0) : 1;
  require(grad.numel() == wanted, "grad_output must have {} elements, but is {}", wanted, grad);
  return reshape(widened(grad), {wanted, 1}) /
         (loss_reduction(reduction) == LossReduction::Mean ? rows.numel() : rows.size(1));
}

// How far each other class comes within the margin of a sample's one target.
struct Shortfalls {
  Shortfalls(const Tensor& self, const Tensor& target, const Scalar& p, const Scalar& margin,
             const Tensor& weight)
      : is_squared(p.equals(2)) {
    require(is_squared || p.equals(1), "p must be 1 or 2, but is {}", Value(p));
    require_class_indices(target);
    const Tensor rows = as_rows(self);
    require(target.dim() <= 1 && target.numel() == rows.size(0),
            "target must have a class for each row of {}, but is {}", self, target);
    require(!weight.defined() || (weight.dim() <= 1 && weight.numel() == rows.size(1) &&
                                  weight.dtype() == self.dtype()),
            "weight must have a value for each class of {}, but is {}", self, weight);
    classes = reshape(target, {rows.size(0), 1});
    amounts = scatter(margin - gather(rows, 1, classes) + rows, 1, classes, 0);
    amounts = where(amounts > 0, amounts, 0);
    if (weight.defined()) weights = take(weight, classes);
  }

  bool is_squared;
  Tensor classes;
  Tensor amounts;
  Tensor weights;
};

Tensor class_margin(const Tensor& self, const Tensor& target, const Scalar& p, const Scalar& margin,
                    const Tensor& weight, int64_t reduction) {
  const auto [is_squared, classes, amounts, weights] = Shortfalls(self, target, p, margin, weight);
  const Tensor losses = mean(weighted(is_squared ? square(amounts) : amounts, weights), Ints{1});
  return to(reduce_losses(target.dim() == 0 ? squeeze(losses) : losses, reduction), self.dtype());
}

Tensor class_margin_gradient(const Tensor& grad, const Tensor& self, const Tensor& target,
                             const Scalar& p, const Scalar& margin, const Tensor& weight,
                             int64_t reduction) {
  const auto [is_squared, classes, amounts, weights] = Shortfalls(self, target, p, margin, weight);
  const Tensor slopes = (is_squared ? 2 * amounts : amounts > 0) *
                        weighted(per_class(grad, amounts, reduction), weights);
  return contiguous(
      to(reshape(scatter(slopes, 1, classes, -sum(slopes, Ints{1}, true)), self.sizes()),
         self.dtype()));
}

// How often each class is listed for each sample. A list ends at its first -1.
Tensor label_counts(const Tensor& self, const Tensor& rows, const Tensor& target) {
  require_class_indices(target);
  require(self.dim() == 2 ? target.sizes() == self.sizes()
                          : target.dim() <= 1 && target.numel() == self.numel(),
          "sizes differ: self is {}, target is {}", self, target);
  const Tensor listed = Tensor::allocate(rows.sizes(), rows.dtype(), rows.device());
  const Tensor classes = Tensor::allocate(rows.sizes(), DType::Int64, rows.device());
  Launch(rows.sizes(), axis_bit(1))
      .input(reshape(target, rows.sizes()))
      .parameter(rows.size(1))
      .coordinate(1)
      .output(listed)
      .output(classes)
      .reduce("multilabel_margin_loss", [](Trace& t) {
        const Expr valid = t.input(0) >= -1 && t.input(0) < t.parameter(0);
        check(valid, TENON_ERROR_INDEX, "a target is out of range");
        const Expr is_listed =
            valid && t.position(0) < t.min(where(t.input(0) < 0, t.position(0), t.parameter(0)));
        t.output(0, is_listed);
        t.output(1, where(is_listed, t.input(0), 0));
      });
  return scatter_add(zeros_like(listed), 1, classes, listed);
}

// For each class, the sum over all classes of a formula. Its inputs are a score and a count for the
// one, then for the other.
Tensor over_pairs(const Tensor& rows, const Tensor& counts, Formula formula) {
  Tensor sums = Tensor::allocate(rows.sizes(), rows.dtype(), rows.device());
  Launch launch({rows.size(0), rows.size(1), rows.size(1)}, axis_bit(2));
  for (const int64_t axis : {2, 1})
    launch.input(unsqueeze(detach(rows), axis)).input(unsqueeze(counts, axis));
  launch.row_output(sums).reduce("multilabel_margin_loss", formula);
  return sums;
}

// The class of inputs `rival` and after, against the class of inputs `label` and after.
Expr pair_margin(const Trace& t, int rival, int label) {
  return 1 - t.input(label) + t.input(rival);
}
Expr pair_weight(const Trace& t, int rival, int label) {
  return where(t.input(rival + 1) == 0 && pair_margin(t, rival, label) > 0, t.input(label + 1), 0);
}

std::tuple<Tensor, Tensor> label_margin(const Tensor& self, const Tensor& target,
                                        int64_t reduction) {
  const Tensor rows = as_rows(self);
  const Tensor counts = label_counts(self, rows, target);
  const Tensor losses =
      mean(over_pairs(rows, counts,
                      [](Trace& t) {
                        const Expr weight = pair_weight(t, 0, 2);
                        t.output(0, t.sum(where(weight > 0, weight * pair_margin(t, 0, 2), 0)));
                      }),
           Ints{1});
  return {to(reduce_losses(self.dim() < 2 ? squeeze(losses) : losses, reduction), self.dtype()),
          to(reshape(counts > 0, target.sizes()), self.dtype())};
}

Tensor label_margin_gradient(const Tensor& grad, const Tensor& self, const Tensor& target,
                             int64_t reduction, const Tensor& /*is_target*/) {
  const Tensor rows = as_rows(self);
  const Tensor slopes = over_pairs(rows, label_counts(self, rows, target), [](Trace& t) {
    t.output(0, t.sum(pair_weight(t, 0, 2) - pair_weight(t, 2, 0)));
  });
  return to(reshape(slopes * per_class(grad, rows, reduction), self.sizes()), self.dtype());
}

}  // namespace

void define_margin_losses(Definitions& d) {
  d.define("cosine_embedding_loss", cosine_margin).samples(R"(
    t[4,5], t[4,5], int64[4]:{1,-1,-1,0}, -0.5, 0
    t[5], t[5], t[]:{1}
    !t[4,5], t[4,5], int64[])");
  d.define("hinge_embedding_loss", hinge).samples(R"(
    t[3,4], int64[4]:{1,-1,-1,0}, 0.5, 0
    t[3], t[3]:{1,1,-1}
    !t[3], t[4])");
  d.define("margin_ranking_loss", ranking_margin).samples(R"(
    t[3,4], t[3,4], int64[1,4]:{1,-1,-1,1}, 0.5, 0
    t[3], t[3], t[3]:{1,1,-1}
    !t[3,4], t[3,4], t[3])");
  d.define("triplet_margin_loss", triplet_margin).samples(R"(
    t[4,5], t[4,5], t[4,5]
    t[4,5], t[1,5], t[4,5], 2.0, 1, 0.125, True, 0
    !t[4,5], t[5], t[4,5])");
  d.define("multi_margin_loss", class_margin).samples(R"(
    t[4,5], int64[4]:0..5
    t[4,5], int64[4]:0..5, 2, 0.5, t[5]:0..2, 0
    t[5], int64[]:{2}, reduction=0
    t[5], int64[1]:{2}, reduction=0
    !t[2,5], int64[2]:{0,5}
    !t[2,5], int64[2]:0..5, 3)");
  d.define("multi_margin_loss_backward", class_margin_gradient).samples(R"(
    t[], t[4,5], int64[4]:0..5, 1, 1
    t[4], t[4,5], int64[4]:0..5, 2, 0.5, t[5]:0..2, 0
    !t[], t[2,5], int64[2]:{0,5}, 1, 1)");
  constexpr const char* kLabelSamples = R"(
    t[3,4], int64[3,4]:{3,0,-1,1,-1,0,0,0,2,2,1,-1}, 1
    t[2,3], int64[2,3]:{0,1,2,1,-1,0}, 0
    t[3], int64[3]:{1,-1,0}, 0
    !t[3], int64[3]:{1,-1,3}, 1
    !t[2,3], int64[3]:0..3, 1)";
  d.define("multilabel_margin_loss_forward", label_margin)
      .derivative("self <- grad, self, target, reduction, result1", multilabel_margin_loss_backward)
      .samples(kLabelSamples);
  d.define("multilabel_margin_loss", [](const Tensor& self, const Tensor& target,
                                        int64_t reduction) {
     return std::get<0>(multilabel_margin_loss_forward(self, target, reduction));
   }).samples(kLabelSamples);
  d.define("multilabel_margin_loss_backward", label_margin_gradient).samples(R"(
    t[], t[2,4], int64[2,4]:{3,0,-1,1,2,2,1,-1}, 1, t[2,4]:{1,0,0,1,0,1,1,0}
    t[1], t[1,3], int64[1,3]:{1,-1,0}, 0, t[1,3]:{0,1,0})");
}

}  // namespace tenon
