// Changes of shape that other sparse operators need.
#pragma once

#include "parts.h"

namespace tenon::sparse {

// COO entries, repeated along the axes that grow. New leading axes are sparse.
Parts broadcast_entries(const Parts& entries, Ints sizes);

}  // namespace tenon::sparse
