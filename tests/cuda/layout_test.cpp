// The specialised kernels' CUDA source, run on the host, against the scalar evaluator.
// --gtest_repeat goes on to further seeds.
#include <gtest/gtest.h>

#include "../../backends/cuda/kernel_source.hpp"
#include "../layouts/layout_cases.hpp"
#include "host_blocks.hpp"

namespace tenon::cuda {
namespace {

using conformance::Case;
using source::Kind;

std::unique_ptr<source::Generator> generator_for(const Case& test) {
  const plugin::FormulaView formula(test.program);
  source::Tuning tuning = tuning_for(2, 2048);
  tuning.specialize_from = 1;
  const tenon_problem problem{.primitive = test.primitive, .formula = formula.get()};
  return make_generator(test.primitive == TENON_SORT ? test.options : problem, tuning);
}

void check(const layouts::LayoutCase& layout) {
  SCOPED_TRACE(layout.name);
  const Case& test = layout.test;
  const auto generator = generator_for(test);
  cpu::testing::Outcome outcome{.arrays = test.arrays};
  plugin::testing::Launch launch = layouts::launch_on(test, outcome);
  const source::Schedule schedule = generator->schedule(launch.plain());
  if (layout.kind != Kind::kGeneral) {
    EXPECT_EQ(schedule.variant.kind, layout.kind);
    EXPECT_EQ(schedule.variant.vector, layout.vector);
    EXPECT_EQ(schedule.last_pass - schedule.first_pass + 1, layout.passes);
  }

  std::vector<int64_t> arguments(kFirstBufferWord + test.arrays.size() + schedule.words.size());
  std::vector<std::byte> scratch(schedule.scratch_bytes, std::byte{0x5a});
  uint32_t failure = 0;
  write_arguments(arguments, generator->program(), launch.plain(), schedule);
  arguments[kFailureWord] = reinterpret_cast<int64_t>(&failure);
  arguments[kScratchWord] = reinterpret_cast<int64_t>(scratch.data());
  const HostKernel kernel(kernel_text(*generator, schedule.variant, arguments.size()));
  for (int32_t pass = schedule.first_pass; pass <= schedule.last_pass; ++pass) {
    arguments[kPassWord] = pass;
    // A grid may have blocks to spare.
    kernel.launch(schedule.groups_in(pass) + 1, schedule.variant.group_size, arguments.data());
  }
  if (failure != 0) {
    const plugin::Failure reported = source::CheckNumbers::instance().failure(failure);
    outcome = {reported.status(), reported.what()};
  }
  cpu::testing::expect_same(test, outcome, layouts::expected_outcome(test));
}

TEST(Layouts, Maps) { std::ranges::for_each(layouts::map_cases(), check); }
TEST(Layouts, Reduces) { std::ranges::for_each(layouts::reduce_cases(), check); }
TEST(Layouts, Scans) { std::ranges::for_each(layouts::scan_cases(), check); }
TEST(Layouts, Sorts) { std::ranges::for_each(layouts::sort_cases(), check); }

TEST(Layouts, RandomFormulas) {
  static uint64_t seed = 0;
  for (int count = 0; count < 3; ++count)
    std::ranges::for_each(layouts::random_cases(seed++), check);
}

TEST(Divisor, IsExactAtTheEdges) {
  constexpr uint64_t kLargest = (uint64_t{1} << 31) - 1;
  conformance::Random random(1);
  for (int round = 0; round < 100'000; ++round) {
    const uint64_t divisor = round < 5000 ? round + 1 : (random() >> (34 + round % 30)) + 1;
    const auto word = static_cast<uint64_t>(source::divisor_word(static_cast<int64_t>(divisor)));
    const uint64_t last = kLargest / divisor * divisor;
    for (const uint64_t n : {uint64_t{0}, divisor - 1, divisor, last - 1, last, kLargest}) {
      ASSERT_EQ(static_cast<uint32_t>((n * static_cast<uint32_t>(word) >> 32) + n) >> (word >> 32),
                n / divisor);
    }
  }
}

TEST(Variant, FollowsAddressesAndSizes) {
  conformance::Builder code;
  code.output(TENON_FLOAT32, code.load(TENON_FLOAT32));
  const auto generator = generator_for({TENON_MAP, code});
  alignas(16) float memory[4] = {};
  const auto variant = [&](int64_t size, int64_t stride, float* buffer, int64_t offset) {
    plugin::testing::Launch launch{{size}, {{buffer, {stride}, offset}, {memory}}};
    return generator->schedule(launch.plain()).variant;
  };
  EXPECT_EQ(variant(1000, 1, memory, 0), variant(99'999'999, 1, memory, int64_t{1} << 40));
  EXPECT_EQ(variant(1000, 1, memory + 1, 0).vector, 1);
  EXPECT_EQ(variant(1000, 1, memory + 1, 12).vector, 4);
  EXPECT_EQ(variant(int64_t{1} << 30, 1, memory, 0).kind, Kind::kGeneral);
  EXPECT_EQ(variant(1000, 1 << 21, memory, 0).kind, Kind::kGeneral);
}

}  // namespace
}  // namespace tenon::cuda
