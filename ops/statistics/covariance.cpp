// Covariance and correlation matrices. Rows are variables, and columns observations.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "value_check.h"

namespace tenon {
namespace {

constexpr char kNegativeWeight[] = "weights can't be negative";
constexpr char kNoWeight[] = "the weights add up to 0";

void require_weights(const Tensor& weights, DTypes dtypes, const Tensor& rows) {
  if (!weights.defined()) return;
  require_dtype(weights.dtype(), dtypes);
  require(weights.dim() <= 1 && weights.numel() == rows.size(1),
          "there must be a weight for each column of {}, but the weights are {}", rows, weights);
  check_all<kNegativeWeight>(ge(weights, 0));
}

Tensor covariances(const Tensor& self, int64_t correction, const Tensor& frequencies,
                   const Tensor& reliabilities) {
  require_dtype(self.dtype(), kNumbers);
  require(self.dim() <= 2, "self must have at most 2 axes, but is {}", self);
  const Tensor rows = self.dim() == 2 ? self : reshape(self, {1, self.numel()});
  require_weights(frequencies, kIntegers, rows);
  require_weights(reliabilities, kFloats, rows);
  Tensor weights = frequencies.defined() ? frequencies : reliabilities;
  if (frequencies.defined() && reliabilities.defined()) weights = mul(frequencies, reliabilities);
  const auto weighted = [&](const Tensor& x) { return weights.defined() ? mul(x, weights) : x; };

  const Tensor total =
      weights.defined() ? sum(weights) : new_full(self, {}, rows.size(1), {.dtype = DType::Int64});
  if (weights.defined() && rows.size(1) > 0) check_all<kNoWeight>(ne(total, 0));
  const Tensor lost =
      reliabilities.defined() ? div(sum(weighted(reliabilities)), total) : ones_like(total);
  const Tensor freedom = clamp_min(sub(total, lost, correction), 0);
  const Tensor deviations = sub(rows, div(sum(weighted(rows), 1, true), total));
  return squeeze(div(mm(deviations, conj(t(weighted(deviations)))), freedom));
}

Tensor correlations(const Tensor& self) {
  const Tensor matrix = cov(self);
  if (matrix.dim() == 0) return div(matrix, matrix);
  const bool has_parts = is_complex(matrix.dtype());
  const Tensor spreads = sqrt(has_parts ? real(diagonal(matrix)) : diagonal(matrix));
  const Tensor ratios = div(div(matrix, unsqueeze(spreads, 1)), spreads);
  // Rounding may have taken them beyond 1.
  const auto bounded = [](const Tensor& x) { return clamp(x, -1, 1); };
  return has_parts ? complex(bounded(real(ratios)), bounded(imag(ratios))) : bounded(ratios);
}

}  // namespace

void define_covariance(Definitions& d) {
  d.define("cov", covariances).samples(R"(
    t[3,7]
    float64[2,5], correction=2, fweights=int64[5]:1..4, aweights=float64[5]:0.5..1
    float32[5], correction=0, fweights=int32[5]:1..3
    float32[2,1]
    !float32[2,2], aweights=float32[2]:{1,-1}
    !float32[2,2], fweights=int64[2]:{0,0}
    !float32[2,2,2])");
  d.define("corrcoef", correlations).samples(R"(
    t[3,7]
    float32[4])");
}

}  // namespace tenon
