// The vector loops of the Fourier transform. Between the first and the last, real and imaginary
// parts lie in separate planes, so butterflies need no shuffles.
#pragma once

#include <cstdint>

namespace tenon::cpu::fft {

inline constexpr int64_t kLargestRadix = 61;

template <class T>
struct Planes {
  T* re;
  T* im;
};

// Butterflies over [outer, inner], where `inner` is contiguous and at least a vector long.
template <class T>
struct Pass {
  int64_t radix;
  int64_t outer;
  int64_t inner;
  int64_t in_outer, in_leg;  // Strides.
  int64_t out_outer, out_leg;
  // The factors of the legs after the first, as [leg, inner] or else [outer, leg].
  bool twiddles_are_inner;
  Planes<const T> twiddles;
  Planes<const T> roots;  // exp(-2 pi i k / radix)
};

// `z` and the like are interleaved complex numbers. Counts are in those, and strides in Ts.
template <class T>
struct Kernels {
  int64_t lanes;
  void (*pass)(const Pass<T>& pass, Planes<T> in, Planes<T> out);
  // For one row of at least `lanes`.
  void (*split)(const T* z, int64_t n, Planes<T> out);
  void (*join)(Planes<T> in, int64_t n, T scale, T* z);
  // For up to `lanes` rows, as planes of [n, lanes].
  void (*split_rows)(const T* z, int64_t stride, int64_t rows, int64_t n, Planes<T> out);
  void (*join_rows)(Planes<T> in, int64_t rows, int64_t n, T scale, T* z, int64_t stride);
  // Both sizes are at least `lanes`.
  void (*transpose)(const T* in, int64_t rows, int64_t columns, T* out);
  // out = a * (b.re * scale + i b.im * imag_scale). It may be in place.
  void (*multiply)(const T* a, Planes<const T> b, int64_t n, T scale, T imag_scale, T* out);
  // For 0 < k <= n / 2, with a = in[k], b = conj(in[n - k]) and t = turns[k], its imaginary part
  // times `sign`: out[k] = a + b + t (a - b), and out[n - k] = conj(a + b - t (a - b)).
  void (*untangle)(const T* in, Planes<const T> turns, T sign, int64_t n, T* out);
  // The same in place, on planes of [n, lanes].
  void (*untangle_rows)(Planes<T> z, Planes<const T> turns, T sign, int64_t n);
};

// For this processor.
template <class T>
const Kernels<T>& kernels();

}  // namespace tenon::cpu::fft
