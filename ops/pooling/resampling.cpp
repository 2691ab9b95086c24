#include "resampling.h"

#include <algorithm>
#include <memory>

#include "lanes.h"
#include "window.h"

namespace tenon {
namespace {

// Making taps can cost more than applying them, so each thread keeps the latest small ones. That
// is only on the host, where they belong to no stream and keep no plugin loaded.
class RecentTaps {
 public:
  std::shared_ptr<const Taps> get(const Resampling& resampling, bool backwards, const Tensor& like,
                                  int64_t later_axes) {
    const bool may_keep = is_eager_host(like.device());
    const Key key{resampling, backwards, like.dtype(), later_axes};
    for (const auto& [known, taps] : entries_) {
      if (may_keep && taps && known == key) return taps;
    }
    auto taps = std::make_shared<const Taps>(resampling, backwards, like, later_axes);
    if (may_keep && taps->table_bytes() <= kLargestTable) {
      entries_[made_++ % entries_.size()] = {key, taps};
    }
    return taps;
  }

 private:
  using Key = std::tuple<Resampling, bool, DType, int64_t>;
  static constexpr int64_t kLargestTable = 1 << 16;

  std::array<std::pair<Key, std::shared_ptr<const Taps>>, 16> entries_{};
  size_t made_ = 0;
};

// Lanes along the last axis have to gather each tap. Where there are many, it is cheaper to
// transpose the images there and back.
bool is_better_transposed(const Tensor& images, int64_t to, int64_t width) {
  if (images.size(-2) < 4 * kFewLanes || images.stride(-1) > kFewLanes) return false;
  const int64_t moved = (images.size(-1) + to) * (images.dtype() == DType::UInt8 ? 1 : 4);
  return moved / to < 2 * width;
}

// Writes `next` from images that differ from it along one axis.
void resample_axis(const Tensor& next, const Tensor& images, const Taps& taps, int64_t axis,
                   size_t rank) {
  if (!is_eager_host(next.device()) || next.numel() < kFewElements || axis != next.dim() - 1 ||
      !is_better_transposed(images, next.size(-1), taps.width())) {
    return write_along(images, next, [&](const Tensor& target) { taps.apply(target, images); });
  }
  Shape order = axes_by_stride(image_strides(images, images.sizes(), rank));
  order.erase(std::ranges::find(order, axis - 1) - order.begin());
  order.push_back(axis - 1);
  const Tensor source = with_strides(images, strides_in_order(images.sizes(), order));
  write_with_strides(next, strides_in_order(next.sizes(), order),
                     [&](const Tensor& target) { taps.apply(target, source); });
}

}  // namespace

// The last axis costs most, so it is taken when the images are smallest. For bytes the order
// decides the rounding, and it is always first.
void resample_in_turn(const Tensor& result, Tensor images, const Resamplings& axes,
                      bool backwards) {
  if (result.numel() == 0) return;
  const DType dtype = result.dtype();
  const bool last_first = dtype == DType::UInt8 || result.numel() > images.numel();
  const int64_t first_axis = result.dim() - axes.ssize();
  Shape order;
  for (int64_t n = 0; n < axes.ssize(); ++n) {
    const bool stays = axes[n].from == axes[n].to && (axes[n].step == 1 || dtype == DType::UInt8);
    if (!stays) order.insert(last_first ? 0 : order.size(), first_axis + n);
  }
  if (order.empty()) launch_copy(result, images);
  for (const int64_t axis : order) {
    Shape sizes(images.sizes());
    sizes[axis] = result.size(axis);
    Tensor next = axis == order.back()
                      ? result
                      : Tensor::allocate(sizes, image_strides(images, sizes, axes.size()),
                                         is_half(dtype) ? DType::Float32 : dtype, result.device());
    const auto taps = per_thread<RecentTaps>().get(axes[axis - first_axis], backwards, result,
                                                   result.dim() - 1 - axis);
    resample_axis(next, images, *taps, axis, axes.size());
    images = std::move(next);
  }
}

}  // namespace tenon
