// A product's epilogue, as a map over a tile of its sums.
#pragma once

#include <memory>

#include "engine/routine.hpp"

namespace tenon::cpu::panels {

// For `tenon_primitive.computes`: the same as a map.
int computes_in_epilogue(uint16_t op, tenon_dtype type);

// It has the launch's operands, but the first is the float32 sums and the second is unused. Plans
// with one formula share it, so a new shape compiles nothing.
std::shared_ptr<const Routine> epilogue_routine(const tenon_problem& problem);

}  // namespace tenon::cpu::panels
