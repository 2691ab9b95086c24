// Arranging images so that the host's vector lanes run along memory, and needn't gather.
#pragma once

#include <tenon/thread_state.h>

#include "views/axes.h"

namespace tenon {

// Whether launches run at once on the host. A recording chooses its own layouts.
inline bool is_eager_host(Device device) {
  return device.is_cpu() && this_thread.recorder == nullptr;
}

// An axis no longer than this leaves most lanes idle.
inline constexpr int64_t kFewLanes = 8;
// Below this many elements, another launch costs more than a better layout saves.
inline constexpr int64_t kFewElements = 2048;

// The tensor itself if it has these strides, and otherwise a copy that does.
inline Tensor with_strides(const Tensor& tensor, Ints strides) {
  if (same_strides(tensor.sizes(), tensor.strides(), strides)) return tensor;
  Tensor copy = Tensor::allocate(tensor.sizes(), strides, tensor.dtype(), tensor.device());
  launch_copy(copy, tensor);
  return copy;
}

// A scatter takes its axes in the order given, whatever their strides.
inline void move_to_end(ViewLayout& layout, int64_t axis) {
  layout.append(layout.sizes[axis], layout.strides[axis]);
  layout.erase(axis);
}

inline Tensor with_channels_at_end(const Tensor& images) {
  ViewLayout layout(images);
  move_to_end(layout, 1);
  return layout.of(images);
}

}  // namespace tenon
