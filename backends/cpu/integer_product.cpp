#include "integer_product.hpp"

#include <algorithm>

#ifdef __x86_64__
#define TENON_FOR_EACH_ISA [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define TENON_FOR_EACH_ISA
#endif

namespace tenon::cpu {
namespace {

// The compiler keeps a tile's sums in registers.
template <int Rows, int Columns, class T>
[[gnu::always_inline]] inline void add_tile(const Block<const T>& a, const Block<const T>& b,
                                            const Block<T>& c, int64_t row, int64_t column) {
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
  for (int i = 0; i < Rows; ++i) {
    for (int j = 0; j < Columns; ++j) c.data[(row + i) * c.row_stride + column + j] += sums[i][j];
  }
}

// Too few columns to fill a vector: the vectors run along the inner axis instead.
template <class T>
[[gnu::always_inline]] inline void add_column(const Block<const T>& a, const Block<const T>& b,
                                              const Block<T>& c, int64_t column) {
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
      c.data[row * c.row_stride + column] += sum;
    }
  }
}

// Reads b in the order that it has in memory, since nothing of it is used twice.
template <class T>
[[gnu::always_inline]] inline void add_row(const Block<const T>& a, const Block<const T>& b,
                                           const Block<T>& c) {
  T* sums = c.data;
  const int64_t columns = c.columns;
  for (int64_t inner = 0; inner < a.columns; ++inner) {
    const T factor = a.data[inner];
    const T* terms = b.data + inner * b.row_stride;
#pragma omp simd
    for (int64_t j = 0; j < columns; ++j) sums[j] += factor * terms[j];
  }
}

template <class T>
[[gnu::always_inline]] inline void add_tiles(const Block<const T>& a, const Block<const T>& b,
                                             const Block<T>& c) {
  constexpr int kRows = 4;
  constexpr int kColumns = 64 / sizeof(T);
  if (c.rows == 1 && c.columns >= kColumns) return add_row(a, b, c);
  int64_t column = 0;
  for (; column + kColumns <= c.columns; column += kColumns) {
    int64_t row = 0;
    for (; row + kRows <= c.rows; row += kRows) add_tile<kRows, kColumns>(a, b, c, row, column);
    for (; row < c.rows; ++row) add_tile<1, kColumns>(a, b, c, row, column);
  }
  for (; column < c.columns; ++column) add_column(a, b, c, column);
}

}  // namespace

TENON_FOR_EACH_ISA void add_product(const Block<const uint32_t>& a, const Block<const uint32_t>& b,
                                    const Block<uint32_t>& c) {
  add_tiles(a, b, c);
}

TENON_FOR_EACH_ISA void add_product(const Block<const uint64_t>& a, const Block<const uint64_t>& b,
                                    const Block<uint64_t>& c) {
  add_tiles(a, b, c);
}

}  // namespace tenon::cpu
