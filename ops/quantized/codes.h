// What a quantized tensor is made of. Its own dtype is that of its codes.
#pragma once

#include <tenon/results.h>
#include <tenon/tensor_layout.h>

namespace tenon::quantized {

// Code k stands for (k - zero_point) * scale.
struct Grid {
  bool is_per_channel() const { return scales.defined(); }

  double scale = 1;
  int64_t zero_point = 0;
  // With these, each place along the axis has its own. They are float64 and int64, or both float32.
  Tensor scales{};
  Tensor zero_points{};
  int64_t axis = 0;
};

struct Parts {
  Tensor codes;
  Grid grid;
};

// The lowest and the highest code. An error unless it is uint8, int8 or int32.
std::pair<int64_t, int64_t> code_range(DType dtype);
// It copies the two tensors.
Grid per_channel(const Tensor& scales, const Tensor& zero_points, int64_t axis, Device device);
// The finest grid that has 0, and covers the values with codes in this range.
Grid covering(const Tensor& values, std::pair<int64_t, int64_t> codes);

// It shares the codes' memory.
Tensor wrap(const Tensor& codes, const Grid& grid);
// These are errors for a tensor of another kind.
Parts parts_of(const Tensor& tensor);
Parts uniform_parts_of(const Tensor& tensor);

// From float32, and back.
Tensor encode(const Tensor& values, const Grid& grid, DType dtype);
Tensor decode(const Parts& parts);

// The handler of the Quantized key.
void handle_call(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon::quantized
