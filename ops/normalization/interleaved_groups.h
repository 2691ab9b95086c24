// Group norm on channels-last images. There a group's elements lie in short runs, so each pass over
// the image takes the channels singly, and a small launch combines them into groups.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

struct InterleavedGroups {
  const Tensor& input;
  int64_t groups;
  // These are [batch, groups], and [channels]. The forward pass writes the first two, if defined.
  const Tensor& mean;
  const Tensor& scale;
  const Tensor& weight;

  bool is_faster() const;
  void normalize(const Tensor& bias, double eps, const Tensor& result) const;
  // Any of the last three may be undefined.
  void write_gradients(const Tensor& grad, const Tensor& to_input, const Tensor& to_weight,
                       const Tensor& to_bias) const;

 private:
  // Uninitialised: [batch, channels, 1, ...], in the compute type.
  Tensor per_channel() const;
  // [batch, groups, channels in each], and such a view of a tensor from `per_channel`.
  Shape grouped_sizes() const;
  Tensor grouped(const Tensor& values) const;
  double places() const;
};

}  // namespace tenon
