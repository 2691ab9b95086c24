// Changing JSON so that it is still JSON, which changes to its bytes seldom do.
#pragma once

#include <string>

namespace tenon::fuzz {

// Replaces, removes, repeats or edits one value. One time in eight, it changes any bytes instead.
// The text needn't be valid, and may be several documents.
std::string mutate_json(std::string text, unsigned seed);

}  // namespace tenon::fuzz
