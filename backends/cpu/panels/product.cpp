#include "panels/product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "drivers/transpose.hpp"

namespace tenon::cpu::panels {
namespace {

constexpr int64_t kStretchWords = 384;

// Up to here, copying a panel costs more than reading it where it is.
constexpr int64_t kFewRows = 2 * kRowsAtOnce;

}  // namespace

class Product::Worker {
 public:
  Worker(const Product& product, const tenon_launch& launch, const std::byte* left, float* scratch)
      : plan_(product),
        shape_(product.destination_.shape()),
        kernels_(product.packing_.kernels),
        launch_(launch),
        left_(left),
        scratch_(scratch),
        writer_(product.destination_, launch, scratch + product.sums_start_) {}

  void run(int64_t batch, Range rows, Range columns) {
    rows = {batch * plan_.rows_ + rows.begin, batch * plan_.rows_ + rows.end};
    right_ = start_of(launch_.operands[plan_.right_]) +
             shape_.batch_offset(plan_.right_, batch) * kWordBytes;
    const int64_t down = ceil_div(rows.size(), kTileRows);
    const int64_t across = streams() ? kernels_.width : kTileColumns;
    for (int64_t part = 0; part < down; ++part) {
      rows_ = rows.part(part, down, kRowsAtOnce);
      find_rows();
      for (int64_t left = columns.begin; left < columns.end; left = columns_.end) {
        columns_ = {left, std::min(columns.end, (left / across + 1) * across)};
        const bool wraps = columns_.end == columns.end;
        multiply_tile(!wraps ? columns_.end : part + 1 < down ? columns.begin : -1);
      }
    }
  }

 private:
  // With one group of rows, packed weights are read once and in order, which is best left to the
  // processor's own prefetcher.
  bool streams() const { return plan_.packed_ && plan_.rows_ <= kRowsAtOnce; }

  void find_rows() {
    const std::vector<LeftFactor::Axis>& axes = plan_.left_.rows;
    const LeftFactor::Axis& fastest = axes.back();
    for (int64_t row = 0; row < rows_.size();) {
      int64_t index = rows_.begin + row;
      const int64_t end = std::min(rows_.size(), row + fastest.size - index % fastest.size);
      int64_t offset = 0;
      for (auto axis = axes.rbegin(); axis != axes.rend(); index /= axis->size, ++axis) {
        offset += index % axis->size * axis->stride;
      }
      for (; row < end; ++row, offset += fastest.stride) offsets_[row] = offset;
    }
  }

  // The part of the right factor for one stretch, from this column to its panel's end.
  Block<const float> right_block(const Stretch& stretch, int64_t column) const {
    const Packing& packing = plan_.packing_;
    const auto* words = reinterpret_cast<const float*>(right_);
    const int64_t depth = stretch.segment_count * stretch.words;
    const int64_t width = packing.panel_end(column) - column;
    if (plan_.packed_) {
      return {words + packing.place(stretch.start, column), depth, width, packing.step(column), 1};
    }
    const int64_t down = shape_.k.strides[plan_.right_];
    const int64_t along = shape_.n.strides[plan_.right_];
    return {words + stretch.start * down + column * along, depth, width, down, along};
  }

  Upcoming upcoming(const Stretch& stretch, int64_t column) const {
    if (column < 0 || streams()) return {};
    Block<const float> block = right_block(stretch, column);
    if (block.column_stride != 1) block = block.transposed();
    if (block.column_stride != 1) return {};
    const auto* start = reinterpret_cast<const std::byte*>(block.data);
    const int64_t skew = address_of(start) % kLineBytes;
    return {start, block.rows, block.columns * kWordBytes + skew, block.row_stride * kWordBytes};
  }

  // A strip with its left factor. One whose columns are far apart is transposed into scratch.
  Strip strip_for(const Stretch& stretch) {
    const LeftFactor& left = plan_.left_;
    Strip strip{
        .a = left_ + stretch.offset * left.step,
        .rows = std::span(offsets_).first(rows_.size()),
        .segments = std::span(left.segments).subspan(stretch.first_segment, stretch.segment_count),
        .segment_words = stretch.words,
        .a_step = left.step,
        .accumulate = stretch.start > 0};
    if (!plan_.transposes_left_) return strip;
    auto* copy = reinterpret_cast<std::byte*>(scratch_ + plan_.left_start_);
    const int64_t step = stretch.words * kWordBytes;
    transpose(kWordBytes, copy, step, strip.a + offsets_[0], left.step, rows_.size(),
              stretch.words);
    for (int64_t row = 0; row < rows_.size(); ++row) copy_offsets_[row] = row * step;
    strip.a = copy;
    strip.rows = std::span(copy_offsets_).first(rows_.size());
    strip.a_step = kWordBytes;
    return strip;
  }

  void set_panel(Strip& strip, Block<const float> block) const {
    const bool is_whole = block.column_stride == 1 && strip.columns % kernels_.lanes == 0;
    if (plan_.packed_ ||
        (is_whole && (rows_.size() <= kFewRows || block.row_stride <= kernels_.width))) {
      strip.panel = block.data;
      strip.panel_step = block.row_stride;
      return;
    }
    strip.panel = scratch_;
    strip.panel_step = round_up(strip.columns, kernels_.lanes);
    block.columns = strip.columns;
    pack_panel(kernels_, TENON_FLOAT32, block.as<const void>(), scratch_, strip.panel_step);
  }

