#include "fft/kernels.hpp"

#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fft/kernels.cpp"
#include <hwy/foreach_target.h>

#include "fft/butterflies-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::fft::HWY_NAMESPACE {
namespace {

template <class T>
struct Loops {
  using D = hn::ScalableTag<T>;
  using One = hn::CappedTag<T, 1>;
  using Vector = hn::Vec<D>;
  static constexpr D d{};
  static constexpr int64_t kLanes = hn::MaxLanes(d);

  template <class Tag>
  static HWY_INLINE Complex<Tag> load(const T* z) {
    Complex<Tag> value;
    hn::LoadInterleaved2(Tag(), z, value.re, value.im);
    return value;
  }

  static void pass(const Pass<T>& pass, Planes<T> in, Planes<T> out) {
    switch (pass.radix) {
      case 2: return run_butterflies<2>(pass, in, out);
      case 3: return run_butterflies<3>(pass, in, out);
      case 4: return run_butterflies<4>(pass, in, out);
      case 5: return run_butterflies<5>(pass, in, out);
      case 8: return run_butterflies<8>(pass, in, out);
      default: return run_butterflies<0>(pass, in, out);
    }
  }

  static void split(const T* z, int64_t n, Planes<T> out) {
    for (int64_t start = 0; start < n; start += kLanes) {
      const int64_t i = HWY_MIN(start, n - kLanes);
      const Complex<D> value = load<D>(z + 2 * i);
      hn::StoreU(value.re, d, out.re + i);
      hn::StoreU(value.im, d, out.im + i);
    }
  }

  static void join(Planes<T> in, int64_t n, T scale, T* z) {
    const Vector factor = hn::Set(d, scale);
    for (int64_t start = 0; start < n; start += kLanes) {
      const int64_t i = HWY_MIN(start, n - kLanes);
      hn::StoreInterleaved2(hn::LoadU(d, in.re + i) * factor, hn::LoadU(d, in.im + i) * factor, d,
                            z + 2 * i);
    }
  }

  // Each round is a perfect shuffle of the whole square.
  static HWY_INLINE void transpose_square(Vector* square) {
#pragma GCC unroll 4
    for (int64_t done = 1; done < kLanes; done *= 2) {
      Vector next[kLanes];
#pragma GCC unroll 8
      for (int64_t i = 0; i < kLanes / 2; ++i) {
        next[2 * i] = hn::InterleaveWholeLower(d, square[i], square[i + kLanes / 2]);
        next[2 * i + 1] = hn::InterleaveWholeUpper(d, square[i], square[i + kLanes / 2]);
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) square[i] = next[i];
    }
  }

  // Where part number `part` of a row lies in planes of [n, lanes].
  static T* part_in(Planes<T> planes, int64_t part) {
    return (part % 2 == 0 ? planes.re : planes.im) + part / 2 * kLanes;
  }

  static void split_rows(const T* z, int64_t stride, int64_t rows, int64_t n, Planes<T> out) {
    for (int64_t pair = 0; pair < n; pair += kLanes / 2) {
      const int64_t width = 2 * (n - pair);
      Vector square[kLanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        const T* row = z + HWY_MIN(i, rows - 1) * stride + 2 * pair;
        square[i] = width >= kLanes ? hn::LoadU(d, row) : hn::LoadN(d, row, width);
      }
      transpose_square(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        if (i < width) hn::StoreU(square[i], d, part_in(out, i) + pair * kLanes);
      }
    }
  }

  static void join_rows(Planes<T> in, int64_t rows, int64_t n, T scale, T* z, int64_t stride) {
    for (int64_t pair = 0; pair < n; pair += kLanes / 2) {
      const int64_t width = 2 * (n - pair);
      Vector square[kLanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        square[i] =
            hn::LoadU(d, i < width ? part_in(in, i) + pair * kLanes : in.re) * hn::Set(d, scale);
      }
      transpose_square(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) {
        if (i >= rows) break;
        T* row = z + i * stride + 2 * pair;
        width >= kLanes ? hn::StoreU(square[i], d, row) : hn::StoreN(square[i], d, row, width);
      }
    }
  }

  static void transpose(const T* in, int64_t rows, int64_t columns, T* out) {
    for (int64_t top = 0; top < rows; top += kLanes) {
      for (int64_t left = 0; left < columns; left += kLanes) {
        const int64_t row = HWY_MIN(top, rows - kLanes);
        const int64_t column = HWY_MIN(left, columns - kLanes);
        Vector square[kLanes];
#pragma GCC unroll 16
        for (int64_t i = 0; i < kLanes; ++i)
          square[i] = hn::LoadU(d, in + (row + i) * columns + column);
        transpose_square(square);
#pragma GCC unroll 16
        for (int64_t i = 0; i < kLanes; ++i)
          hn::StoreU(square[i], d, out + (column + i) * rows + row);
      }
    }
  }

