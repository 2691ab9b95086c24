#include "thin_product.hpp"

#include <algorithm>
#include <array>

#include "interpreter/operations.hpp"
#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "thin_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kMostRows = 4;
constexpr int kColumns = HWY_MAX_BYTES >= 64 ? 4 : 2;  // Their sums stay in registers.
// Of the inner axis. It keeps a's rows in the cache, and bounds a sum's rounding error.
constexpr int64_t kStretch = 2048;

// The tile of c at this row and column. Columns past the last repeat it.
template <int kRows, class T, class Wide>
void multiply_tile(const Block<const T>& a, const Block<const T>& b, const Block<Wide>& c,
                   int64_t row, int64_t column, bool accumulate) {
  constexpr hn::ScalableTag<Wide> d;
  constexpr hn::Rebind<T, decltype(d)> stored;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  const T* rows[kRows];
  const T* columns[kColumns];
  hn::Vec<decltype(d)> sums[kRows][kColumns];
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) {
    columns[j] = b.data + std::min(column + j, c.columns - 1) * b.column_stride;
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      rows[i] = a.data + (row + i) * a.row_stride;
      sums[i][j] = hn::Zero(d);
    }
  }
  const auto add_terms = [&](const auto& load_stored) HWY_ATTR {
    const auto load = [&](const T* line) HWY_ATTR {
      if constexpr (std::is_same_v<T, Wide>) {
        return load_stored(line);
      } else {
        return hn::PromoteTo(d, load_stored(line));
      }
    };
#pragma GCC unroll 4
    for (int j = 0; j < kColumns; ++j) {
      const auto factor = load(columns[j]);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) sums[i][j] = hn::MulAdd(load(rows[i]), factor, sums[i][j]);
    }
  };
  int64_t inner = 0;
  for (; inner + kLanes <= a.columns; inner += kLanes) {
    add_terms([&](const T* line) HWY_ATTR { return hn::LoadU(stored, line + inner); });
  }
  if (const auto rest = static_cast<size_t>(a.columns - inner); rest > 0) {
    add_terms([&](const T* line) HWY_ATTR { return hn::LoadN(stored, line + inner, rest); });
  }
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) {
    if (column + j >= c.columns) break;
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      Wide& result = c.data[(row + i) * c.row_stride + (column + j) * c.column_stride];
      result = (accumulate ? result : 0) + hn::ReduceSum(d, sums[i][j]);
    }
  }
}

template <class T, class Wide>
void multiply_by_tiles(const Block<const void>& a, const Block<const void>& b,
                       const Block<void>& c) {
  static constexpr std::array kTiles{multiply_tile<1, T, Wide>, multiply_tile<2, T, Wide>,
                                     multiply_tile<3, T, Wide>, multiply_tile<kMostRows, T, Wide>};
  for (int64_t first = 0; first < a.columns; first += kStretch) {
    Block<const T> left = a.as<const T>();
    Block<const T> right = b.as<const T>();
    left.data += first;
    right.data += first;
    left.columns = std::min(kStretch, a.columns - first);
    for (int64_t column = 0; column < c.columns; column += kColumns) {
      for (int64_t row = 0; row < c.rows; row += kMostRows) {
        kTiles[std::min<int64_t>(kMostRows, c.rows - row) - 1](left, right, c.as<Wide>(), row,
                                                               column, first > 0);
      }
    }
  }
}

}  // namespace

void multiply_few_rows(tenon_dtype dtype, const Block<const void>& a, const Block<const void>& b,
                       const Block<void>& c) {
  switch (dtype) {
    case TENON_FLOAT16: return multiply_by_tiles<hwy::float16_t, float>(a, b, c);
    case TENON_BFLOAT16: return multiply_by_tiles<hwy::bfloat16_t, float>(a, b, c);
    case TENON_FLOAT32: return multiply_by_tiles<float, float>(a, b, c);
    default: return multiply_by_tiles<double, double>(a, b, c);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(multiply_few_rows);

bool is_thin(tenon_dtype dtype, int64_t m, int64_t n, int64_t k, int64_t a_step, int64_t b_step) {
  const int64_t few = std::min(m, n);
  // A dot product ends by adding up its lanes, which only a long one repays.
  if (a_step != 1 || b_step != 1 || few > 16 || k < std::max<int64_t>(16 * few, 64)) return false;
  switch (dtype) {
    // Highway's emulated widening doesn't promise infinities and NaN.
    case TENON_FLOAT16: return host_instruction_set() != InstructionSet::other;
    case TENON_BFLOAT16: return true;
    case TENON_FLOAT32:
    case TENON_FLOAT64: return few > 1;  // BLAS multiplies by a vector without copying, too.
    default: return false;
  }
}

void multiply_thin(tenon_dtype dtype, const Block<const void>& a, const Block<const void>& b,
                   const Block<void>& c) {
  if (c.rows > c.columns)
    return multiply_thin(dtype, b.transposed(), a.transposed(), c.transposed());
  HWY_DYNAMIC_DISPATCH(multiply_few_rows)(dtype, a, b, c);
}

}  // namespace tenon::cpu
#endif
