// Packed sequences: the rows of step 0, then those of step 1, and so on, with the longest sequence
// first in each.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

// Reads and checks how many of the data's rows belong to each step.
std::vector<int64_t> read_batch_sizes(const Tensor& batch_sizes, const Tensor& data);

}  // namespace tenon
