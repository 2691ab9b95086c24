// Running totals and extremes along an axis, and differences, which undo a running sum.
#include <limits>
#include <numbers>

#include "pooling/lanes.h"
#include "recurrence.h"
#include "reduction.h"

namespace tenon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Launch& scan_along(Launch&& launch, const Tensor& self) {
  // On `cpu` PyTorch keeps float32's running values in float64, since they grow one by one.
  return launch.input(self).option(self.device().is_cpu() ? 1 : 0);
}

Axes scanned_axis(const Tensor& self, int64_t dim) {
  return axis_bit(wrap_dim(dim, self.dim())) & axis_range(0, self.dim());
}

// A scan can't cut its space into blocks, so transposing first is cheaper than gathering.
Tensor in_order_of(const Tensor& result, const Tensor& self) {
  const bool crosses = self.numel() >= kFewElements && self.stride(-1) > 1 && self.size(-1) > 1 &&
                       result.stride(-1) == 1;
  return crosses && is_eager_host(self.device()) ? contiguous(self) : self;
}

Expr running_input(Trace& t) {
  const Expr x = converted_input(t);
  if (is_integral(x.type()) || t.option(0) == 0) return x;
  return cast(x, promote(x.type(), DType::Float64));
}

template <bool IsProduct>
Tensor running_total(Results& results, const Tensor& self, int64_t dim,
                     std::optional<DType> dtype) {
  const Axes row = scanned_axis(self, dim);
  Tensor result = results.make(0, self.sizes(), total_dtype(results, self, dtype), self.device());
  require_dtype(result.dtype(), kNumbers);
  scan_along(Launch(self.sizes(), row), in_order_of(result, self))
      .output(result)
      .scan(IsProduct ? "cumprod" : "cumsum", [](Trace& t) {
        t.output(0, IsProduct ? t.prod(running_input(t)) : t.sum(running_input(t)));
      });
  return result;
}

// The real or complex number that a state's parts make, and the reverse.
Expr joined_parts(Span<Expr> parts) {
  return parts.size() == 2 ? complex(parts[0], parts[1]) : parts[0];
}
Exprs parts_of(const Expr& a, const Expr& b) {
  return is_complex(a.type()) ? Exprs{real(a), imag(a), real(b), imag(b)} : Exprs{a, b};
}

// A sum of exponentials is exp(largest) * (1 + excess), so adding two takes no logarithm.
Exprs add_exponentials(Span<Expr> earlier, Span<Expr> later) {
  const size_t count = earlier.size() / 2;
  const Expr a = joined_parts(earlier.first(count));
  const Expr b = joined_parts(later.first(count));
  const Expr a_excess = joined_parts(earlier.last(count));
  const Expr b_excess = joined_parts(later.last(count));
  const Expr is_rising = !isnan(a) && (real(a) < real(b) || isnan(b));
  const Expr high = where(is_rising, b, a);
  const Expr low = where(is_rising, a, b);
  const Expr share = (1 + where(is_rising, a_excess, b_excess)) * exp(low - high);
  const Expr is_lost = isinf(real(low)) || isinf(real(high)) || isnan(high);
  return parts_of(high, where(is_rising, b_excess, a_excess) + where(is_lost, 0, share));
}

void log_sum_formula(Trace& t) {
  const Expr x = is_half(t.input_dtype(0)) ? t.input(0) : running_input(t);
  const Exprs values = parts_of(x, cast(0, x.type()));
  const std::array<Scalar, 4> nothing{-kInfinity, 0, 0, 0};
  const Exprs states = t.combine(values, {nothing.data(), values.size()}, add_exponentials);
  const Span<Expr> parts = states;
  const size_t count = parts.size() / 2;
  t.output(0, joined_parts(parts.first(count)) + log1p(joined_parts(parts.last(count))));
}

// A complex logarithm's turn of 2 pi depends on the order of the sum. PyTorch adds one by one, so
// each angle is nearest to that of the larger term: the element, or else the sum before it.
void turn_formula(Trace& t) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const Expr x = t.input(0);
  const Expr sum = t.input(1);
  const Expr before = t.input(2);
  const Expr restarts = real(x) > real(before);
  const Expr step = round((imag(where(restarts, x, before)) - imag(sum)) / kTurn);
  const Exprs turns = t.combine({restarts, where(isnan(step), 0, step)}, {false, 0},
                                [](Span<Expr> a, Span<Expr> b) {
                                  return Exprs{a[0] || b[0], where(b[0], b[1], a[1] + b[1])};
                                });
  t.output(0, complex(real(sum), imag(sum) + turns[1] * kTurn));
}

