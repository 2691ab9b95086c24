// Launches that between them need each of the generator's specialised kernels.
#pragma once

#include <tenon/plugin/source/variant.hpp>

#include "../cpu/formula_case.hpp"

namespace tenon::layouts {

struct LayoutCase {
  std::string name;
  conformance::Case test;
  // What it gets with groups of 256, when 16 of them fill the device.
  plugin::source::Kind kind;
  int vector = 1;
  int passes = 1;
};

// Each gives the same bits in any order of combination.
std::vector<LayoutCase> map_cases();
std::vector<LayoutCase> reduce_cases();
std::vector<LayoutCase> scan_cases();
std::vector<LayoutCase> sort_cases();
// A random formula of each primitive, in a layout that the seed chooses. Its kind isn't known.
std::vector<LayoutCase> random_cases(uint64_t seed);

// The scalar evaluator's outcome, for a sort too.
cpu::testing::Outcome expected_outcome(const conformance::Case& test);

// A launch on an outcome's arrays.
plugin::testing::Launch launch_on(const conformance::Case& test, cpu::testing::Outcome& outcome);

}  // namespace tenon::layouts
