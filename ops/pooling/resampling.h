// Resampling several axes, one after another.
#pragma once

#include "taps.h"

namespace tenon {

// One for each of the last axes.
using Resamplings = SmallVector<Resampling, 3>;

// Writes the resampled images or, going backwards, their gradient. The result is contiguous or
// channels-last. Bytes are resampled in fixed point, as PyTorch's are.
void resample_in_turn(const Tensor& result, Tensor images, const Resamplings& axes, bool backwards);

}  // namespace tenon