Tensor running_log_sum(Results& results, const Tensor& self, int64_t dim) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  const Axes row = scanned_axis(self, dim);
  Tensor result = results.make(0, self.sizes(), self.dtype(), self.device());
  const bool has_turns = is_complex(self.dtype()) && row != 0;
  const Tensor sums = has_turns ? empty_like(result) : result;
  scan_along(Launch(self.sizes(), row), self).output(sums).scan("logcumsumexp", log_sum_formula);
  if (has_turns) {
    Launch(self.sizes(), row)
        .input(self)
        .input(sums)
        .input(shifted(sums, dim, 1, -kInfinity))
        .output(result)
        .scan("logcumsumexp", turn_formula);
  }
  return result;
}

// On pairs of a value and its place. NaN wins, and of equals the later one.
template <bool Largest>
Exprs later_extreme(Span<Expr> earlier, Span<Expr> later) {
  const Expr reaches = Largest ? later[0] >= earlier[0] : later[0] <= earlier[0];
  const Expr wins = (reaches || isnan(later[0])) && later[1] >= 0;
  return {where(wins, later[0], earlier[0]), where(wins, later[1], earlier[1])};
}

template <bool Largest>
std::tuple<Tensor, Tensor> running_extreme(Results& results, const Tensor& self, int64_t dim) {
  require_dtype(self.dtype(), kOrdered);
  const Axes row = scanned_axis(self, dim);
  Tensor values = results.make(0, self.sizes(), self.dtype(), self.device());
  Tensor places = results.make(1, self.sizes(), DType::Int64, self.device());
  Launch(self.sizes(), row)
      .input(in_order_of(values, self))
      .coordinate(dim)
      .option(self.numel() <= INT32_MAX ? 1 : 0)
      .output(values)
      .output(places)
      .scan(Largest ? "cummax" : "cummin", [](Trace& t) {
        const Expr x = t.input(0);
        const Scalar weakest = Largest ? lowest_value(x.type()) : highest_value(x.type());
        const Expr place = cast(t.position(0), t.option(0) != 0 ? DType::Int32 : DType::Int64);
        const Exprs best = t.combine({x, place}, {weakest, -1}, later_extreme<Largest>);
        t.output(0, best[0]);
        t.output(1, best[1]);
      });
  return {std::move(values), std::move(places)};
}

template <bool Largest>
void write_running_extreme(const Tensor& self, const Tensor& values, const Tensor& places,
                           int64_t dim) {
  require(values.sizes() == self.sizes() && places.sizes() == self.sizes(),
          "sizes differ: self is {}, values is {}, indices is {}", self, values, places);
  require<TypeError>(values.dtype() == self.dtype() && places.dtype() == DType::Int64,
                     "values must be {} and indices int64, but they are {} and {}", self.dtype(),
                     values, places);
  const auto [found, at] = Largest ? cummax(self, dim) : cummin(self, dim);
  values.copy_(found);
  places.copy_(at);
}

Tensor running_sum_gradient(const Tensor& grad, int64_t dim) {
  return flip(cumsum(flip(grad, dim), dim), dim);
}

// Each product is the one before an element, times the element, times those after it.
Tensor running_product_gradient(const Tensor& grad, const Tensor& input, int64_t dim,
                                const Tensor& output) {
  require(grad.sizes() == input.sizes() && output.sizes() == input.sizes(),
          "sizes differ: grad is {}, input is {}, output is {}", grad, input, output);
  const int64_t axis = wrap_dim(dim, input.dim());
  if (input.dim() == 0) return clone(grad);
  const Tensor later = backward_recurrence(conj(shifted(input, axis, -1, 0)), grad, axis);
  return mul(conj(shifted(output, axis, 1, 1)), later);
}

// The sum over later j of grad[j] exp(x - y[j]), by factors whose magnitudes are at most 1.
Tensor running_log_sum_gradient(const Tensor& grad, const Tensor& self, const Tensor& result,
                                int64_t dim) {
  if (self.dim() == 0) return grad;
  const Tensor decay = exp(sub(result, shifted(result, dim, -1, kInfinity)));
  return mul(conj(exp(sub(self, result))), backward_recurrence(conj(decay), grad, dim));
}

