// Connectionist temporal classification: the likelihood of a target over all its alignments.
//
// A target of length S has 2S + 1 states: its labels, with a blank before, between and after them.
// Each time step is one map over the batch and the states.
#include <tenon/syntax.h>

#include <algorithm>
#include <limits>

#include "indexing/selection.h"
#include "loss.h"
#include "normalization/widened.h"

namespace tenon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Expr log_of_sum(const Expr& a, const Expr& b, const Expr& c) {
  const Expr largest = maximum(a, maximum(b, c));
  const Expr shift = where(largest == -kInfinity, 0, largest);
  return log(exp(a - shift) + exp(b - shift) + exp(c - shift)) + shift;
}

// Inputs: the neighbouring step's paths, the labels, this step's log_probs, and the numbers of
// steps and states. Option 0 is the direction: 1 or -1.
void step_formula(Trace& t) {
  const int64_t direction = t.option(0);
  const Expr state = t.position(0);
  const Expr step = t.parameter(0);
  const Expr states = t.input(4);
  const Expr is_live = step < t.input(3) && state < states;
  const Expr label = t.input_at(1, {state}, true);
  const auto exists = [&](const Expr& other) { return is_live && other >= 0 && other < states; };
  const auto path = [&](const Expr& other, const Expr& valid) {
    return where(valid, t.input_at(0, {other}, valid), -kInfinity);
  };
  const Expr near = state - direction;
  const Expr far = state - 2 * direction;
  const Expr may_skip = exists(far) && t.input_at(1, {far}, exists(far)) != label;
  const Expr reached =
      log_of_sum(path(state, is_live), path(near, exists(near)), path(far, may_skip));
  const Expr is_first = direction > 0 ? step == 0 : step == t.input(3) - 1;
  const Expr may_start = direction > 0 ? state < 2 : state >= states - 2;
  const Expr before =
      where(is_first, where(may_start, constant(0, reached.type()), -kInfinity), reached);
  // A device may report a bad label later, having left the labels unwritten.
  const Expr is_class = is_live && label >= 0 && label < t.input_size(2, 0);
  t.output(0, where(is_live, before + t.input_at(2, {label}, is_class), -kInfinity));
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
    Shape starts;
    Shape states;
    int64_t total = 0;
    for (int64_t n = 0; n < batch; ++n) {
      require(input_lengths[n] >= 0 && input_lengths[n] <= log_probs.size(0),
              "an input length is {}, but log_probs is {}", input_lengths[n], log_probs);
      require(target_lengths[n] >= 0 && target_lengths[n] <= targets.size(-1),
              "a target length is {}, but targets is {}", target_lengths[n], targets);
      starts.push_back(targets.dim() == 2 ? n * targets.size(1) : total);
      states.push_back(2 * target_lengths[n] + 1);
      total += target_lengths[n];
    }
    require(targets.dim() == 2 || total == targets.numel(),
            "target_lengths add up to {}, but targets is {}", total, targets);
    most_steps_ = std::ranges::max(input_lengths);
    steps_ = column(input_lengths);
    states_ = column(states);
    labels_ = Tensor::allocate({batch, std::ranges::max(states)}, DType::Int64, log_probs.device());
    Launch(labels_.sizes())
        .indexed_input(reshape(targets, {-1}).to(log_probs.device()), axis_bit(0))
        .input(column(starts))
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

  // [batch, steps, states]: the logarithm of the probability of the paths up to each state, or on
  // from it. Both include that state's own step.
  Tensor paths(int64_t direction) const {
    const int64_t count = most_steps_;
    const Tensor all = Tensor::allocate({log_probs_.size(0), labels_.size(0), labels_.size(1)},
                                        compute_dtype(log_probs_.dtype()), log_probs_.device());
    if (count < all.size(0)) fill_(slice(all, 0, count), -kInfinity);
    Tensor last = full(labels_.sizes(), -kInfinity, all.options());
    for (int64_t done = 0; done < count; ++done) {
      const int64_t step = direction > 0 ? done : count - 1 - done;
      const Tensor next = select(all, 0, step);
      Launch(labels_.sizes())
          .indexed_input(last, axis_bit(1))
          .indexed_input(labels_, axis_bit(1))
          .indexed_input(select(log_probs_, 0, step), axis_bit(1))
          .input(steps_)
          .input(states_)
          .coordinate(1)
          .parameter(step)
          .option(direction)
          .output(next)
          .map("ctc_loss", step_formula);
      last = next;
    }
    return transpose(all, 0, 1);
  }

  // An alignment ends at the last label or the last blank.
  Tensor losses(const Tensor& paths) const {
    Tensor result = Tensor::allocate({paths.size(0)}, log_probs_.dtype(), paths.device());
    Launch({paths.size(0), 1, 1})
        .indexed_input(paths, axis_range(1, 3))
        .input(unsqueeze(steps_, 1))
        .input(unsqueeze(states_, 1))
        .output(with_trailing_axes(result, 2))
        .map("ctc_loss", [](Trace& t) {
          const auto ending = [&](int back) {
            const Expr valid = t.input(1) > 0 && t.input(2) >= back;
            return where(valid, t.input_at(0, {t.input(1) - 1, t.input(2) - back}, valid),
                         -kInfinity);
          };
          t.output(0, where(t.input(1) == 0 && t.input(2) == 1, 0,
                            -log_of_sum(ending(1), ending(2), -kInfinity)));
        });
    return result;
  }

  // As in PyTorch, it is the gradient for the scores that log_probs is the log_softmax of. Passing
  // through log_softmax's derivative leaves it unchanged.
  Tensor gradient(const Tensor& grad, const Tensor& losses, const Tensor& forward,
                  bool zero_infinity) const {
    const Tensor backward = paths(-1);
    require(forward.sizes() == backward.sizes() && losses.sizes() == Ints{forward.size(0)} &&
                grad.sizes() == losses.sizes(),
            "grad, neg_log_likelihood and log_alpha are {}, {} and {}, which don't suit {}", grad,
            losses, forward, log_probs_);
    const Tensor log_probs = widened(log_probs_);
    const Tensor loss = unsqueeze(losses, 1);
    const Tensor through = transpose(forward + backward, 0, 1);
    const Tensor classes = expand(labels_, through.sizes());
    // PyTorch's forward paths may hold anything where ours back from the end are impossible.
    const Tensor shares = where(transpose(backward, 0, 1) == -kInfinity, 0,
                                exp(through + loss - gather(log_probs, 2, classes)));
    Tensor slopes = scatter_add_(exp(log_probs), 2, classes, -shares);
    slopes = where(loss == kInfinity, zero_infinity ? 0 : std::numeric_limits<double>::quiet_NaN(),
                   slopes * unsqueeze(grad, 1));
    const Tensor step =
        with_trailing_axes(arange(log_probs.size(0), {.device = log_probs.device()}), 2);
    return contiguous(to(where(step < steps_, slopes, 0), log_probs_.dtype()));
  }

 private:
  Tensor column(Ints values) const {
    return Tensor::from_host(values.data(), {values.ssize(), 1}, DType::Int64, log_probs_.device());
  }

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
  return {alignments.losses(paths), contiguous(to(paths, log_probs.dtype()))};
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
  Tensor losses =
      std::get<0>(_ctc_loss(has_batch ? log_probs : unsqueeze(log_probs, 1), targets,
                            Ints(lengths_in(input_lengths)), Ints(lengths), blank, zero_infinity));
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
