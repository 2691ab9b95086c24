// A product's epilogue, as a map over a tile of its sums, or as a `Finish` if it is that simple.
#pragma once

#include <memory>
#include <tenon/plugin/matmul_shape.hpp>

#include "engine/routine.hpp"
#include "panels/kernels.hpp"

namespace tenon::cpu::panels {

// For `tenon_primitive.computes`: the same as a map.
int computes_in_epilogue(uint16_t op, tenon_dtype type);

// It has the launch's operands, but the first is the float32 sums and the second is unused. Plans
// with one formula share it, so a new shape compiles nothing.
std::shared_ptr<const Routine> epilogue_routine(const tenon_problem& problem);

struct SimpleEpilogue {
  // Nothing unless the recipe, from `epilogue_routine`, has just the steps of a `Finish`.
  static std::optional<SimpleEpilogue> of(const Recipe& recipe, const plugin::MatmulShape& shape);

  // Nothing if a bound is NaN.
  std::optional<Finish> for_launch(const tenon_launch& launch) const;

  // The instructions that give each, which are in the recipe. Null for a step that is left out.
  const tenon_instruction *bias, *scale, *shift, *addend, *low, *high;
};

}  // namespace tenon::cpu::panels
