#include "row_products.h"

#include <numeric>

#include "indexing/selection.h"

namespace tenon::sparse {
namespace {

// The row's entries that are multiplied side by side, when b is one column.
constexpr int64_t kLanes = 16;

Tensor with_whole_rows(const Tensor& b) { return b.stride(1) == 1 ? b : contiguous(b); }

// Its inputs are each row's start and end. Then come the columns, the values and b's panels.
Launch launch_over_rows(const Parts& a, int64_t width, Axes reduced = 0) {
  const int64_t rows = a.sizes[0];
  Launch launch({rows, width}, reduced);
  launch.input(with_trailing_axes(narrowed(a.offsets, 0, 0, rows), 1))
      .input(with_trailing_axes(narrowed(a.offsets, 0, 1, rows), 1))
      .parameter(a.count());
  return launch;
}

// Row i is the elements of a vector from i on, so that a device reads them without gathering.
Tensor windows_of(const Tensor& vector) { return unfold(vector, 0, kLanes, 1); }

// One row of such a launch, in its formula. Bad offsets fail the launch, and make it empty.
class Row {
 public:
  explicit Row(const Trace& t) : t_(t), start_(t.input(0, DType::Int64)) {
    const Expr end = t.input(1, DType::Int64);
    const Expr valid = start_ >= 0 && start_ <= end && end <= t.parameter(0);
    check(valid, TENON_ERROR_VALUE, kBadOffsets);
    length_ = where(valid, end - start_, 0);
  }

  const Expr& length() const { return length_; }
  Expr entry(const Expr& n) const { return start_ + n; }
  // The nth value, then the element of each panel that it multiplies.
  Exprs factors(const Expr& n, int panels = 1) const {
    const Expr column = cast(t_.input_at(2, {entry(n)}, true), DType::Int64);
    const Expr in_range = check_index(column, t_.input_size(4, 0));
    Exprs found{t_.input_at(3, {entry(n)}, true)};
    for (int i = 0; i < panels; ++i) found.push_back(t_.input_at(4 + i, {column}, in_range));
    return found;
  }

