#include "panels/winograd.hpp"

#include <atomic>

namespace tenon::cpu::panels {
namespace {

constexpr int64_t kTaps = 9;
// With fewer, the transforms cost more than they save.
constexpr int64_t kLeastChannels = 32;
constexpr int64_t kLeastSquares = 9;

// The terms of a block's places and products, and of a stretch of the weights, share the
// second-level cache. Each block transforms the weights again, so it can't be short.
constexpr int64_t kBlockBytes = 640 << 10;
constexpr int64_t kLeastBlock = 11 * kRowsAtOnce;
constexpr int64_t kStretch = 64;

constexpr std::array<int64_t, 1> kOneSegment{};

}  // namespace

class Winograd::Worker {
 public:
  Worker(const Winograd& plan, const tenon_launch& launch, const float* image, float* scratch,
         std::atomic<bool>& finite)
      : plan_(plan),
        packing_(plan.packing_),
        image_(image),
        panels_(floats_of(launch.operands[1])),
        places_(scratch),
        weights_(places_ + kTerms * plan.places_step_),
        products_(weights_ + kTerms * plan.weights_step_),
        writer_(plan.destination_, launch, products_ + kTerms * plan.products_step_),
        finite_(finite) {}

  void run(int64_t /*batch*/, Range squares, Range filters) {
    const int64_t blocks = filters.size() > 0 ? ceil_div(squares.size(), plan_.block_) : 0;
    for (int64_t block = 0; block < blocks && finite_.load(std::memory_order_relaxed); ++block) {
      squares_ = squares.part(block, blocks, 1);
      transform_places();
      for (int64_t first = filters.begin; first < filters.end; first = columns_.end) {
        columns_ = {first, std::min(filters.end, packing_.panel_end(first))};
        const bool wraps = columns_.end == filters.end;
        multiply(!wraps ? columns_.end : block + 1 < blocks ? filters.begin : -1);
        write();
      }
    }
  }

 private:
  void transform_places() const {
    const Axes& sizes = plan_.geometry_.input.sizes;
    const Axes& padding = plan_.geometry_.padding;
    const Axes& steps = plan_.source_.strides();
    for (int64_t square = squares_.begin; square < squares_.end; ++square) {
      const int64_t line = square / plan_.across_;
      const float* sample = image_ + line / plan_.down_ * steps[kBatch];
      const int64_t top = line % plan_.down_ * 2 - padding[kHeight];
      const int64_t left = square % plan_.across_ * 2 - padding[kWidth];
      std::array<const float*, kTerms> places;
      for (int64_t i = 0; i < kTerms; ++i) {
        const int64_t y = top + i / 4;
        const int64_t x = left + i % 4;
        const bool inside = y >= 0 && y < sizes[kHeight] && x >= 0 && x < sizes[kWidth];
        places[i] = inside ? sample + y * steps[kHeight] + x * steps[kWidth] : plan_.zeros_.data();
      }
      plan_.kernels_.terms_of_places(places.data(), plan_.channels_,
                                     places_ + (square - squares_.begin) * plan_.channels_,
                                     plan_.places_step_);
    }
  }

  // The first tap's weights for a stretch of channels, from this column to its panel's end.
  Block<const float> weights_at(int64_t channel, int64_t column) const {
    return {panels_ + packing_.place(channel, column),
            std::min(kStretch, plan_.channels_ - channel), packing_.panel_end(column) - column,
            packing_.step(column), 1};
  }

  // Each term's product fetches a share of every tap of the next stretch.
  Upcoming upcoming(int64_t channel, int64_t column, int64_t term) const {
    if (column < 0) return {};
    const Block<const float> next = weights_at(channel, column);
    const int64_t row_bytes = next.row_stride * kWordBytes;
    const int64_t share = next.rows / kTerms * row_bytes;
    return {reinterpret_cast<const std::byte*>(next.data) + term * share, kTaps, share,
            plan_.channels_ * row_bytes};
  }

  // `next_column` is the first of the panel after this one, or -1.
  void multiply(int64_t next_column) const {
    for (int64_t channel = 0; channel < plan_.channels_; channel += kStretch) {
      Block<const float> weights = weights_at(channel, columns_.begin);
      weights.columns = columns_.size();
      plan_.kernels_.terms_of_weights(weights, plan_.channels_ * weights.row_stride, weights_,
                                      plan_.weights_step_);
      const int64_t next = channel + kStretch;
      for (int64_t term = 0; term < kTerms; ++term) {
        packing_.kernels.multiply(
            {.a = reinterpret_cast<const std::byte*>(places_ + term * plan_.places_step_ + channel),
             .rows = std::span(plan_.place_rows_).first(squares_.size()),
             .segments = kOneSegment,
             .segment_words = weights.rows,
             .a_step = kWordBytes,
             .panel = weights_ + term * plan_.weights_step_,
             .panel_step = weights.columns,
             .c = {products_ + term * plan_.products_step_, plan_.product_rows_.data()},
             .columns = weights.columns,
             .accumulate = channel > 0,
             .upcoming = next < plan_.channels_ ? upcoming(next, columns_.begin, term)
                                                : upcoming(0, next_column, term)});
      }
    }
  }

