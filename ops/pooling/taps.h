// Resampling along one axis, as a sparse matrix: each new element is a weighted sum of a run of old
// ones. Several axes are resampled in turn, and the gradient uses the transposed matrix.
#pragma once

#include <tenon/launch.h>

namespace tenon {

// kNearest goes by an element's leading edge, and kNearestExact by its centre. The smooth filters
// antialias: they are stretched as much as the image shrinks.
enum Filter : uint8_t {
  kNearest,
  kNearestExact,
  kAverage,  // Adaptive average pooling.
  kLinear,
  kCubic,
  kSmoothLinear,
  kSmoothCubic,
  kSmoothLanczos
};

struct Resampling {
  Filter filter;
  bool align_corners;
  int64_t from;
  int64_t to;
  double step;  // How far along the old axis one step along the new one goes.
};

// The old element that a nearest filter takes. As in PyTorch, the step is a float32.
Expr nearest_index(int64_t filter, const Expr& coordinate, const Expr& step, const Expr& size);

// One for each of the last axes.
using Resamplings = SmallVector<Resampling, 3>;

// Writes the resampled images or, going backwards, their gradient. The result is contiguous or
// channels-last. Bytes are resampled in fixed point, as PyTorch's are.
void resample_in_turn(const Tensor& result, Tensor images, const Resamplings& axes, bool backwards);

}  // namespace tenon
