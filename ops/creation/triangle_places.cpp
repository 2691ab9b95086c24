// The rows and columns of a triangle's elements.
#include <algorithm>

#include "options.h"

namespace tenon {
namespace {

// A lower triangle is rows that each are one longer than the last, and then rows of full width. The
// upper one is a lower one turned by half.
void trace_places(Trace& t) {
  const bool lower = t.option(0) != 0;
  const auto type = static_cast<DType>(t.option(2));
  const Expr shortest = t.parameter(0, type);
  const Expr sloping_rows = t.parameter(1, type);
  const Expr columns = t.parameter(2, type);
  const Expr first_row = t.parameter(3, type);
  const auto start_of = [&](const Expr& row) { return row * shortest + ((row * (row - 1)) >> 1); };
  const Expr own = cast(t.position(0), type);
  const Expr place = lower ? own : t.parameter(5, type) - 1 - own;

  // The root of a quadratic, which rounding leaves within one of the row.
  const Expr twice = cast(place, DType::Float32) * 2;
  const Expr slope = cast(shortest, DType::Float32) - 0.5;
  const Expr near = cast(twice / (slope + sqrt(slope * slope + twice)) + 0.5, type);
  const Expr past_near = place - start_of(near);
  Expr row = near - cast(past_near < 0, type);
  Expr column = where(past_near < 0, past_near + shortest + row, past_near);

  if (t.option(1) != 0) {
    const Expr beyond = place - start_of(sloping_rows);
    const Expr full_rows = beyond / columns;
    row = where(beyond < 0, row, sloping_rows + full_rows);
    column = where(beyond < 0, column, beyond - full_rows * columns);
  }
  row = lower ? first_row + row : t.parameter(4, type) - 1 - first_row - row;
  if (!lower) column = columns - 1 - column;
  t.output(0, t.has_output(1) ? row : where(t.position(1) == 0, row, column));
  t.output(1, column);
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
  const int64_t full_rows = rows - first_row - sloping_rows;
  // Many full rows are quicker to number as a matrix.
  constexpr int64_t kWorthTwoLaunches = 1024;
  const int64_t apart = full_rows * columns >= kWorthTwoLaunches ? full_rows * columns : 0;
  const auto part = [&](int64_t which, int64_t first, Ints sizes) {
    Shape strides = contiguous_strides(sizes);
    for (int64_t& stride : strides) stride *= result.stride(1);
    return result.view_with(
        sizes, strides,
        result.storage_offset() + which * result.stride(0) + first * result.stride(1));
  };
  const char* tag = kLower ? "tril_indices" : "triu_indices";
  const int64_t rest = count - apart;
  // A few places take less time to find twice than the two views take to make.
  constexpr int64_t kFewPlaces = 64;
  const bool is_few = count <= kFewPlaces;
  const DType type = std::max({rows, columns, count}) < 1 << 29 ? DType::Int32 : DType::Int64;
  Launch launch({is_few ? 2 : 1, rest});
  for (const int64_t number : {shortest, sloping_rows, columns, first_row, rows, rest}) {
    launch.parameter(number);
  }
  launch.coordinate(1).option(kLower ? 1 : 0).option(full_rows * columns > apart ? 1 : 0);
  launch.option(static_cast<int64_t>(type));
  if (is_few) {
    launch.borrowing().coordinate(0).output(result).output({});
  } else {
    for (const int64_t which : {0, 1}) launch.output(part(which, kLower ? 0 : apart, {rest}));
  }
  launch.map(tag, trace_places);
  if (apart == 0) return result;
  Launch matrix({full_rows, columns});
  for (const int64_t which : {0, 1}) {
    matrix.coordinate(which).output(part(which, kLower ? rest : 0, {full_rows, columns}));
  }
  matrix.parameter(kLower ? rows - full_rows : 0).map(tag, [](Trace& t) {
    t.output(0, t.position(0) + t.parameter(0));
    t.output(1, t.position(1));
  });
  return result;
}

}  // namespace

void define_triangle_places(Definitions& d) {
  constexpr const char* kSamples = R"(
    7, 4
    4, 7, 2
    9, 5, -2, dtype='int32'
    600, 500, -3
    70, 40, 30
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
