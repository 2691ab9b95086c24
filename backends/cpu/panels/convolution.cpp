// A convolution as a product whose rows are the result's places. A row is read from a channels-last
// image, in a segment for each line of the window. An image that needs padding, or has another
// layout, is first copied to scratch.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/parallel.hpp>
#include <utility>

#include "drivers/transpose.hpp"
#include "panels/epilogue.hpp"
#include "panels/primitives.hpp"
#include "panels/product.hpp"

namespace tenon::cpu::panels {
namespace {

// Every operand is seen as [batch, depth, height, width, channels].
using Axes = std::array<int64_t, 5>;
enum : uint8_t { kBatch, kDepth, kHeight, kWidth, kChannels };

constexpr int64_t kLeastFilters = 8;  // Fewer leave most lanes idle.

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

struct Image {
  explicit Image(const tenon_layout& layout)
      : sizes(channels_last(layout.sizes, layout.rank, 1)),
        strides(channels_last(layout.strides, layout.rank, 0)) {}

  bool is_contiguous(size_t axis, int64_t stride) const {
    return sizes[axis] == 1 || strides[axis] == stride;
  }
  bool has_dense_lines() const {
    return is_contiguous(kChannels, 1) && is_contiguous(kWidth, sizes[kChannels]);
  }

  Axes sizes, strides;
};

// As a matmul of the same operands. The left factor is given dense strides, which keeps the
// result's places in order.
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

class Convolution {
 public:
  explicit Convolution(const tenon_problem& problem)
      : dtype_(problem.layouts[0].dtype),
        input_(problem.layouts[0]),
        weights_(problem.layouts[1]),
        padding_(spatial_axes(problem.padding, problem.layouts[0].rank - 2, 0)),
        padded_(input_.sizes),
        copies_(padding_ != Axes{} || !input_.has_dense_lines()) {
    for (size_t axis = kDepth; axis <= kWidth; ++axis) padded_[axis] += 2 * padding_[axis];
  }

  // False to decline.
  bool prepare(const tenon_problem& problem, tenon_plan& plan) {
    const int64_t channels = input_.sizes[kChannels];
    const bool can_copy = input_.is_contiguous(kChannels, 1) || input_.is_contiguous(kWidth, 1);
    LeftFactor left = left_factor(problem);
    if (!can_copy || !Product::takes(dtype_, left) ||
        (dtype_ != TENON_FLOAT32 && channels % 2 != 0)) {
      return false;
    }
    const int64_t depth = left.segment_length * std::ssize(left.segments);
    product_.emplace(problem, product_shape(problem, depth), std::move(left), 1, true);
    product_->ask_for_packing(plan, TENON_CONVOLUTION);
    const int64_t copied = copies_ ? padded_[kBatch] * dense_strides(padded_)[kBatch] : 0;
    plan.scratch_bytes = product_->scratch_bytes() + copied * element_size(dtype_);
    return true;
  }

  void run(const tenon_launch& launch) const {
    const std::byte* image = start_of(launch.operands[0]);
    if (copies_) {
      std::byte* copy = static_cast<std::byte*>(launch.scratch) + product_->scratch_bytes();
      copy_padded(image, copy, launch.threads);
      image = copy;
    }
    product_->run(launch, image, launch.scratch);
  }

  void pack(const tenon_launch& launch) const {
    const auto& [sizes, strides] = weights_;
    const int64_t size = element_size(dtype_);
    int64_t row = 0;
    each_tap(sizes, strides, [&](int64_t offset) {
      const Block<const void> tap{start_of(launch.operands[0]) + offset * size, sizes[kChannels],
                                  sizes[kBatch], strides[kChannels], strides[kBatch]};
      pack_rows(product_->packing(), dtype_, tap, row,
                static_cast<float*>(launch.operands[1].buffer), launch.threads);
      row += tap.rows * size / kWordBytes;
    });
  }

