// Three of LAPACK's routines as plain loops, for matrices too small to repay a call. A size is an
// int, or a constant that unrolls the loops.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace tenon::cpu {

auto with_size(int size, const auto& body) {
  switch (size) {
    case 2: return body(std::integral_constant<int64_t, 2>());
    case 3: return body(std::integral_constant<int64_t, 3>());
    case 4: return body(std::integral_constant<int64_t, 4>());
    default: return body(int64_t{size});
  }
}

// getrf
template <class T>
int32_t plain_lu(auto m, auto n, T* a, int32_t* pivots) {
  const auto size = [](const T& x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::abs(x);
    } else {
      return std::abs(x.real()) + std::abs(x.imag());
    }
  };
  int32_t info = 0;
  for (int64_t j = 0; j < (m < n ? m : n); ++j) {
    T* column = a + j * m;
    int64_t best = j;
    auto largest = size(column[j]);
    for (int64_t i = j + 1; i < m; ++i) {
      best += (i - best) * (size(column[i]) > largest);  // A branch here can't be predicted.
      largest = std::max(largest, size(column[i]));
    }
    pivots[j] = static_cast<int32_t>(best + 1);
    for (int64_t k = 0; k < n; ++k) std::swap(a[k * m + j], a[k * m + best]);
    const T pivot = column[j];
    if (pivot == T(0) && info == 0) info = static_cast<int32_t>(j + 1);
    for (int64_t i = j + 1; i < m && pivot != T(0); ++i) column[i] /= pivot;
    for (int64_t k = j + 1; k < n; ++k) {
      const T factor = a[k * m + j];
      for (int64_t i = j + 1; i < m; ++i) a[k * m + i] -= column[i] * factor;
    }
  }
  return info;
}

// potrf, on the lower triangle of a real matrix.
template <class T>
int32_t plain_cholesky(auto n, T* a) {
  for (int64_t j = 0; j < n; ++j) {
    T* column = a + j * n;
    for (int64_t k = 0; k < j; ++k) column[j] -= a[k * n + j] * a[k * n + j];
    if (!(column[j] > 0)) return static_cast<int32_t>(j + 1);
    const T root = column[j] = std::sqrt(column[j]);
    for (int64_t i = j + 1; i < n; ++i) {
      T rest = column[i];
      for (int64_t k = 0; k < j; ++k) rest -= a[k * n + i] * a[k * n + j];
      column[i] = rest / root;
    }
  }
  return 0;
}

// trsv
template <bool Lower, class T>
void plain_substitution(auto n, bool unit, const T* a, const T* b, T* x) {
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = Lower ? step : n - 1 - step;
    T rest = b[i];
    for (int64_t done = 0; done < step; ++done) {
      const int64_t k = Lower ? done : n - 1 - done;
      rest -= a[k * n + i] * x[k];
    }
    x[i] = unit ? rest : rest / a[i * n + i];
  }
}

}  // namespace tenon::cpu
