// The vector loops of products and attention. A panel is a few vectors' width of a right factor's
// columns, one row after another, each row padded to whole vectors. Its elements are words: a
// float32, or the bfloat16s of two consecutive rows.
#pragma once

#include <tenon/plugin/primitive.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "matmul_block.hpp"

namespace tenon::cpu::panels {

inline constexpr int64_t kWordBytes = 4;
inline constexpr int64_t kLineBytes = 64;
// The rows whose sums are in registers together.
inline constexpr int64_t kRowsAtOnce = 6;

inline const std::byte* start_of(const tenon_operand& operand) {
  return static_cast<const std::byte*>(operand.buffer) + operand.offset;
}
inline float* floats_of(const tenon_operand& operand) {
  return static_cast<float*>(operand.buffer) + operand.offset / kWordBytes;
}

// An epilogue for whole vectors of sums, before they leave the registers:
// min(max((sum + bias) * scale + shift + addend, low), high). Any step may be left out.
struct Finish {
  const float *bias, *scale, *shift;  // One for each column.
  const float* addend;                // Laid out as the sums are.
  std::optional<float> low, high;     // Not NaN.
};

// Where sums go: each is at `start + rows[row] + column`.
struct Sums {
  float* start;
  const int64_t* rows;
  const Finish* finish = nullptr;
};

// Memory to bring into the cache while the arithmetic runs: runs of bytes, a step apart.
struct Upcoming {
  const std::byte* start = nullptr;
  int64_t runs = 0, run_bytes = 0, step = 0;
};

// Some rows of a, times one panel. Word `i` of a row's segment is at `a + row + segment + i *
// a_step`, in bytes. The panel's rows follow the segments in order.
struct Strip {
  const std::byte* a;
  std::span<const int64_t> rows, segments;
  int64_t segment_words, a_step;
  const float* panel;
  int64_t panel_step;
  Sums c;  // With no finish for pairs.
  int64_t first_column, columns;
  bool accumulate;
  Upcoming upcoming;
};

// Rows of products, padded to whole vectors, that become softmax(scale * products + mask).
struct Scores {
  Block<float> block;
  float scale;
  int64_t seen;      // By the first row; each later one sees one more. The rest of a row becomes 0.
  const void* mask;  // Null, or contiguous along the rows.
  int64_t mask_step;
  bool mask_is_bool;
  bool to_bfloat16;  // Each row's weights then fill the first half of it.
};

struct Kernels {
  int64_t lanes, width;  // Of a vector, and of a whole panel.
  void (*multiply)(const Strip&);
  void (*multiply_pairs)(const Strip&);  // Null without bfloat16 instructions.
  // Copies a block whose rows are contiguous, and pads them with zeros.
  void (*copy_rows)(const Block<const float>&, float* panel, int64_t panel_step);
  void (*softmax)(const Scores&);
};

// For this processor.
const Kernels& kernels();

}  // namespace tenon::cpu::panels
