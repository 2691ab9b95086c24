// Sorts through CUB. One map turns the keys into unsigned ones of the same order, CUB sorts those
// with their places, and another map gathers the first keys of each row.
#pragma once

#include "plan.hpp"

namespace tenon::cuda {

class RadixSort {
 public:
  RadixSort(Device& device, const tenon_problem& problem);

  // Whether CUB takes the launch, and is worth it.
  bool suits(const tenon_launch& launch) const;
  void run(Queue& queue, const tenon_launch& launch) const;

 private:
  const Hardware& hardware_;
  tenon_dtype dtype_;
  bool descending_;
  std::unique_ptr<Plan> encoding_;
  std::unique_ptr<Plan> gathering_;
};

}  // namespace tenon::cuda