Tensor running_extreme_gradient(const Tensor& grad, Ints sizes, const Tensor& places, int64_t dim) {
  return zeros(sizes, grad.options()).scatter_add_(dim, places, grad);
}

Tensor differences(const Tensor& self, int64_t n, int64_t dim, const Tensor& prepend,
                   const Tensor& append) {
  require(self.dim() > 0, "a tensor of rank 0 has no differences");
  require(n >= 0, "n must be at least 0, but is {}", n);
  const int64_t axis = wrap_dim(dim, self.dim());
  if (n == 0) return clone(self);
  std::vector<Tensor> pieces;
  for (const Tensor& piece : {prepend, self, append}) {
    if (piece.defined()) pieces.push_back(piece);
  }
  Tensor result = pieces.size() > 1 ? cat(pieces, axis) : self;
  for (n = std::min(n, result.size(axis)); n > 0; --n) {
    const int64_t length = result.size(axis) - 1;
    const Tensor later = narrow(result, axis, 1, length);
    const Tensor earlier = narrow(result, axis, 0, length);
    result = result.dtype() == DType::Bool ? logical_xor(later, earlier) : sub(later, earlier);
  }
  return result.is_same(self) ? clone(self) : result;
}

}  // namespace

void define_scans(Definitions& d) {
  constexpr const char* kTotalSamples = R"(
    t[19,5], 1
    t[5,19], 0
    float32[9,4]:special, -1
    int16[3,5], 0, dtype='float64'
    int32[], 0
    float32[3,0], 1
    !t[3], 1)";
  d.define("cumsum", running_total<false>)
      .derivative("self <- grad, dim", running_sum_gradient)
      .samples(kTotalSamples);
  d.define("cumprod", running_total<true>)
      .derivative("self <- grad, self, dim, result", running_product_gradient)
      .samples(kTotalSamples);
  d.define("cumprod_backward", running_product_gradient).samples(R"(
    float32[2,3], float32[2,3]:{1,2,3,2,0,4}, 1, float32[2,3]:{1,2,6,2,0,0}
    float64[4], float64[4]:{2,0,3,0}, 0, float64[4]:{2,0,0,0}
    !float32[3], float32[3], 1, float32[3])");
  constexpr const char* kLogSumSamples = R"(
    t[3,37], 1
    t[5,19], 0
    complex128[300], 0
    t[19,5], 1
    float32[2,4]:{-inf,-inf,1,1000,inf,inf,nan,1}, 1
    float32[], 0
    !t[3], 1)";
  for (const char* name : {"logcumsumexp", "_logcumsumexp"}) {
    d.define(name, running_log_sum)
        .derivative("self <- grad, self, result, dim", running_log_sum_gradient)
        .samples(kLogSumSamples);
  }
  constexpr const char* kExtremeSamples = R"(
    t[3,37]:0..3, 1
    t[9,19]:special, 0
    float32[], 0
    float32[3,0], 1
    !t[3], 1)";
  d.define("cummax", running_extreme<true>)
      .derivative("self <- grad, self.sizes, result1, dim", running_extreme_gradient)
      .samples(kExtremeSamples);
  d.define("cummin", running_extreme<false>)
      .derivative("self <- grad, self.sizes, result1, dim", running_extreme_gradient)
      .samples(kExtremeSamples);
  constexpr const char* kHelperSamples = "t[3,7]:0..3, t[3,7], int64[3,7], 1";
  d.define("_cummax_helper", write_running_extreme<true>).samples(kHelperSamples);
  d.define("_cummin_helper", write_running_extreme<false>).samples(kHelperSamples);
  d.define("cummaxmin_backward", [](const Tensor& grad, const Tensor& input, const Tensor& places,
                                    int64_t dim) {
     return running_extreme_gradient(grad, input.sizes(), places, dim);
   }).samples(R"(
    t[2,5], t[2,5], int64[2,5]:0..5, 1
    !t[1], t[1], int64[1]:{1}, 0)");
  d.define("diff", differences).samples(R"(
    t[3,7]
    t[5,3], 2, 0, t[1,3], t[2,3]
    t[3], 5
    t[3], 0, 0, t[2]
    !t[]
    !t[3], -1
    !t[3,4], 1, 0, t[1,3])");
}

}  // namespace tenon
