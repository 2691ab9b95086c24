// Pinned memory, copies that don't block, and timing.
#include <tenon/plugins.h>
#include <tenon/timing.h>

#include "mock_device.h"

namespace tenon::testing {
namespace {

Tensor pinned(const Floats& values) { return floats(values, "cpu").pin_memory("mock"); }

TEST(Pinned, KeepsValuesAndStrides) {
  const Tensor plain = floats({1, 2, 3, 4, 5, 6}, "cpu").view({2, 3}).t();
  const Tensor copy = plain.pin_memory("mock");
  EXPECT_FALSE(plain.is_pinned());
  EXPECT_TRUE(copy.is_pinned() && copy.select(0, 1).is_pinned("mock:1"));
  EXPECT_FALSE(copy.is_pinned("cpu") || copy.clone().is_pinned() || floats({1}).is_pinned());
  EXPECT_TRUE(copy.strides() == plain.strides() && copy.device().is_cpu());
  EXPECT_EQ(values_of(copy), values_of(plain));
  EXPECT_TRUE(copy.pin_memory().is_same(copy));
  EXPECT_TRUE(fails_with(TENON_ERROR_DEVICE, {"only a tensor on cpu", "mock:0"},
                         [] { floats({1}).pin_memory(); }));
  EXPECT_TRUE(
      fails_with(TENON_ERROR_DEVICE, {"cpu has no pinned"}, [&] { plain.pin_memory("cpu"); }));
}

TEST(Pinned, FactoriesPin) {
  const TensorOptions options{.pin_memory = true};
  const Tensor model = floats({1, 2});
  const Tensor host = model.to("cpu");
  for (const Tensor& made :
       {empty({0}, options), ones({3}, options), arange(4, options), randn({2}, options),
        zeros_like(host, options), empty_strided({2}, {3}, options), host.to(options)}) {
    EXPECT_TRUE(made.is_pinned());
  }
  EXPECT_EQ(values_of(full({2}, 1.5, options)), (Floats{1.5, 1.5}));
  EXPECT_TRUE(fails_with(TENON_ERROR_DEVICE, {"only a tensor on cpu"},
                         [&] { zeros_like(model, options); }));
}

// An error that is still to come shows that nothing has synchronised.
TEST(Pinned, NonBlockingCopiesAreOnlyQueued) {
  const Tensor x = floats({1, 2, 3});
  const Tensor host = pinned({0, 0, 0});
  const Tensor y = empty_like(x);
  index_select(x, 0, integers({7}));
  stall(x);
  host.copy_(x * 2, true);
  y.copy_(host, true);
  EXPECT_THROW(synchronize("mock"), IndexError);
  EXPECT_EQ(values_of(host), (Floats{2, 4, 6}));
  EXPECT_EQ(values_of(y), (Floats{2, 4, 6}));
}

TEST(Pinned, ABlockingUploadFollowsAQueuedDownloadAndIsDoneWithTheHost) {
  const Tensor x = floats({1, 2});
  const Tensor host = pinned({0, 0});
  stall(x);
  host.copy_(x, true);
  const Tensor y = host.to("mock");
  host.fill_(9);
  EXPECT_EQ(values_of(y), (Floats{1, 2}));
}

TEST(Pinned, OtherMemoryIsCopiedAtOnce) {
  const Tensor x = floats({1, 2});
  const Tensor strided = pinned({0, 0, 0, 0}).slice(0, 0, 4, 2);
  const Tensor plain = zeros({2});
  for (const Tensor& host : {strided, plain}) {
    stall(x);
    EXPECT_EQ(values_of(host.copy_(x, true)), (Floats{1, 2}));
  }
}

TEST(Pinned, FreedMemoryIsReusedOnlyAfterItsCopy) {
  const Tensor x = floats({0, 0});
  empty_cache("mock");
  stall(x);
  x.copy_(pinned({1, 2}), true);
  pinned({3, 4});
  EXPECT_EQ(values_of(x), (Floats{1, 2}));
  const int64_t allocations = mock_counter(x, "pinned_allocations");
  pinned({5, 6});
  EXPECT_EQ(mock_counter(x, "pinned_allocations"), allocations);

  stall(x);
  x.copy_(pinned({7, 8}), true);
  empty_cache("mock");
  EXPECT_EQ(values_of(x), (Floats{7, 8}));
}

TEST(Pinned, KeepsItsPluginLoaded) {
  in_new_process([] {
    Tensor host = pinned({1});
    EXPECT_TRUE(fails_with(TENON_ERROR_PLUGIN, {"pinned"}, [] { unload_plugin("mock"); }));
    host = Tensor();
    unload_plugin("mock");
  });
}

TEST(RecordStream, DelaysReuseUntilThatStreamIsDone) {
  const Stream side("mock");
  const Tensor marker = floats({0});
  const Tensor written = floats({0});
  synchronize("mock");
  {
    const StreamScope scope(side);
    stall(marker);
    written.fill_(5);
  }
  floats({1}).record_stream(side);
  EXPECT_EQ(values_of(written), Floats{5});
  EXPECT_THROW(floats({1}, "cpu").record_stream(side), DeviceError);
}

TEST(Timing, MeasuresTheWorkBetweenTwoInstants) {
  const Stream stream = Stream::current("mock");
  const Instant before(stream);
  stall(floats({0}));
  const Instant after(stream);
  EXPECT_GE(seconds_between(before, after), 0.02);
  EXPECT_EQ(seconds_between(after, after), 0);

  const Instant first(Stream::current("cpu"));
  EXPECT_GT(seconds_between(first, Instant(Stream::current("cpu"))), 0);
  EXPECT_THROW(seconds_between(first, after), DeviceError);
}

}  // namespace
}  // namespace tenon::testing
