// The scales that stand in when a range of values is too narrow to give one.
#pragma once

namespace tenon {

// The least scale that float16 holds as a normal number, roughly, and the one for an empty range.
inline constexpr double kLeastScale = 6.1e-5;
inline constexpr double kUnknownScale = 0.1;

}  // namespace tenon
