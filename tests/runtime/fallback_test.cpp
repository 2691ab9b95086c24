// Work that a device lacks runs on the host.
#include <numeric>
#include <thread>

#include "mock_device.h"

namespace tenon::testing {
namespace {

using Doubles = std::vector<double>;

Tensor doubles(const Doubles& values) {
  return Tensor::from_host(values.data(), {std::ssize(values)}, DType::Float64, "mock");
}

TEST(Fallback, CoversAMissingPrimitiveAndLeavesResultsOnTheDevice) {
  const Tensor x = floats({3, 1, 2});
  stall(x);
  const auto [sorted, places] = sort(mul(x, 2));
  EXPECT_EQ(sorted.device(), Device("mock"));
  EXPECT_EQ(values_of(sorted), (Floats{2, 4, 6}));
  EXPECT_EQ(places.to_vector<int64_t>(), (Integers{1, 2, 0}));
}

TEST(Fallback, CoversAMissingDtype) {
  EXPECT_EQ(add(doubles({1, 2}), 1e-12).to_vector<double>(), (Doubles{1 + 1e-12, 2 + 1e-12}));
  const Tensor matrix = doubles({1, 2, 3, 4}).view_with({2, 2}, {2, 1}, 0);
  EXPECT_EQ(mm(matrix, matrix).to_vector<double>(), (Doubles{7, 10, 15, 22}));
  EXPECT_EQ(sum(doubles({})).to_vector<double>(), (Doubles{0}));
}

TEST(Fallback, WritesInPlaceThroughAViewAndKeepsTheGaps) {
  const Tensor base = doubles({0, 1, 2, 3, 4, 5, 6, 7});
  const Tensor view = base.view_with({3}, {2}, 3);
  const uint32_t version = base.version();
  EXPECT_TRUE(mul_(view, 10).is_same(view));
  EXPECT_EQ(base.to_vector<double>(), (Doubles{0, 1, 2, 30, 4, 50, 6, 70}));
  EXPECT_GT(base.version(), version);
}

TEST(Fallback, LeavesTheGapsToOtherThreads) {
  const Tensor base = doubles({0, 0, 0, 0, 0, 0});
  const auto count = [&](int64_t first) {
    for (int step = 0; step < 100; ++step) add_(base.view_with({3}, {2}, first), 1);
  };
  std::thread other(count, 1);
  count(0);
  other.join();
  EXPECT_EQ(base.to_vector<double>(), Doubles(6, 100));
}

TEST(Fallback, KeepsOperandsThatShareAStorageApart) {
  const Tensor base = doubles({1, 2, 3, 4, 5, 6});
  add_(base.view_with({2}, {1}, 4), base.view_with({2}, {1}, 1));
  EXPECT_EQ(base.to_vector<double>(), (Doubles{1, 2, 3, 4, 7, 9}));
  add_(base, base);
  EXPECT_EQ(base.to_vector<double>(), (Doubles{2, 4, 6, 8, 14, 18}));
}

TEST(Fallback, DownloadsAConstantOnce) {
  Doubles values(1000);
  std::iota(values.begin(), values.end(), 0);
  const Tensor table = doubles(values);
  table.storage()->make_constant();
  const Tensor tail = table.view_with({900}, {1}, 100);
  EXPECT_EQ(index_select(tail, 0, integers({7, 3})).to_vector<double>(), (Doubles{107, 103}));
  const int64_t before = mock_counter(table, "downloaded_bytes");
  EXPECT_EQ(index_select(table, 0, integers({999})).to_vector<double>(), (Doubles{999}));
  EXPECT_LT(mock_counter(table, "downloaded_bytes") - before, 100);
}

TEST(Fallback, ScattersIntoWhatWasThere) {
  const Tensor target = doubles({1, 2, 3});
  index_add_(target, 0, integers({2, 2}), doubles({10, 20}));
  EXPECT_EQ(target.to_vector<double>(), (Doubles{1, 2, 33}));
}

TEST(Fallback, DrawsRandomBitsOnce) {
  const auto two_draws = [](Device device) {
    manual_seed(7);
    const Doubles first =
        rand({5}, {.dtype = DType::Float64, .device = device}).to_vector<double>();
    return std::pair(first, values_of(rand({5}, {.device = device})));
  };
  EXPECT_EQ(two_draws("mock"), two_draws("cpu"));
}

TEST(Fallback, RunsAHostOnlyKernelWithItsArgumentsStillAliased) {
  load_plugin(faulty_plugin("sound"));
  for (const Device device : {"cpu", "mock", "sound"}) {
    const Tensor x = floats({1, 2, 3, 4}, device);
    const Tensor tail = x.view_with({3}, {1}, 1);
    const auto results = call("sound::accumulate_", {tail, x.view_with({3}, {1}, 0)});
    EXPECT_TRUE(results[0].tensor().is_same(tail));
    EXPECT_EQ(values_of(x), (Floats{1, 3, 6, 10})) << to_string(device);
  }
}

TEST(Fallback, IsCountedUnderTheOperatorThatWasCalled) {
  const Tensor x = doubles({1});
  const UsageScope usage;
  mul(floats({1}), floats({1}));
  EXPECT_TRUE(usage.host_fallbacks.empty());
  mul(x, x);
  mul(x, x);
  ASSERT_EQ(usage.host_fallbacks.size(), 1);
  EXPECT_EQ(usage.host_fallbacks[0].name, "aten::mul.Tensor");
  EXPECT_EQ(usage.host_fallbacks[0].count, 2);
}

TEST(Fallback, IsAnErrorInStrictModeAndWritesNothing) {
  const Tensor x = doubles({1, 2});
  {
    const StrictScope strict;
    EXPECT_TRUE(fails_with(TENON_ERROR_DEVICE, {"aten::mul_", "mock:0", "float64", "strict"},
                           [&] { mul_(x, 2); }));
    EXPECT_EQ(x.to_vector<double>(), (Doubles{1, 2}));
  }
  EXPECT_EQ(mul_(x, 2).to_vector<double>(), (Doubles{2, 4}));
}

TEST(FallbackDeathTest, IsLoggedOnceForEachOperator) {
  const auto fall_back_twice = [] {
    setenv("TENON_LOG", "warning", 1);
    mul(doubles({1}), doubles({1}));
    mul(doubles({1}), doubles({1}));
    std::exit(0);
  };
  EXPECT_EXIT(fall_back_twice(), ::testing::ExitedWithCode(0),
              "^tenon warning: aten::mul.Tensor runs on the host[^\n]*\n$");
}

}  // namespace
}  // namespace tenon::testing
