// Showing text that may have come from a file.
#pragma once

#include <string>
#include <string_view>

namespace tenon {

// One line of valid UTF-8 that a terminal only displays. Control characters, those that change the
// direction of writing, and stray bytes become `\x1b` or `\u202e`. Doing it again changes nothing.
std::string printable(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace tenon
