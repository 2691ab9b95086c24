// Choosing a grid for some values.
#include <tenon/definitions.h>
#include <tenon/promotion.h>
#include <tenon/syntax.h>

#include <algorithm>
#include <cmath>

#include "codes.h"
#include "quantization/scale_limits.h"

namespace tenon {
namespace {

std::pair<double, double> range_of(const Tensor& values) {
  require_dtype(values.dtype(), kFloats);
  const auto [least, most] = aminmax(detach(values));
  const std::pair range(least.item<double>(), most.item<double>());
  require(std::isfinite(range.first) && std::isfinite(range.second),
          "the values must be finite, but go from {} to {}", range.first, range.second);
  return range;
}

// The norm of the error from rounding to a grid whose start and step are stored as float16.
double rounding_loss(const Tensor& values, float low, float high, int64_t bits) {
  const auto stored = [](const Tensor& x) { return to(to(x, DType::Float16), DType::Float32); };
  const int64_t highest = (int64_t{1} << bits) - 1;
  const Tensor start = stored(new_full(values, {}, low));
  const Tensor width = high - start;
  const Tensor step = where(width == 0, 1, stored(width / highest));
  const Tensor codes = clamp(round((values - start) * reciprocal(step)), 0, highest);
  return linalg_vector_norm(values - (codes * step + start)).item<double>();
}

// The greedy search of Guan et al., "Post-Training 4-bit Quantization on Embedding Tables": trim a
// bin from whichever end loses less, and keep the best local minimum.
std::tuple<Tensor, Tensor> trimmed_range(const Tensor& input, int64_t count, int64_t bins,
                                         double ratio, int64_t bits) {
  constexpr int64_t kMostBins = 1 << 16;
  require<TypeError>(input.dtype() == DType::Float32, "input must be float32, but is {}", input);
  require(count > 0 && count <= input.numel(), "numel must be from 1 to {}, but is {}",
          input.numel(), count);
  require(bins > 0 && bins <= kMostBins && bits > 0 && bits <= 30 && ratio >= 0 && ratio <= 1,
          "n_bins must be from 1 to {}, bit_width from 1 to 30, and ratio from 0 to 1", kMostBins);
  const Tensor values = narrow(flatten(detach(input)), 0, 0, count);
  auto [low, high] = std::pair<float, float>(range_of(values));
  const float bin = (high - low) / static_cast<float>(bins);
  const float narrowest =
      std::trunc(static_cast<float>(static_cast<double>(bins) * (1 - ratio))) * bin;
  double loss = rounding_loss(values, low, high, bits);
  std::tuple best(loss, low, high);
  for (int64_t trimmed = 0; trimmed < bins && low + narrowest < high; ++trimmed) {
    const double from_below = rounding_loss(values, low + bin, high, bits);
    const double from_above = rounding_loss(values, low, high - bin, bits);
    if (loss < std::min({from_below, from_above, std::get<0>(best)})) best = {loss, low, high};
    if (from_below < from_above) {
      low += bin;
    } else {
      high -= bin;
    }
    loss = std::min(from_below, from_above);
  }
  return {new_full(input, {1}, std::get<2>(best)), new_full(input, {1}, std::get<1>(best))};
}

}  // namespace

quantized::Grid quantized::covering(const Tensor& values, std::pair<int64_t, int64_t> codes) {
  const auto [least, most] = range_of(values);
  const auto [lowest, highest] = std::pair<double, double>(codes);
  const double low = std::min(least, 0.0);
  const double step = (std::max(most, 0.0) - low) / (highest - lowest);
  // With no range to cover, PyTorch's zero point is the end of the codes that is nearer to 0.
  if (std::isinf(1 / static_cast<float>(step))) {
    return {kUnknownScale, -lowest < highest ? codes.first : codes.second};
  }
  return {std::max<double>(step, static_cast<float>(kLeastScale)),
          static_cast<int64_t>(std::nearbyint(std::min(lowest - low / step, highest)))};
}

void define_range_choice(Definitions& d) {
  d.define("_choose_qparams_per_tensor", [](const Tensor& self, bool reduce_range) {
     const quantized::Grid grid = quantized::covering(self, {0, reduce_range ? 127 : 255});
     return std::tuple(grid.scale, grid.zero_point);
   }).data_dependent();
  d.define("choose_qparams_optimized", trimmed_range).data_dependent();
}

}  // namespace tenon