  template <class Tag>
  static HWY_INLINE Complex<Tag> load_scaled(Planes<const T> planes, int64_t i, T scale,
                                             T imag_scale) {
    const Tag tag;
    return {hn::LoadU(tag, planes.re + i) * hn::Set(tag, scale),
            hn::LoadU(tag, planes.im + i) * hn::Set(tag, imag_scale)};
  }

  template <class Tag>
  static HWY_INLINE void multiply_at(int64_t i, const T* a, Planes<const T> b, T scale,
                                     T imag_scale, T* out) {
    const Complex<Tag> product = load<Tag>(a + 2 * i) * load_scaled<Tag>(b, i, scale, imag_scale);
    hn::StoreInterleaved2(product.re, product.im, Tag(), out + 2 * i);
  }

  static void multiply(const T* a, Planes<const T> b, int64_t n, T scale, T imag_scale, T* out) {
    int64_t i = 0;
    for (; i + kLanes <= n; i += kLanes) multiply_at<D>(i, a, b, scale, imag_scale, out);
    for (; i < n; ++i) multiply_at<One>(i, a, b, scale, imag_scale, out);
  }

  template <class Tag>
  static HWY_INLINE void untangle_at(int64_t k, const T* in, Planes<const T> turns, T sign,
                                     int64_t n, T* out) {
    const Tag tag;
    const int64_t mirror = n - k - static_cast<int64_t>(hn::Lanes(tag) - 1);
    const Complex<Tag> a = load<Tag>(in + 2 * k);
    const Complex<Tag> far = load<Tag>(in + 2 * mirror);
    const Complex<Tag> b{hn::Reverse(tag, far.re), hn::Neg(hn::Reverse(tag, far.im))};
    const Complex<Tag> turned = (a - b) * load_scaled<Tag>(turns, k, 1, sign);
    const Complex<Tag> low = a + b + turned;
    const Complex<Tag> high = a + b - turned;
    hn::StoreInterleaved2(low.re, low.im, tag, out + 2 * k);
    hn::StoreInterleaved2(hn::Reverse(tag, high.re), hn::Neg(hn::Reverse(tag, high.im)), tag,
                          out + 2 * mirror);
  }

  static void untangle(const T* in, Planes<const T> turns, T sign, int64_t n, T* out) {
    using Few = hn::CappedTag<T, 4>;
    constexpr int64_t kFew = hn::MaxLanes(Few());
    int64_t k = 1;
    for (; k + kLanes - 1 <= n / 2; k += kLanes) untangle_at<D>(k, in, turns, sign, n, out);
    for (; k + kFew - 1 <= n / 2; k += kFew) untangle_at<Few>(k, in, turns, sign, n, out);
    for (; k <= n / 2; ++k) untangle_at<One>(k, in, turns, sign, n, out);
  }

  static void untangle_rows(Planes<T> z, Planes<const T> turns, T sign, int64_t n) {
    for (int64_t k = 1; k <= n / 2; ++k) {
      const int64_t near = k * kLanes;
      const int64_t far = (n - k) * kLanes;
      const Complex<D> a{hn::LoadU(d, z.re + near), hn::LoadU(d, z.im + near)};
      const Complex<D> b{hn::LoadU(d, z.re + far), hn::Neg(hn::LoadU(d, z.im + far))};
      const Complex<D> turned =
          (a - b) * Complex<D>{hn::Set(d, turns.re[k]), hn::Set(d, turns.im[k] * sign)};
      const Complex<D> low = a + b + turned;
      const Complex<D> high = a + b - turned;
      hn::StoreU(low.re, d, z.re + near);
      hn::StoreU(low.im, d, z.im + near);
      hn::StoreU(high.re, d, z.re + far);
      hn::StoreU(hn::Neg(high.im), d, z.im + far);
    }
  }

  static constexpr Kernels<T> kKernels{kLanes,    pass,      split,    join,     split_rows,
                                       join_rows, transpose, multiply, untangle, untangle_rows};
};

}  // namespace

const Kernels<float>* float_kernels() { return &Loops<float>::kKernels; }
const Kernels<double>* double_kernels() { return &Loops<double>::kKernels; }

}  // namespace tenon::cpu::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::fft {

HWY_EXPORT(float_kernels);
HWY_EXPORT(double_kernels);

template <>
const Kernels<float>& kernels() {
  return *HWY_DYNAMIC_DISPATCH(float_kernels)();
}

template <>
const Kernels<double>& kernels() {
  return *HWY_DYNAMIC_DISPATCH(double_kernels)();
}

}  // namespace tenon::cpu::fft
#endif
