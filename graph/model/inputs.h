// Matching a caller's values to a program's inputs.
#pragma once

#include "../pt2/program.h"

namespace tenon::pt2 {

// By the module's name for it, or the graph's.
std::optional<size_t> input_named(const Program& program, std::string_view name);

// A value for each of the program's inputs, checked against all that the export requires.
std::vector<Boxed> match_inputs(const Program& program, Span<Value> positional,
                                Span<NamedInput> named);

// Where a tensor must be in its storage. One that is alone there has no neighbours to be reached.
enum class Place : uint8_t { Anywhere, AtStart, Alone };

// The tensor itself, or a copy, on `device` and with its axes in memory as the export had them: the
// graph's views rely on that.
Tensor lay_out(const Tensor& given, const Input& input, Device device, Place place);

}  // namespace tenon::pt2
