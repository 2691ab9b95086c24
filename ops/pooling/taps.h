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

class Taps {
 public:
  // For images of this dtype. Those of uint8 are resampled in fixed point, as PyTorch's are.
  Taps(const Resampling& resampling, DType dtype, Device device);

  // From the new axis back to the old, for floats.
  Taps transposed() const;
  void apply(const Tensor& result, const Tensor& images, int64_t axis) const;

 private:
  void allocate(int64_t rows, int64_t width, DType dtype, Device device);
  void use_fixed_point();

  Resampling resampling_;
  // For each row of the matrix, the start and length of its run.
  Tensor firsts_, counts_;
  Tensor weights_;        // [the longest run, rows]
  Tensor fraction_bits_;  // Of weights in fixed point.
};

}  // namespace tenon
