// Sorts that go to CUB, against the scalar evaluator. NVRTC compiles the kernels around it, and
// their source runs on the host. The stand-in library is linked, so the plugin gets it by its name.
#include "fake/radix_sort.hpp"

#include <fstream>
#include <map>
#include <tenon/plugin/disk_cache.hpp>

#include "../../backends/cuda/cub.hpp"
#include "../../conformance/cases/launch_case.hpp"
#include "host_blocks.hpp"
#include "on_fake_driver.hpp"

namespace tenon::cuda {
namespace {

using conformance::Array;
using conformance::Case;
using fake_cuda::on_radix_sort;
using fake_cuda::RadixCall;

// An entry of the plugin's cache is two lines, the source, and the cubin.
std::string source_of(std::string_view cubin) {
  for (const auto& file : std::filesystem::directory_iterator(plugin::cache_root() / "cuda")) {
    std::ostringstream contents;
    contents << std::ifstream(file.path(), std::ios::binary).rdbuf();
    const std::string entry = contents.str();
    const size_t begin = entry.find('\n', entry.find('\n') + 1);
    const size_t end = entry.find(cubin);
    if (end != std::string::npos) return entry.substr(begin, end - begin);
  }
  throw std::runtime_error("a kernel isn't in the cache");
}

void run_on_the_host(const fake_cuda::Launch& launch) {
  static std::map<std::string_view, std::optional<HostKernel>> kernels;
  std::optional<HostKernel>& kernel = kernels[launch.cubin];
  if (!kernel) kernel.emplace(source_of(launch.cubin));
  kernel->launch(launch.blocks, static_cast<int>(launch.block_size), launch.arguments);
}

// Half of the keys repeat a few bit patterns: the zeros, infinities and NaNs of each float, and the
// integers' limits.
Case sorting(tenon_dtype dtype, const Sizes& sizes, const Sizes& strides, int64_t k) {
  conformance::Random random(dtype);
  Case test{TENON_SORT, {.operand_dtypes = {dtype, dtype, TENON_INT64}}, sizes, 1, {}, {k}};
  test.options = {.primitive = TENON_SORT, .key_dtype = dtype};
  for (int operand = 0; operand < 3; ++operand) test.add_array(random, strides);
  const size_t size = plugin::dtype_size(dtype);
  for (size_t at = 0; at < test.arrays[0].bytes.size(); at += size * (1 + random() % 3)) {
    constexpr uint64_t kTops[] = {0, 0x7c00, 0x7f80, 0x7ff0};
    const uint64_t top = (kTops[random() % 4] | random() % 2 << 15) << 48;
    const uint64_t bits = (top >> (64 - 8 * size)) + random() % 3 - 1;
    std::memcpy(&test.arrays[0].bytes[at], &bits, size);
  }
  return test;
}

plugin::testing::Launch launch_on(Case& test) {
  plugin::testing::Launch launch{test.sizes, {}, 1, test.parameters};
  for (Array& array : test.arrays) {
    launch.operands.push_back({array.bytes.data(), array.strides, array.offset});
  }
  return launch;
}

// The evaluator widens a half type's keys, which changes a NaN's bits. The case has two axes.
void restore_nans(Case& test) {
  const auto at = [&](int operand, int64_t row, int64_t column) {
    Array& array = test.arrays[operand];
    const int64_t index = row * array.strides[0] + column * array.strides[1];
    return &array.bytes[array.offset + index * plugin::dtype_size(array.dtype)];
  };
  for (int64_t row = 0; row < test.sizes[0]; ++row) {
    for (int64_t column = 0; column < test.parameters[0]; ++column) {
      int64_t place = 0;
      std::memcpy(&place, at(2, row, column), sizeof place);
      std::memcpy(at(1, row, column), at(0, row, place), 2);
    }
  }
}

class RadixSort : public Cuda {
 protected:
  RadixSort() {
    state().is_lazy = true;
    state().on_launch = run_on_the_host;
    on_radix_sort() = [this](const RadixCall& call) {
      calls.push_back(call);
      return cudaSuccess;
    };
  }

  tenon_status sort(Case& test) {
    calls.clear();
    return run(test.options, launch_on(test).plain());
  }

  // Every byte, so that stray writes show too.
  static void expect_sorted(const Case& actual, Case expected) {
    plugin::evaluate_sort(expected.options.key_dtype, expected.options.descending != 0,
                          launch_on(expected).plain());
    if (plugin::dtype_size(expected.options.key_dtype) == 2) restore_nans(expected);
    for (int operand = 0; operand < 3; ++operand) {
      EXPECT_TRUE(actual.arrays[operand].bytes == expected.arrays[operand].bytes) << operand;
    }
  }

  void check(const Case& test) {
    Case actual = test;
    const int waits = state().waits;
    ASSERT_EQ(sort(actual), TENON_OK) << last_error;
    EXPECT_EQ(state().waits, waits);
    ASSERT_EQ(device().synchronize(streams[test.options.device_index]), TENON_OK) << last_error;
    expect_sorted(actual, test);
  }

  static Case many_rows(tenon_dtype dtype) { return sorting(dtype, {2, 2049}, {4101, 2}, 1501); }

