// A convolution in groups, as one plan that runs on each group's slice of every operand.
#pragma once

#include <functional>
#include <vector>

#include "panels/kernels.hpp"

namespace tenon::cpu::panels {

class Groups {
 public:
  using Work = std::function<void(const tenon_launch&)>;

  explicit Groups(const tenon_problem& whole);
  Groups(const Groups&) = delete;
  Groups& operator=(const Groups&) = delete;
  ~Groups() = default;

  // The problem of any one group. Its formula lasts only as long as the whole problem's.
  const tenon_problem& problem() const { return problem_; }
  // Makes what that problem's plan asks for into what all the groups need.
  void widen(tenon_plan& plan);

  // These call the function with each group's launch.
  void run(const tenon_launch& launch, const Work& work) const;
  void pack(const tenon_launch& launch, const Work& work) const;

 private:
  int64_t count_;
  int64_t workers_ = 1;  // With one, the threads share each group instead.
  tenon_problem problem_;
  std::vector<tenon_layout> layouts_;
  std::vector<std::vector<int64_t>> sizes_;
  std::vector<int64_t> steps_;  // Of each operand's offset, from one group to the next.
  int64_t packed_bytes_ = 0, scratch_bytes_ = 0;
};

}  // namespace tenon::cpu::panels
