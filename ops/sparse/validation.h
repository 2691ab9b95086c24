// Checks of parts that a user gives.
#pragma once

#include "parts.h"

namespace tenon::sparse {

// The parts' dtypes, devices and ranks; enough to infer the sizes from them.
void check_ranks(const Parts& parts);
// That, and their sizes.
void check_shapes(const Parts& parts);
// That, and the indices themselves, which waits for the device.
void check_fully(const Parts& parts);

}  // namespace tenon::sparse
