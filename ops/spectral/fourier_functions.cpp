// The functions of `torch.fft`.
#include <tenon/promotion.h>

#include "creation/options.h"
#include "row_transform.h"
#include "views/axes.h"

namespace tenon {
namespace {

using Norm = std::optional<std::string_view>;

enum Kind : uint8_t { kComplexToComplex, kRealToHalf, kHalfToReal };

struct Transform {
  Kind kind;
  bool forward;
};

Normalization normalization_for(Norm norm, bool forward) {
  if (norm == "ortho") return kOverRootOfCount;
  require(!norm || norm == "forward" || norm == "backward",
          "norm must be 'forward', 'backward' or 'ortho', but is '{}'", norm.value_or(""));
  return (norm == "forward") == forward ? kOverCount : kUnscaled;
}

// Without `dims`, the last `count` axes.
Shape axes_for(const Tensor& self, OptionalInts dims, int64_t count) {
  Shape axes;
  if (dims) {
    for (const int64_t dim : *dims) axes.push_back(axis_of(self, dim));
    distinct_axes(axes, self.dim());
  } else {
    require(count <= self.dim(), "{} sizes are too many for {}", count, self);
    for (int64_t axis = self.dim() - count; axis < self.dim(); ++axis) axes.push_back(axis);
  }
  return axes;
}

// Cut short, or padded with zeros.
Tensor with_lengths(Tensor x, Ints axes, Ints lengths) {
  Shape pads(2 * x.dim(), 0);
  bool grows = false;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t missing = lengths[i] - x.size(axes[i]);
    if (missing < 0) x = narrow(x, axes[i], 0, lengths[i]);
    if (missing > 0) pads[2 * (x.dim() - axes[i]) - 1] = missing;
    grows |= missing > 0;
  }
  return grows ? constant_pad_nd(x, pads) : x;
}

// A size of -1 leaves its axis as it is.
Tensor transformed(Transform how, const Tensor& self, OptionalInts sizes, OptionalInts dims,
                   Norm norm, bool keeps_real = false) {
  const DType dtype = is_integral(self.dtype()) ? DType::Float32 : self.dtype();
  require<TypeError>(
      dtype == compute_dtype(dtype) && (how.kind != kRealToHalf || !is_complex(dtype)),
      "not defined for {}", dtype);
  const Shape axes = axes_for(self, dims, sizes ? sizes->ssize() : self.dim());
  require(!sizes || sizes->size() == axes.size(), "there must be a size for each of the axes {}",
          axes);
  require(how.kind == kComplexToComplex || !axes.empty(), "there must be an axis to transform");
  Shape lengths;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = self.size(axes[i]);
    const int64_t usual = how.kind == kHalfToReal && i + 1 == axes.size() ? 2 * (size - 1) : size;
    lengths.push_back(sizes && (*sizes)[i] != -1 ? (*sizes)[i] : usual);
    require(lengths.back() > 0, "a transform needs at least one point, but axis {} has {}", axes[i],
            lengths.back());
  }
  const int64_t n = lengths.empty() ? 0 : lengths.back();
  if (how.kind == kHalfToReal) lengths.back() = n / 2 + 1;
  const bool is_real = how.kind == kRealToHalf ||
                       (keeps_real && how.kind == kComplexToComplex && !is_complex(dtype));
  const Tensor x = to(with_lengths(self, axes, lengths), is_real ? dtype : complex_dtype(dtype));
  const Normalization scaling = normalization_for(norm, how.forward);

  // The real transforms go one way. Conjugating the spectrum turns them round.
  if (how.kind == kHalfToReal) return _fft_c2r(how.forward ? conj(x) : x, axes, scaling, n);
  if (!is_real) return _fft_c2c(x, axes, scaling, how.forward);
  if (how.forward) return _fft_r2c(x, axes, scaling, how.kind == kRealToHalf);
  const Tensor terms = conj(_fft_r2c(x, axes.back(), scaling, how.kind == kRealToHalf));
  return axes.size() == 1 ? terms
                          : _fft_c2c(terms, Ints(axes).first(axes.size() - 1), scaling, false);
}

template <Transform How>
void define_transform(Definitions& d, const std::string& name) {
  d.define(name, [](const Tensor& self, std::optional<int64_t> n, int64_t dim, Norm norm) {
     require(n.value_or(1) > 0, "n must be positive, but is {}", n.value_or(1));
     return transformed(How, self, n ? OptionalInts(*n) : OptionalInts(), dim, norm, true);
   }).samples(R"(
    t[2,6]
    float64[5,2], 7, 0, 'ortho'
    float32[2,7], 4, norm='forward'
    !float32[3], 0
    !float32[3], norm='unit')");
  d.define(name + "2", [](const Tensor& self, OptionalInts sizes, Ints dims, Norm norm) {
     return transformed(How, self, sizes, dims, norm);
   }).samples(R"(
    float32[2,3,4]
    !float32[3])");
  d.define(name + "n", [](const Tensor& self, OptionalInts sizes, OptionalInts dims, Norm norm) {
     return transformed(How, self, sizes, dims, norm);
   }).samples(R"(
    float32[2,3,4]
    float64[3,2,4], [-1,5], [2,0], 'ortho'
    !float32[3,4], [2], [0,1]
    !float32[3,4], None, [0,-2])");
}

template <bool Inverse>
Tensor centre_frequencies(const Tensor& self, OptionalInts dims) {
  const Shape axes = axes_for(self, dims, self.dim());
  require(!axes.empty(), "there must be an axis to shift");
  Shape shifts;
  for (const int64_t axis : axes) shifts.push_back((self.size(axis) + (Inverse ? 1 : 0)) / 2);
  return roll(self, shifts, axes);
}

template <bool OneSided>
Tensor frequencies(Results& results, int64_t n, double spacing, const TensorOptions& options) {
  require(n >= 0, "n can't be negative, but is {}", n);
  Tensor result = make_new(results, OneSided ? n / 2 + 1 : n, options);
  require_dtype(result.dtype(), kFloats);
  Launch(result.sizes())
      .coordinate(0)
      .parameter(n)
      .parameter(OneSided ? n : (n - 1) / 2)
      .parameter(1 / (static_cast<double>(n) * spacing))
      .output(result)
      .map("fftfreq", [](Trace& t) {
        const Expr k = t.position(0);
        t.output(0, where(k > t.parameter(1), k - t.parameter(0), k) *
                        t.parameter(2, t.output_dtype(0)));
      });
  return result;
}

}  // namespace

void define_fourier_functions(Definitions& d) {
  define_transform<Transform{kComplexToComplex, true}>(d, "fft_fft");
  define_transform<Transform{kComplexToComplex, false}>(d, "fft_ifft");
  define_transform<Transform{kRealToHalf, true}>(d, "fft_rfft");
  define_transform<Transform{kRealToHalf, false}>(d, "fft_ihfft");
  define_transform<Transform{kHalfToReal, true}>(d, "fft_hfft");
  define_transform<Transform{kHalfToReal, false}>(d, "fft_irfft");
  constexpr const char* kShiftSamples = R"(
    t[4,5]
    float32[5,2], [-2]
    !float32[3], [1])";
  d.define("fft_fftshift", centre_frequencies<false>).samples(kShiftSamples);
  d.define("fft_ifftshift", centre_frequencies<true>).samples(kShiftSamples);
  constexpr const char* kFrequencySamples = R"(
    6
    5, 0.25, dtype=t
    0)";
  d.define("fft_fftfreq", frequencies<false>).samples(kFrequencySamples);
  d.define("fft_rfftfreq", frequencies<true>).samples(kFrequencySamples);
}

}  // namespace tenon
