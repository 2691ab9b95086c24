// The one value that an operator writes to many elements.
#pragma once

#include <tenon/value.h>

namespace tenon {

// It is a number or a tensor of rank 0, and in the dtype's range. A tensor's device checks that.
void require_filler(const Value& value, DType dtype);

}  // namespace tenon
