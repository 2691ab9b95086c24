// Recordings that are replayed as device graphs.
#include <tenon/compile.h>
#include <tenon/plugins.h>

#include <thread>

#include "mock_device.h"

namespace tenon::testing {
namespace {

using Function = std::function<std::vector<Tensor>(Tensors)>;

// Exact, and a node for each step, since products don't fuse with each other.
Tensor chain(Tensor x, int steps = 4) {
  const Tensor turn = x.new_ones({3, 3}).triu();
  for (int step = 0; step < steps; ++step) x = mm(x, turn);
  return x;
}

Tensor row(int seed) { return floats({static_cast<float>(seed), 1, -2}).view({1, 3}); }

struct Counts {
  int64_t graphs;
  int64_t launches;
};

template <class Body>
Counts counts_of(const Body& body) {
  const Tensor on = floats({0});
  const Counts before{mock_counter(on, "graph_launches"), mock_counter(on, "launches")};
  body();
  return {mock_counter(on, "graph_launches") - before.graphs,
          mock_counter(on, "launches") - before.launches};
}

// Keeps every argument and result, so that each has a new address. Returns the last call's counts.
Counts expect_as_eager(const Function& function,
                       const std::function<std::vector<Tensor>(int)>& make) {
  const CompiledFunction compiled = compile(function);
  std::vector<std::vector<Tensor>> arguments, results;
  Counts counts{};
  constexpr int kCalls = 5;
  for (int call = 0; call < kCalls; ++call) {
    arguments.push_back(make(call));
    manual_seed(call);
    counts = counts_of([&] { results.push_back(compiled(arguments.back())); });
  }
  for (int call = 0; call < kCalls; ++call) {
    manual_seed(call);
    const std::vector<Tensor> fresh = make(call);
    const std::vector<Tensor> expected = function(fresh);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(values_of(results[call][i]), values_of(expected[i])) << "call " << call;
    }
    EXPECT_EQ(values_of(arguments[call][0]), values_of(fresh[0])) << "call " << call;
  }
  return counts;
}

std::vector<Tensor> one_row(int call) { return {row(call)}; }

TEST(Graphs, WhatStaysInPlaceIsOneLaunch) {
  const CompiledFunction compiled = compile([](Tensors x) { return std::vector{chain(x[0])}; });
  const Tensor x = row(0);
  for (int call = 0; call < 6; ++call) {
    x.select(1, 0).fill_(call);
    Floats actual;
    const Counts counts = counts_of([&] { actual = values_of(compiled({x})[0]); });
    EXPECT_EQ(actual, values_of(chain(x)));
    EXPECT_EQ(counts.graphs, call == 0 ? 0 : 1);
    EXPECT_TRUE(call < 2 || counts.launches <= 1);  // The result may have moved.
  }
}

TEST(Graphs, NodesAtMovingArgumentsAndResultsRunSingly) {
  const Counts counts =
      expect_as_eager([](Tensors x) { return std::vector{chain(x[0], 6)}; }, one_row);
  EXPECT_EQ(counts.graphs, 1);
  EXPECT_EQ(counts.launches, 2);
}

TEST(Graphs, ASmallInputThatManyReadIsCopied) {
  const Counts counts = expect_as_eager(
      [](Tensors x) { return std::vector{chain(chain(x[0], 2) + x[0], 2), x[0].t()}; }, one_row);
  EXPECT_EQ(counts.graphs, 1);
  EXPECT_EQ(counts.launches, 1);
}

TEST(Graphs, AnArgumentThatStartsToMoveIsNoticed) {
  const Tensor still = row(3);
  expect_as_eager([](Tensors x) { return std::vector{chain(x[0], 6)}; },
                  [&](int call) { return std::vector{call < 3 ? still : row(call + 5)}; });
}

TEST(Graphs, RandomNumbersAndHostScalarsAreFresh) {
  const Counts counts = expect_as_eager(
      [](Tensors x) {
        const Tensor noisy = chain(x[0]) + randint_like(x[0], 9);
        return std::vector{chain(chain(noisy) * x[1], 5)};
      },
      [](int call) { return std::vector{row(1), full({}, call + 1.0)}; });
  EXPECT_GE(counts.graphs, 2);
}

TEST(Graphs, StopAtWhatCannotBeCaptured) {
  const Counts counts = expect_as_eager(
      [](Tensors x) {
        const Tensor scanned = chain(chain(x[0]).cumsum(1), 3);
        return std::vector{chain(neg(scanned.view({3})).view({1, 3}))};  // The mock's own kernel.
      },
      one_row);
  EXPECT_EQ(counts.graphs, 3);
}

TEST(Graphs, WriteArgumentsAndStateOnceForEachCall) {
  expect_as_eager([](Tensors x) { return std::vector{x[0].add_(chain(x[0], 5))}; }, one_row);

  const Tensor state = zeros({1, 3}, {.device = "mock"});
  const Tensor x = row(1);
  const CompiledFunction accumulate =
      compile([&](Tensors in) { return std::vector{state.add_(chain(in[0]))}; });
  for (int call = 1; call <= 4; ++call) {
    const uint32_t version = state.version();
    accumulate({x});
    EXPECT_NE(state.version(), version);
    EXPECT_EQ(values_of(state), values_of(chain(x) * call));
  }
}

TEST(Graphs, AFailedCheckIsReportedOnEachReplay) {
  const CompiledFunction compiled =
      compile([](Tensors x) { return std::vector{chain(index_select(chain(x[0]), 0, x[1]))}; });
  const Tensor x = row(1);
  const Tensor index = integers({0});
  for (int call = 0; call < 6; ++call) {
    index.fill_(call % 2);
    compiled({x, index});
    if (call % 2 == 1) {
      EXPECT_THROW(synchronize("mock"), IndexError);
    }
    synchronize("mock");
  }
}

TEST(Graphs, AFailedCaptureFallsBack) {
  setenv("TENON_MOCK_REFUSE_GRAPHS", "1", 1);
  const Counts counts =
      expect_as_eager([](Tensors x) { return std::vector{chain(x[0], 6)}; }, one_row);
  unsetenv("TENON_MOCK_REFUSE_GRAPHS");
  EXPECT_EQ(counts.graphs, 0);
  EXPECT_EQ(counts.launches, 6);
}

TEST(Graphs, ThreadsShareARecordingOnOneStreamOrSeveral) {
  const CompiledFunction compiled = compile([](Tensors x) { return std::vector{chain(x[0], 6)}; });
  compiled({row(0)});
  synchronize("mock");
  const Counts counts = counts_of([&] {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&, thread] {
        const StreamScope scope(thread < 2 ? Stream::current("mock") : Stream("mock"));
        for (int call = 0; call < 20; ++call) {
          const Tensor x = row(100 * thread + call);
          EXPECT_EQ(values_of(compiled({x})[0]), values_of(chain(x, 6)));
        }
      });
    }
  });
  EXPECT_GE(counts.graphs, 70);
}

TEST(Graphs, TheirMemoryIsACache) {
  in_new_process([] {
    const CompiledFunction compiled = compile([](Tensors x) {
      return std::vector{x[0].flip(0).softmax(0).flip(0).log_softmax(0).flip(0).softmax(0).sum()};
    });
    for (int call = 0; call < 3; ++call) compiled({floats({1, 2, 3})});
    EXPECT_GT(memory_use("mock").live_bytes, 0);
    EXPECT_NO_THROW(bytes_on("mock", kMockMemory));
    for (int call = 0; call < 3; ++call) compiled({floats({1, 2, 3})});
    unload_plugin("mock");
  });
}

}  // namespace
}  // namespace tenon::testing
