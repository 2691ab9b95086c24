// The specialised kernels against the scalar evaluator. It needs TENON_OPENCL_SPECIALIZE_FROM=1 and
// groups of 32 or more. --gtest_repeat goes on to further seeds.
#include <set>

#include "../layouts/layout_cases.hpp"
#include "device_under_test.hpp"

namespace tenon::opencl::testing {
namespace {

void check(std::vector<layouts::LayoutCase> cases) {
  // Compiling is slow, and in groups of 64 these would add no path that another case doesn't take.
  const std::set<std::string> left_out{"only a tail", "half aligned", "a warp to a row",
                                       "many trips", "part of full rows"};
  std::erase_if(cases, [&](const auto& layout) { return left_out.contains(layout.name); });
  size_t specialized = 0;
  for (const auto& [name, test, kind, vector, passes] : cases) {
    SCOPED_TRACE(name);
    const Plan plan =
        test.primitive == TENON_SORT ? Plan(test.options) : Plan(test.primitive, test.program);
    const size_t made = kernels_made();
    cpu::testing::expect_same(test, plan.run(test), layouts::expected_outcome(test));
    specialized += kernels_made() - made;
  }
  // A plan starts with its general kernel, and a few cases share another.
  EXPECT_GE(specialized, cases.size() / 2);
}

TEST(Layouts, Maps) { check(layouts::map_cases()); }
TEST(Layouts, Reduces) { check(layouts::reduce_cases()); }
TEST(Layouts, Scans) { check(layouts::scan_cases()); }
TEST(Layouts, Sorts) { check(layouts::sort_cases()); }

TEST(Layouts, RandomFormulas) {
  static uint64_t seed = 0;
  check(layouts::random_cases(seed++));
}

}  // namespace
}  // namespace tenon::opencl::testing
