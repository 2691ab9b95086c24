// A 3 by 3 convolution by Winograd's F(2x2, 3x3), which has 16 products for the direct method's 36.
// Its only factors are 1 and 1/2, so it rounds about as well. The weights are the direct method's
// panels, and are transformed as they are used.
#pragma once

#include "panels/destination.hpp"
#include "panels/image.hpp"
#include "panels/packing.hpp"
#include "panels/window_kernels.hpp"

namespace tenon::cpu::panels {

class Winograd {
 public:
  // Whether it applies and is the faster. The size of the batch has no part in that.
  static bool takes(tenon_dtype dtype, const Geometry& geometry);

  // The last two must outlive it.
  Winograd(const Geometry& geometry, int threads, const Packing& packing,
           const Destination& destination);

  size_t scratch_bytes() const {
    return shares_.workers() * worker_words_ * kWordBytes + source_.scratch_bytes();
  }
  // False if a sum wasn't finite. The result is then of no use, since terms that should cancel turn
  // an infinity into NaN.
  bool run(const tenon_launch& launch) const;

 private:
  class Worker;

  const WindowKernels& kernels_ = window_kernels();
  const Packing& packing_;
  const Destination& destination_;
  Geometry geometry_;
  Source source_;
  int64_t channels_;
  int64_t down_, across_;  // Squares in an image.
  Shares shares_;
  int64_t block_;  // The most squares that are multiplied together.
  // From one term's matrix to the next's.
  int64_t places_step_, weights_step_, products_step_;
  int64_t worker_words_;
  std::vector<int64_t> place_rows_, product_rows_;
  std::vector<float> zeros_;
};

}  // namespace tenon::cpu::panels
