// The plugin, through its ABI, on the fake driver and the real NVRTC.
#include "../../backends/cuda/kernel_source.hpp"
#include "../../conformance/cases/random_cases.hpp"
#include "on_fake_driver.hpp"

namespace tenon::cuda {
namespace {

using conformance::Case;
using conformance::RandomFormula;

TEST_F(Cuda, ListsEachDevice) {
  ASSERT_EQ(device().count, 2);
  EXPECT_STREQ(device().describe(0), "Fake GPU (sm_90, 1024 MiB)");
  EXPECT_STREQ(device().describe(1), "Fake GPU (sm_80, 1024 MiB)");
}

TEST_F(Cuda, OutOfMemoryIsAnErrorAfterWhichCopiesWork) {
  state().free_bytes = 100;
  void* buffer = nullptr;
  for (const size_t bytes : {size_t{101}, size_t{1} << 60, SIZE_MAX}) {
    EXPECT_EQ(device().allocate(1, bytes, &buffer), TENON_ERROR_OUT_OF_MEMORY);
    EXPECT_NE(last_error.find("out of memory"), std::string::npos);
  }
  ASSERT_EQ(device().allocate(1, 7, &buffer), TENON_OK);
  char text[3] = {};
  EXPECT_EQ(device().upload(1, streams[1], buffer, 2, "tenon", 5), TENON_OK);
  EXPECT_EQ(device().download(1, streams[1], text, buffer, 5, 2), TENON_OK);
  EXPECT_STREQ(text, "on");
  device().deallocate(1, buffer);
}

TEST_F(Cuda, AnEventCrossesDevices) {
  void* event = nullptr;
  ASSERT_EQ(device().record_event(streams[1], &event), TENON_OK) << last_error;
  EXPECT_EQ(device().wait_event(streams[0], event), TENON_OK) << last_error;
  device().destroy_event(event);
}

TEST_F(Cuda, UseAfterForkIsAnErrorThatSaysSo) {
  EXPECT_TRUE(testing::holds_after_fork([&] {
    void* buffer = nullptr;
    return device().allocate(0, 4, &buffer) == TENON_ERROR_DEVICE &&
           device().synchronize(streams[0]) == TENON_ERROR_DEVICE &&
           last_error.find("fork") != std::string::npos;
  }));
}

TEST_F(Cuda, AFailedCheckIsReportedOnceAndOnlyOnItsStream) {
  Builder code;
  code.checks = {{TENON_ERROR_INDEX, "out of range"}};
  const int32_t flag = code.load(TENON_BOOL);
  code.emit(TENON_OP_CHECK, TENON_NO_DTYPE, flag);
  code.output(TENON_BOOL, flag);
  state().on_launch = [](const fake_cuda::Launch& launch) {
    const int64_t* words = launch.arguments + kFirstBufferWord + 2;
    *std::bit_cast<uint32_t*>(launch.arguments[kFailureWord]) = words[source::kHeaderWords - 1];
  };
  plugin::testing::Launch launch{{1}, {{nullptr}, {nullptr}}};
  ASSERT_EQ(run(TENON_MAP, code, 0, launch.plain()), TENON_OK) << last_error;
  EXPECT_EQ(device().synchronize(streams[1]), TENON_OK);
  EXPECT_EQ(device().synchronize(streams[0]), TENON_ERROR_INDEX);
  EXPECT_EQ(last_error, "out of range");

  state().on_launch = nullptr;
  ASSERT_EQ(run(TENON_MAP, code, 0, launch.plain()), TENON_OK);
  EXPECT_EQ(device().synchronize(streams[0]), TENON_OK);
}

TEST_F(Cuda, ALongRowTakesTwoPassesThatShareScratch) {
  Builder code;
  code.output(TENON_FLOAT32, code.stage(TENON_OP_ADD, code.load(TENON_FLOAT32), 0)).per_row = 1;
  Sizes passes;
  Sizes scratches;
  state().on_launch = [&](const fake_cuda::Launch& launch) {
    EXPECT_EQ(launch.device, 1);
    EXPECT_EQ(launch.blocks, 256);
    EXPECT_EQ(launch.block_size, 256);
    passes.push_back(launch.arguments[kPassWord]);
    scratches.push_back(launch.arguments[kScratchWord]);
  };
  plugin::testing::Launch launch{{int64_t{1} << 33}, {{nullptr}, {nullptr, {0}}}, 1};
  ASSERT_EQ(run(TENON_REDUCE, code, 1, launch.plain()), TENON_OK) << last_error;
  ASSERT_EQ(passes, (Sizes{0, 1}));
  EXPECT_TRUE(scratches[0] != 0 && scratches[0] == scratches[1]);

  state().free_bytes = 0;
  EXPECT_EQ(run(TENON_REDUCE, code, 1, launch.plain()), TENON_ERROR_OUT_OF_MEMORY);
}

TEST_F(Cuda, ASmallLaunchNeedsAnotherKernelOnlyForAnUnusualRank) {
  Builder code;
  code.output(TENON_INT16, code.load(TENON_INT8));
  for (const size_t rank : {size_t{1}, kUsualRank, kUsualRank + 1}) {
    testing::logged.clear();
    const plugin::testing::Operand operand{nullptr, Sizes(rank, 1)};
    plugin::testing::Launch launch{Sizes(rank, 1), {operand, operand}};
    EXPECT_EQ(run(TENON_MAP, code, 0, launch.plain()), TENON_OK) << last_error;
    EXPECT_EQ(testing::logged.size(), rank == kUsualRank ? 0 : 1);
  }
}

// Kernels are compiled when first launched. Rows of 5 get the general ones.
plugin::testing::Launch launch_for(size_t operands, uint32_t row_rank, int64_t length,
                                   int64_t parameter = 1) {
  return {{3, length}, {operands, {nullptr, {length, 1}}}, row_rank, {parameter}};
}

TEST_F(Cuda, RandomFormulasCompile) {
  for (uint64_t seed = 0; seed < 5; ++seed) {
    RandomFormula map(4 * seed), reduce(4 * seed + 1), scan(4 * seed + 2), scatter(4 * seed + 3);
    for (const Case& test : {make_map(map, 10, 60, 4), make_reduce(reduce, 10, 4),
                             make_scan(scan, 10), make_scatter(scatter, 10)}) {
      auto launch =
          launch_for(test.arrays.size(), std::min(test.row_rank, 1U), seed % 2 == 0 ? 5000 : 5);
      EXPECT_EQ(run(test.primitive, test.program, seed < 2 ? 1 : 0, launch.plain()), TENON_OK)
          << last_error;
    }
  }
}

TEST_F(Cuda, SortsAndScattersCompileForEveryDtype) {
  Builder scatter;
  const int32_t place = scatter.load(TENON_INT64);
  for (tenon_dtype dtype = TENON_BOOL; dtype <= TENON_FLOAT64; ++dtype) {
    auto launch = launch_for(3, 1, dtype % 3 == 0 ? 5 : 1000, dtype % 3 == 1 ? 1000 : 4);
    EXPECT_EQ(run({.primitive = TENON_SORT, .key_dtype = dtype, .descending = dtype % 2 == 0},
                  launch.plain()),
              TENON_OK)
        << last_error;
    const tenon_dtype type = plugin::value_type(dtype);
    const int32_t value = type == TENON_INT64 ? place : scatter.emit(TENON_OP_CAST, type, place);
    scatter.output(dtype, value) = {value, place, conformance::kNone, TENON_SCATTER_ADD};
  }
  for (const int64_t length : {5, 1000}) {
    auto launch = launch_for(scatter.operand_dtypes.size(), 0, length);
    EXPECT_EQ(run(TENON_SCATTER, scatter, 0, launch.plain()), TENON_OK) << last_error;
  }
}

TEST_F(Cuda, MatmulDescribesItsStridesToBlasOrGeneratesAKernel) {
  auto random = testing::seeded(1);
  int launches = 0;
  int right = 0;
  state().on_launch = [&](const fake_cuda::Launch&) { ++launches; };
  for (int round = 0; round < 600; ++round) {
    Sizes sizes(testing::between(random, 2, 4));
    for (int64_t& size : sizes) size = testing::between(random, 1, 4);
    const Product product = testing::random_matmul(random, sizes, testing::between(random, 1, 4),
                                                   TENON_FLOAT32, TENON_FLOAT32);
    launches = state().blas_calls = 0;
    const auto [status, result] = run(product);
    ASSERT_EQ(status, TENON_OK) << last_error;
    ASSERT_NE(launches == 1, state().blas_calls > 0);
    if (launches == 1) continue;
    ASSERT_TRUE(matches(result, reference_matmul(product))) << "round " << round;
    ++right;
  }
  EXPECT_GT(right, 50);
}

TEST_F(Cuda, MatmulsThatBlasRefusesCompile) {
  int launches = 0;
  state().on_launch = [&](const fake_cuda::Launch&) { ++launches; };
  for (const tenon_dtype dtype : {TENON_INT8, TENON_INT64, TENON_FLOAT16, TENON_FLOAT64}) {
    const GuardedArray matrix(dtype, {3, 3});
    EXPECT_EQ(run(Product{{matrix, matrix, matrix}}).first, TENON_OK) << last_error;
  }
  EXPECT_EQ(launches, 4);
}

TEST_F(Cuda, BlasAddsABiasAndOtherEpiloguesAreDeclined) {
  auto random = testing::seeded(2);
  const auto product_with = [&](uint16_t op, const Sizes& strides) {
    Builder code;
    const int32_t sum = code.source(TENON_OP_ARGUMENT, TENON_FLOAT32, 0);
    code.output(TENON_FLOAT32, code.emit(op, TENON_FLOAT32, sum, code.load(TENON_FLOAT32)));
    return Product{
        .operands = {GuardedArray(TENON_FLOAT32, {3, 4}).fill_small_integers(random),
                     GuardedArray(TENON_FLOAT32, {4, 5}, {1, 4}).fill_small_integers(random),
                     GuardedArray(TENON_FLOAT32, {3, 5}, strides).fill_small_integers(random),
                     GuardedArray(TENON_FLOAT32, {3, 5})},
        .epilogue = code};
  };
  const Product biased = product_with(TENON_OP_ADD, {0, 1});
  EXPECT_TRUE(matches(run(biased).second, reference_matmul(biased)));
  EXPECT_EQ(run(product_with(TENON_OP_MUL, {0, 1})).first, TENON_DECLINED);
  for (const Sizes& strides : {Sizes{1, 0}, Sizes{0, 2}, Sizes{1, 3}}) {
    EXPECT_EQ(run(product_with(TENON_OP_ADD, strides)).first, TENON_DECLINED);
  }
}

TEST_F(Cuda, BlasAddsAMatrixBesideTheBiasUnlessThatSkipsARounding) {
  auto random = testing::seeded(5);
  const auto array = [&](const Sizes& sizes, const Sizes& strides = {}) {
    return GuardedArray(TENON_FLOAT32, sizes, strides).fill_small_integers(random);
  };
  const auto product_with = [&](uint16_t between) {
    Builder code;
    const int32_t matrix = code.load(TENON_FLOAT32);
    const int32_t bias = code.load(TENON_FLOAT32);
    int32_t sum = code.emit(TENON_OP_ADD, TENON_FLOAT32, bias,
                            code.source(TENON_OP_ARGUMENT, TENON_FLOAT32, 0));
    if (between != TENON_OP_ADD)
      sum = code.emit(between, TENON_FLOAT32, sum, sum, -1, TENON_FLOAT16);
    code.output(TENON_FLOAT32, code.emit(TENON_OP_ADD, TENON_FLOAT32, sum, matrix));
    return Product{.operands = {array({3, 4}), array({4, 5}), array({3, 5}), array({3, 5}, {0, 1}),
                                GuardedArray(TENON_FLOAT32, {3, 5})},
                   .epilogue = code};
  };
  const Product residual = product_with(TENON_OP_ADD);
  EXPECT_TRUE(matches(run(residual, true).second, reference_matmul(residual)));
  EXPECT_EQ(state().blas_calls, 1);
  for (const uint16_t op : {TENON_OP_NARROW, TENON_OP_MAX}) {
    EXPECT_EQ(run(product_with(op)).first, TENON_DECLINED);
  }
}

}  // namespace
}  // namespace tenon::cuda
