#include "panels/product.hpp"

#include <algorithm>
#include <array>
#include <tenon/plugin/parallel.hpp>
#include <utility>

#include "drivers/space.hpp"
#include "drivers/transpose.hpp"
#include "panels/epilogue.hpp"

namespace tenon::cpu::panels {
namespace {

// A tile's sums, and one stretch of its rows, stay in the second-level cache together.
constexpr int64_t kTileRows = 40 * kRowsAtOnce;
constexpr int64_t kTileColumns = 256;
constexpr int64_t kStretchWords = 384;

// In multiply-adds.
constexpr int64_t kWorkPerThread = 1 << 18;  // Less doesn't repay waking a thread.
constexpr int64_t kWorkPerLoad = 16;         // What reading an element from memory is worth.

// Up to here, copying a panel costs more than reading it where it is.
constexpr int64_t kFewRows = 2 * kRowsAtOnce;

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  // Number `index` of `count` nearly equal parts, cut at multiples of `unit` from the start.
  Range part(int64_t index, int64_t count, int64_t unit) const {
    const int64_t units = ceil_div(size(), unit);
    const auto cut = [&](int64_t i) { return std::min(end, begin + units * i / count * unit); };
    return {cut(index), cut(index + 1)};
  }
};

}  // namespace

class Product::Worker {
 public:
  Worker(const Product& product, const tenon_launch& launch, const std::byte* left, float* scratch)
      : plan_(product),
        shape_(product.shape_),
        kernels_(product.packing_.kernels),
        launch_(launch),
        left_(left),
        scratch_(scratch) {}

  void run(int64_t batch, Range rows, Range columns) {
    batch_ = batch;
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
  bool streams() const { return plan_.packed_ && shape_.m.size <= kRowsAtOnce; }

  void find_rows() {
    const std::vector<LeftFactor::Axis>& axes = plan_.left_.rows;
    const LeftFactor::Axis& fastest = axes.back();
    for (int64_t row = 0; row < rows_.size();) {
      int64_t index = batch_ * shape_.m.size + rows_.begin + row;
      const int64_t end = std::min(rows_.size(), row + fastest.size - index % fastest.size);
      int64_t offset = 0;
      for (auto axis = axes.rbegin(); axis != axes.rend(); index /= axis->size, ++axis) {
        offset += index % axis->size * axis->stride;
      }
      for (; row < end; ++row, offset += fastest.stride) offsets_[row] = offset;
    }
  }

  Cursor cursor(size_t operand, int64_t size) const {
    const tenon_operand& given = launch_.operands[operand];
    const int64_t down = shape_.m.strides[operand];
    const int64_t along = shape_.n.strides[operand];
    const int64_t first =
        shape_.batch_offset(operand, batch_) + rows_.begin * down + columns_.begin * along;
    return {address_of(given.buffer) + given.offset + first * size, down * size, along * size};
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
    const size_t result = shape_.m.strides.size() - 1;
    const Cursor sums =
        plan_.sums_in_result_
            ? cursor(result, kWordBytes)
            : Cursor{address_of(scratch_ + plan_.sums_start_),
                     round_up(columns_.size(), kernels_.lanes) * kWordBytes, kWordBytes};
    const auto multiply =
        plan_.dtype_ == TENON_FLOAT32 ? kernels_.multiply : kernels_.multiply_pairs;
    const std::vector<Stretch>& stretches = plan_.stretches_;
    for (auto stretch = stretches.begin(); stretch != stretches.end(); ++stretch) {
      Strip strip = strip_for(*stretch);
      strip.c_step = sums.row_step / kWordBytes;
      for (int64_t column = columns_.begin; column < columns_.end; column += strip.columns) {
        const int64_t end = std::min(columns_.end, plan_.packing_.panel_end(column));
        strip.columns = end - column;
        strip.c = reinterpret_cast<float*>(memory_at(sums.address)) + (column - columns_.begin);
        strip.upcoming = end < columns_.end              ? upcoming(*stretch, end)
                         : stretch + 1 < stretches.end() ? upcoming(stretch[1], columns_.begin)
                                                         : upcoming(stretches[0], next_tile);
        set_panel(strip, right_block(*stretch, column));
        multiply(strip);
      }
    }
    if (plan_.epilogue_) finish_tile(sums);
  }

  void finish_tile(const Cursor& sums) const {
    const std::span<const int64_t> sizes = plan_.epilogue_->element_sizes();
    Few<Cursor> cursors{sums, {}};
    for (size_t operand = 2; operand < sizes.size(); ++operand) {
      cursors.push_back(cursor(operand, sizes[operand]));
    }
    Tile tile{cursors.data(), rows_.size(), columns_.size(), launch_.parameters};
    if (plan_.transposes_result_) {
      std::swap(tile.rows, tile.columns);
      for (Cursor& one : cursors) std::swap(one.row_step, one.column_step);
      cursors[0] = {address_of(scratch_ + plan_.transposed_start_), tile.columns * kWordBytes,
                    kWordBytes};
      transpose(kWordBytes, memory_at(cursors[0].address), cursors[0].row_step,
                memory_at(sums.address), sums.row_step, tile.rows, tile.columns);
    }
    plan_.epilogue_->run(tile);
  }

  const Product& plan_;
  const plugin::MatmulShape& shape_;
  const Kernels& kernels_;
  const tenon_launch& launch_;
  const std::byte* left_;
  float* scratch_;

  int64_t batch_ = 0;
  const std::byte* right_ = nullptr;
  Range rows_{}, columns_{};
  std::array<int64_t, kTileRows> offsets_, copy_offsets_;
};

bool Product::takes(tenon_dtype dtype, const LeftFactor& left) {
  return dtype == TENON_FLOAT32 ||
         (dtype == TENON_BFLOAT16 && kernels().multiply_pairs != nullptr && left.step == 1 &&
          left.segment_length % 2 == 0);
}

Product::Product(const tenon_problem& problem, plugin::MatmulShape shape, LeftFactor left,
                 size_t right, bool packed)
    : shape_(std::move(shape)),
      left_(std::move(left)),
      dtype_(problem.layouts[0].dtype),
      right_(right),
      packed_(packed),
      packing_{kernels(), shape_.k.size * element_size(dtype_) / kWordBytes, shape_.n.size},
      sums_in_result_(problem.layouts[problem.layout_count - 1].dtype == TENON_FLOAT32 &&
                      shape_.n.result() == 1),
      transposes_result_(shape_.n.result() != 1 && shape_.m.result() == 1),
      transposes_left_(left_.segments.size() == 1 && left_.rows.back().size == shape_.m.size &&
                       left_.rows.back().stride == 1 && left_.step > packing_.kernels.width &&
                       shape_.n.size > packing_.kernels.width) {
  const int64_t size = element_size(dtype_);
  for (LeftFactor::Axis& axis : left_.rows) axis.stride *= size;
  for (int64_t& start : left_.segments) start *= size;
  left_.segment_length = left_.segment_length * size / kWordBytes;
  left_.step *= kWordBytes;
  if (problem.formula != nullptr || !sums_in_result_) epilogue_ = epilogue_routine(problem);
  cut_depth();
  share_among(problem.threads);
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

// Each part reads its rows of one factor and its columns of the other, so they are near to square.
void Product::share_among(int threads) {
  const int64_t m = shape_.m.size;
  const int64_t n = shape_.n.size;
  const int64_t batches = shape_.batch_count();
  const double work = static_cast<double>(batches * (m * n + kWorkPerLoad * (m + n))) *
                      static_cast<double>(shape_.k.size);
  workers_ =
      static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, std::max(threads, 1)));
  const auto is_even = [&](int64_t parts) {
    return parts % workers_ == 0 || parts >= 8 * workers_;
  };
  while (!is_even(batches * down_ * across_)) ++(m / down_ >= n / across_ ? down_ : across_);
}

