// Sorting as a step of another operator.
#pragma once

#include <tenon/launch.h>

namespace tenon {

struct SortedRows {
  Tensor values;
  Tensor places;
};

// The k least along the last axis, in contiguous tensors that have no history.
inline SortedRows least_in_rows(const Tensor& rows, int64_t k) {
  Shape sizes(rows.sizes());
  sizes.back() = k;
  SortedRows least{Tensor::allocate(sizes, rows.dtype(), rows.device()),
                   Tensor::allocate(sizes, DType::Int64, rows.device())};
  launch_sort(rows, rows.dim() - 1, false, least.values, least.places);
  return least;
}

inline SortedRows sorted_rows(const Tensor& rows) { return least_in_rows(rows, rows.size(-1)); }

// Wide enough for the places in a row, of which a vector holds twice as many in 32 bits.
inline DType place_dtype(int64_t length) {
  return length <= INT32_MAX ? DType::Int32 : DType::Int64;
}

// A launch along the last axis for `starts_run`. It borrows its tensors, and has two inputs and a
// position so far.
inline Launch& with_neighbours(Launch&& launch, const Tensor& rows) {
  return launch.borrowing()
      .input(rows)
      .indexed_input(rows, axis_bit(rows.dim() - 1))
      .coordinate(-1);
}

// Whether the element differs from the one before it, or is the first. No NaN equals another.
inline Expr starts_run(const Trace& t) {
  const Expr place = t.position(0);
  return place == 0 || t.input(0) != t.input_at(1, {place - 1}, place > 0);
}

}  // namespace tenon
