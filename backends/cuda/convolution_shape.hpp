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
  int64_t count = 1;
  bool is_as_given = true;  // Otherwise the operand has to be copied to or from it.
};

struct DenseConvolution {
  bool is_channels_last;
  std::array<DenseArray, 3> operands;
  std::vector<int64_t> stride, padding, dilation;
};

// For a convolution or either gradient, in whichever format leaves the least to copy. Empty if a
// number is too large, or the result's size doesn't follow from the input's.
std::optional<DenseConvolution> as_dense_convolution(const tenon_problem& problem);

}  // namespace tenon::cuda
