// Checking a formula against the rules of <tenon/plugin/formula.h>, which backends rely on.
#pragma once

#include <tenon/plugin/program.hpp>

namespace tenon {

// An error unless the program is well formed for this primitive. One that is can be run on any
// launch with its operands and parameters; only its offsets and trip counts are still its own
// affair.
void validate(int primitive, const plugin::Program& program);

}  // namespace tenon
