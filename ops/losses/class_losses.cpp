// Losses over classes, which lie along axis 1, or along the only axis of one sample.
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "indexing/selection.h"
#include "loss.h"

namespace tenon {
namespace {

int64_t class_axis(const Tensor& scores) { return scores.dim() > 1 ? 1 : 0; }

void require_classes(const Tensor& scores, const Tensor& weight) {
  require(scores.dim() > 0, "self needs an axis of classes, but is {}", scores);
  require_dtype(scores.dtype(), kFloats);
  const int64_t classes = scores.size(class_axis(scores));
  require(!weight.defined() || (weight.dim() == 1 && weight.size(0) == classes),
          "weight must have a value for each of {} classes, but is {}", classes, weight);
}

// Whether a target counts. The launch fails if it is neither a class nor ignored.
Expr check_target(const Expr& index, const Expr& classes, const Expr& ignored) {
  const Expr counts = index != ignored && index >= 0 && index < classes;
  check(counts || index == ignored, TENON_ERROR_INDEX, "a target is out of range");
  return counts;
}

// Each has a value for each target, which is 0 if it is ignored.
struct TargetLosses {
  Tensor losses;
  Tensor weights;

  Tensor reduced(int64_t reduction, DType dtype) const {
    const bool is_mean = loss_reduction(reduction) == LossReduction::Mean;
    return to(is_mean ? sum(losses) / sum(weights) : reduce_losses(losses, reduction), dtype);
  }
};

Shape checked_target_sizes(const Tensor& log_probabilities, const Tensor& target,
                           const Tensor& weight) {
  require_classes(log_probabilities, weight);
  require<TypeError>(target.dtype() == DType::Int64 || target.dtype() == DType::UInt8,
                     "target must be int64 or uint8, but is {}", target);
  require<TypeError>(!weight.defined() || weight.dtype() == log_probabilities.dtype(),
                     "dtypes differ: self is {}, weight is {}", log_probabilities, weight);
  Shape sizes(log_probabilities.sizes());
  sizes.erase(class_axis(log_probabilities));
  require(target.sizes() == sizes || (sizes.empty() && target.sizes() == Ints{1}),
          "target must have sizes {} for {}, but is {}", sizes, log_probabilities, target);
  return sizes;
}

// A target's loss and weight, which are 0 if it is ignored.
std::pair<Expr, Expr> trace_target(Trace& t) {
  const Expr index = t.input(1, DType::Int64);
  const Expr counts = check_target(index, t.input_size(0, 0), t.parameter(0));
  const Expr score = t.input_at(0, {index}, counts);
  const Expr scale = t.option(0) != 0 ? t.input_at(2, {index}, counts) : cast(counts, score.type());
  return {where(counts, -score * scale, 0), scale};
}

void trace_totals(Trace& t) {
  const auto [loss, weight] = trace_target(t);
  const Exprs sums = t.combine({loss, weight}, {0, 0}, [](Span<Expr> a, Span<Expr> b) {
    return Exprs{a[0] + b[0], a[1] + b[1]};
  });
  t.output(0, t.option(1) != 0 ? sums[0] / sums[1] : sums[0]);
  t.output(1, sums[1]);
}

// For `trace_target`, over the targets' sizes.
Launch over_targets(const Tensor& log_probabilities, const Tensor& target, const Tensor& weight,
                    int64_t ignore_index, bool reduces) {
  const Shape sizes = checked_target_sizes(log_probabilities, target, weight);
  ViewLayout by_class(log_probabilities);
  std::swap(by_class.sizes[0], by_class.sizes[class_axis(log_probabilities)]);
  std::swap(by_class.strides[0], by_class.strides[class_axis(log_probabilities)]);
  Launch launch(sizes, reduces ? axis_range(0, sizes.ssize()) : 0);
  launch.indexed_input(by_class.of(log_probabilities), axis_bit(0))
      .borrowing()
      .input(target)
      .indexed_input(weight, axis_bit(0))
      .option(weight.defined() ? 1 : 0)
      .parameter(ignore_index);
  return launch;
}

// The weights are left undefined unless they are wanted.
TargetLosses pick_targets(const Tensor& log_probabilities, const Tensor& target,
                          const Tensor& weight, int64_t ignore_index, DType dtype,
                          bool with_weights) {
  Launch launch = over_targets(log_probabilities, target, weight, ignore_index, false);
  const auto make = [&] {
    return Tensor::allocate(log_probabilities.dim() > 1 ? target.sizes() : Ints(), dtype,
                            log_probabilities.device());
  };
  TargetLosses picked{make(), with_weights ? make() : Tensor()};
  launch.output(picked.losses).output(picked.weights).map("nll_loss", [](Trace& t) {
    const auto [loss, scale] = trace_target(t);
    t.output(0, loss);
    t.output(1, scale);
  });
  return picked;
}

// The loss, and the targets' total weight. Where several losses are kept apart, that is undefined.
std::tuple<Tensor, Tensor> target_loss(const Tensor& self, const Tensor& target,
                                       const Tensor& weight, int64_t reduction,
                                       int64_t ignore_index) {
  if (loss_reduction(reduction) == LossReduction::None && self.dim() > 1) {
    return {pick_targets(self, target, weight, ignore_index, self.dtype(), false).losses, Tensor()};
  }
  Tensor loss = Tensor::allocate({}, self.dtype(), self.device());
  Tensor total = Tensor::allocate({}, self.dtype(), self.device());
  over_targets(self, target, weight, ignore_index, true)
      .option(loss_reduction(reduction) == LossReduction::Mean ? 1 : 0)
      .row_output(loss)
      .row_output(total)
      .reduce("nll_loss", trace_totals);
  return {loss, total};
}

template <int64_t Least, int64_t Most>
void require_rank(const Tensor& self) {
  require(self.dim() >= Least && self.dim() <= Most,
          "self must have a rank from {} to {}, but is {}", Least, Most, self);
}

template <int64_t Least, int64_t Most>
std::tuple<Tensor, Tensor> likelihood_with_total(const Tensor& self, const Tensor& target,
                                                 const Tensor& weight, int64_t reduction,
                                                 int64_t ignore_index) {
  require_rank<Least, Most>(self);
  const auto [loss, total] = target_loss(self, target, weight, reduction, ignore_index);
  return {loss, total.defined() ? total : new_zeros(loss, {})};
}

template <auto Forward, int64_t Least, int64_t Most>
Tensor without_total(const Tensor& self, const Tensor& target, const Tensor& weight,
                     int64_t reduction, int64_t ignore_index) {
  require_rank<Least, Most>(self);
  return std::get<0>(wants_gradient({self, weight})
                         ? Forward(self, target, weight, reduction, ignore_index)
                         : target_loss(self, target, weight, reduction, ignore_index));
}

Tensor likelihood(const Tensor& self, const Tensor& target, const Tensor& weight, int64_t reduction,
                  int64_t ignore_index) {
  if (!wants_gradient({self, weight})) {
    return std::get<0>(target_loss(self, target, weight, reduction, ignore_index));
  }
  if (self.dim() <= 2) return nll_loss(self, target, weight, reduction, ignore_index);
  const Shape sizes = checked_target_sizes(self, target, weight);
  const int64_t places = element_count(Ints(sizes).from(1));
  const Tensor loss =
      nll_loss2d(reshape(self, {sizes[0], self.size(1), 1, places}),
                 reshape(target, {sizes[0], 1, places}), weight, reduction, ignore_index);
  return loss.dim() == 0 ? loss : reshape(loss, sizes);
}

// A target's gradient. With option 0, that is for its class, and the others' is 0.
void trace_slope(Trace& t) {
  const Expr index = t.input(0, DType::Int64);
  const Expr counts = check_target(index, t.parameter(1), t.parameter(0));
  const Expr share = t.input(2).defined() ? -t.input(1) / t.input(2) : -t.input(1);
  const Expr slope = where(counts, weighted(share, t.input_at(3, {index}, counts)), 0);
  t.output(0, t.option(0) != 0 ? where(t.position(0) == index, slope, 0) : slope);
}

template <int64_t Least, int64_t Most>
Tensor likelihood_gradient(Results& results, const Tensor& grad, const Tensor& self,
                           const Tensor& target, const Tensor& weight, int64_t reduction,
                           int64_t ignore_index, const Tensor& total_weight) {
  require_rank<Least, Most>(self);
  Shape sizes = checked_target_sizes(self, target, weight);
  const bool is_per_target = loss_reduction(reduction) == LossReduction::None && self.dim() > 1;
  require(is_per_target ? grad.sizes() == sizes : grad.numel() == 1,
          "grad_output is {}, which doesn't suit the target, {}", grad, target);
  require(total_weight.numel() == 1, "total_weight must have one element, but is {}", total_weight);
  const int64_t axis = class_axis(self);
  sizes.insert(axis, 1);

  const auto beside_classes = [&](const Tensor& x) {
    if (x.numel() == 1) return x;
    ViewLayout layout(x);
    layout.sizes.insert(axis, 1);
    layout.strides.insert(axis, 1);
    return layout.of(x);
  };
  const Tensor classes = beside_classes(target);
  Tensor result = results.make(0, self.sizes(), self.dtype(), self.device());
  // Unless a target's gradient serves a long row, it comes first, and the large map only selects.
  constexpr int64_t kLongRow = 16;
  const bool at_once = self.dim() <= 2 && self.size(axis) >= kLongRow;
  const Tensor slopes = at_once ? result : Tensor::allocate(sizes, self.dtype(), self.device());
  Launch(slopes.sizes())
      .input(classes)
      .input(beside_classes(grad))
      .input(loss_reduction(reduction) == LossReduction::Mean ? total_weight : Tensor())
      .indexed_input(weight, axis_bit(0))
      .parameter(ignore_index)
      .parameter(self.size(axis))
      .option(at_once ? 1 : 0)
      .coordinate(axis)
      .output(slopes)
      .map("nll_loss_backward", trace_slope);
  if (at_once) return result;
  Launch(self.sizes())
      .input(classes)
      .input(slopes)
      .coordinate(axis)
      .output(result)
      .map("nll_loss_backward", [](Trace& t) {
        t.output(0, where(t.position(0) == t.input(0, DType::Int64), t.input(1), 0));
      });
  return result;
}

// The gradient is linear in grad_output, and its transpose is the loss.
Tensor transposed_gradient(const Tensor& grad, Ints sizes, const Tensor& target,
                           const Tensor& weight, int64_t reduction, int64_t ignore_index,
                           const Tensor& total_weight) {
  const bool is_mean = loss_reduction(reduction) == LossReduction::Mean;
  const Tensor loss =
      nll_loss_nd(grad, target, weight,
                  is_mean ? static_cast<int64_t>(LossReduction::Sum) : reduction, ignore_index);
  return reshape(is_mean ? where(total_weight == 0, 0, loss / total_weight) : loss, sizes);
}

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
  TargetLosses picked = pick_targets(detach(log_probabilities), target, weight, ignore_index,
                                     compute_dtype(log_probabilities.dtype()), true);
  if (wants_gradient({self})) {
    const Tensor losses = nll_loss_nd(log_probabilities, target, weight, 0, ignore_index);
    picked.losses = to(losses, picked.losses.dtype());
  }
  const Tensor every_class = sum_over_classes(log_probabilities, weight);
  const Tensor is_ignored = reshape(to(target, DType::Int64), every_class.sizes()) == ignore_index;
  picked.losses =
      sub(picked.losses * (1 - smoothing), masked_fill(every_class, is_ignored, 0), spread);
  return picked.reduced(reduction, self.dtype());
}

}  // namespace

