// Transforms of a few points, a vector of them at a time. Included once for each Highway target.
#if defined(TENON_FFT_BUTTERFLIES) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_FFT_BUTTERFLIES
#undef TENON_FFT_BUTTERFLIES
#else
#define TENON_FFT_BUTTERFLIES
#endif

#include <hwy/highway.h>

#include <numbers>

#include "fft/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::fft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
struct Complex {
  hn::Vec<D> re;
  hn::Vec<D> im;
};

template <class D>
HWY_INLINE Complex<D> operator+(Complex<D> a, Complex<D> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class D>
HWY_INLINE Complex<D> operator-(Complex<D> a, Complex<D> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class D>
HWY_INLINE Complex<D> operator*(Complex<D> a, Complex<D> b) {
  return {hn::MulSub(a.re, b.re, a.im * b.im), hn::MulAdd(a.re, b.im, a.im * b.re)};
}

// a - i b and a + i b.
template <class D>
HWY_INLINE void cross(Complex<D> a, Complex<D> b, Complex<D>& minus, Complex<D>& plus) {
  minus = {a.re + b.im, a.im - b.re};
  plus = {a.re - b.im, a.im + b.re};
}

template <class D>
HWY_INLINE void butterfly4(Complex<D>& a, Complex<D>& b, Complex<D>& c, Complex<D>& d) {
  const Complex<D> even = a + c;
  const Complex<D> odd = b + d;
  cross(a - c, b - d, b, d);
  a = even + odd;
  c = even - odd;
}

template <class D>
HWY_INLINE void butterfly8(const Complex<D>* in, Complex<D>* out) {
  Complex<D> even[4] = {in[0], in[2], in[4], in[6]};
  Complex<D> odd[4] = {in[1], in[3], in[5], in[7]};
  butterfly4(even[0], even[1], even[2], even[3]);
  butterfly4(odd[0], odd[1], odd[2], odd[3]);
  const auto root_half = hn::Set(D(), std::numbers::sqrt2_v<hn::TFromD<D>> / 2);
  const Complex<D> first{(odd[1].re + odd[1].im) * root_half, (odd[1].im - odd[1].re) * root_half};
  const Complex<D> third{(odd[3].re + odd[3].im) * root_half, (odd[3].im - odd[3].re) * root_half};
  out[0] = even[0] + odd[0];
  out[4] = even[0] - odd[0];
  out[1] = even[1] + first;
  out[5] = even[1] - first;
  cross(even[2], odd[2], out[2], out[6]);
  cross(even[3], third, out[3], out[7]);
}

// Terms k and radix - k share their products. It overwrites `in`.
template <class D, class T>
HWY_INLINE void odd_butterfly(int64_t radix, Planes<const T> roots, Complex<D>* in,
                              Complex<D>* out) {
  const D d;
  const int64_t half = radix / 2;
  out[0] = in[0];
#pragma GCC unroll 2
  for (int64_t j = 1; j <= half; ++j) {
    const Complex<D> sum = in[j] + in[radix - j];
    in[radix - j] = in[radix - j] - in[j];
    in[j] = sum;
    out[0] = out[0] + sum;
  }
#pragma GCC unroll 2
  for (int64_t k = 1; k <= half; ++k) {
    Complex<D> cosines = in[0];
    Complex<D> sines{hn::Zero(d), hn::Zero(d)};
    int64_t turn = 0;
#pragma GCC unroll 2
    for (int64_t j = 1; j <= half; ++j) {
      turn += turn + k < radix ? k : k - radix;
      const auto re = hn::Set(d, roots.re[turn]);
      const auto im = hn::Set(d, roots.im[turn]);
      cosines = {hn::MulAdd(in[j].re, re, cosines.re), hn::MulAdd(in[j].im, re, cosines.im)};
      sines = {hn::MulAdd(in[radix - j].re, im, sines.re),
               hn::MulAdd(in[radix - j].im, im, sines.im)};
    }
    cross(cosines, sines, out[k], out[radix - k]);
  }
}

// A Radix of 0 is the pass's own, which is odd. The last vector overlaps the one before it.
template <int Radix, class T>
void run_butterflies(const Pass<T>& given, Planes<T> in, Planes<T> out) {
  using D = hn::ScalableTag<T>;
  constexpr D d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const Pass<T> pass = given;  // A copy that the stores can't change.
  const int64_t radix = Radix > 0 ? Radix : pass.radix;
  for (int64_t o = 0; o < pass.outer; ++o) {
    for (int64_t start = 0; start < pass.inner; start += kLanes) {
      const int64_t i = HWY_MIN(start, pass.inner - kLanes);
      Complex<D> x[Radix > 0 ? Radix : kLargestRadix];
      Complex<D> y[Radix > 0 ? Radix : kLargestRadix];
#pragma GCC unroll 8
      for (int64_t leg = 0; leg < radix; ++leg) {
        const int64_t at = o * pass.in_outer + leg * pass.in_leg + i;
        x[leg] = {hn::LoadU(d, in.re + at), hn::LoadU(d, in.im + at)};
      }
      if (pass.twiddles_are_inner) {
#pragma GCC unroll 8
        for (int64_t leg = 1; leg < radix; ++leg) {
          const int64_t at = (leg - 1) * pass.inner + i;
          x[leg] = x[leg] * Complex<D>{hn::LoadU(d, pass.twiddles.re + at),
                                       hn::LoadU(d, pass.twiddles.im + at)};
        }
      } else if (o > 0) {
#pragma GCC unroll 8
        for (int64_t leg = 1; leg < radix; ++leg) {
          const int64_t at = o * (radix - 1) + leg - 1;
          x[leg] = x[leg] *
                   Complex<D>{hn::Set(d, pass.twiddles.re[at]), hn::Set(d, pass.twiddles.im[at])};
        }
      }
      if constexpr (Radix == 2) {
        y[0] = x[0] + x[1];
        y[1] = x[0] - x[1];
      } else if constexpr (Radix == 4) {
        butterfly4(x[0], x[1], x[2], x[3]);
      } else if constexpr (Radix == 8) {
        butterfly8(x, y);
      } else {
        odd_butterfly(radix, pass.roots, x, y);
      }
      const Complex<D>* terms = Radix == 4 ? x : y;
#pragma GCC unroll 8
      for (int64_t leg = 0; leg < radix; ++leg) {
        const int64_t at = o * pass.out_outer + leg * pass.out_leg + i;
        hn::StoreU(terms[leg].re, d, out.re + at);
        hn::StoreU(terms[leg].im, d, out.im + at);
      }
    }
  }
}

}  // namespace tenon::cpu::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
