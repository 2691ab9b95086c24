// Takes a product's sums through its epilogue to its result, a tile at a time.
#pragma once

#include <array>
#include <tenon/plugin/matmul_shape.hpp>

#include "panels/epilogue.hpp"
#include "panels/shares.hpp"

namespace tenon::cpu::panels {

// A tile's sums, and one stretch of its rows, stay in the second-level cache together.
inline constexpr int64_t kTileRows = 40 * kRowsAtOnce;
inline constexpr int64_t kTileColumns = 256;

// Rows are counted through the whole batch.
class Destination {
 public:
  class Writer;

  Destination(const tenon_problem& problem, plugin::MatmulShape shape);

  const plugin::MatmulShape& shape() const { return shape_; }
  // What each writer needs.
  int64_t scratch_words() const { return tile_words_ * (transposes_ ? 2 : 1); }

 private:
  plugin::MatmulShape shape_;
  bool sums_in_result_, transposes_;
  int64_t tile_words_ = 0;
  std::shared_ptr<const Routine> epilogue_;
  std::optional<SimpleEpilogue> simple_;
};

// For one thread of a launch.
class Destination::Writer {
 public:
  Writer(const Destination& destination, const tenon_launch& launch, float* scratch);

  // Where a tile's sums go. This lasts until `close`, which is called once they are there.
  Sums open(Range rows, Range columns);
  void close() const;

 private:
  // Calls `visit(batch, rows)` for each matrix that the tile has rows of.
  template <class Visit>
  void each_matrix(const Visit& visit) const;
  // In elements, to the row's first column.
  int64_t place(size_t operand, int64_t batch, int64_t row) const {
    return shape_.batch_offset(operand, batch) + row * shape_.m.strides[operand];
  }

  const Destination& plan_;
  const plugin::MatmulShape& shape_;
  const tenon_launch& launch_;
  float* scratch_;
  std::optional<Finish> finish_;
  Range rows_{}, columns_{};
  std::array<int64_t, kTileRows> offsets_;
};

}  // namespace tenon::cpu::panels
