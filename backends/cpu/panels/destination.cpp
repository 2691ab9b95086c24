#include "panels/destination.hpp"

#include <utility>

#include "drivers/space.hpp"
#include "drivers/transpose.hpp"

namespace tenon::cpu::panels {

Destination::Destination(const tenon_problem& problem, plugin::MatmulShape shape)
    : shape_(std::move(shape)),
      sums_in_result_(problem.layouts[problem.layout_count - 1].dtype == TENON_FLOAT32 &&
                      shape_.n.result() == 1),
      transposes_(shape_.n.result() != 1 && shape_.m.result() == 1) {
  if (problem.formula != nullptr || !sums_in_result_) epilogue_ = epilogue_routine(problem);
  if (!sums_in_result_) {
    tile_words_ = std::min(kTileRows, shape_.batch_count() * shape_.m.size) *
                  round_up(std::min(kTileColumns, shape_.n.size), kPack);
  } else if (epilogue_ && problem.layouts[0].dtype == TENON_FLOAT32 && shape_.n.size % kPack == 0) {
    simple_ = SimpleEpilogue::of(epilogue_->recipe(), shape_);
  }
}

Destination::Writer::Writer(const Destination& destination, const tenon_launch& launch,
                            float* scratch)
    : plan_(destination),
      shape_(destination.shape_),
      launch_(launch),
      scratch_(scratch),
      finish_(plan_.simple_ ? plan_.simple_->for_launch(launch) : std::nullopt) {}

template <class Visit>
void Destination::Writer::each_matrix(const Visit& visit) const {
  const int64_t m = shape_.m.size;
  for (int64_t batch = rows_.begin / m; batch * m < rows_.end; ++batch) {
    visit(batch,
          Range{std::max<int64_t>(rows_.begin - batch * m, 0), std::min(rows_.end - batch * m, m)});
  }
}

Sums Destination::Writer::open(Range rows, Range columns) {
  rows_ = rows;
  columns_ = columns;
  if (!plan_.sums_in_result_) {
    const int64_t step = round_up(columns.size(), kPack);
    for (int64_t row = 0; row < rows.size(); ++row) offsets_[row] = row * step - columns.begin;
    return {scratch_, offsets_.data()};
  }
  const size_t result = shape_.m.strides.size() - 1;
  int64_t* next = offsets_.data();
  each_matrix([&](int64_t batch, Range part) {
    const int64_t first = place(result, batch, part.begin);
    const int64_t step = shape_.m.result();
    const int64_t count = part.size();
#pragma omp simd
    for (int64_t row = 0; row < count; ++row) next[row] = first + row * step;
    next += count;
  });
  return {floats_of(launch_.operands[result]), offsets_.data(), finish_ ? &*finish_ : nullptr};
}

void Destination::Writer::close() const {
  if (!plan_.epilogue_ || finish_) return;
  const std::span<const int64_t> sizes = plan_.epilogue_->element_sizes();
  Cursor sums{address_of(scratch_), round_up(columns_.size(), kPack) * kWordBytes, kWordBytes};
  each_matrix([&](int64_t batch, Range part) {
    Few<Cursor> cursors(2);
    for (size_t operand = 2; operand < sizes.size(); ++operand) {
      const int64_t size = sizes[operand];
      const int64_t along = shape_.n.strides[operand];
      const int64_t first = place(operand, batch, part.begin) + columns_.begin * along;
      const tenon_operand& given = launch_.operands[operand];
      cursors.push_back({address_of(given.buffer) + given.offset + first * size,
                         shape_.m.strides[operand] * size, along * size});
    }
    cursors[0] = plan_.sums_in_result_ ? cursors.back() : sums;
    Tile tile{cursors.data(), part.size(), columns_.size(), launch_.parameters};
    if (plan_.transposes_) {
      std::swap(tile.rows, tile.columns);
      for (Cursor& one : cursors) std::swap(one.row_step, one.column_step);
      cursors[0] = {address_of(scratch_ + plan_.tile_words_), tile.columns * kWordBytes,
                    kWordBytes};
      transpose(kWordBytes, memory_at(cursors[0].address), cursors[0].row_step,
                memory_at(sums.address), sums.row_step, tile.rows, tile.columns);
    }
    plan_.epilogue_->run(tile);
    sums.address += part.size() * sums.row_step;
  });
}

}  // namespace tenon::cpu::panels
