#include "lapack/substitution.hpp"

#include <algorithm>

#include "drivers/transpose.hpp"
#include "engine/scratch.hpp"
#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lapack/substitution.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::lapack::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// One row of some right-hand sides.
template <class T, int Vectors>
struct Row {
  static constexpr hn::ScalableTag<T> d{};
  static constexpr int64_t kWidth = Vectors * hn::MaxLanes(d);

  HWY_INLINE void subtract(T factor, const Row& other) {
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) {
      parts[i] = hn::NegMulAdd(hn::Set(d, factor), other.parts[i], parts[i]);
    }
  }

  HWY_INLINE void divide(T divisor) {
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) parts[i] = parts[i] / hn::Set(d, divisor);
  }

  hn::Vec<hn::ScalableTag<T>> parts[Vectors];
};

// Solves for `Count` rows, after the `done` that come first. The upper triangle goes backwards.
template <int Count, int Step, class T, class Row>
HWY_INLINE void solve_rows(const Factor<T>& a, Row* x, int64_t done) {
  const int64_t start = Step > 0 ? 0 : a.n - 1;
  const int64_t first = start + Step * done;
  const T* column = a.data + start * a.n + first;
  Row rest[Count];
#pragma GCC unroll 4
  for (int64_t i = 0; i < Count; ++i) rest[i] = x[first + Step * i];
  for (int64_t k = start; k != first; k += Step, column += Step * a.n) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < Count; ++i) rest[i].subtract(column[Step * i], x[k]);
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < Count; ++k, column += Step * a.n) {
    if (!a.unit) rest[k].divide(column[Step * k]);
    x[first + Step * k] = rest[k];
#pragma GCC unroll 4
    for (int64_t i = k + 1; i < Count; ++i) rest[i].subtract(column[Step * i], rest[k]);
  }
}

template <int Step, class T, class Row>
void solve_triangle(const Factor<T> a, Row* x) {
  int64_t done = 0;
  for (; done + 4 <= a.n; done += 4) solve_rows<4, Step>(a, x, done);
  for (; done < a.n; ++done) solve_rows<1, Step>(a, x, done);
}

// With a symmetric block {first, across; across, second}, whose largest elements are `across`.
template <class T, class Row>
HWY_INLINE void solve_pair(T first, T across, T second, Row& x, Row& y) {
  x.divide(across);
  y.divide(across);
  const Row given = x;
  x = y;
  x.subtract(second / across, given);
  const Row other = y;
  y = given;
  y.subtract(first / across, other);
  const T minus_determinant = 1 - (first / across) * (second / across);
  x.divide(minus_determinant);
  y.divide(minus_determinant);
}

// L is a product of steps: each exchanges two rows, and then eliminates by one column or two.
template <class T, class Row>
void solve_ldl(const Factor<T> a, Row* x) {
  const int64_t n = a.n;
  const auto exchange = [&](int64_t k) HWY_ATTR {
    Row& other = x[std::abs(a.pivots[k]) - 1];
    const Row own = x[k];
    x[k] = other;
    other = own;
  };
  for (int64_t first = 0, end = 0; first < n; first = end) {
    end = first + (a.pivots[first] > 0 ? 1 : 2);
    exchange(end - 1);
    for (int64_t k = first; k < end; ++k) {
      const Row known = x[k];
      for (int64_t i = end; i < n; ++i) x[i].subtract(a.data[k * n + i], known);
    }
    const T* block = a.data + first * (n + 1);
    if (end == first + 1) {
      x[first].divide(block[0]);
    } else {
      solve_pair(block[0], block[1], block[n + 1], x[first], x[first + 1]);
    }
  }
  for (int64_t end = n, first = 0; end > 0; end = first) {
    first = end - (a.pivots[end - 1] > 0 ? 1 : 2);
    for (int64_t k = first; k < end; ++k) {
      // From the far end, so that the next row can start before this one is known.
      Row rest = x[k];
      for (int64_t i = n - 1; i >= end; --i) rest.subtract(a.data[k * n + i], x[i]);
      x[k] = rest;
    }
    exchange(end - 1);
  }
}

template <int Vectors, class T>
void solve_panel(const Factor<T>& a, const T* b, T* x, int64_t columns, std::byte* panel) {
  using Panel = Row<T, Vectors>;
  constexpr int64_t kSize = sizeof(T);
  if (columns < Panel::kWidth) std::fill_n(panel, a.n * sizeof(Panel), std::byte{0});
  transpose(kSize, panel, sizeof(Panel), reinterpret_cast<const std::byte*>(b), a.n * kSize, a.n,
            columns);
  auto* rows = reinterpret_cast<Panel*>(panel);
  if (a.pivots != nullptr) {
    solve_ldl(a, rows);
  } else {
    a.lower ? solve_triangle<1>(a, rows) : solve_triangle<-1>(a, rows);
  }
  transpose(kSize, reinterpret_cast<std::byte*>(x), a.n * kSize, panel, sizeof(Panel), columns,
            a.n);
}

}  // namespace

template <class T>
void solve_panels(const Factor<T>& a, const T* b, T* x, int64_t columns) {
  // Four rows of the widest panel take half the registers.
  constexpr int kWidest = HWY_MAX_BYTES == 64 ? 4 : 2;
  constexpr int64_t kLanes = Row<T, 1>::kWidth;
  Scratch panel(a.n * sizeof(Row<T, kWidest>));
  for (int64_t first = 0; first < columns;) {
    const int64_t left = columns - first;
    const int64_t count =
        left > 3 * kLanes ? std::min(left, kWidest * kLanes) : std::min(left, 2 * kLanes);
    const auto solve = count > 2 * kLanes ? solve_panel<kWidest, T>
                       : count > kLanes   ? solve_panel<2, T>
                                          : solve_panel<1, T>;
    solve(a, b + first * a.n, x + first * a.n, count, panel.data());
    first += count;
  }
}

}  // namespace tenon::cpu::lapack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::lapack {

template <class T>
void substitute(const Factor<T>& a, const T* b, T* x, int64_t columns) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(solve_panels<T>)(a, b, x, columns);
}

template void substitute(const Factor<float>&, const float*, float*, int64_t);
template void substitute(const Factor<double>&, const double*, double*, int64_t);

}  // namespace tenon::cpu::lapack
#endif
