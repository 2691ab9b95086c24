// TENON_FFT for every length.
#pragma once

#include <tenon/plugin/primitive.h>

namespace tenon::cpu {

extern const tenon_primitive fft_primitive;

}  // namespace tenon::cpu
