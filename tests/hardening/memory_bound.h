#pragma once

namespace tenon::testing {

// From here on, a huge allocation fails instead of taking the machine's memory.
void bound_memory();

}  // namespace tenon::testing
