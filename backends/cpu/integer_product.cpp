#include "integer_product.hpp"

#include <algorithm>

#ifdef __x86_64__
#define TENON_FOR_EACH_ISA [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define TENON_FOR_EACH_ISA
#endif

namespace tenon::cpu {
namespace {

constexpr size_t kVectorBytes = 64;

// c, and whether the sums are added to it.
template <class T>
struct Target : Block<T> {
  bool accumulates;
};

// The compiler keeps a tile's sums in registers.
template <int Rows, int Columns, class T>
[[gnu::always_inline]] inline void multiply_tile(const Block<const T>& a, const Block<const T>& b,
                                                 const Target<T>& c, int64_t row, int64_t column) {
  T sums[Rows][Columns] = {};
  for (int64_t inner = 0; inner < a.columns; ++inner) {
    const T* terms = b.data + inner * b.row_stride + column;
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) {
      const T factor = a.data[(row + i) * a.row_stride + inner];
#pragma omp simd
      for (int j = 0; j < Columns; ++j) sums[i][j] += factor * terms[j];
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
    T* results = c.data + (row + i) * c.row_stride + column;
    if (c.accumulates) {
#pragma omp simd
      for (int j = 0; j < Columns; ++j) sums[i][j] += results[j];
    }
#pragma omp simd
    for (int j = 0; j < Columns; ++j) results[j] = sums[i][j];
  }
}

// Too few columns to fill a vector: the vectors run along the inner axis instead.
template <class T>
[[gnu::always_inline]] inline void multiply_column(const Block<const T>& a, const Block<const T>& b,
                                                   const Target<T>& c, int64_t column) {
  constexpr int64_t kStretch = 256;
  T terms[kStretch];
  for (int64_t first = 0; first < a.columns; first += kStretch) {
    const int64_t count = std::min(kStretch, a.columns - first);
    for (int64_t i = 0; i < count; ++i) terms[i] = b.data[(first + i) * b.row_stride + column];
    for (int64_t row = 0; row < c.rows; ++row) {
      const T* factors = a.data + row * a.row_stride + first;
      T sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t i = 0; i < count; ++i) sum += factors[i] * terms[i];
      T& result = c.data[row * c.row_stride + column];
      result = first > 0 || c.accumulates ? result + sum : sum;
    }
  }
}

// Reads b in the order that it has in memory, since nothing of it is used twice.
template <class T>
[[gnu::always_inline]] inline void multiply_row(const Block<const T>& a, const Block<const T>& b,
                                                const Target<T>& c) {
  T* sums = c.data;
  const int64_t columns = c.columns;
  if (!c.accumulates) std::fill_n(sums, columns, 0);
  for (int64_t inner = 0; inner < a.columns; ++inner) {
    const T factor = a.data[inner];
    const T* terms = b.data + inner * b.row_stride;
#pragma omp simd
    for (int64_t j = 0; j < columns; ++j) sums[j] += factor * terms[j];
  }
}

// The columns from `column` on. What is left over takes narrower tiles if the inner axis is short.
template <int Columns, class T>
[[gnu::always_inline]] inline void multiply_strips(const Block<const T>& a, const Block<const T>& b,
                                                   const Target<T>& c, int64_t column) {
  constexpr int kRows = 4;
  constexpr int64_t kLongAxis = 32;
  for (; column + Columns <= c.columns; column += Columns) {
    int64_t row = 0;
    for (; row + kRows <= c.rows; row += kRows) multiply_tile<kRows, Columns>(a, b, c, row, column);
    for (; row < c.rows; ++row) multiply_tile<1, Columns>(a, b, c, row, column);
  }
  if constexpr (Columns > 1) {
    if (a.columns < kLongAxis) multiply_strips<Columns / 2>(a, b, c, column);
  }
  if constexpr (Columns * sizeof(T) == kVectorBytes) {
    for (; a.columns >= kLongAxis && column < c.columns; ++column) multiply_column(a, b, c, column);
  }
}

// The blocks are copies, which no store to c can alias.
template <class T>
[[gnu::always_inline]] inline void multiply(Block<const T> a, Block<const T> b, Target<T> c) {
  constexpr int kColumns = kVectorBytes / sizeof(T);
  if (c.rows == 1 && c.columns >= kColumns) return multiply_row(a, b, c);
  multiply_strips<kColumns>(a, b, c, 0);
}

}  // namespace

TENON_FOR_EACH_ISA void multiply_words(const Block<const uint32_t>& a,
                                       const Block<const uint32_t>& b, const Block<uint32_t>& c,
                                       bool accumulate) {
  multiply<uint32_t>(a, b, {c, accumulate});
}

TENON_FOR_EACH_ISA void multiply_words(const Block<const uint64_t>& a,
                                       const Block<const uint64_t>& b, const Block<uint64_t>& c,
                                       bool accumulate) {
  multiply<uint64_t>(a, b, {c, accumulate});
}

}  // namespace tenon::cpu
