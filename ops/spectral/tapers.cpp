// Window functions. A periodic one is the symmetric one that is longer by 1, less its last element.
#include <numbers>

#include "creation/options.h"

namespace tenon {
namespace {

// The formula's parameters 1 on are the coefficients.
Tensor taper(Results& results, int64_t length, bool periodic, const TensorOptions& options,
             Span<double> coefficients, Formula formula) {
  require(length >= 0, "window_length can't be negative, but is {}", length);
  Tensor result = make_new(results, length, options);
  require_dtype(result.dtype(), kFloats);
  if (length == 1) return result.fill_(1);
  Launch launch(result.sizes());
  launch.coordinate(0).parameter(periodic ? length : length - 1);
  for (const double coefficient : coefficients) launch.parameter(coefficient);
  launch.output(result).map("window", formula);
  return result;
}

// From -1 at one end of the symmetric window to 1 at the other.
Expr offset_from_centre(Trace& t) {
  const DType type = t.output_dtype(0);
  return cast(2 * t.position(0) - t.parameter(0), type) / t.parameter(0, type);
}

void cosine_formula(Trace& t) {
  const Expr angle = offset_from_centre(t) * std::numbers::pi;
  const auto coefficient = [&](int i) { return t.parameter(i, angle.type()); };
  t.output(0, coefficient(1) + coefficient(2) * cos(angle) + coefficient(3) * cos(2 * angle));
}

Tensor hamming(Results& results, int64_t length, bool periodic, double alpha, double beta,
               const TensorOptions& options) {
  return taper(results, length, periodic, options, {alpha, beta, 0.0}, cosine_formula);
}

constexpr double kHammingAlpha = 0.54;
constexpr double kHammingBeta = 0.46;

Tensor usual_hamming(Results& results, int64_t length, bool periodic,
                     const TensorOptions& options) {
  return hamming(results, length, periodic, kHammingAlpha, kHammingBeta, options);
}

Tensor hann(Results& results, int64_t length, bool periodic, const TensorOptions& options) {
  return hamming(results, length, periodic, 0.5, 0.5, options);
}

Tensor blackman(Results& results, int64_t length, bool periodic, const TensorOptions& options) {
  return taper(results, length, periodic, options, {0.42, 0.5, 0.08}, cosine_formula);
}

Tensor bartlett(Results& results, int64_t length, bool periodic, const TensorOptions& options) {
  return taper(results, length, periodic, options, {},
               [](Trace& t) { t.output(0, 1 - abs(offset_from_centre(t))); });
}

// I0(beta h) / I0(beta), where h is the height of a half circle. I0 itself would overflow.
Tensor kaiser(int64_t length, bool periodic, double beta, const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(DType::Float32);
  require_dtype(dtype, kFloats);
  TensorOptions wide = options;
  wide.dtype = compute_dtype(dtype);
  Results fresh(nullptr);
  const Tensor heights = taper(fresh, length, periodic, wide, {}, [](Trace& t) {
    const Expr x = offset_from_centre(t);
    t.output(0, sqrt((1 - x) * (1 + x)));
  });
  const Tensor ratios = div(special_i0e(mul(heights, beta)), special_i0e(full({}, beta, wide)));
  return to(mul(ratios, exp(mul(sub(heights, 1), std::abs(beta)))), dtype);
}

Tensor usual_kaiser(Results& /*results*/, int64_t length, bool periodic,
                    const TensorOptions& options) {
  return kaiser(length, periodic, 12, options);
}

template <auto Window>
void define_taper(Definitions& d, const std::string& name) {
  d.define(name, [](Results& results, int64_t length, const TensorOptions& options) {
     return Window(results, length, true, options);
   }).samples(R"(
    8, dtype=t
    1
    0
    !-1)");
  d.define(name + ".periodic", Window).samples(R"(
    7, False, dtype='float64'
    2, True)");
}

}  // namespace

void define_tapers(Definitions& d) {
  define_taper<hann>(d, "hann_window");
  define_taper<usual_hamming>(d, "hamming_window");
  define_taper<blackman>(d, "blackman_window");
  define_taper<bartlett>(d, "bartlett_window");
  define_taper<usual_kaiser>(d, "kaiser_window");
  d.define("hamming_window.periodic_alpha", [](Results& results, int64_t length, bool periodic,
                                               double alpha, const TensorOptions& options) {
     return hamming(results, length, periodic, alpha, kHammingBeta, options);
   }).samples("6, False, 0.7");
  d.define("hamming_window.periodic_alpha_beta", hamming).samples("6, True, 0.7, 0.2");
  d.define("kaiser_window.beta", kaiser).samples(R"(
    9, False, 3.5, dtype='float64'
    4, True, -2.0)");
}

}  // namespace tenon
