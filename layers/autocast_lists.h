// What autocast does with each operator.
#pragma once

#include <tenon/autocast.h>
#include <tenon/key_handlers.h>

namespace tenon {

enum class Precision : uint8_t {
  AsGiven,
  Lower,  // The scope's dtype.
  Float32,
  Widest,    // Float32, unless every argument has the scope's dtype.
  OfFirst,   // Like Widest, but only the first argument counts.
  OfSecond,  // The same for the second, which is a recurrent cell's state.
  OfParts,   // Each call that its definition makes is treated in its own right.
};

// The list is Cpu or Accelerator.
Precision precision_of(const Operator& op, AutocastList list);

// The key's handler.
void call_with_autocast(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon
