// Two of LAPACK's auxiliary routines, in which its QR, SVD and eigenvalue routines spend most of
// their time on small matrices: xLASR is scalar there, and xLARF1F calls BLAS for each column.
// OpenBLAS is linked statically, so the linker takes these definitions and leaves its own out.
#include <cstdint>

#include "engine/scratch.hpp"
#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lapack/auxiliaries.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "matmul_block.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::lapack::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Matrices are column-major.
template <class T>
struct Loops {
  static constexpr hn::ScalableTag<T> d{};
  static constexpr int64_t kLanes = hn::MaxLanes(d);
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  // The first `count`, if that is less than a vector.
  template <class Tag = hn::ScalableTag<T>>
  static HWY_INLINE hn::Vec<Tag> load(const T* from, int64_t count, Tag tag = {}) {
    return count >= int64_t{hn::MaxLanes(Tag())} ? hn::LoadU(tag, from)
                                                 : hn::LoadN(tag, from, count);
  }
  template <class Tag = hn::ScalableTag<T>>
  static HWY_INLINE void store(hn::Vec<Tag> value, T* to, int64_t count, Tag tag = {}) {
    count >= int64_t{hn::MaxLanes(Tag())} ? hn::StoreU(value, tag, to)
                                          : hn::StoreN(value, tag, to, count);
  }

  // Adds multiples of `term` to adjoining columns. A load that overlaps a recent store is slow, so
  // the loads come first.
  template <int Count>
  static HWY_INLINE void add_multiples(T* to, int64_t step, int64_t count, Vector term,
                                       const T* factors) {
    Vector sums[Count];
#pragma GCC unroll 4
    for (int j = 0; j < Count; ++j) {
      sums[j] = hn::MulAdd(term, hn::Set(d, factors[j]), load(to + j * step, count));
    }
#pragma GCC unroll 4
    for (int j = 0; j < Count; ++j) store(sums[j], to + j * step, count);
  }

  template <int Count>
  static HWY_INLINE void reflect_columns(T* a, int64_t rows, int64_t step, const T* v, T tau) {
    Vector sums[Count];
#pragma GCC unroll 4
    for (Vector& sum : sums) sum = hn::Zero(d);
    for (int64_t i = 0; i < rows; i += kLanes) {
      const Vector part = load(v + i, rows - i);
#pragma GCC unroll 4
      for (int j = 0; j < Count; ++j) {
        sums[j] = hn::MulAdd(part, load(a + j * step + i, rows - i), sums[j]);
      }
    }
    T factors[Count];
#pragma GCC unroll 4
    for (int j = 0; j < Count; ++j) factors[j] = -tau * hn::ReduceSum(d, sums[j]);
    for (int64_t i = 0; i < rows; i += kLanes) {
      add_multiples<Count>(a + i, step, rows - i, load(v + i, rows - i), factors);
    }
  }

