#include "matmul_block.hpp"

#include <cblas.h>

#include <algorithm>
#include <limits>
#include <tenon/plugin/half.hpp>
#include <type_traits>

#include "integer_product.hpp"
#include "interpreter/operations.hpp"

namespace tenon::cpu {
namespace {

// The distance between rows as BLAS wants it, or 0 if the matrix isn't row-major to BLAS.
template <class T>
blasint leading_dimension(const Block<T>& matrix) {
  constexpr int64_t kMost = std::numeric_limits<blasint>::max();
  if (matrix.columns > 1 && matrix.column_stride != 1) return 0;
  if (matrix.rows == 1) return static_cast<blasint>(std::min(matrix.columns, kMost));
  const bool fits = matrix.row_stride >= matrix.columns && matrix.row_stride <= kMost;
  return fits ? static_cast<blasint>(matrix.row_stride) : 0;
}

// A matrix as BLAS takes it: row-major storage, and whether to transpose that.
struct Stored {
  CBLAS_TRANSPOSE transpose;
  blasint rows, columns, leading;
};

template <class T>
Stored stored(const Block<T>& matrix) {
  const bool row_major = leading_dimension(matrix) != 0;
  const Block<T> storage = row_major ? matrix : matrix.transposed();
  return {row_major ? CblasNoTrans : CblasTrans, static_cast<blasint>(storage.rows),
          static_cast<blasint>(storage.columns), leading_dimension(storage)};
}

template <class T>
struct Blas;
template <>
struct Blas<float> {
  static constexpr auto kGemm = cblas_sgemm;
  static constexpr auto kGemv = cblas_sgemv;
};
template <>
struct Blas<double> {
  static constexpr auto kGemm = cblas_dgemm;
  static constexpr auto kGemv = cblas_dgemv;
};

// gemm would first copy the matrix, which takes longer than this whole product.
template <class T>
void multiply_by_column(const Block<const T>& matrix, const Block<const T>& column,
                        const Block<T>& result, T beta) {
  const auto step = [](const auto& vector) {
    return vector.rows == 1 ? 1 : static_cast<blasint>(vector.row_stride);
  };
  const Stored storage = stored(matrix);
  Blas<T>::kGemv(CblasRowMajor, storage.transpose, storage.rows, storage.columns, 1, matrix.data,
                 storage.leading, column.data, step(column), beta, result.data, step(result));
}

template <class T>
void multiply_floats(const Block<const T>& a, const Block<const T>& b, const Block<T>& c, T beta) {
  if (c.columns == 1) return multiply_by_column(a, b, c, beta);
  if (c.rows == 1) return multiply_by_column(b.transposed(), a.transposed(), c.transposed(), beta);
  const Stored left = stored(a);
  const Stored right = stored(b);
  Blas<T>::kGemm(CblasRowMajor, left.transpose, right.transpose, static_cast<blasint>(c.rows),
                 static_cast<blasint>(c.columns), static_cast<blasint>(a.columns), 1, a.data,
                 left.leading, b.data, right.leading, beta, c.data, leading_dimension(c));
}

// `on_packs`, if there is one, does what `convert` does to many adjacent elements.
template <class From, class To, class Convert>
void copy(const Block<const void>& source, const Block<void>& target, const Convert& convert,
          Operation on_packs = nullptr) {
  const int64_t columns = source.columns;
  const int64_t packed = on_packs != nullptr ? columns - columns % int64_t{kPack} : 0;
  for (int64_t row = 0; row < source.rows; ++row) {
    const From* from = static_cast<const From*>(source.data) + row * source.row_stride;
    To* to = static_cast<To*>(target.data) + row * target.row_stride;
    if (source.column_stride == 1 && target.column_stride == 1) {
      if (packed > 0) {
        const Lanes lanes{reinterpret_cast<std::byte*>(const_cast<From*>(from)), kVarying};
        on_packs(reinterpret_cast<std::byte*>(to), lanes, lanes, lanes, packed);
      }
#pragma omp simd
      for (int64_t column = packed; column < columns; ++column) to[column] = convert(from[column]);
    } else {
      for (int64_t column = 0; column < columns; ++column) {
        to[column * target.column_stride] = convert(from[column * source.column_stride]);
      }
    }
  }
}

template <class From, class To>
void copy(const Block<const void>& source, const Block<void>& target) {
  copy<From, To>(source, target, [](From value) { return static_cast<To>(value); });
}

template <class Wide>
void copy_widening(tenon_dtype dtype, const Block<const void>& source, const Block<void>& target) {
  if constexpr (std::is_integral_v<Wide>) {
    if (dtype == TENON_UINT8) return copy<uint8_t, Wide>(source, target);
    if (dtype == TENON_INT8) return copy<int8_t, Wide>(source, target);
    if (dtype == TENON_INT16) return copy<int16_t, Wide>(source, target);
  } else if constexpr (std::is_same_v<Wide, float>) {
    if (dtype == TENON_FLOAT16) {
      return copy<uint16_t, float>(
          source, target, [](uint16_t bits) { return plugin::float_from_half(bits); },
          find_widening(dtype));
    }
    if (dtype == TENON_BFLOAT16) {
      return copy<uint16_t, float>(
          source, target, [](uint16_t bits) { return plugin::float_from_bfloat16(bits); },
          find_widening(dtype));
    }
  }
  copy<Wide, Wide>(source, target);
}

}  // namespace

bool blas_can_address(const Block<const void>& matrix) { return stored(matrix).leading != 0; }

// OpenBLAS is linked statically and hidden, so this reaches no other user of it in the process.
void make_blas_serial() {
  [[maybe_unused]] static const bool once = (openblas_set_num_threads(1), true);
}

template <class Wide>
void Blocks<Wide>::multiply(const Block<const Wide>& a, const Block<const Wide>& b,
                            const Block<Wide>& c, bool accumulate) {
  if constexpr (std::is_integral_v<Wide>) {
    multiply_words(a, b, c, accumulate);
  } else {
    multiply_floats<Wide>(a, b, c, accumulate ? 1 : 0);
  }
}

template <class Wide>
Block<const Wide> Blocks<Wide>::widen(tenon_dtype dtype, const Block<const void>& source,
                                      Wide* buffer) {
  const bool by_column =
      std::is_floating_point_v<Wide> && source.row_stride == 1 && source.column_stride != 1;
  const Block<const void> from = by_column ? source.transposed() : source;
  copy_widening<Wide>(dtype, from, {buffer, from.rows, from.columns, from.columns, 1});
  const Block<const Wide> dense{buffer, from.rows, from.columns, from.columns, 1};
  return by_column ? dense.transposed() : dense;
}

template <class Wide>
void Blocks<Wide>::narrow(const Wide* buffer, tenon_dtype dtype, const Block<void>& target) {
  const Block<const void> source{buffer, target.rows, target.columns, target.columns, 1};
  if constexpr (std::is_integral_v<Wide>) {
    if (dtype == TENON_UINT8 || dtype == TENON_INT8) return copy<Wide, uint8_t>(source, target);
    if (dtype == TENON_INT16) return copy<Wide, uint16_t>(source, target);
  } else if constexpr (std::is_same_v<Wide, float>) {
    if (dtype == TENON_FLOAT16) {
      return copy<float, uint16_t>(
          source, target, [](float sum) { return plugin::half_from_float(sum); },
          find_narrowing(dtype));
    }
    if (dtype == TENON_BFLOAT16) {
      return copy<float, uint16_t>(
          source, target, [](float sum) { return plugin::bfloat16_from_float(sum); },
          find_narrowing(dtype));
    }
  }
  copy<Wide, Wide>(source, target);
}

template struct Blocks<float>;
template struct Blocks<double>;
template struct Blocks<uint32_t>;
template struct Blocks<uint64_t>;

}  // namespace tenon::cpu
