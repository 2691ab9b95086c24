// A float32 convolution with one filter for each channel, a line of the result at a time. Vectors
// run along the channels.
#pragma once

#include "panels/destination.hpp"
#include "panels/image.hpp"
#include "panels/window_kernels.hpp"

namespace tenon::cpu::panels {

class Depthwise {
 public:
  static bool takes(const tenon_problem& problem);

  Depthwise(const tenon_problem& problem, tenon_plan& plan);

  void run(const tenon_launch& launch) const;
  void pack(const tenon_launch& launch) const;

 private:
  class Worker;

  // How many places of the padded input the kernel reads along, for `count` of the result.
  int64_t width_read(int64_t count) const;

  const WindowKernels& kernels_ = window_kernels();
  Geometry geometry_;
  Source source_;
  Destination destination_;
  int64_t segment_taps_;
  // A worker lists the places that a run of the result reads: a row for each line of the window.
  int64_t run_length_, row_length_;
  std::vector<int64_t> segments_;  // In that list.
  std::vector<float> zeros_;
  int64_t runs_, workers_, worker_words_;
};

}  // namespace tenon::cpu::panels
