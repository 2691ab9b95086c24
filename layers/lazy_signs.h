// The handler of the Conjugate and Negative keys.
#pragma once

#include <tenon/key_handlers.h>

namespace tenon {

// Gives the call to `next`, with plain copies in place of any lazy views. Operators make the copies
// and write them back, and no key is turned off, so gradients follow.
void call_resolved(const Operator& op, const Value* arguments, Results& results, KeyHandler next);

inline void resolve_signs(const Operator& op, const Value* arguments, Results& results) {
  call_resolved(op, arguments, results, call_device);
}

}  // namespace tenon