void Product::lay_out_scratch() {
  const int64_t rows = std::min(kTileRows, shape_.m.size);
  const int64_t columns = round_up(std::min(kTileColumns, shape_.n.size), packing_.kernels.lanes);
  const int64_t depth = std::min(kStretchWords, packing_.depth);
  const auto reserve = [&](bool needed, int64_t words) {
    return std::exchange(worker_words_, worker_words_ + (needed ? round_up(words, kPack) : 0));
  };
  reserve(!packed_, depth * std::min(columns, packing_.kernels.width));
  left_start_ = reserve(transposes_left_, rows * depth);
  sums_start_ = reserve(!sums_in_result_, rows * columns);
  transposed_start_ = reserve(transposes_result_, rows * columns);
}

void Product::ask_for_packing(tenon_plan& plan, uint64_t format) const {
  plan.packed_bytes = packing_.size() * kWordBytes;
  plan.packed_format = format << 8 | static_cast<uint64_t>(packing_.kernels.width);
}

void Product::run(const tenon_launch& launch, const std::byte* left, void* scratch) const {
  const int64_t per_batch = down_ * across_;
  const int64_t parts = shape_.batch_count() * per_batch;
  plugin::parallel_for(launch.threads, workers_, 1, [&](int64_t first, int64_t last) {
    Worker worker(*this, launch, left, static_cast<float*>(scratch) + first * worker_words_);
    for (int64_t part = parts * first / workers_; part < parts * last / workers_; ++part) {
      const int64_t place = part % per_batch;
      worker.run(part / per_batch, Range{0, shape_.m.size}.part(place / across_, down_, 1),
                 Range{0, shape_.n.size}.part(place % across_, across_, packing_.kernels.lanes));
    }
  });
}

}  // namespace tenon::cpu::panels
