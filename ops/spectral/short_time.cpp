// The transforms of overlapping frames of a signal, and back.
#include <tenon/promotion.h>

#include "row_transform.h"
#include "statistics/value_check.h"

namespace tenon {
namespace {

using OptionalInt = std::optional<int64_t>;
using OptionalBool = std::optional<bool>;

struct Framing {
  Framing(const Tensor& self, int64_t n_fft, OptionalInt hop_length, OptionalInt win_length,
          const Tensor& given)
      : hop(hop_length.value_or(n_fft / 4)), width(win_length.value_or(n_fft)) {
    require(n_fft > 0 && hop > 0, "n_fft and hop_length must be positive, but are {} and {}", n_fft,
            hop);
    require(width > 0 && width <= n_fft, "win_length must be from 1 to n_fft, {}, but is {}", n_fft,
            width);
    if (given.defined()) {
      require(given.sizes() == Ints(width), "the window must be a vector of {}, but is {}", width,
              given);
    }
    margins = {(n_fft - width) / 2, (n_fft - width + 1) / 2};
    window = given.defined()
                 ? given
                 : ones({width}, {.dtype = real_dtype(self.dtype()), .device = self.device()});
    if (width < n_fft) window = constant_pad_nd(window, margins);
  }

  int64_t hop;
  int64_t width;
  Shape margins;  // The zeros before and after the window in a frame.
  Tensor window;
};

Tensor frame_spectra(const Tensor& self, int64_t n_fft, OptionalInt hop_length,
                     OptionalInt win_length, const Tensor& window, bool center,
                     std::string_view pad_mode, bool normalized, OptionalBool onesided,
                     OptionalBool return_complex, OptionalBool align_to_window) {
  require_dtype(self.dtype(), kFloats | kComplexes);
  require(self.dim() == 1 || self.dim() == 2, "self must have 1 or 2 axes, but is {}", self);
  require(!center || !align_to_window, "align_to_window needs center to be false");
  const Framing framing(self, n_fft, hop_length, win_length, window);
  const bool has_parts = is_complex(self.dtype()) || is_complex(framing.window.dtype());
  require(has_parts || return_complex, "return_complex must be given for a real signal");
  require(!has_parts || onesided != true, "a complex signal or window has no one-sided transform");

  Tensor signal = self;
  if (center) signal = squeeze(pad(unsqueeze(self, 0), {n_fft / 2, n_fft / 2}, pad_mode), 0);
  require(n_fft <= signal.size(-1), "n_fft is {}, but the signal has {} samples", n_fft,
          signal.size(-1));
  if (align_to_window == true) signal = constant_pad_nd(signal, framing.margins);
  Tensor frames = unfold(signal, -1, n_fft, framing.hop);
  if (window.defined() || framing.width < n_fft) frames = mul(frames, framing.window);
  const Normalization scaling = normalized ? kOverRootOfCount : kUnscaled;
  const Tensor spectra = has_parts ? _fft_c2c(frames, self.dim(), scaling, true)
                                   : _fft_r2c(frames, self.dim(), scaling, onesided.value_or(true));
  return return_complex.value_or(true) ? transpose(spectra, -1, -2)
                                       : view_as_real(transpose(spectra, -1, -2));
}

constexpr char kUncovered[] =
    "the overlapped windows add up to 0 somewhere, so there is no inverse";

// The least-squares inverse: windowed frames added up, over the squared windows added up.
Tensor signal_from_spectra(const Tensor& self, int64_t n_fft, OptionalInt hop_length,
                           OptionalInt win_length, const Tensor& window, bool center,
                           bool normalized, OptionalBool onesided, OptionalInt length,
                           bool return_complex) {
  require_dtype(self.dtype(), kComplexes);
  require((self.dim() == 2 || self.dim() == 3) && self.numel() > 0,
          "self must have 2 or 3 axes, none empty, but is {}", self);
  const Framing framing(self, n_fft, hop_length, win_length, window);
  require(framing.hop <= framing.width, "hop_length is {}, which is more than win_length, {}",
          framing.hop, framing.width);
  const bool is_half = onesided.value_or(self.size(-2) != n_fft);
  const int64_t terms = is_half ? n_fft / 2 + 1 : n_fft;
  require(self.size(-2) == terms, "n_fft is {}, so {} must have {} frequencies", n_fft, self,
          terms);
  require(return_complex ? !is_half : !is_complex(framing.window.dtype()),
          "a complex result needs a two-sided input, and a complex window a complex result");
  require(length.value_or(1) > 0, "length must be positive, but is {}", length.value_or(1));

  const int64_t last = self.dim() - 1;
  const Tensor spectra = transpose(self, -1, -2);
  const Normalization scaling = normalized ? kOverRootOfCount : kOverCount;
  const Tensor frames =
      return_complex ? _fft_c2c(spectra, last, scaling, false)
                     : _fft_c2r(narrow(spectra, last, 0, n_fft / 2 + 1), last, scaling, n_fft);

  const int64_t covered = checked_add(n_fft, checked_multiply(framing.hop, self.size(-1) - 1));
  const int64_t start = center ? n_fft / 2 : 0;
  const int64_t kept = length ? std::min(*length, covered - start) : covered - 2 * start;
  require(kept > 0, "{} has too few frames to give a signal", self);
  const auto overlapped = [&](const Tensor& pieces) {
    Shape sizes(pieces.sizes().first(pieces.dim() - 1));
    sizes.back() = covered;
    return narrow(unfold_backward(pieces, sizes, sizes.ssize() - 1, n_fft, framing.hop), -1, start,
                  kept);
  };
  const Tensor envelope = overlapped(expand(square(framing.window), {self.size(-1), n_fft}));
  check_all<kUncovered>(ge(abs(envelope), 1e-11));
  const Tensor signal = div(overlapped(mul(frames, framing.window)), envelope);
  return length > kept ? constant_pad_nd(signal, {0, *length - kept}) : signal;
}

}  // namespace

void define_short_time(Definitions& d) {
  d.define("stft.center", frame_spectra).samples(R"(
    float32[2,12], 6, 2, None, float32[6], return_complex=True
    float64[11], 5, 3, 2, None, True, 'constant', True, False, False
    complex64[9], 4, center=False
    !float32[12], 4
    !float32[3], 4, center=False, return_complex=True
    !complex64[9], 4, onesided=True)");
  d.define("stft", [](const Tensor& self, int64_t n_fft, OptionalInt hop_length,
                      OptionalInt win_length, const Tensor& window, bool normalized,
                      OptionalBool onesided, OptionalBool return_complex,
                      OptionalBool align_to_window) {
     return frame_spectra(self, n_fft, hop_length, win_length, window, false, "constant",
                          normalized, onesided, return_complex, align_to_window);
   }).samples(R"(
    float32[2,12], 6, 2, return_complex=True
    float32[12], 6, 2, 4, float32[4], return_complex=True, align_to_window=True)");
  d.define("istft", signal_from_spectra).samples(R"(
    complex64[2,4,5], 6, 2, None, float32[6]:0.5..1
    complex128[5,4], 5, 2, 4, None, True, True, None, 6, True
    complex64[3,4], 4, 2, center=False, length=13
    !complex64[4,4], 8
    !complex64[3,4], 4, 2, None, float32[4]:{0,1,0,1}
    !float32[3,4], 4)");
}

}  // namespace tenon
