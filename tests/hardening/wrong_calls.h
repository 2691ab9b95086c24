// Calls with seeded wrong arguments.
#pragma once

#include <tenon/samples.h>

namespace tenon::testing {

struct WrongCall {
  std::vector<Boxed> arguments;  // In the schema's order, and not yet bound.
  std::string text;
};

// One of the samples, with one or two arguments changed unless `unchanged`. With no samples, the
// arguments are made from their types. The same seed gives the same call; nothing if it can't be
// made, such as a sparse tensor in a dtype that has none.
std::optional<WrongCall> make_wrong_call(const Operator& op, const std::vector<Sample>& samples,
                                         uint64_t seed, bool unchanged);

}  // namespace tenon::testing