  // A run of squares along a line gives part of two of the result's lines.
  void write() {
    const Axes& places = plan_.geometry_.places;
    const int64_t width = packing_.kernels.width;
    for (int64_t square = squares_.begin; square < squares_.end;) {
      const int64_t line = square / plan_.across_;
      const int64_t count = std::min(squares_.end, (line + 1) * plan_.across_) - square;
      const int64_t top = line % plan_.down_ * 2;
      const int64_t left = square % plan_.across_ * 2;
      const int64_t length = std::min(2 * count, places[kWidth] - left);
      const Block<const float> products{products_ + (square - squares_.begin) * width, count,
                                        columns_.size(), width, 1};
      for (int64_t y = top; y < std::min(top + 2, places[kHeight]); ++y) {
        const int64_t row = (line / plan_.down_ * places[kHeight] + y) * places[kWidth] + left;
        const Sums sums = writer_.open({row, row + length}, columns_);
        if (!plan_.kernels_.places_of_terms(products, plan_.products_step_, y > top, length, sums,
                                            columns_.begin)) {
          finite_.store(false, std::memory_order_relaxed);
        }
        writer_.close();
      }
      square += count;
    }
  }

  const Winograd& plan_;
  const Packing& packing_;
  const float *image_, *panels_;
  float *places_, *weights_, *products_;  // Each as terms.
  Destination::Writer writer_;
  std::atomic<bool>& finite_;
  Range squares_{}, columns_{};
};

bool Winograd::takes(tenon_dtype dtype, const Geometry& geometry) {
  const auto& [input, weights, places, stride, padding, dilation] = geometry;
  constexpr Axes kOnes{1, 1, 1, 1, 1};
  const auto is_wide = [](int64_t count) { return count >= kLeastChannels && count % kPack == 0; };
  const int64_t squares = ceil_div(places[kHeight], 2) * ceil_div(places[kWidth], 2);
  return dtype == TENON_FLOAT32 && stride == kOnes && dilation == kOnes &&
         input.sizes[kDepth] == 1 && padding[kDepth] == 0 && weights.sizes[kHeight] == 3 &&
         weights.sizes[kWidth] == 3 && is_wide(input.sizes[kChannels]) &&
         is_wide(places[kChannels]) && squares >= kLeastSquares &&
         3 * kTerms * squares <= 2 * kTaps * places[kHeight] * places[kWidth];
}

Winograd::Winograd(const Geometry& geometry, int threads, const Packing& packing,
                   const Destination& destination)
    : packing_(packing),
      destination_(destination),
      geometry_(geometry),
      source_(Source::of_places(TENON_FLOAT32, geometry.input)),
      channels_(geometry.input.sizes[kChannels]),
      down_(ceil_div(geometry.places[kHeight], 2)),
      across_(ceil_div(geometry.places[kWidth], 2)),
      shares_(1, geometry.places[kBatch] * down_ * across_, packing.columns, kTerms * channels_,
              threads),
      zeros_(channels_) {
  const int64_t width = packing.kernels.width;
  const int64_t fitting = kBlockBytes / (kTerms * (channels_ + width) * kWordBytes);
  block_ = std::min(std::clamp(fitting, kLeastBlock, kTileRows / 2),
                    geometry.places[kBatch] * down_ * across_);
  // A line more than each needs, or the terms would all fall in the same sets of a cache.
  places_step_ = block_ * channels_ + kPack;
  weights_step_ = std::min(kStretch, channels_) * width + kPack;
  products_step_ = block_ * width + kPack;
  worker_words_ =
      kTerms * (places_step_ + weights_step_ + products_step_) + destination.scratch_words();
  for (int64_t square = 0; square < block_; ++square) {
    place_rows_.push_back(square * channels_ * kWordBytes);
    product_rows_.push_back(square * width);
  }
}

bool Winograd::run(const tenon_launch& launch) const {
  auto* scratch = static_cast<float*>(launch.scratch);
  const auto* image = reinterpret_cast<const float*>(
      source_.read(launch, scratch + shares_.workers() * worker_words_));
  std::atomic<bool> finite = true;
  shares_.run(launch.threads, kPack, [&](int64_t number) {
    return Worker(*this, launch, image, scratch + number * worker_words_, finite);
  });
  return finite;
}

}  // namespace tenon::cpu::panels
