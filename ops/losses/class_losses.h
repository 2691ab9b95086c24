// Losses over classes, which lie along axis 1, or along the only axis of one sample.
#pragma once

#include "loss.h"

namespace tenon {

inline int64_t class_axis(const Tensor& scores) { return scores.dim() > 1 ? 1 : 0; }

inline void require_classes(const Tensor& scores, const Tensor& weight) {
  require(scores.dim() > 0, "self needs an axis of classes, but is {}", scores);
  require_dtype(scores.dtype(), kFloats);
  const int64_t classes = scores.size(class_axis(scores));
  require(!weight.defined() || (weight.dim() == 1 && weight.size(0) == classes),
          "weight must have a value for each of {} classes, but is {}", classes, weight);
}

// Each has a value for each target, which is 0 if it is ignored. They are in the compute type.
struct TargetLosses {
  Tensor losses;
  Tensor weights;
};

TargetLosses pick_targets(const Tensor& log_probabilities, const Tensor& target,
                          const Tensor& weight, int64_t ignore_index);

}  // namespace tenon
