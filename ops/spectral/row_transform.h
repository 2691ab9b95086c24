// The Fourier transform of each row, on any device.
#pragma once

#include <tenon/definitions.h>
#include <tenon/plugin/variants.h>

namespace tenon {

// What `normalization` means to the `_fft_` operators.
enum Normalization : int64_t { kUnscaled, kOverRootOfCount, kOverCount };

// TENON_FFT on contiguous matrices: by a plugin's routine, or else by maps, in O(n log n).
void transform_rows(int32_t variant, double scale, const Tensor& x, const Tensor& y);

}  // namespace tenon
