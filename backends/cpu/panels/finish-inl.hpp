// Applies a `Finish` to sums that are in registers. Included once for each Highway target.
#if defined(TENON_PANELS_FINISH) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_PANELS_FINISH
#undef TENON_PANELS_FINISH
#else
#define TENON_PANELS_FINISH
#endif

#include <hwy/highway.h>

#include "panels/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::panels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using Vector = hn::Vec<D>;
inline constexpr D d;
inline constexpr int64_t kLanes = hn::MaxLanes(d);
// With six rows of sums, these fill the registers.
inline constexpr int kMostVectors = HWY_REGISTERS >= 32 ? 4 : 2;

// Calls `visit(row, vector)`, unrolled so that an array which it indexes stays in registers.
template <int kRows, int kVectors, class Visit>
HWY_INLINE void each_sum(const Visit& visit) {
#pragma GCC unroll 4
  for (int i = 0; i < kVectors; ++i) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) visit(row, i);
  }
}

// These keep NaN. Highway's Min and Max may not, but on x86 they then give their second operand.
HWY_INLINE Vector at_least(Vector low, Vector x) {
  return HWY_TARGET <= HWY_SSE2 ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
HWY_INLINE Vector at_most(Vector high, Vector x) {
  return HWY_TARGET <= HWY_SSE2 ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}

// `rows` are as in `Sums`.
template <int kRows, int kVectors>
HWY_INLINE void finish_sums(Vector (&sums)[kRows][kVectors], const Finish& finish,
                            const int64_t* rows, int64_t column) {
  const auto each = [](const auto& visit) HWY_ATTR { each_sum<kRows, kVectors>(visit); };
  const auto at = [&](const float* values, int i)
                      HWY_ATTR { return hn::LoadU(d, values + column + i * kLanes); };
  if (const float* bias = finish.bias) {
    each([&](int row, int i) HWY_ATTR { sums[row][i] = hn::Add(sums[row][i], at(bias, i)); });
  }
  if (const float* scale = finish.scale) {
    each([&](int row, int i) HWY_ATTR {
      sums[row][i] = hn::MulAdd(sums[row][i], at(scale, i), at(finish.shift, i));
    });
  }
  if (const float* addend = finish.addend) {
    each([&](int row, int i)
             HWY_ATTR { sums[row][i] = hn::Add(sums[row][i], at(addend + rows[row], i)); });
  }
  if (finish.low) {
    const Vector low = hn::Set(d, *finish.low);
    each([&](int row, int i) HWY_ATTR { sums[row][i] = at_least(low, sums[row][i]); });
  }
  if (finish.high) {
    const Vector high = hn::Set(d, *finish.high);
    each([&](int row, int i) HWY_ATTR { sums[row][i] = at_most(high, sums[row][i]); });
  }
}

}  // namespace tenon::cpu::panels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
