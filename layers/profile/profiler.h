// The profile key.
#pragma once

#include <tenon/results.h>

namespace tenon {

void call_profiled(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon
