// A prepared primitive. It is made and run with its device `Current`.
#pragma once

#include <tenon/plugin/variants.h>

#include "queue.hpp"

namespace tenon::cuda {

class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  // What each launch needs from the core.
  virtual size_t scratch_bytes() const { return 0; }
  // A plan that wants a constant b packed gives its size and format.
  virtual std::pair<size_t, uint64_t> packing() const { return {}; }
  virtual void pack(Queue& /*queue*/, const tenon_launch& /*launch*/) {}
  virtual bool is_capturable() const { return true; }
  virtual void run(Queue& queue, const tenon_launch& launch) = 0;
};

// A library's scaling factor, in the type that it sums this dtype in.
template <int value>
const void* host_scalar(tenon_dtype dtype) {
  alignas(16) static constexpr float kFloat[] = {value, 0};  // The second is the imaginary part.
  alignas(16) static constexpr double kDouble[] = {value, 0};
  if (dtype == TENON_FLOAT64 || dtype == TENON_COMPLEX128) return kDouble;
  return kFloat;
}

// Each gives null to decline.
std::unique_ptr<Plan> make_generated_plan(Device& device, const tenon_problem& problem);
std::unique_ptr<Plan> make_matmul_plan(Device& device, const tenon_problem& problem);
std::unique_ptr<Plan> make_convolution_plan(Device& device, const tenon_problem& problem);
std::unique_ptr<Plan> make_attention_plan(Device& device, const tenon_problem& problem);
std::unique_ptr<Plan> make_fft_plan(Device& device, const tenon_problem& problem);
std::unique_ptr<Plan> make_factorization_plan(Device& device, const tenon_problem& problem);

}  // namespace tenon::cuda
