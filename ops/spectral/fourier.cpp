// The three transforms that all the others are made of. Each goes one axis at a time.
#include <tenon/promotion.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "row_transform.h"
#include "views/axes.h"

namespace tenon {
namespace {

void require_axes(const Tensor& self, Ints dims) {
  for (const int64_t dim : dims) {
    require<IndexError>(dim >= 0 && dim < self.dim(), "{} has no axis {}", self, dim);
    require(self.size(dim) > 0, "axis {} of {} is empty", dim, self);
  }
  distinct_axes(dims, self.dim());
}

double scale_for(int64_t normalization, Ints signal_sizes, Ints dims) {
  require(normalization >= kUnscaled && normalization <= kOverCount,
          "normalization must be 0, 1 or 2, but is {}", normalization);
  double count = 1;
  for (const int64_t dim : dims) count *= static_cast<double>(signal_sizes[dim]);
  if (normalization == kUnscaled) return 1;
  return 1 / (normalization == kOverCount ? count : std::sqrt(count));
}

Shape slowest_first(const Tensor& x, Ints dims) {
  Shape sorted(dims);
  std::ranges::stable_sort(sorted, std::greater(), [&](int64_t dim) { return x.stride(dim); });
  return sorted;
}

// The order of a result's axes in memory: the rest as they are in x, and then these.
Shape order_ending_with(const Tensor& x, Ints dims) {
  const Axes last = distinct_axes(dims, x.dim());
  Shape order;
  for (const int64_t axis : axes_by_stride(x.strides())) {
    if (!has_axis(last, axis)) order.push_back(axis);
  }
  order.append(dims);
  return order;
}

Tensor laid_out(const Tensor& x, Ints order) {
  const Shape strides = strides_in_order(x.sizes(), order);
  if (same_strides(x.sizes(), x.strides(), strides)) {
    return x.view_with(x.sizes(), strides, x.storage_offset());
  }
  Tensor copy = Tensor::allocate(x.sizes(), strides, x.dtype(), x.device());
  if (x.dtype() == DType::Complex64 && x.device().is_cpu() && !x.has_key(DispatchKey::Conjugate) &&
      !x.has_key(DispatchKey::Negative)) {
    // As whole words, rather than two parts each, the elements are transposed in vectors.
    const auto words = [](const Tensor& z) {
      return z.view_with(z.sizes(), z.strides(), z.storage_offset(), DType::Int64);
    };
    launch_copy(words(copy), words(x));
  } else {
    launch_copy(copy, x);
  }
  return copy;
}

Tensor transform_axis(const Tensor& x, int64_t axis, int32_t variant, double scale, int64_t length,
                      DType dtype) {
  const Shape order = order_ending_with(x, axis);
  Shape sizes(x.sizes());
  sizes[axis] = length;
  Tensor y = Tensor::allocate(sizes, strides_in_order(sizes, order), dtype, x.device());
  const auto rows_of = [axis](const Tensor& z) {
    const int64_t n = z.size(axis);
    return z.view_with({z.numel() / n, n}, {n, 1}, z.storage_offset());
  };
  transform_rows(variant, scale, rows_of(laid_out(x, order)), rows_of(y));
  return y;
}

Tensor transform_axes(Tensor x, Ints dims, bool forward, double scale) {
  for (size_t i = dims.size(); i-- > 0;) {
    x = transform_axis(x, dims[i], forward ? TENON_FFT_FORWARD : TENON_FFT_INVERSE,
                       i == 0 ? scale : 1, x.size(dims[i]), x.dtype());
  }
  return x;
}

// PyTorch's results aren't views, even where the last step only renames strides.
Tensor finished(const Tensor& x, Ints order) {
  const Tensor result = laid_out(x, order);
  return Tensor::on_storage(result.storage(), result.dtype(), result.sizes(), result.strides(),
                            result.storage_offset());
}

Tensor complex_to_complex(const Tensor& self, Ints dims, int64_t normalization, bool forward) {
  require_dtype(self.dtype(), kComplexes);
  require_axes(self, dims);
  if (dims.empty()) return clone(self);
  const Shape sorted = slowest_first(self, dims);
  return finished(
      transform_axes(self, sorted, forward, scale_for(normalization, self.sizes(), dims)),
      order_ending_with(self, sorted));
}

// The terms beyond the first half of the last axis: each is the conjugate of that at minus its
// place.
Tensor with_both_sides(const Tensor& half, Ints dims, int64_t n, Ints order) {
  const int64_t last = dims.back();
  const int64_t kept = half.size(last);
  Shape sizes(half.sizes());
  sizes[last] = n;
  Tensor all = Tensor::allocate(sizes, strides_in_order(sizes, order), half.dtype(), half.device());
  launch_copy(all.view_with(half.sizes(), all.strides(), 0), half);
  if (n == kept) return all;
  sizes[last] = n - kept;
  const Axes mirrored = distinct_axes(dims, half.dim());
  Launch launch(sizes);
  for (int64_t axis = 0; axis < half.dim(); ++axis) {
    if (has_axis(mirrored, axis)) launch.coordinate(axis);
  }
  launch.indexed_input(half, mirrored)
      .parameter(n - kept)
      .option(dims.ssize())
      .option(std::popcount(mirrored & axis_range(0, last)))
      .output(all.view_with(sizes, all.strides(), kept * all.stride(last)))
      .map("fft", [](Trace& t) {
        Exprs places;
        for (int i = 0; i < t.option(0); ++i) {
          const Expr own = t.position(i);
          places.push_back(i == t.option(1) ? t.parameter(0) - own
                                            : where(own == 0, own, t.input_size(0, i) - own));
        }
        const Expr term = t.input_at(0, places, true);
        t.output(0, complex(real(term), -imag(term)));
      });
  return all;
}

Tensor real_to_complex(const Tensor& self, Ints dims, int64_t normalization, bool onesided) {
  require<TypeError>(self.dtype() == DType::Float32 || self.dtype() == DType::Float64,
                     "not defined for {}", self.dtype());
  require(!dims.empty(), "dim must name at least one axis");
  require_axes(self, dims);
  const int64_t n = self.size(dims.back());
  Shape sorted = slowest_first(self, dims.first(dims.size() - 1));
  Tensor terms = transform_axis(self, dims.back(), TENON_FFT_REAL_FORWARD,
                                scale_for(normalization, self.sizes(), dims), n / 2 + 1,
                                complex_dtype(self.dtype()));
  terms = transform_axes(terms, sorted, true, 1);
  sorted.push_back(dims.back());
  const Shape order = order_ending_with(self, sorted);
  return onesided ? finished(terms, order) : with_both_sides(terms, dims, n, order);
}

Tensor complex_to_real(const Tensor& self, Ints dims, int64_t normalization, int64_t n) {
  require_dtype(self.dtype(), kComplexes);
  require(!dims.empty(), "dim must name at least one axis");
  require_axes(self, dims);
  require(n > 0 && self.size(dims.back()) == n / 2 + 1, "{} reals don't come from axis {} of {}", n,
          dims.back(), self);
  Shape sizes(self.sizes());
  sizes[dims.back()] = n;
  const Tensor terms =
      dims.size() == 1 ? self
                       : complex_to_complex(self, dims.first(dims.size() - 1), kUnscaled, false);
  return transform_axis(terms, dims.back(), TENON_FFT_REAL_INVERSE,
                        scale_for(normalization, sizes, dims), n, real_dtype(self.dtype()));
}

// Scales the terms that also stand for their mirror images: all but 0 and n / 2.
Tensor scale_paired_terms(const Tensor& terms, int64_t axis, int64_t n, double factor) {
  const TensorOptions options{.dtype = real_dtype(terms.dtype()), .device = terms.device()};
  const int64_t paired = (n - 1) / 2;
  const Tensor factors = constant_pad_nd(full({paired}, factor, options), {1, n / 2 - paired}, 1);
  return mul(terms, with_trailing_axes(factors, terms.dim() - 1 - axis));
}

}  // namespace

void define_fourier(Definitions& d) {
  d.define("_fft_c2c", complex_to_complex)
      .derivative("self <- grad, dim, normalization, forward",
                  [](const Tensor& grad, Ints dims, int64_t normalization, bool forward) {
                    return _fft_c2c(grad, dims, normalization, !forward);
                  })
      .samples(R"(
    complex64[3,12], [1], 0, True
    complex128[5,2,3], [2,0], 1, False
    complex64[17,1], [0,1], 2, False
    complex64[3], [], 0, True)");
  d.define("_fft_r2c", real_to_complex)
      .derivative(
          "self <- grad, self.sizes, dim, normalization, onesided",
          [](const Tensor& grad, Ints sizes, Ints dims, int64_t normalization, bool onesided) {
            if (!onesided) return real(_fft_c2c(grad, dims, normalization, false));
            const int64_t n = sizes[dims.back()];
            return _fft_c2r(scale_paired_terms(grad, dims.back(), n, 0.5), dims, normalization, n);
          })
      .samples(R"(
    float32[3,12], [1], 0, True
    float64[5,2,3], [2,0], 1, True
    float64[4,3], [1,0], 2, False
    float32[2,1], [1], 0, False
    !int64[4], [0], 0, True)");
  d.define("_fft_c2r", complex_to_real)
      .derivative("self <- grad, dim, normalization, last_dim_size",
                  [](const Tensor& grad, Ints dims, int64_t normalization, int64_t n) {
                    return scale_paired_terms(_fft_r2c(grad, dims, normalization, true),
                                              dims.back(), n, 2);
                  })
      .samples(R"(
    complex64[3,7], [1], 0, 12
    complex128[3,2,4], [2,0], 1, 5
    complex128[1], [0], 2, 1
    !complex64[3,7], [1], 0, 6)");
}

}  // namespace tenon
