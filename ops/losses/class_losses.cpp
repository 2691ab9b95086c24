// The negative log-likelihood of a target class, and its gradient.
#include "class_losses.h"

#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "indexing/selection.h"

namespace tenon {
namespace {

// Whether a target counts. The launch fails if it is neither a class nor ignored.
Expr check_target(const Expr& index, const Expr& classes, const Expr& ignored) {
  const Expr counts = index != ignored && index >= 0 && index < classes;
  check(counts || index == ignored, TENON_ERROR_INDEX, "a target is out of range");
  return counts;
}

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

void trace_each(Trace& t) {
  const auto [loss, weight] = trace_target(t);
  t.output(0, loss);
  t.output(1, weight);
}

void trace_totals(Trace& t) {
  const auto [loss, weight] = trace_target(t);
  const Exprs sums = t.combine({loss, weight}, {0, 0}, [](Span<Expr> a, Span<Expr> b) {
    return Exprs{a[0] + b[0], a[1] + b[1]};
  });
  t.output(0, t.option(1) != 0 ? sums[0] / sums[1] : sums[0]);
  t.output(1, sums[1]);
}

Tensor classes_first(const Tensor& scores) {
  ViewLayout layout(scores);
  std::swap(layout.sizes[0], layout.sizes[class_axis(scores)]);
  std::swap(layout.strides[0], layout.strides[class_axis(scores)]);
  return layout.of(scores);
}

// For `trace_target`, over the targets' sizes.
Launch over_targets(const Tensor& log_probabilities, const Tensor& target, const Tensor& weight,
                    int64_t ignore_index, bool reduces) {
  const Shape sizes = checked_target_sizes(log_probabilities, target, weight);
  Launch launch(sizes, reduces ? axis_range(0, sizes.ssize()) : 0);
  launch.indexed_input(classes_first(log_probabilities), axis_bit(0))
      .borrowing()
      .input(target)
      .indexed_input(weight, axis_bit(0))
      .option(weight.defined() ? 1 : 0)
      .parameter(ignore_index);
  return launch;
}

// The loss, and if it is wanted the targets' total weight, which is 0 for losses kept apart.
std::tuple<Tensor, Tensor> target_loss(Results& results, const Tensor& self, const Tensor& target,
                                       const Tensor& weight, int64_t reduction,
                                       int64_t ignore_index, bool with_total) {
  const bool reduces = loss_reduction(reduction) != LossReduction::None || self.dim() <= 1;
  Launch launch = over_targets(self, target, weight, ignore_index, reduces);
  Tensor loss = results.make(0, reduces ? Ints() : target.sizes(), self.dtype(), self.device());
  Tensor total = with_total ? results.make(1, {}, self.dtype(), self.device()) : Tensor();
  if (reduces) {
    launch.option(loss_reduction(reduction) == LossReduction::Mean ? 1 : 0);
    launch.row_output(loss).row_output(total).reduce("nll_loss", trace_totals);
  } else {
    launch.output(loss).output(Tensor()).map("nll_loss", trace_each);
    if (with_total) zero_(total);
  }
  return {std::move(loss), std::move(total)};
}

template <int64_t Least, int64_t Most>
void require_rank(const Tensor& self) {
  require(self.dim() >= Least && self.dim() <= Most,
          "self must have a rank from {} to {}, but is {}", Least, Most, self);
}

template <int64_t Least, int64_t Most>
std::tuple<Tensor, Tensor> likelihood_with_total(Results& results, const Tensor& self,
                                                 const Tensor& target, const Tensor& weight,
                                                 int64_t reduction, int64_t ignore_index) {
  require_rank<Least, Most>(self);
  return target_loss(results, self, target, weight, reduction, ignore_index, true);
}

template <auto Forward, int64_t Least, int64_t Most>
Tensor without_total(Results& results, const Tensor& self, const Tensor& target,
                     const Tensor& weight, int64_t reduction, int64_t ignore_index) {
  require_rank<Least, Most>(self);
  return std::get<0>(
      wants_gradient({self, weight})
          ? Forward(self, target, weight, reduction, ignore_index)
          : target_loss(results, self, target, weight, reduction, ignore_index, false));
}

Tensor likelihood(Results& results, const Tensor& self, const Tensor& target, const Tensor& weight,
                  int64_t reduction, int64_t ignore_index) {
  if (!wants_gradient({self, weight})) {
    return std::get<0>(target_loss(results, self, target, weight, reduction, ignore_index, false));
  }
  if (self.dim() <= 2) return nll_loss(self, target, weight, reduction, ignore_index);
  const Shape sizes = checked_target_sizes(self, target, weight);
  const int64_t places = element_count(Ints(sizes).from(1));
  const Tensor loss =
      nll_loss2d(reshape(self, {sizes[0], self.size(1), 1, places}),
                 reshape(target, {sizes[0], 1, places}), weight, reduction, ignore_index);
  return loss.dim() == 0 ? loss : reshape(loss, sizes);
}

// The gradient of a target's score. With option 0, it is scattered to the target's class.
void trace_slope(Trace& t) {
  const Expr index = t.input(0, DType::Int64);
  const Expr counts = check_target(index, t.parameter(1), t.parameter(0));
  const Expr share = t.option(1) != 0 ? -t.input(1) / t.input(2) : -t.input(1);
  const Expr slope = weighted(share, t.input_at(3, {index}, counts));
  if (t.option(0) != 0) return t.output_at(0, {index}, counts, slope, TENON_SCATTER_SET);
  t.output(0, where(counts, slope, 0));
}

template <int64_t Least, int64_t Most>
Tensor likelihood_gradient(Results& results, const Tensor& grad, const Tensor& self,
                           const Tensor& target, const Tensor& weight, int64_t reduction,
                           int64_t ignore_index, const Tensor& total_weight) {
  require_rank<Least, Most>(self);
  const Shape sizes = checked_target_sizes(self, target, weight);
  const bool is_per_target = loss_reduction(reduction) == LossReduction::None && self.dim() > 1;
  require(is_per_target ? grad.sizes() == sizes : grad.numel() == 1,
          "grad_output is {}, which doesn't suit the target, {}", grad, target);
  require(total_weight.numel() == 1, "total_weight must have one element, but is {}", total_weight);
  const int64_t axis = class_axis(self);
  const bool scatters = self.dim() <= 2;
  Tensor result = results.make(0, self.sizes(), self.dtype(), self.device());
  Launch launch(sizes);
  launch.borrowing()
      .input(target)
      .input(grad)
      .input(total_weight)
      .indexed_input(weight, axis_bit(0))
      .parameter(ignore_index)
      .parameter(self.size(axis))
      .option(scatters ? 1 : 0)
      .option(loss_reduction(reduction) == LossReduction::Mean ? 1 : 0);
  if (scatters) {
    zero_(result);
    const Tensor by_class = classes_first(result);
    launch.indexed_output(by_class, axis_bit(0)).scatter("nll_loss_backward", trace_slope);
    return result;
  }
  // Images have many targets and few classes, so a map that compares and selects suits them.
  const Tensor slopes = Tensor::allocate(sizes, self.dtype(), self.device());
  launch.output(slopes).map("nll_loss_backward", trace_slope);
  Launch(self.sizes())
      .input(unsqueeze(target, axis))
      .input(unsqueeze(slopes, axis))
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

}  // namespace

TargetLosses pick_targets(const Tensor& log_probabilities, const Tensor& target,
                          const Tensor& weight, int64_t ignore_index) {
  Launch launch = over_targets(log_probabilities, target, weight, ignore_index, false);
  const auto make = [&] {
    return Tensor::allocate(log_probabilities.dim() > 1 ? target.sizes() : Ints(),
                            compute_dtype(log_probabilities.dtype()), log_probabilities.device());
  };
  TargetLosses picked{make(), make()};
  launch.output(picked.losses).output(picked.weights).map("nll_loss", trace_each);
  return picked;
}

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
