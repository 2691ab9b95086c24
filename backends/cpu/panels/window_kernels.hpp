// The vector loops of the convolutions that aren't one product. They read an image through a
// pointer to each place's channels, and padding is a pointer to zeros.
#pragma once

#include "panels/kernels.hpp"
#include "panels/shares.hpp"

namespace tenon::cpu::panels {

inline constexpr int64_t kPlacesAtOnce = 8;

// Some consecutive places of a depthwise convolution. For tap `x` of each of the window's segments,
// place `i` reads `inputs[segment + i * stride + x]`.
struct DepthwiseLine {
  // A segment has one tap unless the stride is at most this. Each input is loaded once for several.
  static constexpr int64_t kMostSharingStride = 2;

  const float* const* inputs;  // With several taps, for a multiple of `kPlacesAtOnce` places.
  std::span<const int64_t> segments;
  int64_t taps, stride, places;
  const float* weights;  // A row of all the channels for each tap.
  int64_t weights_step;
  Range channels;  // At least `kPack` of them.
  Sums sums;
};

// Winograd's F(2x2, 3x3) gives a square of 2 by 2 places from 16 products, which are its *terms*.
// Each term has a matrix of its own, and those are `term_step` apart.
inline constexpr int64_t kTerms = 16;

// All counts of channels and columns are multiples of `kPack`.
struct WindowKernels {
  void (*depthwise)(const DepthwiseLine&);
  // From the 4 by 4 places around a square, to a row of each term.
  void (*terms_of_places)(const float* const* places, int64_t channels, float* terms,
                          int64_t term_step);
  // From a block of the first tap's weights, to a dense block of each term.
  void (*terms_of_weights)(const Block<const float>& first_tap, int64_t tap_step, float* terms,
                           int64_t term_step);
  // From a block of the first term's products, with a row for each square, to `count` places on
  // the squares' upper or lower line. False if one of those wasn't finite.
  bool (*places_of_terms)(const Block<const float>& first_term, int64_t term_step, bool lower,
                          int64_t count, const Sums& sums, int64_t first_column);
};

// For this processor.
const WindowKernels& window_kernels();

}  // namespace tenon::cpu::panels
