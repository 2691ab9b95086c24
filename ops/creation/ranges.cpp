// Evenly spaced values.
#include <cmath>

#include "options.h"

namespace tenon {
namespace {

int64_t whole_length(int64_t start, int64_t end, int64_t step) {
  if (start == end) return 0;
  const auto difference = [](uint64_t high, uint64_t low) { return high - low; };
  const uint64_t distance = step > 0 ? difference(end, start) : difference(start, end);
  const uint64_t last = (distance - 1) / (step > 0 ? difference(step, 0) : difference(0, step));
  require(last < INT64_MAX, "the range from {} to {} is too long", start, end);
  return static_cast<int64_t>(last) + 1;
}

int64_t range_length(const Scalar& start, const Scalar& end, const Scalar& step, bool whole) {
  require(std::isfinite(start.real()) && std::isfinite(end.real()),
          "the range from {} to {} is not finite", start, end);
  const auto leads = [](auto from, auto to, auto by) {
    return (by > 0 && to >= from) || (by < 0 && to <= from);
  };
  require(whole ? leads(start.integer(), end.integer(), step.integer())
                : leads(start.real(), end.real(), step.real()),
          "steps of {} don't lead from {} to {}", step, start, end);
  if (whole) return whole_length(start.integer(), end.integer(), step.integer());
  const double length = std::ceil((end.real() - start.real()) / step.real());
  require(length < 0x1p63, "the range from {} to {} is too long", start, end);
  return static_cast<int64_t>(length);
}

// What float32 drops from a number.
double low_part(const Scalar& value) {
  const double high = static_cast<float>(value.real());
  return std::isfinite(high) ? value.real() - high : 0;
}

// In float32 each factor is a sum of two parts, so a range that passes zero keeps its precision.
void real_range(Trace& t) {
  const DType type = compute_dtype(t.output_dtype(0));
  const Expr index = cast(t.position(0), type);
  const Expr step = t.parameter(1, type);
  Expr value = fma(index, step, t.parameter(0, type));
  if (type == DType::Float32) {
    const Expr index_low = cast(t.position(0) - cast(index, DType::Int64), type);
    value = value + (index_low * step + fma(index, t.parameter(3, type), t.parameter(2, type)));
  }
  t.output(0, value);
}

Tensor stepped_values(Results& results, int64_t length, const Scalar& start, const Scalar& step,
                      const TensorOptions& options, DType dtype) {
  Tensor result = make_new(results, length, options, dtype);
  Launch launch(result.sizes());
  launch.coordinate(0).output(result);
  if ((start.is_integral() && step.is_integral()) || is_integral(dtype)) {
    launch.parameter(start.integer()).parameter(step.integer()).map("arange", [](Trace& t) {
      t.output(0, t.parameter(0) + t.position(0) * t.parameter(1));
    });
  } else {
    launch.parameter(start.real()).parameter(length > 1 ? step.real() : 0.0);
    launch.parameter(low_part(start)).parameter(low_part(step)).map("arange", real_range);
  }
  return result;
}

void require_real(const Scalar& start, const Scalar& end, const Scalar& step) {
  require<TypeError>(start.imag() == 0 && end.imag() == 0 && step.imag() == 0,
                     "a range can't be complex");
}

Tensor make_range(Results& results, const Scalar& start, const Scalar& end, const Scalar& step,
                  const TensorOptions& options) {
  require_real(start, end, step);
  const bool whole = start.is_integral() && end.is_integral() && step.is_integral();
  const DType dtype = options.dtype.value_or(whole ? DType::Int64 : DType::Float32);
  require_dtype(dtype, kReals);
  return stepped_values(results, range_length(start, end, step, whole), start, step, options,
                        dtype);
}

// It includes the end. For an integer dtype, all three are truncated first.
Tensor make_closed_range(Results& results, const Scalar& start, const Scalar& end,
                         const Scalar& step, const TensorOptions& options) {
  require_real(start, end, step);
  const DType dtype = options.dtype.value_or(DType::Float32);
  require_dtype(dtype, kReals);
  const bool whole = is_integral(dtype);
  if (whole) {
    for (const Scalar& number : {start, end, step}) require_fits(number, DType::Int64);
  }
  const int64_t open = range_length(start, end, step, whole);
  const bool reaches_end =
      whole
          ? static_cast<uint64_t>(start.integer()) + static_cast<uint64_t>(open) * step.integer() ==
                static_cast<uint64_t>(end.integer())
          : (end.real() - start.real()) / step.real() == static_cast<double>(open);
  return stepped_values(results, checked_add(open, reaches_end ? 1 : 0), start, step, options,
                        dtype);
}

// Each half counts from its own end, so both ends are exact.
Expr spaced_value(const Trace& t, const Expr& start, const Expr& end) {
  const DType type = real_dtype(start.type());
  const Expr index = t.position(0);
  const Expr last = t.parameter(0) - 1;
  const Expr step = (end - start) / cast(last, type);
  const Expr value = where(index * 2 < last, fma(step, cast(index, type), start),
                           fma(step, cast(index - last, type), end));
  return where(index == 0, start, value);
}

DType working_dtype(const Trace& t) {
  return is_integral(t.output_dtype(0)) ? DType::Float64 : t.output_dtype(0);
}

void linear_spacing(Trace& t) {
  const auto bound = [&](int i) {
    return cast(convert(t.input(i, t.output_dtype(0)), t.output_dtype(0)), working_dtype(t));
  };
  t.output(0, spaced_value(t, bound(0), bound(1)));
}

// An error in an exponent grows in the power, so this works in float64.
void logarithmic_spacing(Trace& t) {
  const DType dtype = t.output_dtype(0);
  const DType type = is_complex(dtype) ? DType::Complex128 : DType::Float64;
  // PyTorch rounds the bounds to the result's dtype, unless there is one step.
  const auto bound = [&](int i) {
    return where(t.parameter(0) == 1, t.input(i, type),
                 cast(convert(t.input(i, dtype), dtype), type));
  };
  const Expr base = t.parameter(1, DType::Float64);
  const Expr exponent = spaced_value(t, bound(0), bound(1));
  t.output(0, is_complex(dtype) ? exp(exponent * log(cast(base, type))) : pow(base, exponent));
}

// The arguments are start, end, steps, any base, and the options. Either bound may be a tensor of
// rank 0.
template <bool kLogarithmic>
Tensor make_spaced(Results& results, Span<Value> arguments) {
  const Span<Value> bounds = arguments.first(2);
  const int64_t steps = arguments[2].integer();
  require(steps >= 0, "steps can't be negative, but is {}", steps);
  TensorOptions options = boxing::Unbox<TensorOptions>::get(&arguments[kLogarithmic ? 4 : 3]);
  const bool has_complex = is_complex(promoted_dtype(bounds));
  const DType dtype = options.dtype.value_or(has_complex ? DType::Complex64 : DType::Float32);
  require<TypeError>(!has_complex || is_complex(dtype), "complex bounds don't fit in {}", dtype);
  if (steps > 1) require_dtype(dtype, kNumbers);
  for (const Value& bound : bounds) {
    require(bound.is_scalar() || bound.tensor().dim() == 0, "a bound must have rank 0, but is {}",
            bound);
    if (bound.is_scalar()) require_fits(bound.scalar(), dtype);
    if (bound.is_tensor() && bound.tensor().device().is_meta()) options.device = Device::meta();
  }
  Tensor result = make_new(results, steps, options, dtype);
  Launch launch(result.sizes());
  for (const Value& bound : bounds) {
    if (bound.is_scalar() || bound.tensor().device().is_cpu()) {
      launch.input(bound);
    } else {
      launch.input(to(bound.tensor(), {.device = result.device()}));
    }
  }
  launch.coordinate(0).parameter(steps).output(result);
  if (kLogarithmic) {
    launch.parameter(arguments[3].real()).map("logspace", logarithmic_spacing);
  } else {
    launch.map("linspace", linear_spacing);
  }
  return result;
}

}  // namespace

void define_ranges(Definitions& d) {
  d.define("arange.start_step", make_range).samples(R"(
    2, 40, 3
    5, -5, -2, dtype='float16'
    0, 1, 0.1
    -100.0, 100, 0.7
    -1, 1, 0.01, dtype='float64'
    0.5, 7.5, 2, dtype='int32'
    0.5, 6.7, 2, dtype='int64'
    9007199254740993, 9007199254741003, 3
    0, 3, 0.5, dtype='int32'
    -2.5, 3, 1.5, dtype='int64'
    3, 3
    !0, 5, 0
    !5, 0, 1
    !0, inf
    !0, 5, dtype='bool')");
  d.define("arange.start", [](Results& results, const Scalar& start, const Scalar& end,
                              const TensorOptions& options) {
     return make_range(results, start, end, 1, options);
   }).samples(R"(
    -3, 4
    0.5, 4)");
  d.define("arange", [](Results& results, const Scalar& end, const TensorOptions& options) {
     return make_range(results, 0, end, 1, options);
   }).samples(R"(
    37
    0
    3.5
    300, dtype='uint8'
    !-1)");
  define_on_values(d, "linspace.Tensor_Tensor", make_spaced<false>).no_derivative().samples(R"(
    float32[], float32[], 37
    float64[], int64[], 8, dtype='float64'
    float32[]:{0}, float32[]:{10}, 4, dtype='int32'
    complex64[], float32[], 5
    float32[], float32[], 1
    float32[], float32[], 0
    !float32[], float32[], -1
    !float32[1], float32[], 3)");
  define_on_values(d, "logspace.Tensor_Tensor", make_spaced<true>).no_derivative().samples(R"(
    float32[]:{-30}, float32[]:{30}, 37
    float64[], int64[], 8, 2.5, dtype='float64'
    float32[]:{0}, float32[]:{9}, 10, dtype='int32'
    float32[]:{0}, float32[]:{2}, 3, -2.0
    complex64[], float32[], 5, 2.0
    float32[], float32[], 1
    float32[], float32[], 0
    !float32[], float32[], -1)");
  d.define("range.step", make_closed_range).samples(R"(
    2, 11, 3
    0, 1, 0.3
    0, 1, 0.1, dtype='float64'
    5, -5, -2, dtype='int64'
    0.5, 5.2, 1.5, dtype='int32'
    3, 3, -1
    !0, 5, 0
    !5, 0, 1
    !0, inf)");
  d.define("range", [](Results& results, const Scalar& start, const Scalar& end,
                       const TensorOptions& options) {
     return make_closed_range(results, start, end, 1, options);
   }).samples("-1, 3.5\n !3, 1");
  d.define("_dim_arange", [](const Tensor& like, int64_t dim) {
     return arange(like.size(dim), {.dtype = DType::Int64, .device = like.device()});
   }).samples("t[2,3], -1\n !t[], 0");
}

}  // namespace tenon
