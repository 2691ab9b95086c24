#include "panels/image.hpp"

#include <algorithm>
#include <cstring>
#include <tenon/plugin/parallel.hpp>

#include "drivers/transpose.hpp"
#include "engine/tile.hpp"

namespace tenon::cpu::panels {
namespace {

// From one value for each spatial axis.
Axes spatial_axes(const int64_t* values, size_t count, int64_t others) {
  Axes axes{others, others, others, others, others};
  std::copy_n(values, count, axes.begin() + static_cast<ptrdiff_t>(kChannels - count));
  return axes;
}

Axes channels_last(const int64_t* values, size_t rank, int64_t missing) {
  Axes axes = spatial_axes(values + 2, rank - 2, missing);
  axes[kBatch] = values[0];
  axes[kChannels] = values[1];
  return axes;
}

Axes dense_strides(const Axes& sizes) {
  Axes strides{};
  strides[kChannels] = 1;
  for (size_t axis = kChannels; axis-- > 0;) strides[axis] = strides[axis + 1] * sizes[axis + 1];
  return strides;
}

}  // namespace

Image::Image(const tenon_layout& layout)
    : sizes(channels_last(layout.sizes, layout.rank, 1)),
      strides(channels_last(layout.strides, layout.rank, 0)) {}

Geometry::Geometry(const tenon_problem& problem)
    : input(problem.layouts[0]),
      weights(problem.layouts[1]),
      places(Image(problem.layouts[problem.layout_count - 1]).sizes),
      stride(spatial_axes(problem.stride, problem.layouts[0].rank - 2, 1)),
      padding(spatial_axes(problem.padding, problem.layouts[0].rank - 2, 0)),
      dilation(spatial_axes(problem.dilation, problem.layouts[0].rank - 2, 1)) {}

// The left factor is given dense strides, which keeps the places in order.
plugin::MatmulShape product_shape(const tenon_problem& problem, int64_t depth) {
  std::vector<Image> images(problem.layouts, problem.layouts + problem.layout_count);
  images[0].sizes = images[1].sizes = images.back().sizes;
  images[0].sizes[kChannels] = images[1].sizes[kWidth] = depth;
  images[0].strides = dense_strides(images[0].sizes);
  images[1].strides = {};
  std::vector<tenon_layout> layouts(images.size());
  std::ranges::transform(images, layouts.begin(), [](const Image& image) {
    return tenon_layout{TENON_FLOAT32, kChannels + 1, image.sizes.data(), image.strides.data()};
  });
  return plugin::MatmulShape(
      {.layout_count = static_cast<uint32_t>(layouts.size()), .layouts = layouts.data()});
}

Source::Source(tenon_dtype dtype, const Image& input, const Axes& padding, bool copies)
    : size_(element_size(dtype)),
      input_(input),
      padding_(padding),
      padded_(input.sizes),
      copies_(copies) {
  for (size_t axis = kDepth; axis <= kWidth; ++axis) padded_[axis] += 2 * padding[axis];
  strides_ = copies ? dense_strides(padded_) : input.strides;
}

void Source::copy_line(const std::byte* from, std::byte* to) const {
  const auto& [sizes, strides] = input_;
  const int64_t place_bytes = sizes[kChannels] * size_;
  if (input_.has_dense_lines()) {
    std::memcpy(to, from, sizes[kWidth] * place_bytes);
  } else if (input_.is_contiguous(kChannels, 1)) {
    for (int64_t x = 0; x < sizes[kWidth]; ++x) {
      std::memcpy(to + x * place_bytes, from + x * strides[kWidth] * size_, place_bytes);
    }
  } else {
    transpose(size_, to, place_bytes, from, strides[kChannels] * size_, sizes[kWidth],
              sizes[kChannels]);
  }
}

const std::byte* Source::read(const tenon_launch& launch, void* scratch) const {
  constexpr int64_t kBytesPerThread = 1 << 16;
  const std::byte* image = start_of(launch.operands[0]);
  if (!copies_) return image;
  auto* copy = static_cast<std::byte*>(scratch);
  const int64_t margin = padding_[kWidth] * padded_[kChannels] * size_;
  const int64_t line_bytes = padded_[kWidth] * padded_[kChannels] * size_;
  const auto copy_lines = [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t y = line % padded_[kHeight] - padding_[kHeight];
      const int64_t z = line / padded_[kHeight] % padded_[kDepth] - padding_[kDepth];
      const int64_t sample = line / padded_[kHeight] / padded_[kDepth];
      std::byte* to = copy + line * line_bytes;
      if (y < 0 || y >= input_.sizes[kHeight] || z < 0 || z >= input_.sizes[kDepth]) {
        std::memset(to, 0, line_bytes);
        continue;
      }
      const Axes& strides = input_.strides;
      std::memset(to, 0, margin);
      copy_line(
          image + (sample * strides[kBatch] + z * strides[kDepth] + y * strides[kHeight]) * size_,
          to + margin);
      std::memset(to + line_bytes - margin, 0, margin);
    }
  };
  plugin::parallel_for(launch.threads, padded_[kBatch] * padded_[kDepth] * padded_[kHeight],
                       kBytesPerThread / line_bytes, copy_lines);
  return copy;
}

}  // namespace tenon::cpu::panels
