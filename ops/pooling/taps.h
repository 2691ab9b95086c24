// Resampling along one axis, as a sparse matrix: each new element is a weighted sum of a run of old
// ones. The gradient uses the transposed matrix.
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

  bool operator==(const Resampling&) const = default;
};

// The old element that a nearest filter takes. As in PyTorch, the step is a float32.
Expr nearest_index(int64_t filter, const Expr& coordinate, const Expr& step, const Expr& size);

class Taps {
 public:
  // For the axis that has `later_axes` after it in images of `like`'s dtype and device. Going
  // backwards, from the new axis to the old, is for floats.
  Taps(const Resampling& resampling, bool backwards, const Tensor& like, int64_t later_axes);

  // No run is longer.
  int64_t width() const { return width_; }
  // Of the largest table.
  int64_t table_bytes() const { return firsts_.storage()->bytes(); }
  void apply(const Tensor& result, const Tensor& images) const;

 private:
  void allocate(int64_t rows, DType dtype, Device device);
  void fill(const Resampling& resampling);
  void use_fixed_point();
  void transpose(const Resampling& resampling);

  int64_t later_axes_;
  bool is_weighted_;
  bool divides_;  // By the run's length.
  int64_t width_;
  Tensor weights_;  // [width, the matrix's rows]; undefined if all are 1.
  Tensor firsts_, counts_;
  Tensor fraction_bits_;  // Of weights in fixed point.
};

}  // namespace tenon
