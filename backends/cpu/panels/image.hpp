// A convolution's operands, and the channels-last copy of its input.
#pragma once

#include <array>
#include <tenon/plugin/matmul_shape.hpp>

#include "panels/kernels.hpp"

namespace tenon::cpu::panels {

// Every operand is seen as [batch, depth, height, width, channels].
using Axes = std::array<int64_t, 5>;
enum : uint8_t { kBatch, kDepth, kHeight, kWidth, kChannels };

struct Image {
  explicit Image(const tenon_layout& layout);

  bool is_contiguous(size_t axis, int64_t stride) const {
    return sizes[axis] == 1 || strides[axis] == stride;
  }
  bool has_dense_lines() const {
    return is_contiguous(kChannels, 1) && is_contiguous(kWidth, sizes[kChannels]);
  }

  Axes sizes, strides;
};

struct Geometry {
  explicit Geometry(const tenon_problem& problem);

  Image input, weights;
  Axes places;  // The result's sizes.
  Axes stride, padding, dilation;
};

// As a matmul of the same operands, whose rows are the result's places in order.
plugin::MatmulShape product_shape(const tenon_problem& problem, int64_t depth);

// Calls `visit(offset)` for each place in a window, in order.
template <class Visit>
void each_tap(const Axes& window, const Axes& steps, const Visit& visit) {
  for (int64_t z = 0; z < window[kDepth]; ++z) {
    for (int64_t y = 0; y < window[kHeight]; ++y) {
      for (int64_t x = 0; x < window[kWidth]; ++x) {
        visit(z * steps[kDepth] + y * steps[kHeight] + x * steps[kWidth]);
      }
    }
  }
}

// The input as a kernel reads it: where it is, or else a dense channels-last copy in scratch.
class Source {
 public:
  static bool takes(const Image& input) {
    return input.is_contiguous(kChannels, 1) || input.is_contiguous(kWidth, 1);
  }
  // For a kernel that reads a place at a time, and supplies the padding itself.
  static Source of_places(tenon_dtype dtype, const Image& input) {
    return {dtype, input, {}, !input.is_contiguous(kChannels, 1)};
  }
  // For one that reads along lines, which have the padding in them.
  static Source of_lines(tenon_dtype dtype, const Image& input, const Axes& padding) {
    return {dtype, input, padding, padding != Axes{} || !input.has_dense_lines()};
  }

  const Axes& strides() const { return strides_; }
  size_t scratch_bytes() const { return copies_ ? padded_[kBatch] * strides_[kBatch] * size_ : 0; }
  const std::byte* read(const tenon_launch& launch, void* scratch) const;

 private:
  Source(tenon_dtype dtype, const Image& input, const Axes& padding, bool copies);

  void copy_line(const std::byte* from, std::byte* to) const;

  int64_t size_;  // Of an element.
  Image input_;
  Axes padding_, padded_, strides_;
  bool copies_;
};

}  // namespace tenon::cpu::panels
