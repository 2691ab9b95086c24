// Running a body on each slice of some tensors, along their first axis.
#pragma once

#include "plan.h"

namespace tenon::pt2 {

// The node is a Scan or a PrefixScan. Gives a value for each of its outputs.
std::vector<Boxed> run_scan(const Node& node, const Plan& body, Frame& frame);

}  // namespace tenon::pt2
