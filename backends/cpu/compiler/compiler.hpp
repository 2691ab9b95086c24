// Turns a schedule into AVX2 or AVX-512 code that keeps its values in registers.
#pragma once

#include "compiler/machine_code.hpp"
#include "engine/schedule.hpp"

namespace tenon::cpu {

// Gives empty code on other processors, where the interpreter has to serve.
MachineCode compile(const Schedule& schedule);

}  // namespace tenon::cpu
