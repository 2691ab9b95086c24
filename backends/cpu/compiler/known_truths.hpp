// Compiled code returns at the first check that fails, so the code after one may assume it.
#pragma once

#include "engine/schedule.hpp"

namespace tenon::cpu {

// The same schedule, except that a uniform condition is the constant true wherever every path has
// passed a check or a loop's test of it. Uniform selections and ANDs that this decides are gone.
Schedule with_known_truths(Schedule schedule);

}  // namespace tenon::cpu
