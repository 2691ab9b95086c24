// The cache of device memory.
#include "mock_device.h"

namespace tenon::testing {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

class Memory : public ::testing::Test {
 protected:
  Memory() {
    empty_cache(device);
    bytes_at_start_ = mock_counter(probe, "live_bytes");
  }
  ~Memory() override { set_cache_limit(device, 1024 * kMebibyte); }

  // What the plugin, rather than the core, says that this test holds.
  int64_t held_bytes() const { return mock_counter(probe, "live_bytes") - bytes_at_start_; }

  const Device device = "mock:1";
  const Tensor probe = bytes_on(device, 0);

 private:
  int64_t bytes_at_start_;
};

TEST_F(Memory, ASteadyLoopAllocatesNothing) {
  const Tensor x = floats({1, 2, 3}, device);
  add(mul(x, 2), x);
  const int64_t allocations = mock_counter(probe, "allocations");
  for (int step = 0; step < 50; ++step) add(mul(x, 2), x);
  EXPECT_EQ(mock_counter(probe, "allocations"), allocations);
}

TEST_F(Memory, IsAccountedForUntilTheLastViewGoes) {
  const int64_t live = memory_use(device).live_bytes;
  Tensor view = bytes_on(device, kMebibyte).view_with({1}, {1}, 0);
  EXPECT_EQ(memory_use(device).live_bytes, live + kMebibyte);
  view = {};
  EXPECT_EQ(memory_use(device).live_bytes, live);
  EXPECT_EQ(memory_use(device).cached_bytes, kMebibyte);
  empty_cache(device);
  EXPECT_EQ(held_bytes(), 0);
}

TEST_F(Memory, TheCacheKeepsToItsLimit) {
  set_cache_limit(device, kMebibyte);
  for (int64_t size = 1000; size < 4 * kMebibyte; size += size / 2) {
    bytes_on(device, size);
    EXPECT_LE(held_bytes(), kMebibyte);
    EXPECT_EQ(held_bytes(), memory_use(device).cached_bytes);
  }
  EXPECT_GT(held_bytes(), 0) << "a block too large to keep shouldn't push out the others";
  set_cache_limit(device, 0);
  EXPECT_EQ(held_bytes(), 0);
}

TEST_F(Memory, TheCacheIsGivenUpBeforeRunningOut) {
  bytes_on(device, kMockMemory / 2);
  EXPECT_EQ(held_bytes(), kMockMemory / 2);
  const Tensor larger = bytes_on(device, kMockMemory / 4 * 3);
  EXPECT_EQ(held_bytes(), kMockMemory / 4 * 3);
}

TEST_F(Memory, RunningOutIsAnErrorThatLosesNothing) {
  const Tensor x = floats({1, 2}, device);
  EXPECT_TRUE(fails_with(TENON_ERROR_OUT_OF_MEMORY, {"aten::mul", "mock:1", "8388608 bytes"},
                         [&] { mul(x.view_with({kMockMemory / 4}, {0}, 0), 2); }));
  EXPECT_EQ(values_of(mul(x, 2)), (Floats{2, 4}));
}

TEST_F(Memory, AFailedResizeLeavesTheTensorAsItWas) {
  const Tensor out = floats({1, 2}, device);
  const Tensor wide = floats({5}, device).view_with({kMockMemory}, {0}, 0);
  EXPECT_TRUE(fails_with(TENON_ERROR_OUT_OF_MEMORY, {}, [&] { add_out(out, wide, wide); }));
  EXPECT_EQ(values_of(out), (Floats{1, 2}));
}

TEST(HostMemory, ChangingSizesKeepNoMoreThanTheLargest) {
  const Device cpu = Device::cpu();
  empty_cache(cpu);
  for (int64_t step = 0; step < 200; ++step) bytes_on(cpu, kMebibyte + step * 37 % 64 * 100'000);
  EXPECT_LE(memory_use(cpu).cached_bytes, 16 * kMebibyte);
}

TEST(HostMemory, ACachedBlockIsSplitAndJoinedAgain) {
  const Device cpu = Device::cpu();
  empty_cache(cpu);
  bytes_on(cpu, 4 * kMebibyte);
  std::vector<Tensor> parts;
  parts.reserve(4);
  for (int part = 0; part < 4; ++part) parts.push_back(bytes_on(cpu, kMebibyte).fill_(part));
  EXPECT_EQ(memory_use(cpu).cached_bytes, 0);
  parts[0] = parts[2] = {};
  empty_cache(cpu);
  for (const int part : {1, 3}) EXPECT_EQ(sum(parts[part]).item<int64_t>(), part * kMebibyte);

  parts.clear();
  empty_cache(cpu);
  const void* whole = bytes_on(cpu, 3 * kMebibyte).data_ptr();
  for (int part = 0; part < 3; ++part) parts.push_back(bytes_on(cpu, kMebibyte));
  for (const int part : {0, 2, 1}) parts[part] = {};
  EXPECT_EQ(bytes_on(cpu, 3 * kMebibyte).data_ptr(), whole);
  EXPECT_EQ(memory_use(cpu).cached_bytes, 3 * kMebibyte);
}

TEST_F(Memory, AbsurdSizesAreErrors) {
  for (const Device where : {Device::cpu(), device}) {
    EXPECT_TRUE(fails_with(TENON_ERROR_OUT_OF_MEMORY, {}, [&] { bytes_on(where, INT64_MAX); }));
    EXPECT_TRUE(fails_with(TENON_ERROR_VALUE, {}, [&] { bytes_on(where, -1); }));
    EXPECT_TRUE(fails_with(TENON_ERROR_VALUE, {},
                           [&] { Tensor::allocate({INT64_MAX / 2}, DType::Float32, where); }));
  }
}

}  // namespace
}  // namespace tenon::testing
