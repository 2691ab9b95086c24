// Losses that ask for one score or distance to beat another by a margin.
#include <tenon/syntax.h>

#include "indexing/selection.h"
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

void require_scores(const Tensor& scores) {
  require_dtype(scores.dtype(), kFloats);
  require(scores.dim() <= 2 && (scores.dim() == 0 || scores.size(-1) > 0),
          "self must have a rank of at most 2, and some classes, but is {}", scores);
}

// [samples, classes], in the compute type.
Tensor as_rows(const Tensor& scores) {
  require_scores(scores);
  return widened(scores.dim() == 2 ? scores : reshape(scores, {1, -1}));
}

void require_class_indices(const Tensor& target) {
  require<TypeError>(target.dtype() == DType::Int64, "target must be int64, but is {}", target);
}

// The gradient of a mean over the classes is divided by this. `grad` is checked if it is defined.
int64_t divisor_for(const Tensor& scores, int64_t reduction, const Tensor& grad = {}) {
  const bool is_per_sample = loss_reduction(reduction) == LossReduction::None && scores.dim() == 2;
  const int64_t wanted = is_per_sample ? scores.size(0) : 1;
  require(!grad.defined() || grad.numel() == wanted, "grad_output must have {} elements, but is {}",
          wanted, grad);
  const bool is_mean = loss_reduction(reduction) == LossReduction::Mean;
  return is_mean || scores.dim() < 2 ? scores.numel() : scores.size(1);
}

// A value for each sample, or one for all.
Tensor as_column(const Tensor& x) {
  if (x.numel() == 1) return x;
  return with_trailing_axes(x.dim() == 1 ? x : reshape(x, {-1}), 1);
}

// For `Shortfall`. A row is one sample's classes, or else those of all the samples.
Launch over_classes(const Tensor& self, const Tensor& target, const Scalar& p, const Scalar& margin,
                    const Tensor& weight, bool by_sample, int64_t divisor) {
  require(p.equals(1) || p.equals(2), "p must be 1 or 2, but is {}", Value(p));
  require<TypeError>(!margin.is_complex(), "margin must be real, but is {}", Value(margin));
  require_class_indices(target);
  require_scores(self);
  require(target.dim() <= 1 && target.numel() == (self.dim() == 2 ? self.size(0) : 1),
          "target must have a class for each row of {}, but is {}", self, target);
  const Tensor scores = with_an_axis(self);
  const int64_t last = scores.dim() - 1;
  require(!weight.defined() || (weight.dim() <= 1 && weight.numel() == scores.size(last) &&
                                weight.dtype() == self.dtype()),
          "weight must have a value for each class of {}, but is {}", self, weight);
  Launch launch(scores.sizes(), axis_range(by_sample ? last : 0, last + 1));
  launch.input(scores)
      .input(as_column(target))
      .indexed_input(scores, axis_bit(last))
      .indexed_input(weight.defined() ? with_an_axis(weight) : weight, axis_bit(0))
      .coordinate(last)
      .option(p.equals(2) ? 1 : 0)
      .parameter(margin)
      .parameter(divisor);
  return launch;
}

// How far a class comes within the margin of its sample's one target.
struct Shortfall {
  explicit Shortfall(const Trace& t) : is_squared(t.option(0) != 0) {
    const Expr target = t.input(1);
    const Expr valid = check_index(target, t.input_size(2, 0));
    const Expr score = t.input(0);
    is_target = t.position(0) == target;
    amount = t.parameter(0, score.type()) - t.input_at(2, {target}, valid) + score;
    counts = amount > 0 && !is_target;
    weight = t.input_at(3, {target}, valid);
    divisor = t.parameter(1, score.type());
  }

  bool is_squared;
  Expr is_target, amount, counts, weight, divisor;
};

Tensor class_margin(Results& results, const Tensor& self, const Tensor& target, const Scalar& p,
                    const Scalar& margin, const Tensor& weight, int64_t reduction) {
  const bool by_sample = loss_reduction(reduction) == LossReduction::None;
  Launch launch =
      over_classes(self, target, p, margin, weight, by_sample, divisor_for(self, reduction));
  Tensor result = results.make(0, by_sample ? target.sizes() : Ints(), self.dtype(), self.device());
  launch.row_output(result).reduce("multi_margin_loss", [](Trace& t) {
    const Shortfall s(t);
    const Expr loss = weighted(s.is_squared ? s.amount * s.amount : s.amount, s.weight);
    t.output(0, t.sum(where(s.counts, loss, 0)) / s.divisor);
  });
  return result;
}

Tensor class_margin_gradient(Results& results, const Tensor& grad, const Tensor& self,
                             const Tensor& target, const Scalar& p, const Scalar& margin,
                             const Tensor& weight, int64_t reduction) {
  Launch launch =
      over_classes(self, target, p, margin, weight, true, divisor_for(self, reduction, grad));
  Tensor result = results.make(0, self.sizes(), self.dtype(), self.device());
  launch.input(as_column(grad)).output(result).reduce("multi_margin_loss_backward", [](Trace& t) {
    const Shortfall s(t);
    const Expr scale = weighted(t.input(4, s.amount.type()) / s.divisor, s.weight);
    const Expr slope = where(s.counts, s.is_squared ? 2 * scale * s.amount : scale, 0);
    t.output(0, where(s.is_target, -t.sum(slope), slope));
  });
  return result;
}

// The gradient is linear in grad_output. With squares it is linear in the counted scores too, and
// the factors are twice the gradient without them.
std::tuple<Tensor, Tensor> class_margin_curvature(const Tensor& grad, const Tensor& grad_output,
                                                  const Tensor& self, const Tensor& target,
                                                  const Scalar& p, const Scalar& margin,
                                                  const Tensor& weight, int64_t reduction) {
  const auto slopes = [&](const Tensor& scale, const Scalar& power) {
    return atleast_2d(
        multi_margin_loss_backward(scale, self, target, power, margin, weight, reduction));
  };
  const Tensor rows = atleast_2d(grad);
  const Tensor by_sample = sum(rows * slopes(ones_like(grad_output), p), Ints{1});
  const Tensor of_output =
      reshape(grad_output.numel() == 1 ? sum(by_sample) : by_sample, grad_output.sizes());
  if (p.equals(1)) return {of_output, Tensor()};
  const Tensor classes = reshape(target, {rows.size(0), 1});
  const Tensor terms = 2 * slopes(grad_output, 1) * (rows - gather(rows, 1, classes));
  return {of_output, reshape(scatter(terms, 1, classes, -sum(terms, Ints{1}, true)), self.sizes())};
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
  return scatter_add_(zeros_like(listed), 1, classes, listed);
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
  const int64_t divisor = divisor_for(self, reduction, grad);
  return to(reshape(slopes * (widened(as_column(grad)) / divisor), self.sizes()), self.dtype());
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
  d.define("multi_margin_loss", class_margin)
      .derivative("self <- grad, self, target, p, margin, weight, reduction",
                  multi_margin_loss_backward)
      .no_derivative("weight")
      .samples(R"(
    t[4,5], int64[4]:0..5
    t[4,5], int64[4]:0..5, 2, 0.5, t[5]:0..2, 0
    t[5], int64[]:{2}, reduction=0
    t[5], int64[1]:{2}, reduction=0
    !t[2,5], int64[2]:{0,5}
    !t[2,5], int64[2]:0..5, 3)");
  d.define("multi_margin_loss_backward", class_margin_gradient)
      .derivative(
          "grad_output, self <- grad, grad_output, self, target, p, margin, weight, reduction",
          class_margin_curvature)
      .no_derivative("weight")
      .samples(R"(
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
