// What sampling by a grid and its gradients have in common.
#pragma once

#include <tenon/promotion.h>

#include "cubic.h"
#include "window.h"

namespace tenon::grid_sampling {

enum Interpolation : uint8_t { kBilinear, kNearest, kBicubic };
enum Padding : uint8_t { kZeros, kBorder, kReflection };

inline int tap_count(int64_t interpolation) { return std::array{2, 1, 4}[interpolation]; }

// Where one coordinate of the grid falls along an axis. The options are Sampling's.
class GridAxis {
 public:
  GridAxis(Trace& t, const Expr& coordinate, const Expr& size)
      : t_(t), size_(cast(size, coordinate.type())), last_(cast(size - 1, coordinate.type())) {
    // The index of the last element may have been rounded up.
    last_ = where(cast(last_, DType::Int64) < size, last_, bitcast(bitcast(last_) - 1));
    slope_ = (aligns_corners() ? size_ - 1 : size_) / 2;
    place_ = fma(coordinate + 1, slope_, aligns_corners() ? 0 : -0.5);
    if (t.option(0) != kBicubic) place_ = padded(place_, slope_);
    first_ = t.option(0) == kNearest ? round(place_) : floor(place_);
    if (t.option(0) == kBicubic) first_ = first_ - 1;
  }

  // The index of a tap's element, and whether there is one. If not, the index may be anything.
  std::pair<Expr, Expr> element(const Expr& tap) const {
    Expr unused = 1;
    const Expr whole = t_.option(0) == kBicubic ? padded(first_ + tap, unused) : first_ + tap;
    return {cast(whole, DType::Int64), whole >= 0 && whole <= last_};
  }

  Expr weight(const Expr& tap) const { return series(tap)[0]; }

  // The tap's weight, as a polynomial in a change of the coordinate.
  Exprs series(const Expr& tap) const {
    if (t_.option(0) == kNearest) return {1};
    const Expr is_after = tap >= tap_count(t_.option(0)) / 2;
    const Expr distance = abs(place_ - first_ - tap);
    const Expr is_near =
        tap.is_literal() ? Expr(tap.literal().integer() % 3 != 0) : tap == 1 || tap == 2;
    Exprs terms =
        t_.option(0) == kBicubic ? cubic_series(distance, is_near) : Exprs{1 - distance, -1};
    Expr power = 1;
    for (Expr& term : terms) {
      term = term * power;
      power = power * where(is_after, -slope_, slope_);
    }
    return terms;
  }

 private:
  bool aligns_corners() const { return t_.option(2) != 0; }

  // The place in the image that the padding repeats. At an edge, it has no slope.
  Expr padded(Expr place, Expr& slope) const {
    if (t_.option(1) == kZeros) return place;
    if (t_.option(1) == kReflection) {
      const double margin = aligns_corners() ? 0 : 0.5;
      const Expr span = size_ - 1 + 2 * margin;
      // From the nearest copy of the first edge.
      const Expr phase = fma(round((place + margin) * (0.5 / span)), -2 * span, place + margin);
      slope = where(phase < 0, -slope, slope);
      place = abs(phase) - margin;
    }
    slope = where(place > 0 && place < size_ - 1, slope, 0);
    return where(place > 0, minimum(place, size_ - 1), 0);  // NaN goes to 0, too.
  }

  Trace& t_;
  Expr size_, last_, place_, slope_, first_;
};

struct Sampling {
  Sampling(const Tensor& input, const Tensor& grid, int64_t rank, int64_t interpolation,
           int64_t padding, bool align_corners)
      : options{interpolation, padding, align_corners ? 1 : 0} {
    require_dtype(input.dtype(), kFloats);
    require<TypeError>(grid.dtype() == input.dtype(), "dtypes differ: input is {}, grid is {}",
                       input, grid);
    require(input.dim() == rank + 2 && grid.dim() == rank + 2 && grid.size(0) == input.size(0) &&
                grid.size(-1) == rank,
            "input must be [batch, channels, ...] and grid [batch, ..., {0}], over {0} axes, but "
            "they are {1} and {2}",
            rank, input, grid);
    require(element_count(input.sizes().last(rank)) > 0, "the images of {} are empty", input);
    require(interpolation >= kBilinear && interpolation <= (rank == 2 ? kBicubic : kNearest) &&
                padding >= kZeros && padding <= kReflection,
            "interpolation_mode must be 0, 1 or, for images, 2, and padding_mode 0, 1 or 2, but "
            "they are {} and {}",
            interpolation, padding);
    sizes = with_last_sizes(input, grid.sizes().from(1).first(rank));
  }

  Launch& add_to(Launch& launch) const {
    return launch.option(options[0]).option(options[1]).option(options[2]).option(rank());
  }

  int64_t rank() const { return sizes.ssize() - 2; }
  // How many elements one place reads from each image.
  int64_t taps() const { return 1 << (tap_count(options[0]) / 2 * rank()); }

  std::array<int64_t, 3> options;
  Shape sizes;
};

void launch_sampling(const Sampling& sampling, const Tensor& result, const Tensor& input,
                     const Tensor& grid);
Tensor input_gradient(const Sampling& sampling, Tensor grad_output, const Tensor& input,
                      const Tensor& grid);
Tensor grid_gradient(const Sampling& sampling, const Tensor& grad_output, const Tensor& input,
                     const Tensor& grid);

// Of the input, if it is wanted, and of the grid.
using Gradients = std::tuple<Tensor, Tensor>;

// Slower than those two, but autograd can follow it.
Gradients differentiable_gradients(const Sampling& sampling, const Tensor& grad_output,
                                   const Tensor& input, const Tensor& grid, bool wants_input);

}  // namespace tenon::grid_sampling
