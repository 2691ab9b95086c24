// The ways in which targets can be aligned with sequences of scores, for the CTC loss.
//
// A target of length S has 2S + 1 states: its labels, with a blank before, between and after them.
// Each time step is one map over the batch and the states.
#pragma once

#include "loss.h"

namespace tenon {

class Alignments {
 public:
  Alignments(const Tensor& log_probs, const Tensor& targets, Ints input_lengths,
             Ints target_lengths, int64_t blank);

  // [steps, batch, states], up to the longest sequence's end: the logarithm of the probability of
  // the paths up to each state (direction 1), or on from it (-1). Both include that state's own
  // step.
  Tensor paths(int64_t direction) const;
  // As ATen has them: [batch, steps, states], with all of log_probs' steps.
  Tensor padded(const Tensor& paths) const;
  Tensor losses(const Tensor& paths, LossReduction reduction, bool zero_infinity) const;
  // As in PyTorch, it is the gradient for the scores that log_probs is the log_softmax of. Passing
  // through log_softmax's derivative leaves it unchanged. The forward paths are padded.
  Tensor gradient(const Tensor& grad, const Tensor& losses, const Tensor& forward,
                  bool zero_infinity) const;

 private:
  Shape padded_sizes() const;
  Tensor reached_part(const Tensor& padded) const;

  Tensor log_probs_;
  int64_t most_steps_;
  Tensor steps_;   // [batch, 1]
  Tensor states_;  // [batch, 1]
  Tensor labels_;  // [batch, states]
};

}  // namespace tenon
