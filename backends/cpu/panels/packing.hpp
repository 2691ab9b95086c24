// Copies a right factor into panels.
#pragma once

#include <algorithm>

#include "engine/tile.hpp"
#include "panels/kernels.hpp"

namespace tenon::cpu::panels {

// Where the panels of a whole matrix lie, one after another. Only the last can be narrower.
struct Packing {
  const Kernels& kernels;
  int64_t depth;  // In words, as is all below.
  int64_t columns;

  int64_t size() const { return depth * round_up(columns, kernels.lanes); }
  // The first column after the panel that holds this one.
  int64_t panel_end(int64_t column) const {
    return std::min(columns, (column / kernels.width + 1) * kernels.width);
  }
  // Between the rows of that panel.
  int64_t step(int64_t column) const {
    return round_up(panel_end(column), kernels.lanes) - column / kernels.width * kernels.width;
  }
  int64_t place(int64_t row, int64_t column) const {
    const int64_t within = column % kernels.width;
    return (column - within) * depth + row * step(column) + within;
  }
};

// At most one panel's columns, of float32 or bfloat16.
void pack_panel(const Kernels& kernels, tenon_dtype dtype, const Block<const void>& block,
                float* panel, int64_t panel_step);

// All of the columns, for the rows from word `row` on.
void pack_rows(const Packing& packing, tenon_dtype dtype, const Block<const void>& block,
               int64_t row, float* panels, int threads);

}  // namespace tenon::cpu::panels