 private:
  const Trace& t_;
  Expr start_;
  Expr length_;
};

Expr multiply_add(const Expr& a, const Expr& b, const Expr& sum) {
  return is_floating(sum.type()) ? fma(a, b, sum) : sum + a * b;
}

// Each walk along a row keeps a sum for each panel. A narrow product has too few to hide a
// multiply-add's latency, so it has a spare one, and the two take turns.
void trace_panels(Trace& t) {
  const Row row(t);
  const auto panels = static_cast<int>(t.option(0));
  const bool has_spare = t.option(1) != 0;
  Loop loop(row.length(),
            Exprs(has_spare ? 2 : panels, constant(0, compute_dtype(t.output_dtype(0)))));
  const Exprs factors = row.factors(loop.index(), panels);
  Exprs sums;
  if (has_spare) sums.push_back(loop[1]);
  for (int i = 0; i < panels; ++i)
    sums.push_back(multiply_add(factors[0], factors[1 + i], loop[i]));
  loop.end(sums);
  for (int i = 0; i < panels; ++i) t.output(i, has_spare ? loop[0] + loop[1] : loop[i]);
}

// A window may hold other rows' entries, and the last one can't start later than kLanes from the
// end.
void trace_lanes(Trace& t) {
  const Row row(t);
  Loop loop((row.length() + (kLanes - 1)) / kLanes,
            {constant(0, compute_dtype(t.output_dtype(0)))});
  const Expr first = row.entry(loop.index() * kLanes);
  const Expr window = minimum(first, t.parameter(0) - kLanes);
  const Expr lane = cast(t.position(0), DType::Int32);
  const Expr is_own = lane >= cast(first - window, DType::Int32) &&
                      lane < cast(minimum(row.entry(row.length()) - window, kLanes), DType::Int32);
  const Expr column = t.input_at(2, {window}, true);
  const Expr element = t.input_at(4, {column}, check_index(column, t.input_size(4, 0)) && is_own);
  loop.end({multiply_add(where(is_own, t.input_at(3, {window}, true), 0), element, loop[0])});
  t.output(0, t.sum(loop[0]));
}

// Each walk along a row waits for memory, so one walk serves up to four panels of b's columns.
int64_t panel_count(int64_t width) {
  constexpr int64_t kFullWalk = 4 * kLanes;
  if (width >= kFullWalk) return std::gcd(width % kFullWalk == 0 ? width / kFullWalk : width, 4);
  for (int64_t panels = (width + kLanes - 1) / kLanes; panels > 1 && panels <= 4; ++panels) {
    if (width % panels == 0) return panels;
  }
  return 1;
}

void trace_extreme(Trace& t) {
  const Row row(t);
  Loop loop(row.length(), {constant(0, compute_dtype(t.output_dtype(0))), t.parameter(0)});
  const Exprs factors = row.factors(loop.index());
  const Expr product = factors[0] * factors[1];
  const Expr better = loop.index() == 0 || isnan(product) ||
                      (t.option(0) != 0 ? product > loop[0] : product < loop[0]);
  loop.end({where(better, product, loop[0]), where(better, row.entry(loop.index()), loop[1])});
  t.output(0, loop[0]);
  t.output(1, loop[1]);
}

}  // namespace

Tensor summed_products(const Parts& a, const Tensor& b) {
  const int64_t width = b.size(1);
  Tensor result = Tensor::allocate({a.sizes[0], width}, b.dtype(), b.device());
  if (width == 1 && a.count() >= kLanes) {
    launch_over_rows(a, kLanes, axis_bit(1))
        .indexed_input(windows_of(a.indices), axis_bit(0))
        .indexed_input(windows_of(a.values), axis_bit(0))
        .indexed_input(b, axis_bit(0))
        .coordinate(1)
        .row_output(result)
        .reduce("sparse_mv", trace_lanes);
    return result;
  }
  const Tensor source = with_whole_rows(b);
  const int64_t panels = panel_count(width);
  const int64_t step = width / panels;
  Launch launch = launch_over_rows(a, step);
  launch.indexed_input(a.indices, axis_bit(0)).indexed_input(a.values, axis_bit(0));
  for (int64_t i = 0; i < panels; ++i) {
    launch.indexed_input(narrowed(source, 1, i * step, step), axis_bit(0))
        .output(narrowed(result, 1, i * step, step));
  }
  launch.option(panels).option(width <= kLanes ? 1 : 0).map("sparse_mm", trace_panels);
  return result;
}

std::tuple<Tensor, Tensor> extreme_products(const Parts& a, const Tensor& b, bool largest) {
  Tensor result = Tensor::allocate({a.sizes[0], b.size(1)}, b.dtype(), b.device());
  Tensor winners = Tensor::allocate(result.sizes(), a.indices.dtype(), b.device());
  launch_over_rows(a, b.size(1))
      .indexed_input(a.indices, axis_bit(0))
      .indexed_input(a.values, axis_bit(0))
      .indexed_input(with_whole_rows(b), axis_bit(0))
      .option(largest ? 1 : 0)
      .output(result)
      .output(winners)
      .map("sparse_mm_reduce", trace_extreme);
  return {result, winners};
}

Tensor row_dots(const Tensor& a, const Tensor& a_rows, const Tensor& b, const Tensor& b_rows) {
  Tensor dots = Tensor::allocate(a_rows.sizes(), a.dtype(), a.device());
  Launch({a_rows.size(0), a.size(1)}, axis_bit(1))
      .input(with_trailing_axes(a_rows, 1))
      .input(with_trailing_axes(b_rows, 1))
      .indexed_input(contiguous(a), axis_bit(0))
      .indexed_input(contiguous(b), axis_bit(0))
      .row_output(dots)
      .reduce("sampled_mm", [](Trace& t) {
        const auto element = [&](int side) {
          const Expr row = t.input(side, DType::Int64);
          return t.input_at(2 + side, {row}, check_index(row, t.input_size(2 + side, 0)));
        };
        const Expr left = element(0);
        t.output(0, t.sum(left * element(1)));
      });
  return dots;
}

}  // namespace tenon::sparse
