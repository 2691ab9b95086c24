#include "ctc_alignments.h"

#include <algorithm>
#include <limits>

#include "indexing/selection.h"

namespace tenon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Expr log_of_sum(const Expr& a, const Expr& b, const Expr& c) {
  const Expr largest = maximum(a, maximum(b, c));
  const Expr shift = where(largest == -kInfinity, 0, largest);
  return log(exp(a - shift) + exp(b - shift) + exp(c - shift)) + shift;
}

// Inputs: the neighbouring step's paths, the labels, log_probs, and the numbers of steps
// and states. Option 0 is the direction: 1 or -1.
void step_formula(Trace& t) {
  const int64_t direction = t.option(0);
  const Expr state = t.position(0);
  const Expr step = t.parameter(0);
  const Expr states = t.input(4);
  const Expr is_live = step < t.input(3) && state < states;
  const Expr label = t.input_at(1, {state}, true);
  const Expr is_first = direction > 0 ? step == 0 : step == t.input(3) - 1;
  const auto exists = [&](const Expr& other) {
    return is_live && !is_first && other >= 0 && other < states;
  };
  const auto path = [&](const Expr& other, const Expr& valid) {
    return where(valid, t.input_at(0, {other}, valid), -kInfinity);
  };
  const Expr near = state - direction;
  const Expr far = state - 2 * direction;
  const Expr may_skip = exists(far) && t.input_at(1, {far}, exists(far)) != label;
  const Expr reached =
      log_of_sum(path(state, is_live && !is_first), path(near, exists(near)), path(far, may_skip));
  const Expr may_start = direction > 0 ? state < 2 : state >= states - 2;
  const Expr before =
      where(is_first, where(may_start, constant(0, reached.type()), -kInfinity), reached);
  // A device may report a bad label later, having left the labels unwritten.
  const Expr is_class = is_live && label >= 0 && label < t.input_size(2, 1);
  t.output(0, where(is_live, before + t.input_at(2, {step, label}, is_class), -kInfinity));
}

// An alignment ends at the last label or the last blank. Inputs: the paths, and the numbers of
// steps and states. Options: the reduction, and whether an infinite loss counts as 0.
void loss_formula(Trace& t) {
  const Expr steps = t.input(1);
  const Expr states = t.input(2);
  const auto ending = [&](int back) {
    const Expr valid = steps > 0 && states >= back;
    return where(valid, t.input_at(0, {steps - 1, states - back}, valid), -kInfinity);
  };
  Expr loss = where(steps == 0 && states == 1, 0, -log_of_sum(ending(1), ending(2), -kInfinity));
  if (t.option(1) != 0) loss = where(loss == kInfinity, 0, loss);
  switch (loss_reduction(t.option(0))) {
    case LossReduction::None: return t.output(0, loss);
    case LossReduction::Sum: return t.output(0, t.sum(loss));
    default: t.output(0, t.sum(loss / maximum(states >> 1, 1)) / t.parameter(0));
  }
}

// Adds each state's share of the likelihood to its class. Inputs: the paths up to it and on from
// it, the loss, the label and log_probs.
void share_formula(Trace& t) {
  const Expr back = t.input(1);
  const Expr label = t.input(3);
  // PyTorch's forward paths may hold anything where ours back from the end are impossible.
  const Expr counts = back != -kInfinity && label >= 0 && label < t.input_size(4, 0);
  const Expr through = t.input(0, back.type()) + back + t.input(2, back.type());
  t.output_at(0, {label}, counts, exp(through - t.input_at(4, {label}, counts)), TENON_SCATTER_ADD);
}

}  // namespace

Alignments::Alignments(const Tensor& log_probs, const Tensor& targets, Ints input_lengths,
                       Ints target_lengths, int64_t blank)
    : log_probs_(log_probs) {
  require_dtype(log_probs.dtype(), kFloats);
  require(log_probs.dim() == 3 && log_probs.numel() > 0,
          "log_probs must be [steps, batch, classes] and not empty, but is {}", log_probs);
  require_index(targets);
  const int64_t batch = log_probs.size(1);
  require(blank >= 0 && blank < log_probs.size(2), "blank is {}, which is no class of {}", blank,
          log_probs);
  require(input_lengths.ssize() == batch && target_lengths.ssize() == batch,
          "there must be {} input_lengths and target_lengths, but they are {} and {}", batch,
          input_lengths, target_lengths);
  require(targets.dim() == 1 || (targets.dim() == 2 && targets.size(0) == batch),
          "targets must be a vector, or have {} rows, but is {}", batch, targets);
  SmallVector<int64_t, 48> table;  // Each sequence's steps, states and first target.
  int64_t most_states = 0;
  int64_t total = 0;
  for (int64_t n = 0; n < batch; ++n) {
    require(input_lengths[n] >= 0 && input_lengths[n] <= log_probs.size(0),
            "an input length is {}, but log_probs is {}", input_lengths[n], log_probs);
    require(target_lengths[n] >= 0 && target_lengths[n] <= targets.size(-1),
            "a target length is {}, but targets is {}", target_lengths[n], targets);
    table.append({input_lengths[n], 2 * target_lengths[n] + 1, targets.dim() == 2 ? 0 : total});
    most_states = std::max(most_states, 2 * target_lengths[n] + 1);
    total += target_lengths[n];
  }
  require(targets.dim() == 2 || total == targets.numel(),
          "target_lengths add up to {}, but targets is {}", total, targets);
  most_steps_ = std::ranges::max(input_lengths);
  const Tensor columns =
      Tensor::from_host(table.data(), {batch, 3}, DType::Int64, log_probs.device());
  steps_ = narrowed(columns, 1, 0, 1);
  states_ = narrowed(columns, 1, 1, 1);
  labels_ = Tensor::allocate({batch, most_states}, DType::Int64, log_probs.device());
  Launch(labels_.sizes())
      .indexed_input(targets.to(log_probs.device()), axis_bit(targets.dim() - 1))
      .input(narrowed(columns, 1, 2, 1))
      .input(states_)
      .coordinate(1)
      .parameter(blank)
      .parameter(log_probs.size(2))
      .output(labels_)
      .map("ctc_loss", [](Trace& t) {
        const Expr is_label = (t.position(0) & 1) == 1 && t.position(0) < t.input(2);
        const Expr label = where(
            is_label, t.input_at(0, {t.input(1) + (t.position(0) >> 1)}, is_label), t.parameter(0));
        t.output(0, where(check_index(label, t.parameter(1)), label, 0));
      });
}

