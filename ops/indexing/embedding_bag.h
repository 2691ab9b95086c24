// What a bag's reduction shares with its gradient.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

enum BagMode : uint8_t { kBagSum, kBagMean, kBagMax };

inline void require_bag_mode(int64_t mode) {
  require(mode >= kBagSum && mode <= kBagMax, "mode is 0 (sum), 1 (mean) or 2 (max), not {}", mode);
}

// Writes the bag of each place to `numbers`, and returns that.
Tensor number_bags(const Tensor& offsets, const Tensor& numbers);

}  // namespace tenon