 private:
  template <class Visit>
  static void each_tap(const Axes& window, const Axes& steps, const Visit& visit) {
    for (int64_t z = 0; z < window[kDepth]; ++z) {
      for (int64_t y = 0; y < window[kHeight]; ++y) {
        for (int64_t x = 0; x < window[kWidth]; ++x) {
          visit(z * steps[kDepth] + y * steps[kHeight] + x * steps[kWidth]);
        }
      }
    }
  }

  LeftFactor left_factor(const tenon_problem& problem) const {
    const size_t spatial = problem.layouts[0].rank - 2;
    const Axes stride = spatial_axes(problem.stride, spatial, 1);
    const Axes dilation = spatial_axes(problem.dilation, spatial, 1);
    const Axes places = Image(problem.layouts[problem.layout_count - 1]).sizes;
    Axes steps = copies_ ? dense_strides(padded_) : input_.strides;
    LeftFactor left{.segment_length = input_.sizes[kChannels], .step = 1};
    for (size_t axis = kBatch; axis <= kWidth; ++axis) {
      left.rows.push_back({places[axis], steps[axis] * stride[axis]});
      steps[axis] *= dilation[axis];
    }
    Axes window = weights_.sizes;
    if (dilation[kWidth] == 1) left.segment_length *= std::exchange(window[kWidth], 1);
    each_tap(window, steps, [&](int64_t offset) { left.segments.push_back(offset); });
    return left;
  }

  void copy_line(const std::byte* from, std::byte* to) const {
    const auto& [sizes, strides] = input_;
    const int64_t size = element_size(dtype_);
    const int64_t place_bytes = sizes[kChannels] * size;
    if (input_.has_dense_lines()) {
      std::memcpy(to, from, sizes[kWidth] * place_bytes);
    } else if (input_.is_contiguous(kChannels, 1)) {
      for (int64_t x = 0; x < sizes[kWidth]; ++x) {
        std::memcpy(to + x * place_bytes, from + x * strides[kWidth] * size, place_bytes);
      }
    } else {
      transpose(size, to, place_bytes, from, strides[kChannels] * size, sizes[kWidth],
                sizes[kChannels]);
    }
  }

  void copy_padded(const std::byte* image, std::byte* copy, int threads) const {
    constexpr int64_t kBytesPerThread = 1 << 16;
    const int64_t size = element_size(dtype_);
    const int64_t margin = padding_[kWidth] * padded_[kChannels] * size;
    const int64_t line_bytes = padded_[kWidth] * padded_[kChannels] * size;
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
            image + (sample * strides[kBatch] + z * strides[kDepth] + y * strides[kHeight]) * size,
            to + margin);
        std::memset(to + line_bytes - margin, 0, margin);
      }
    };
    plugin::parallel_for(threads, padded_[kBatch] * padded_[kDepth] * padded_[kHeight],
                         kBytesPerThread / line_bytes, copy_lines);
  }

  tenon_dtype dtype_;
  Image input_, weights_;
  Axes padding_, padded_;
  bool copies_;
  std::optional<Product> product_;
};

tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&]() -> tenon_status {
    if (problem->b_is_constant == 0 || problem->groups != 1 ||
        problem->layouts[1].sizes[0] < kLeastFilters) {
      return TENON_DECLINED;
    }
    auto plan = std::make_unique<Convolution>(*problem);
    if (!plan->prepare(*problem, *out)) return TENON_DECLINED;
    out->handle = plan.release();
    return TENON_OK;
  });
}

}  // namespace

constexpr tenon_primitive convolution_primitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = TENON_CONVOLUTION,
    .computes = computes_in_epilogue,
    .prepare = prepare,
    .run =
        [](void* plan, const tenon_launch* launch) {
          return plugin::guarded([&] { static_cast<const Convolution*>(plan)->run(*launch); });
        },
    .pack =
        [](void* plan, const tenon_launch* launch) {
          return plugin::guarded([&] { static_cast<const Convolution*>(plan)->pack(*launch); });
        },
    .release = [](void* plan) { delete static_cast<Convolution*>(plan); },
};

}  // namespace tenon::cpu::panels
