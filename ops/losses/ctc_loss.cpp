// Connectionist temporal classification: the likelihood of a target over all its alignments.
//
// A target of length S has 2S + 1 states: its labels, with a blank before, between and after them.
// Each time step is one map over the batch and the states.
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include <algorithm>
#include <limits>

#include "indexing/selection.h"
#include "loss.h"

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

class Alignments {
 public:
  Alignments(const Tensor& log_probs, const Tensor& targets, Ints input_lengths,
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
          const Expr label =
              where(is_label, t.input_at(0, {t.input(1) + (t.position(0) >> 1)}, is_label),
                    t.parameter(0));
          t.output(0, where(check_index(label, t.parameter(1)), label, 0));
        });
  }

  // [steps, batch, states], up to the longest sequence's end: the logarithm of the probability of
  // the paths up to each state, or on from it. Both include that state's own step.
  Tensor paths(int64_t direction) const {
    const DType type = compute_dtype(log_probs_.dtype());
    Tensor all = Tensor::allocate({most_steps_, labels_.size(0), labels_.size(1)}, type,
                                  log_probs_.device());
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

  // As ATen has them: [batch, steps, states], with all of log_probs' steps.
  Shape padded_sizes() const { return {labels_.size(0), log_probs_.size(0), labels_.size(1)}; }
  Tensor reached_part(const Tensor& padded) const {
    return transpose(narrowed(padded, 1, 0, most_steps_), 0, 1);
  }
  Tensor padded(const Tensor& paths) const {
    Tensor result = Tensor::allocate(padded_sizes(), log_probs_.dtype(), paths.device());
    fill_(narrowed(result, 1, most_steps_, result.size(1) - most_steps_), -kInfinity);
    launch_copy(reached_part(result), paths);
    return result;
  }

  Tensor losses(const Tensor& paths, LossReduction reduction, bool zero_infinity) const {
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

  // As in PyTorch, it is the gradient for the scores that log_probs is the log_softmax of. Passing
  // through log_softmax's derivative leaves it unchanged.
  Tensor gradient(const Tensor& grad, const Tensor& losses, const Tensor& forward,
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

 private:
  Tensor log_probs_;
  int64_t most_steps_;
  Tensor steps_;   // [batch, 1]
  Tensor states_;  // [batch, 1]
  Tensor labels_;  // [batch, states]
};

Ints lengths_in(Ints lengths) { return lengths; }
std::vector<int64_t> lengths_in(const Tensor& lengths) {
  require_dtype(lengths.dtype(), kIntegers);
  return lengths.to_vector<int64_t>();
}

template <class Lengths>
std::tuple<Tensor, Tensor> losses_and_paths(const Tensor& log_probs, const Tensor& targets,
                                            Lengths input_lengths, Lengths target_lengths,
                                            int64_t blank, bool /*zero_infinity*/) {
  const Alignments alignments(log_probs, targets, lengths_in(input_lengths),
                              lengths_in(target_lengths), blank);
  const Tensor paths = alignments.paths(1);
  return {alignments.losses(paths, LossReduction::None, false), alignments.padded(paths)};
}

template <class Lengths>
Tensor gradient_of_losses(const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
                          Lengths input_lengths, Lengths target_lengths, const Tensor& losses,
                          const Tensor& paths, int64_t blank, bool zero_infinity) {
  return Alignments(log_probs, targets, lengths_in(input_lengths), lengths_in(target_lengths),
                    blank)
      .gradient(grad, losses, paths, zero_infinity);
}

template <class Lengths>
Tensor reduced_loss(const Tensor& log_probs, const Tensor& targets, Lengths input_lengths,
                    Lengths target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  const auto lengths = lengths_in(target_lengths);
  const bool has_batch = log_probs.dim() != 2;
  const auto steps = lengths_in(input_lengths);
  const Tensor batch = has_batch ? log_probs : unsqueeze(log_probs, 1);
  if (!wants_gradient({log_probs})) {
    const Alignments alignments(batch, targets, steps, lengths, blank);
    const Tensor losses =
        alignments.losses(alignments.paths(1), loss_reduction(reduction), zero_infinity);
    return has_batch ? losses : squeeze(losses);
  }
  Tensor losses =
      std::get<0>(_ctc_loss(batch, targets, Ints(steps), Ints(lengths), blank, zero_infinity));
  if (zero_infinity) losses = where(losses == kInfinity, 0, losses);
  if (loss_reduction(reduction) == LossReduction::Mean) {
    losses = losses / clamp_min(Tensor::from_host(lengths.data(), losses.sizes(), DType::Int64,
                                                  losses.device()),
                                1);
  }
  return reduce_losses(has_batch ? losses : squeeze(losses), reduction);
}

// The gradient is linear in its first argument. It has no other derivative.
template <class Lengths>
Defined define_gradient(Definitions& d, const char* name) {
  return d.define(name, gradient_of_losses<Lengths>)
      .derivative(
          "grad <- grad, log_probs, targets, input_lengths, target_lengths, neg_log_likelihood, "
          "log_alpha, blank, zero_infinity",
          [](const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
             Lengths input_lengths, Lengths target_lengths, const Tensor& losses,
             const Tensor& paths, int64_t blank, bool zero_infinity) {
            return sum(
                grad * _ctc_loss_backward(ones_like(losses), log_probs, targets, input_lengths,
                                          target_lengths, losses, paths, blank, zero_infinity),
                Ints{0, 2});
          });
}

template <class Lengths>
Defined define_losses(Definitions& d, const char* name) {
  return d.define(name, losses_and_paths<Lengths>)
      .derivative(
          "log_probs <- grad, log_probs, targets, input_lengths, target_lengths, result, result1, "
          "blank, zero_infinity",
          [](const Tensor& grad, const Tensor& log_probs, const Tensor& targets,
             Lengths input_lengths, Lengths target_lengths, const Tensor& losses,
             const Tensor& paths, int64_t blank, bool zero_infinity) {
            return _ctc_loss_backward(grad, log_probs, targets, input_lengths, target_lengths,
                                      losses, paths, blank, zero_infinity);
          });
}

}  // namespace

void define_ctc_loss(Definitions& d) {
  define_losses<Ints>(d, "_ctc_loss").samples(R"(
    t[5,2,4]:-3..0, int64[2,2]:{1,1,3,2}, [5,5], [2,2]
    !t[5,2,4], int64[2,2]:1..4, [5,6], [2,2])");
  define_losses<const Tensor&>(d, "_ctc_loss.Tensor").data_dependent().samples(R"(
    t[5,2,4]:-3..0, int32[4]:{1,1,0,2}, int64[2]:{5,5}, int32[2]:{2,2}, 3)");
  define_gradient<Ints>(d, "_ctc_loss_backward").samples(R"(
    float64[1], float64[2,1,3]:-3..0, int64[1,1]:{2}, [2], [1], float64[1]:1..2, float64[1,2,3]:-4..-1, 0)");
  define_gradient<const Tensor&>(d, "_ctc_loss_backward.Tensor").data_dependent().samples(R"(
    float64[1], float64[2,1,3]:-3..0, int64[1,1]:{2}, int64[1]:{2}, int64[1]:{1}, float64[1]:1..2, float64[1,2,3]:-4..-1, 0)");
  d.define("ctc_loss.IntList", reduced_loss<Ints>).samples(R"(
    t[6,3,4]:-3..0, int64[3,3]:{1,1,2,3,2,0,0,0,0}, [6,4,5], [3,2,0]
    t[3,3,4]:-3..0, int64[5]:{1,1,1,0,2}, [3,3,0], [3,2,0], 3, 0, True
    t[3,2,4]:-3..0, int64[2,3]:{1,1,1,1,2,3}, [3,0], [3,1], 0, 0
    t[5,4]:-3..0, int64[2]:{2,1}, [5], [2], 0, 0
    !t[5,1,4], int64[3]:1..4, [5], [2]
    !t[5,1,4], int64[2]:1..4, [5], [2], 4)");
  d.define("ctc_loss.Tensor", reduced_loss<const Tensor&>).data_dependent().samples(R"(
    t[6,2,4]:-3..0, int64[2,3]:1..4, int64[2]:{6,5}, int64[2]:{3,1}
    !t[6,2,4], int64[2,3]:1..4, float32[2]:{6,5}, int64[2]:{3,1})");
}

}  // namespace tenon
