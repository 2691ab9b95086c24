// How a loss combines its elements.
#pragma once

#include <tenon/pointwise.h>

namespace tenon {

enum class LossReduction : uint8_t { None, Mean, Sum };

inline LossReduction loss_reduction(int64_t reduction) {
  require(reduction >= 0 && reduction <= 2, "reduction is 0 (none), 1 (mean) or 2 (sum), not {}",
          reduction);
  return static_cast<LossReduction>(reduction);
}

inline Tensor reduce_losses(const Tensor& losses, int64_t reduction) {
  if (loss_reduction(reduction) == LossReduction::None) return losses;
  return loss_reduction(reduction) == LossReduction::Mean ? mean(losses) : sum(losses);
}

// The weight may be undefined.
template <class T>
T weighted(const T& x, const T& weight) {
  return weight.defined() ? x * weight : x;
}

}  // namespace tenon
