// The matmuls that run on panels: float32, and bfloat16 by a constant where the processor has it.
#pragma once

#include "panels/product.hpp"

namespace tenon::cpu::panels {

class Matmul {
 public:
  // Null if the problem isn't one of those, or is too small or thin to gain.
  static std::unique_ptr<Matmul> prepare(const tenon_problem& problem, tenon_plan& plan);

  Matmul(const tenon_problem& problem, const plugin::MatmulShape& shape, LeftFactor left,
         size_t right, bool packed);

  void run(const tenon_launch& launch) const;
  void pack(const tenon_launch& launch) const;

 private:
  Product product_;
  size_t left_;
  tenon_dtype dtype_;
  Block<const void> weights_;  // With no address.
};

}  // namespace tenon::cpu::panels