  std::vector<RadixCall> calls;
};

TEST_F(RadixSort, OrdersEveryDtypeBothWays) {
  for (tenon_dtype dtype = TENON_BOOL; dtype <= TENON_FLOAT64; ++dtype) {
    Case test = many_rows(dtype);
    for (const bool descending : {false, true}) {
      SCOPED_TRACE("dtype " + std::to_string(dtype) + (descending ? ", descending" : ""));
      test.options.descending = descending;
      check(test);
      ASSERT_EQ(calls.size(), 1);
      EXPECT_TRUE(calls[0].is_segmented);
      EXPECT_EQ(calls[0].end_bit, dtype == TENON_BOOL ? 1 : 8 * plugin::dtype_size(dtype));
    }
  }
}

TEST_F(RadixSort, TakesAFewLongRowsOneAtATime) {
  check(sorting(TENON_FLOAT32, {2, 9001}, {18'005, 2}, 9001));
  ASSERT_EQ(calls.size(), 2);
  EXPECT_FALSE(calls[0].is_segmented);
}

TEST_F(RadixSort, TakesShortRowsOfWideKeysAcrossMemoryOnTheSecondDevice) {
  Case test = sorting(TENON_INT64, {3, 40, 33}, {1400, 1, 40}, 1);
  test.options.device_index = 1;
  check(test);
  EXPECT_EQ(calls.size(), 1);
}

TEST_F(RadixSort, LeavesTheRestToGeneratedKernels) {
  state().on_launch = nullptr;
  for (Case test : {sorting(TENON_INT32, {2, 2048}, {2048, 1}, 2048),
                    sorting(TENON_INT32, {2, 2049}, {2049, 1}, 64),
                    sorting(TENON_INT64, {9, 32}, {32, 1}, 32)}) {
    EXPECT_EQ(sort(test), TENON_OK) << last_error;
    EXPECT_TRUE(calls.empty());
  }
}

TEST_F(RadixSort, IsReplayedInAGraph) {
  const Case test = many_rows(TENON_FLOAT64);
  Case actual = test;
  ASSERT_EQ(device().begin_graph(streams[0], &graph), TENON_OK);
  ASSERT_EQ(sort(actual), TENON_OK) << last_error;
  EXPECT_TRUE(is_capturable);
  ASSERT_EQ(device().finish_graph(graph), TENON_OK) << last_error;
  for (int round = 0; round < 2; ++round) {
    std::ranges::reverse(actual.arrays[0].bytes);
    const Case before = actual;
    EXPECT_EQ(device().launch_graph(graph), TENON_OK) << last_error;
    EXPECT_EQ(device().synchronize(streams[0]), TENON_OK) << last_error;
    expect_sorted(actual, before);
  }
  device().destroy_graph(graph);
}

TEST_F(RadixSort, WorksAfterAFailure) {
  const Case test = many_rows(TENON_INT32);
  Case failing = test;
  const int64_t free_bytes = std::exchange(state().free_bytes, 20'000);  // Too few for a workspace.
  EXPECT_EQ(sort(failing), TENON_ERROR_OUT_OF_MEMORY);
  state().free_bytes = free_bytes;
  on_radix_sort() = [](const RadixCall&) { return cudaErrorNoKernelImageForDevice; };
  EXPECT_EQ(sort(failing), TENON_ERROR_DEVICE);
  EXPECT_EQ(last_error, "cuda: tenon_cub_sort failed: fake error (CUDA runtime error 209)");
  on_radix_sort() = nullptr;
  check(test);
}

// No memory is behind these addresses, so the sorts go to a graph that is never launched.
TEST_F(RadixSort, CutsBillionsOfPairsIntoCallsThatAnIntCanCount) {
  CUstream stream = nullptr;
  ASSERT_EQ(cuStreamCreate(&stream, 0), CUDA_SUCCESS);
  ASSERT_EQ(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED), CUDA_SUCCESS);
  const auto array = [](uintptr_t number) { return reinterpret_cast<uint32_t*>(number << 40); };
  for (const auto& [rows, length] :
       {std::pair<int64_t, int64_t>{50'001, 100'000}, {3, INT32_MAX}}) {
    calls.clear();
    const PairSort pairs{rows, length, 64, array(1), array(2), array(3), array(4)};
    size_t bytes = 0;
    EXPECT_EQ(tenon_cub_sort(&pairs, nullptr, &bytes, stream), cudaSuccess);
    EXPECT_EQ(tenon_cub_sort(&pairs, array(5), &bytes, stream), cudaSuccess);
    int64_t done = 0;
    for (const RadixCall& call : calls) {
      EXPECT_EQ(call.keys, array(1) + 2 * done);
      EXPECT_EQ(call.places, array(2) + done);
      EXPECT_EQ(call.sorted_keys, array(3) + 2 * done);
      EXPECT_EQ(call.sorted_places, array(4) + done);
      EXPECT_EQ(call.count, std::ssize(call.segments) * length);
      EXPECT_EQ(call.segments.back(), std::pair(static_cast<int>(call.count - length), call.count));
      done += call.count;
    }
    EXPECT_EQ(done, rows * length);
  }
  CUgraph unused = nullptr;
  EXPECT_EQ(cuStreamEndCapture(stream, &unused), CUDA_SUCCESS);
  cuGraphDestroy(unused);
  cuStreamDestroy(stream);
}

}  // namespace
}  // namespace tenon::cuda
