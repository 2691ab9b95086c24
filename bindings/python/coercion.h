// Whether a value from Python will do for an argument, and what it becomes.
#pragma once

#include "arguments.h"

namespace tenon::python {

enum class Fit : uint8_t {
  Strict,
  Loose,  // Also a number for a tensor, a tensor of rank 0 for a number, and an int for a bool.
};

bool fits(const Argument& argument, const Value& value, Fit fit);

// As `bind_arguments` converts a value that fits, but for common ones with no allocation.
Value coerce(const Operator& op, const Argument& argument, const Value& value, Arguments& given);

}  // namespace tenon::python
