// Arranging images so that the host's vector lanes run along memory, and needn't gather.
#pragma once

#include <tenon/launch.h>
#include <tenon/thread_state.h>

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

// Calls `write` with a tensor of these strides, whose elements end up in the result.
template <class Write>
void write_with_strides(const Tensor& result, Ints strides, const Write& write) {
  if (same_strides(result.sizes(), result.strides(), strides)) return write(result);
  const Tensor staged = Tensor::allocate(result.sizes(), strides, result.dtype(), result.device());
  write(staged);
  launch_copy(result, staged);
}

// The same for a result that is resampled from the source. If they are contiguous along different
// axes, writing in the source's order and then transposing is cheaper than gathering.
template <class Write>
void write_along(const Tensor& source, const Tensor& result, const Write& write) {
  if (is_eager_host(result.device()) && result.numel() >= kFewElements) {
    const Shape order = axes_by_stride(source.strides());
    const int64_t inner = order.back();
    if (source.stride(inner) == 1 && result.stride(inner) != 1 &&
        result.size(inner) >= 2 * kFewLanes) {
      return write_with_strides(result, strides_in_order(result.sizes(), order), write);
    }
  }
  write(result);
}

}  // namespace tenon
