// The rows and columns of a triangle's elements.
#include <algorithm>

#include "options.h"

namespace tenon {
namespace {

// A lower triangle is rows that each are one longer than the last, and then rows of full width.
void trace_places(Trace& t) {
  const bool lower = t.option(0) != 0;
  const Expr shortest = t.parameter(0);
  const Expr sloping_rows = t.parameter(1);
  const Expr columns = t.parameter(2);
  const auto start_of = [&](const Expr& row) { return row * shortest + ((row * (row - 1)) >> 1); };
  // The upper one is a lower one turned by half.
  const Expr place = lower ? t.position(0) : t.parameter(5) - 1 - t.position(0);

  // The root of a quadratic, which rounding leaves within one of the row.
  const Expr twice = cast(place, DType::Float32) * 2;
  const Expr slope = cast(shortest, DType::Float32) - 0.5;
  const Expr near = cast(twice / (slope + sqrt(slope * slope + twice)) + 0.5, DType::Int64);
  const Expr on_slope = near - cast(start_of(near) > place, DType::Int64);

  const Expr beyond = place - start_of(sloping_rows);
  const Expr full_rows = beyond / columns;
  const Expr row = t.parameter(3) + where(beyond < 0, on_slope, sloping_rows + full_rows);
  const Expr column = where(beyond < 0, place - start_of(on_slope), beyond - full_rows * columns);
  t.output(0, lower ? row : t.parameter(4) - 1 - row);
  t.output(1, lower ? column : columns - 1 - column);
}

template <bool kLower>
Tensor triangle_places(Results& results, int64_t rows, int64_t columns, int64_t offset,
                       const TensorOptions& options) {
  require(rows >= 0 && columns >= 0, "a matrix can't have {} rows and {} columns", rows, columns);
  const DType dtype = options.dtype.value_or(DType::Int64);
  require<TypeError>(dtype == DType::Int64 || dtype == DType::Int32,
                     "indices are int64 or int32, not {}", dtype);
  offset = std::clamp(offset, -rows, columns);
  if (!kLower) offset = (columns - rows) - offset;
  const int64_t first_row = std::max<int64_t>(-offset, 0);
  const int64_t shortest = offset >= columns ? columns : std::min(columns, offset + first_row + 1);
  const int64_t sloping_rows = std::min(rows - first_row, columns - shortest);
  const int64_t count =
      checked_add(checked_add(checked_multiply(sloping_rows, shortest),
                              checked_multiply(sloping_rows, sloping_rows - 1) / 2),
                  checked_multiply(rows - first_row - sloping_rows, columns));
  Tensor result = make_new(results, {2, count}, options, dtype);
  Launch launch({count});
  for (const int64_t number : {shortest, sloping_rows, columns, first_row, rows, count}) {
    launch.parameter(number);
  }
  launch.coordinate(0).option(kLower ? 1 : 0).output(result[0]).output(result[1]);
  launch.map(kLower ? "tril_indices" : "triu_indices", trace_places);
  return result;
}

}  // namespace

void define_triangle_places(Definitions& d) {
  constexpr const char* kSamples = R"(
    7, 4
    4, 7, 2
    9, 5, -2, dtype='int32'
    600, 500, -3
    3, 4, 100
    3, 4, -100
    3, 0
    0, 3
    !-1, 2
    !2, 2, dtype='float32')";
  d.define("tril_indices", triangle_places<true>).samples(kSamples);
  d.define("triu_indices", triangle_places<false>).samples(kSamples);
}

}  // namespace tenon
