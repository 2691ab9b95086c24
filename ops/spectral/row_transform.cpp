#include "row_transform.h"

#include <bit>
#include <numbers>

#include "views/axes.h"

namespace tenon {
namespace {

enum Sign : int8_t { kForward = -1, kInverse = 1 };

// exp(2 pi i k / n), for 0 <= k < n. Whole quarter turns are taken out as integers, so the angle
// that is rounded is at most pi / 4.
Expr root_of_unity(const Expr& k, const Expr& n, DType type) {
  const Expr quarters = (8 * k + n) / (2 * n);
  const Expr angle = cast(4 * k - quarters * n, type) / cast(n, type) * (std::numbers::pi / 2);
  const Expr near = complex(cos(angle), sin(angle));
  const Expr turned = where((quarters & 1) != 0, times_i(near), near);
  return where((quarters & 2) != 0, -turned, turned);
}

// exp(sign 2 pi i a b / n), where a and b are positions with these strides.
Tensor roots_like(const Tensor& x, Ints sizes, Ints a, Ints b, int64_t n, Sign sign) {
  Tensor roots = Tensor::allocate(sizes, x.dtype(), x.device());
  Launch(sizes)
      .position(a)
      .position(b)
      .parameter(n)
      .parameter(int64_t{sign})
      .output(roots)
      .map("fft", [](Trace& t) {
        const DType type = real_dtype(t.output_dtype(0));
        const Expr count = t.parameter(0);
        const Expr root = root_of_unity(t.position(0) * t.position(1) % count, count, type);
        t.output(0, complex(real(root), imag(root) * t.parameter(1, type)));
      });
  return roots;
}

// Empty if n has a large prime factor, or is 1.
Shape radices_of(int64_t n) {
  Shape radices;
  for (const int64_t radix : {4, 2, 3, 5, 7, 11, 13}) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return n == 1 ? radices : Shape();
}

// Stockham's ordering. Seen as [length, n / length], column m of a row holds the transform of every
// (n / length)th element from m on. Each map merges `radix` such columns.
Tensor transform_by_radices(Tensor x, Ints radices, Sign sign) {
  const int64_t rows = x.size(0);
  const int64_t n = x.size(1);
  int64_t length = 1;
  for (const int64_t radix : radices) {
    const int64_t columns = n / length / radix;
    const Shape sizes{rows, radix, length, 1, columns};
    const Tensor merged = Tensor::allocate({rows, n}, x.dtype(), x.device());
    Launch(sizes)
        .indexed_input(x.view_contiguous({rows, 1, length, radix, columns}), axis_bit(3))
        .indexed_input(roots_like(x, {radix, length, radix, 1}, {length, 1, 0, 0}, {0, 0, 1, 0},
                                  length * radix, sign),
                       axis_bit(2))
        .option(radix)
        .output(merged.view_contiguous(sizes))
        .map("fft", [](Trace& t) {
          Expr total = t.input_at(0, {0}, true);
          for (int64_t i = 1; i < t.option(0); ++i) {
            total = total + t.input_at(0, {i}, true) * t.input_at(1, {i}, true);
          }
          t.output(0, total);
        });
    x = merged;
    length *= radix;
  }
  return x;
}

// Bluestein's: since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution between chirps.
Tensor transform_by_chirps(const Tensor& x, Sign sign) {
  const int64_t n = x.size(1);
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const Shape radices = radices_of(padded);
  const auto spectrum_of = [&](const Tensor& rows) {
    return transform_by_radices(contiguous(constant_pad_nd(rows, {0, padded - rows.size(1)})),
                                radices, kForward);
  };
  const Tensor chirp = roots_like(x, {1, n}, {0, 1}, {0, 1}, 2 * n, sign);
  const Tensor half = roots_like(x, {1, n}, {0, 1}, {0, 1}, 2 * n, static_cast<Sign>(-sign));
  const Tensor filter =
      div(spectrum_of(cat({flip(narrowed(half, 1, 1, n - 1), 1), half}, 1)), padded);
  const Tensor convolved =
      transform_by_radices(mul(spectrum_of(mul(x, chirp)), filter), radices, kInverse);
  return mul(narrowed(convolved, 1, n - 1, n), chirp);
}

// All n terms of a real signal's transform, from the first n / 2 + 1.
Tensor with_mirror_image(const Tensor& terms, int64_t n) {
  Tensor all = Tensor::allocate({terms.size(0), n}, terms.dtype(), terms.device());
  Launch(all.sizes())
      .indexed_input(terms, axis_bit(1))
      .coordinate(1)
      .parameter(n)
      .output(all)
      .map("fft", [](Trace& t) {
        const Expr k = t.position(0);
        const Expr mirror = t.parameter(0) - k;
        const Expr term = t.input_at(0, {minimum(k, mirror)}, true);
        const Expr part = where(k < mirror, imag(term), -imag(term));
        t.output(0, complex(real(term), where(k == 0 || k == mirror, 0, part)));
      });
  return all;
}

}  // namespace

void transform_rows(int32_t variant, double scale, const Tensor& x, const Tensor& y) {
  if (y.numel() == 0 || y.device().is_meta()) return;
  if (launch_routine({TENON_FFT, variant, scale}, x, y)) return;

  const Sign sign =
      variant == TENON_FFT_FORWARD || variant == TENON_FFT_REAL_FORWARD ? kForward : kInverse;
  Tensor terms = variant == TENON_FFT_REAL_INVERSE ? with_mirror_image(x, y.size(1))
                                                   : to(x, complex_dtype(x.dtype()));
  if (terms.size(1) > 1) {
    const Shape radices = radices_of(terms.size(1));
    terms = radices.empty() ? transform_by_chirps(terms, sign)
                            : transform_by_radices(terms, radices, sign);
  }
  Launch(y.sizes())
      .input(narrowed(terms, 1, 0, y.size(1)))
      .parameter(scale)
      .output(y)
      .map("fft", [](Trace& t) {
        t.output(0, t.input(0) * t.parameter(0, real_dtype(t.input_dtype(0))));
      });
}

}  // namespace tenon