Tensor Alignments::paths(int64_t direction) const {
  const DType type = compute_dtype(log_probs_.dtype());
  Tensor all =
      Tensor::allocate({most_steps_, labels_.size(0), labels_.size(1)}, type, log_probs_.device());
  Tensor last = Tensor::allocate(labels_.sizes(), type, all.device());  // Never read.
  for (int64_t done = 0; done < most_steps_; ++done) {
    const int64_t step = direction > 0 ? done : most_steps_ - 1 - done;
    Tensor next = all.view_with(labels_.sizes(), labels_.strides(), step * labels_.numel());
    Launch(labels_.sizes())
        .borrowing()
        .indexed_input(last, axis_bit(1))
        .indexed_input(labels_, axis_bit(1))
        .indexed_input(log_probs_, axis_bit(0) | axis_bit(2))
        .input(steps_)
        .input(states_)
        .coordinate(1)
        .parameter(step)
        .option(direction)
        .output(next)
        .map("ctc_loss", step_formula);
    last = std::move(next);
  }
  return all;
}

Shape Alignments::padded_sizes() const {
  return {labels_.size(0), log_probs_.size(0), labels_.size(1)};
}

Tensor Alignments::reached_part(const Tensor& padded) const {
  return transpose(narrowed(padded, 1, 0, most_steps_), 0, 1);
}

Tensor Alignments::padded(const Tensor& paths) const {
  Tensor result = Tensor::allocate(padded_sizes(), log_probs_.dtype(), paths.device());
  fill_(narrowed(result, 1, most_steps_, result.size(1) - most_steps_), -kInfinity);
  launch_copy(reached_part(result), paths);
  return result;
}

Tensor Alignments::losses(const Tensor& paths, LossReduction reduction, bool zero_infinity) const {
  const bool reduces = reduction != LossReduction::None;
  Tensor result =
      Tensor::allocate(steps_.sizes().first(reduces ? 0 : 1), log_probs_.dtype(), paths.device());
  Launch launch(steps_.sizes(), reduces ? axis_range(0, 2) : 0);
  launch.indexed_input(paths, axis_bit(0) | axis_bit(2))
      .input(steps_)
      .input(states_)
      .parameter(steps_.size(0))
      .option(static_cast<int64_t>(reduction))
      .option(zero_infinity ? 1 : 0);
  if (reduces) {
    launch.row_output(result).reduce("ctc_loss", loss_formula);
  } else {
    launch.output(with_trailing_axes(result, 1)).map("ctc_loss", loss_formula);
  }
  return result;
}

Tensor Alignments::gradient(const Tensor& grad, const Tensor& losses, const Tensor& forward,
                            bool zero_infinity) const {
  require(forward.sizes() == padded_sizes() && losses.sizes() == Ints{forward.size(0)} &&
              grad.sizes() == losses.sizes(),
          "grad, neg_log_likelihood and log_alpha are {}, {} and {}, which don't suit {}", grad,
          losses, forward, log_probs_);
  const Tensor backward = paths(-1);
  const Tensor shares = zeros(log_probs_.sizes(), backward.options());
  Launch(backward.sizes())
      .input(reached_part(forward))
      .input(backward)
      .input(with_trailing_axes(losses, 1))
      .input(labels_)
      .indexed_input(narrowed(log_probs_, 0, 0, most_steps_), axis_bit(2))
      .indexed_output(narrowed(shares, 0, 0, most_steps_), axis_bit(2))
      .scatter("ctc_loss_backward", share_formula);
  Tensor result = Tensor::allocate(shares.sizes(), log_probs_.dtype(), shares.device());
  Launch(result.sizes())
      .input(log_probs_)
      .input(shares)
      .input(with_trailing_axes(grad, 1))
      .input(with_trailing_axes(losses, 1))
      .input(steps_)
      .coordinate(0)
      .parameter(zero_infinity ? 0 : std::numeric_limits<double>::quiet_NaN())
      .output(result)
      .map("ctc_loss_backward", [](Trace& t) {
        const DType type = t.input(0).type();
        const Expr slope = (exp(t.input(0)) - t.input(1)) * t.input(2, type);
        t.output(0, where(t.position(0) >= t.input(4), 0,
                          where(t.input(3) == kInfinity, t.parameter(0, type), slope)));
      });
  return result;
}

}  // namespace tenon