void define_class_losses(Definitions& d) {
  constexpr const char* kBatchSamples = R"(
    t[6,5]:-4..0, int64[6]:0..5, None, 1, -100
    t[6,5]:-4..0, int64[6]:0..3, t[5]:1..3, 1, 2
    t[3,5], int64[3]:{4,-100,0}, t[5], 0, -100
    t[6,5]:-4..0, uint8[6]:0..5, None, 2, -100
    t[5], int64[]:{3}, t[5], 0, -100
    t[2,5], int64[2]:{7,7}, None, 1, 7
    t[0,5], int64[0], None, 1, -100
    !t[2,5], int64[2]:{0,5}, None, 1, -100
    !t[2,5], int64[2]:{0,-1}, None, 0, -100
    !t[2,5], int64[3]:0..5, None, 1, -100
    !t[2,5], int64[2]:0..5, t[4], 1, -100)";
  d.define("nll_loss", without_total<nll_loss_forward, 1, 2>).samples(kBatchSamples);
  d.define("nll_loss_forward", likelihood_with_total<1, 2>).samples(kBatchSamples);
  constexpr const char* kImageSamples = R"(
    t[2,5,3,4]:-4..0, int64[2,3,4]:0..5, None, 1, -100
    t[2,5,3,4], int64[2,3,4]:0..5, t[5], 0, 1
    !t[2,5,3], int64[2,3]:0..5, None, 1, -100)";
  d.define("nll_loss2d", without_total<nll_loss2d_forward, 4, 4>).samples(kImageSamples);
  d.define("nll_loss2d_forward", likelihood_with_total<4, 4>).samples(kImageSamples);
  d.define("nll_loss_nd", likelihood).samples(R"(
    t[6,5]:-4..0, int64[6]:0..5
    t[2,5,3], int64[2,3]:0..5, t[5], 0, 1
    t[2,5,3,1,2]:-4..0, int64[2,3,1,2]:0..5, None, 2
    !t[2,5,3], int64[2,4]:0..5)");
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

  constexpr const char* kSaved =
      "self <- grad, self, target, weight, reduction, ignore_index, result1";
  d["nll_loss_forward"].derivative(kSaved, nll_loss_backward).no_derivative("weight");
  d["nll_loss2d_forward"].derivative(kSaved, nll_loss2d_backward).no_derivative("weight");
  d.define("nll_loss_backward", likelihood_gradient<1, 2>).samples(R"(
    t[], t[6,5], int64[6]:0..3, t[5]:1..3, 1, 2, t[]:1..3
    t[3], t[3,5], int64[3]:{4,-100,0}, None, 0, -100, t[]
    t[], t[5], int64[]:{3}, t[5], 2, -100, t[]
    !t[], t[2,5], int64[2]:{0,5}, None, 1, -100, t[]
    !t[3], t[2,5], int64[2]:0..5, None, 0, -100, t[])");
  d.define("nll_loss2d_backward", likelihood_gradient<4, 4>).samples(R"(
    t[], t[2,5,3,4], int64[2,3,4]:0..5, None, 1, -100, t[]:1..3
    t[2,3,4], t[2,5,3,4], int64[2,3,4]:0..5, t[5], 0, 1, t[]
    !t[], t[2,5,3], int64[2,3]:0..5, None, 1, -100, t[])");
  for (const char* name : {"nll_loss_backward", "nll_loss2d_backward"}) {
    d[name]
        .derivative(
            "grad_output <- grad, grad_output.sizes, target, weight, reduction, ignore_index, "
            "total_weight",
            transposed_gradient)
        .no_derivative("self, weight, total_weight");
  }
}

}  // namespace tenon