  // `next_tile` is the first column of the tile after this one, or -1.
  void multiply_tile(int64_t next_tile) {
    const Sums sums = writer_.open(rows_, columns_);
    const auto multiply =
        plan_.dtype_ == TENON_FLOAT32 ? kernels_.multiply : kernels_.multiply_pairs;
    const std::vector<Stretch>& stretches = plan_.stretches_;
    for (auto stretch = stretches.begin(); stretch != stretches.end(); ++stretch) {
      Strip strip = strip_for(*stretch);
      strip.c = {sums.start, sums.rows, stretch + 1 == stretches.end() ? sums.finish : nullptr};
      for (int64_t column = columns_.begin; column < columns_.end; column += strip.columns) {
        const int64_t end = std::min(columns_.end, plan_.packing_.panel_end(column));
        strip.columns = end - column;
        strip.first_column = column;
        strip.upcoming = end < columns_.end              ? upcoming(*stretch, end)
                         : stretch + 1 < stretches.end() ? upcoming(stretch[1], columns_.begin)
                                                         : upcoming(stretches[0], next_tile);
        set_panel(strip, right_block(*stretch, column));
        multiply(strip);
      }
    }
    writer_.close();
  }

  const Product& plan_;
  const plugin::MatmulShape& shape_;
  const Kernels& kernels_;
  const tenon_launch& launch_;
  const std::byte* left_;
  float* scratch_;
  Destination::Writer writer_;

  const std::byte* right_ = nullptr;
  Range rows_{}, columns_{};
  std::array<int64_t, kTileRows> offsets_, copy_offsets_;
};

bool Product::takes(tenon_dtype dtype, const LeftFactor& left) {
  return dtype == TENON_FLOAT32 ||
         (dtype == TENON_BFLOAT16 && kernels().multiply_pairs != nullptr && left.step == 1 &&
          left.segment_length % 2 == 0);
}

Product::Product(const tenon_problem& problem, const plugin::MatmulShape& shape, LeftFactor left,
                 size_t right, bool packed)
    : destination_(problem, shape),
      left_(std::move(left)),
      dtype_(problem.layouts[0].dtype),
      right_(right),
      packed_(packed),
      packing_{kernels(), shape.k.size * element_size(dtype_) / kWordBytes, shape.n.size},
      transposes_left_(left_.segments.size() == 1 && left_.rows.back().size == shape.m.size &&
                       left_.rows.back().stride == 1 && left_.step > packing_.kernels.width &&
                       shape.n.size > packing_.kernels.width),
      rows_(shape.m.size * (packed && !transposes_left_ ? shape.batch_count() : 1)),
      shares_(shape.batch_count() * shape.m.size / rows_, rows_, shape.n.size, shape.k.size,
              problem.threads) {
  const int64_t size = element_size(dtype_);
  for (LeftFactor::Axis& axis : left_.rows) axis.stride *= size;
  for (int64_t& start : left_.segments) start *= size;
  left_.segment_length = left_.segment_length * size / kWordBytes;
  left_.step *= kWordBytes;
  cut_depth();
  lay_out_scratch();
}

void Product::cut_depth() {
  const int64_t length = left_.segment_length;
  const int64_t segments = std::ssize(left_.segments);
  const int64_t together = std::max<int64_t>(kStretchWords / length, 1);
  const int64_t parts = ceil_div(length, kStretchWords);
  for (int64_t first = 0; first < segments; first += together) {
    for (int64_t index = 0; index < parts; ++index) {
      const Range part = Range{0, length}.part(index, parts, kLineBytes / kWordBytes);
      stretches_.push_back({first, std::min(together, segments - first), part.begin, part.size(),
                            first * length + part.begin});
    }
  }
}

void Product::lay_out_scratch() {
  const int64_t rows = std::min(kTileRows, rows_);
  const int64_t columns =
      round_up(std::min(kTileColumns, packing_.columns), packing_.kernels.lanes);
  const int64_t depth = std::min(kStretchWords, packing_.depth);
  const auto reserve = [&](bool needed, int64_t words) {
    return std::exchange(worker_words_, worker_words_ + (needed ? round_up(words, kPack) : 0));
  };
  reserve(!packed_, depth * std::min(columns, packing_.kernels.width));
  left_start_ = reserve(transposes_left_, rows * depth);
  sums_start_ = reserve(true, destination_.scratch_words());
}

void Product::ask_for_packing(tenon_plan& plan, uint64_t format) const {
  plan.packed_bytes = packing_.size() * kWordBytes;
  plan.packed_format = format << 8 | static_cast<uint64_t>(packing_.kernels.width);
}

void Product::run(const tenon_launch& launch, const std::byte* left, void* scratch) const {
  shares_.run(launch.threads, packing_.kernels.lanes, [&](int64_t number) {
    return Worker(*this, launch, left, static_cast<float*>(scratch) + number * worker_words_);
  });
}

}  // namespace tenon::cpu::panels
