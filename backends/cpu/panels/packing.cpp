#include "panels/packing.hpp"

#include <algorithm>
#include <tenon/plugin/parallel.hpp>

#include "drivers/transpose.hpp"

namespace tenon::cpu::panels {
namespace {

// An odd last row is paired with zeros.
void interleave_rows(const Block<const uint16_t>& block, float* panel, int64_t panel_step) {
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; row += 2) {
    const bool is_pair = row + 1 < block.rows;
    const uint16_t* low = block.data + row * block.row_stride;
    const uint16_t* high = is_pair ? low + block.row_stride : low;
    const uint32_t kept = is_pair ? 0xffffffff : 0xffff;
    float* to = panel + row / 2 * panel_step;
    const auto word = [&](int64_t place) {
      return std::bit_cast<float>((uint32_t{high[place]} << 16 | low[place]) & kept);
    };
    if (block.column_stride == 1) {
#pragma omp simd
      for (int64_t column = 0; column < columns; ++column) to[column] = word(column);
    } else {
      for (int64_t column = 0; column < columns; ++column)
        to[column] = word(column * block.column_stride);
    }
  }
}

void gather_rows(const Block<const float>& block, float* panel, int64_t panel_step) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* from = block.data + row * block.row_stride;
    for (int64_t column = 0; column < block.columns; ++column) {
      panel[row * panel_step + column] = from[column * block.column_stride];
    }
  }
}

}  // namespace

void pack_panel(const Kernels& kernels, tenon_dtype dtype, const Block<const void>& block,
                float* panel, int64_t panel_step) {
  if (dtype == TENON_FLOAT32 && block.column_stride == 1) {
    return kernels.copy_rows(block.as<const float>(), panel, panel_step);
  }
  const int64_t size = element_size(dtype);
  const int64_t words = ceil_div(block.rows * size, kWordBytes);
  if (block.row_stride == 1 && block.rows * size % kWordBytes == 0) {
    transpose(kWordBytes, reinterpret_cast<std::byte*>(panel), panel_step * kWordBytes,
              static_cast<const std::byte*>(block.data), block.column_stride * size, words,
              block.columns);
  } else if (dtype == TENON_FLOAT32) {
    gather_rows(block.as<const float>(), panel, panel_step);
  } else {
    interleave_rows(block.as<const uint16_t>(), panel, panel_step);
  }
  // The padding reaches no result, but a subnormal there would slow some processors.
  const int64_t padding = round_up(block.columns, kernels.lanes) - block.columns;
  for (int64_t word = 0; padding > 0 && word < words; ++word) {
    std::fill_n(panel + word * panel_step + block.columns, padding, 0.0F);
  }
}

void pack_rows(const Packing& packing, tenon_dtype dtype, const Block<const void>& block,
               int64_t row, float* panels, int threads) {
  constexpr int64_t kElementsPerThread = 1 << 16;
  const int64_t width = packing.kernels.width;
  const auto pack_range = [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += width) {
      Block<const void> part = block;
      part.data = static_cast<const std::byte*>(block.data) +
                  column * block.column_stride * element_size(dtype);
      part.columns = std::min(block.columns - column, width);
      pack_panel(packing.kernels, dtype, part, panels + packing.place(row, column),
                 packing.step(column));
    }
  };
  plugin::parallel_for(threads, ceil_div(block.columns, width),
                       kElementsPerThread / (width * block.rows), pack_range);
}

}  // namespace tenon::cpu::panels
