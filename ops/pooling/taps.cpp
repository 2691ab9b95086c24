#include "taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "cubic.h"
#include "lanes.h"
#include "views/axes.h"
#include "window.h"

namespace tenon {
namespace {

constexpr int64_t kLongestUnrolledRun = 6;

// The unstretched filter reaches this far to each side.
int radius_of(int64_t filter) {
  return filter == kSmoothLanczos ? 3 : filter == kCubic || filter == kSmoothCubic ? 2 : 1;
}

Expr clamped(const Expr& place, const Expr& size) {
  return minimum(maximum(cast(place, size.type()), 0), size - 1);
}

Expr filter_weight(int64_t filter, const Expr& distance) {
  if (radius_of(filter) == 1) return maximum(1 - distance, 0);
  if (radius_of(filter) == 2) {
    return cubic_weight(distance, filter == kCubic ? kCubicSlope : kAntialiasedCubicSlope);
  }
  const Expr angle = distance * std::numbers::pi;
  const Expr lanczos = sin(angle) * sin(angle / 3) * 3 / (angle * angle);
  return where(distance == 0, 1, where(distance < 3, lanczos, 0));
}

// One row of the matrix.
struct Run {
  Expr first;
  Expr last;
  std::function<Expr(const Expr& index)> weight;
};

// Taps beyond an edge fall on the element there.
Run interpolating_run(int64_t filter, const Expr& unbounded, const Expr& size) {
  const int radius = radius_of(filter);
  const Expr place = filter == kLinear ? maximum(unbounded, 0) : unbounded;
  const Expr below = minimum(cast(floor(place), DType::Int64), size - 1);
  const Expr share = minimum(place - below, 1);
  return {clamped(below + 1 - radius, size), clamped(below + radius, size), [=](const Expr& index) {
            Expr total = 0;
            for (int offset = 1 - radius; offset <= radius; ++offset) {
              const Expr weight = filter_weight(filter, abs(share - offset));
              total = total + where(clamped(below + offset, size) == index, weight, 0);
            }
            return total;
          }};
}

// Taps beyond an edge are left out, and the rest sum to 1.
Run smoothing_run(int64_t filter, const Expr& centre, const Expr& step, const Expr& size) {
  const Expr stretch = maximum(step, 1);
  const Expr reach = stretch * radius_of(filter);
  const Expr first = clamped(centre - reach + 0.5, size);
  const Expr last = clamped(centre + reach - 0.5, size);
  const auto unscaled = [=](const Expr& index) {
    return filter_weight(filter, abs((index - centre + 0.5) * (1 / stretch)));
  };
  Loop total(last + 1 - first, {constant(0, step.type())});
  total.end({total[0] + unscaled(first + total.index())});
  return {first, last,
          [=](const Expr& index) { return where(total[0] == 0, 0, unscaled(index) / total[0]); }};
}

Run run_of(Trace& t, const Expr& row, DType type) {
  const int64_t filter = t.option(0);
  const Expr size = t.parameter(1);
  if (filter <= kNearestExact) {
    const Expr index = nearest_index(filter, row, t.parameter(0, DType::Float32), size);
    return {index, index, [](const Expr& /*index*/) { return Expr(1); }};
  }
  if (filter == kAverage) {
    const auto [first, count] = adaptive_span(row, size, t.parameter(3));
    return {first, first + count - 1, [=](const Expr& /*index*/) { return 1 / cast(count, type); }};
  }
  const Expr step = t.parameter(0, type);
  const Expr coordinate = cast(row, type);
  if (filter >= kSmoothLinear) return smoothing_run(filter, (coordinate + 0.5) * step, step, size);
  return interpolating_run(
      filter, t.option(1) != 0 ? coordinate * step : fma(coordinate + 0.5, step, -0.5), size);
}

// The first of `rows` rows for which a condition holds, given that it then holds for all the rest.
template <class Condition>
Expr first_row(const Expr& rows, const Condition& holds) {
  Loop search(64, {constant(0, DType::Int64), rows});
  const Expr middle = (search[0] + search[1]) >> 1;
  const Expr is_found = holds(middle);
  const Expr low = where(is_found, search[0], middle + 1);
  const Expr high = where(is_found, middle, search[1]);
  search.end({low, high}, low < high);
  return search[0];
}

// A real count, rounded up and held to `most`.
int64_t at_most(double count, int64_t most) {
  return count < static_cast<double>(most) ? static_cast<int64_t>(std::ceil(count)) : most;
}

}  // namespace

Expr nearest_index(int64_t filter, const Expr& coordinate, const Expr& step, const Expr& size) {
  return clamped((filter == kNearest ? coordinate : coordinate + 0.5) * step, size);
}

Taps::Taps(const Resampling& resampling, bool backwards, const Tensor& like, int64_t later_axes)
    : later_axes_(later_axes),
      is_weighted_(resampling.filter > kAverage || (resampling.filter == kAverage && backwards)),
      divides_(resampling.filter == kAverage && !backwards) {
  const auto& [filter, align_corners, from, to, step] = resampling;
  if (filter == kAverage) checked_multiply(from, to);
  const double diameter = filter <= kNearestExact ? 1 : 2 * radius_of(filter);
  const double width = filter >= kSmoothLinear ? diameter * std::max(step, 1.0) + 1 : diameter;
  width_ = at_most(filter == kAverage ? step + 1 : width, from);
  const bool has_bytes = like.dtype() == DType::UInt8;
  allocate(to, has_bytes ? DType::Float64 : compute_dtype(like.dtype()), like.device());
  fill(resampling);
  if (has_bytes) use_fixed_point();
  if (backwards) transpose(resampling);
  if (is_eager_host(like.device())) {  // There the true width can be read without waiting.
    const int64_t* counts = counts_.data_ptr<int64_t>();
    width_ = *std::max_element(counts, counts + counts_.size(1));
  }
  if (is_weighted_) weights_ = with_trailing_axes(weights_, later_axes);
  for (Tensor* table : {&firsts_, &counts_}) {
    *table = with_trailing_axes(narrowed(*table, 0, 0, 1), later_axes);
  }
}

// Each weight's element computes its whole run, so a run's start and length are stored as often.
void Taps::allocate(int64_t rows, DType dtype, Device device) {
  const Shape sizes{is_weighted_ ? width_ : 1, rows};
  if (is_weighted_) weights_ = Tensor::allocate(sizes, dtype, device);
  firsts_ = Tensor::allocate(sizes, DType::Int64, device);
  counts_ = Tensor::allocate(sizes, DType::Int64, device);
}

void Taps::fill(const Resampling& resampling) {
  const auto& [filter, align_corners, from, to, step] = resampling;
  Launch(firsts_.sizes())
      .coordinate(0)
      .coordinate(1)
      .option(filter)
      .option(align_corners ? 1 : 0)
      .parameter(step)
      .parameter(from)
      .parameter(width_)
      .parameter(to)
      .output(weights_)
      .output(firsts_)
      .output(counts_)
      .map("upsample_taps", [](Trace& t) {
        const DType type = t.has_output(0) ? t.output_dtype(0) : DType::Float32;
        const Run run = run_of(t, t.position(1), type);
        const Expr index = run.first + t.position(0);
        if (t.has_output(0)) {
          t.output(0, where(index <= run.last, run.weight(index), constant(0, type)));
        }
        t.output(1, run.first);
        t.output(2, minimum(run.last + 1 - run.first, t.parameter(2)));
      });
}

// With as many bits as let the largest weight fit an int16.
void Taps::use_fixed_point() {
  const Tensor whole = Tensor::allocate(weights_.sizes(), DType::Int32, weights_.device());
  fraction_bits_ = Tensor::allocate({}, DType::Int32, weights_.device());
  Launch(whole.sizes(), axis_range(0, 2))
      .input(weights_)
      .output(whole)
      .row_output(fraction_bits_)
      .reduce("upsample_fixed_point", [](Trace& t) {
        const Expr largest = t.max(t.input(0));
        Expr bits = constant(1, DType::Int32);
        for (int n = 2; n <= 22; ++n) bits = where(largest * (1 << n) + 0.5 < 1 << 15, n, bits);
        const Expr scaled = t.input(0) * (1 << bits);
        t.output(0, trunc(scaled + copysign(0.5, scaled)));
        t.output(1, bits);
      });
  weights_ = whole;
}

// Runs only move forwards, so those that hold an element are neighbours.
void Taps::transpose(const Resampling& resampling) {
  const auto& [filter, align_corners, from, to, step] = resampling;
  // Rows before the start count as its own, and a scale that disagrees with the sizes can put many
  // past the end.
  const double past_end = std::max(static_cast<double>(to) - static_cast<double>(from) / step, 0.0);
  const Taps forward = *this;
  width_ = at_most(static_cast<double>(width_ + 1) / step + past_end + 2, to);
  allocate(from, is_weighted_ ? weights_.dtype() : DType::Float32, firsts_.device());
  Launch(firsts_.sizes())
      .indexed_input(forward.weights_, axis_range(0, 2))
      .indexed_input(forward.firsts_, axis_range(0, 2))
      .indexed_input(forward.counts_, axis_range(0, 2))
      .coordinate(0)
      .coordinate(1)
      .parameter(width_)
      .output(weights_)
      .output(firsts_)
      .output(counts_)
      .map("upsample_transposed_taps", [](Trace& t) {
        const Expr index = t.position(1);
        const Expr rows = t.input_size(1, 1);
        const auto at = [&](int i, const Expr& row) { return t.input_at(i, {0, row}, row < rows); };
        const Expr first =
            first_row(rows, [&](const Expr& row) { return at(1, row) + at(2, row) > index; });
        const Expr end = first_row(rows, [&](const Expr& row) { return at(1, row) > index; });
        const Expr row = first + t.position(0);
        const Expr tap = index - at(1, row);
        if (t.has_output(0)) {
          t.output(0, t.input_at(0, {tap, row}, row < end && tap >= 0 && tap < at(2, row)));
        }
        t.output(1, first);
        t.output(2, minimum(end - first, t.parameter(0)));
      });
}

void Taps::apply(const Tensor& result, const Tensor& images) const {
  Launch(result.sizes())
      .borrowing()
      .indexed_input(images, axis_bit(images.dim() - 1 - later_axes_))
      .indexed_input(weights_, axis_bit(0))
      .input(firsts_)
      .input(counts_)
      .input(fraction_bits_)
      .option(width_ <= kLongestUnrolledRun ? width_ : 0)
      .option(divides_ ? 1 : 0)
      .output(result)
      .map("upsample", [](Trace& t) {
        const Expr count = t.input(3);
        const Expr bits = t.input(4);
        const Expr start = bits.defined() ? 1 << (bits - 1) : constant(0, t.input_dtype(0));
        const bool unrolled = t.option(0) != 0;
        const Expr total = fold_box(
            {unrolled ? t.option(0) : count}, {start}, [&](Span<Expr> tap, Span<Expr> sum) {
              const Expr is_tap = unrolled ? tap[0] < count : Expr(true);
              const Expr x = t.input_at(0, {t.input(2) + tap[0]}, is_tap);
              const Expr weight = t.input_at(1, tap, true);
              if (!weight.defined()) return Exprs{sum[0] + x};
              return Exprs{bits.defined() ? sum[0] + x * weight : fma(x, weight, sum[0])};
            })[0];
        const Expr value = t.option(1) != 0 ? total / count : total;
        t.output(0, bits.defined() ? minimum(maximum(total >> bits, 0), 255) : value);
      });
}

}  // namespace tenon
