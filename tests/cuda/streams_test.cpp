// Contexts, copies, events and graphs.
#include "../../backends/cuda/kernel_source.hpp"
#include "on_fake_driver.hpp"

namespace tenon::cuda {
namespace {

class CudaStreams : public Cuda {
 protected:
  void SetUp() override {
    Cuda::SetUp();
    state().is_lazy = true;
  }

  // A reduce that takes two passes and scratch, and has a check.
  tenon_status run_long_row() {
    Builder code;
    code.checks = {{TENON_ERROR_INDEX, "out of range"}};
    code.emit(TENON_OP_CHECK, TENON_NO_DTYPE, code.load(TENON_BOOL));
    code.output(TENON_FLOAT32, code.stage(TENON_OP_ADD, code.load(TENON_FLOAT32), 0)).per_row = 1;
    plugin::testing::Launch launch{{int64_t{1} << 30}, {{nullptr}, {nullptr}, {nullptr, {0}}}, 1};
    return run(TENON_REDUCE, code, 0, launch.plain());
  }
};

TEST_F(CudaStreams, OnlyAnotherDeviceSwitchesTheContextAndItIsRestored) {
  const auto switches_on = [&](int index) {
    CUcontext before = fake_cuda::current_context();
    state().context_switches = 0;
    EXPECT_EQ(device().synchronize(streams[index]), TENON_OK);
    EXPECT_EQ(fake_cuda::current_context(), before);
    return state().context_switches;
  };
  EXPECT_EQ(switches_on(0), 0);
  EXPECT_EQ(switches_on(1), 2);
  CUcontext callers = nullptr;
  cuDevicePrimaryCtxRetain(&callers, 1);
  cuCtxSetCurrent(callers);
  EXPECT_EQ(switches_on(0), 2);
  EXPECT_EQ(switches_on(1), 0);
  cuCtxSetCurrent(nullptr);
  EXPECT_EQ(switches_on(1), 2);
}

TEST_F(CudaStreams, UploadsWaitOnlyWhenAllTheirStagingIsInFlight) {
  constexpr size_t kPiece = 700'001;
  constexpr size_t kPieces = 60;
  std::vector<char> remote(kPiece * kPieces), piece(kPiece);
  for (size_t i = 0; i < kPieces; ++i) {
    std::ranges::fill(piece, static_cast<char>(i + 1));
    ASSERT_EQ(device().upload(0, streams[0], remote.data(), i * kPiece, piece.data(), kPiece),
              TENON_OK);
    EXPECT_TRUE(i > 40 || state().waits == 0) << i;
  }
  EXPECT_GT(state().waits, 0);
  device().synchronize(streams[0]);
  for (size_t i = 0; i < kPieces; ++i) {
    ASSERT_EQ(std::count(&remote[i * kPiece], &remote[i * kPiece] + kPiece, i + 1), kPiece);
  }
}

TEST_F(CudaStreams, PinnedCopiesAreQueuedAndTimed) {
  void* pinned = nullptr;
  ASSERT_EQ(device().allocate_pinned(1, 8, &pinned), TENON_OK);
  auto* text = static_cast<char*>(std::memcpy(pinned, "ab\0\0\0\0\0", 8));
  char remote[8] = {};
  void* events[2] = {};
  ASSERT_EQ(device().record_timed_event(streams[0], &events[0]), TENON_OK);
  EXPECT_EQ(device().queue_upload(0, streams[0], remote, 1, text, 2), TENON_OK);
  EXPECT_EQ(device().copy(0, streams[0], remote, 5, remote, 1, 2), TENON_OK);
  EXPECT_EQ(device().queue_download(0, streams[0], text + 2, remote, 5, 2), TENON_OK);
  ASSERT_EQ(device().record_timed_event(streams[0], &events[1]), TENON_OK);
  int32_t reached = -1;
  EXPECT_EQ(device().query_event(events[1], &reached), TENON_OK);
  EXPECT_EQ(reached + state().waits, 0);

  double seconds = 0;
  EXPECT_EQ(device().seconds_between(events[0], events[1], &seconds), TENON_OK) << last_error;
  EXPECT_DOUBLE_EQ(seconds, 3e-3);
  EXPECT_EQ(device().query_event(events[1], &reached), TENON_OK);
  EXPECT_EQ(reached, 1);
  EXPECT_STREQ(text, "abab");
  for (void* event : events) device().destroy_event(event);
  device().deallocate_pinned(1, pinned);
}

TEST_F(CudaStreams, AGraphKeepsItsScratchAndReportsChecksOnItsStream) {
  Sizes scratches;
  state().on_launch = [&](const fake_cuda::Launch& launch) {
    scratches.push_back(launch.arguments[kScratchWord]);
    *std::bit_cast<char*>(scratches.back()) = 1;
    const int64_t* words = launch.arguments + kFirstBufferWord + 3;
    *std::bit_cast<uint32_t*>(launch.arguments[kFailureWord]) = words[source::kHeaderWords - 1];
  };
  ASSERT_EQ(device().begin_graph(streams[0], &graph), TENON_OK);
  for (int node = 0; node < 2; ++node) ASSERT_EQ(run_long_row(), TENON_OK) << last_error;
  EXPECT_TRUE(is_capturable);
  EXPECT_EQ(device().synchronize(streams[0]), TENON_OK);
  ASSERT_EQ(device().finish_graph(graph), TENON_OK) << last_error;
  EXPECT_TRUE(scratches.empty());
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(device().launch_graph(graph), TENON_OK);
    EXPECT_EQ(device().synchronize(streams[0]), TENON_ERROR_INDEX);
  }
  ASSERT_EQ(device().launch_graph(graph), TENON_OK);
  device().destroy_graph(graph);
  EXPECT_EQ(scratches, Sizes(12, scratches.at(0)));
}

TEST_F(CudaStreams, AFailedOrAbandonedCaptureLeavesNothing) {
  for (const bool is_spoilt : {false, true}) {
    ASSERT_EQ(device().begin_graph(streams[0], &graph), TENON_OK);
    ASSERT_EQ(run_long_row(), TENON_OK);
    if (is_spoilt) {
      EXPECT_NE(cuCtxSynchronize(), CUDA_SUCCESS);
      EXPECT_EQ(device().finish_graph(graph), TENON_ERROR_DEVICE);
    }
    device().destroy_graph(graph);
    const int64_t unordered = -1;
    EXPECT_EQ(device().dlpack_reclaim(streams[0], &unordered), TENON_OK) << last_error;
  }
}

}  // namespace
}  // namespace tenon::cuda
