// A convolution as cuDNN takes it: dense arrays, two or three spatial axes, and 32-bit numbers.
#pragma once

#include <tenon/plugin/primitive.h>

#include <array>
#include <optional>
#include <vector>

namespace tenon::cuda {

// Whatever their order in memory, the axes are listed with channels second.
struct DenseArray {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

struct DenseConvolution {
  std::array<DenseArray, 3> operands;
  std::vector<int64_t> stride, padding, dilation;
};

// For a convolution or either gradient. Empty unless all three operands are dense, with their
// channels in the same place, and the result's size follows from the input's.
std::optional<DenseConvolution> as_dense_convolution(const tenon_problem& problem);

}  // namespace tenon::cuda