  // One vector's worth of rows, of the `rows` that are left.
  static HWY_INLINE void reflect_rows(T* a, int64_t rows, int64_t columns, int64_t step, const T* v,
                                      T tau) {
    Vector sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    const int64_t whole = columns / 4 * 4;
    for (int64_t j = 0; j < whole; j += 4) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        sums[i] = hn::MulAdd(load(a + (j + i) * step, rows), hn::Set(d, v[j + i]), sums[i]);
      }
    }
    for (int64_t j = whole; j < columns; ++j) {
      sums[0] = hn::MulAdd(load(a + j * step, rows), hn::Set(d, v[j]), sums[0]);
    }
    const Vector term = ((sums[0] + sums[1]) + (sums[2] + sums[3])) * hn::Set(d, -tau);
    for (int64_t j = 0; j < whole; j += 4) add_multiples<4>(a + j * step, step, rows, term, v + j);
    for (int64_t j = whole; j < columns; ++j)
      add_multiples<1>(a + j * step, step, rows, term, v + j);
  }

  static void reflect(bool left, const Block<T>& a, const T* v, T tau) {
    const int64_t step = a.column_stride;
    if (!left) {
      for (int64_t i = 0; i < a.rows; i += kLanes) {
        reflect_rows(a.data + i, a.rows - i, a.columns, step, v, tau);
      }
      return;
    }
    int64_t j = 0;
    for (; j + 4 <= a.columns; j += 4) reflect_columns<4>(a.data + j * step, a.rows, step, v, tau);
    for (; j < a.columns; ++j) reflect_columns<1>(a.data + j * step, a.rows, step, v, tau);
  }

  // Rotates each column with the next. What passes from one rotation to the next stays in
  // registers, for `Count` pieces of the columns at a time.
  template <int Count, class Tag>
  static HWY_INLINE void rotate_pieces(Tag tag, T* a, int64_t piece_step, int64_t last_count,
                                       const Block<T> whole, const T* c, const T* s, bool forward) {
    const auto count_of = [&](int i) { return i + 1 < Count ? kLanes : last_count; };
    const int64_t step = forward ? whole.column_stride : -whole.column_stride;
    if (!forward) a += (whole.columns - 1) * whole.column_stride;
    hn::Vec<Tag> carried[Count];
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) carried[i] = load(a + i * piece_step, count_of(i), tag);
    for (int64_t done = 0; done + 1 < whole.columns; ++done, a += step) {
      const int64_t j = forward ? done : whole.columns - 2 - done;
      const auto cosine = hn::Set(tag, c[j]);
      const auto sine = hn::Set(tag, forward ? s[j] : -s[j]);
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) {
        T* own = a + i * piece_step;
        const auto next = load(own + step, count_of(i), tag);
        store(hn::MulAdd(cosine, carried[i], sine * next), own, count_of(i), tag);
        carried[i] = hn::NegMulAdd(sine, carried[i], cosine * next);
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) store(carried[i], a + i * piece_step, count_of(i), tag);
  }

  // Here alone, `a` may be row-major.
  static void rotate(const Block<T>& a, const T* c, const T* s, bool forward) {
    int64_t i = 0;
    if (a.row_stride == 1) {
      for (; i + kLanes < a.rows; i += 2 * kLanes) {
        const int64_t rest = HWY_MIN(kLanes, a.rows - i - kLanes);
        rotate_pieces<2>(d, a.data + i, kLanes, rest, a, c, s, forward);
      }
      if (i < a.rows) rotate_pieces<1>(d, a.data + i, 0, a.rows - i, a, c, s, forward);
      return;
    }
    const hn::CappedTag<T, 1> one;
    for (; i + 4 <= a.rows; i += 4) {
      rotate_pieces<4>(one, a.data + i * a.row_stride, a.row_stride, 1, a, c, s, forward);
    }
    for (; i < a.rows; ++i)
      rotate_pieces<1>(one, a.data + i * a.row_stride, 0, 1, a, c, s, forward);
  }
};

}  // namespace

template <class T>
void reflect(bool left, const Block<T>& a, const T* v, T tau) {
  Loops<T>::reflect(left, a, v, tau);
}

template <class T>
void rotate(const Block<T>& a, const T* c, const T* s, bool forward) {
  Loops<T>::rotate(a, c, s, forward);
}

}  // namespace tenon::cpu::lapack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::lapack {
namespace {

bool is_letter(const char* option, char capital) { return (*option & ~0x20) == capital; }

// Multiplies by I - tau v v^T, where v's first element counts as 1.
template <class T>
void larf1f(const char* side, const Block<T>& a, const T* given, int64_t step, T tau) {
  if (tau == 0 || a.rows == 0 || a.columns == 0) return;
  const bool left = is_letter(side, 'L');
  const int64_t length = left ? a.rows : a.columns;
  Scratch memory(length * sizeof(T));
  T* v = reinterpret_cast<T*>(memory.data());
  v[0] = 1;
  for (int64_t i = 1; i < length; ++i) v[i] = given[i * step];
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(reflect<T>)(left, a, v, tau);
}

// Rotates in the planes of adjoining rows or columns. LAPACK never asks for its other two pivots.
template <class T>
void lasr(const char* side, const char* direction, const Block<T>& a, const T* c, const T* s) {
  if (a.rows == 0 || a.columns == 0) return;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(rotate<T>)
  (is_letter(side, 'L') ? a.transposed() : a, c, s, is_letter(direction, 'F'));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Fortran's names.
extern "C" {

void slarf1f_(const char* side, const int* m, const int* n, const float* v, const int* step,
              const float* tau, float* a, const int* leading, float* /*work*/) {
  larf1f<float>(side, {a, *m, *n, 1, *leading}, v, *step, *tau);
}

void dlarf1f_(const char* side, const int* m, const int* n, const double* v, const int* step,
              const double* tau, double* a, const int* leading, double* /*work*/) {
  larf1f<double>(side, {a, *m, *n, 1, *leading}, v, *step, *tau);
}

void slasr_(const char* side, const char* /*pivot*/, const char* direction, const int* m,
            const int* n, const float* c, const float* s, float* a, const int* leading) {
  lasr<float>(side, direction, {a, *m, *n, 1, *leading}, c, s);
}

void dlasr_(const char* side, const char* /*pivot*/, const char* direction, const int* m,
            const int* n, const double* c, const double* s, double* a, const int* leading) {
  lasr<double>(side, direction, {a, *m, *n, 1, *leading}, c, s);
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::cpu::lapack
#endif
