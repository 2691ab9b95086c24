// What a replay must keep of the function, and what the passes must gain.
#include <gtest/gtest.h>
#include <tenon/plugins.h>
#include <tenon/recorder.h>
#include <tenon/tenon.h>

#include <thread>

namespace tenon {
namespace {

using Outputs = std::vector<Tensor>;

Tensor ramp(Ints sizes, double scale = 1) {
  return (sin(arange(element_count(sizes)) * 0.7) * scale).view(sizes);
}

void expect_close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5) {
  ASSERT_EQ(describe(actual), describe(expected));
  EXPECT_TRUE(same_strides(actual.sizes(), actual.strides(), expected.strides()));
  const auto got = actual.to_vector<double>();
  const auto wanted = expected.to_vector<double>();
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_NEAR(got[i], wanted[i], tolerance * (1 + std::abs(wanted[i]))) << "element " << i;
  }
}

// Returns how many nodes a replay runs.
int64_t compare(const std::function<Outputs(Tensors)>& function, const Outputs& inputs) {
  const CompiledFunction compiled = compile(function);
  for (int round = 0; round < 2; ++round) {
    Outputs ours;
    Outputs theirs;
    for (const Tensor& input : inputs) {
      ours.push_back(input * (round + 1));
      theirs.push_back(input * (round + 1));
    }
    Outputs actual = compiled(ours);
    Outputs expected = function(theirs);
    actual.insert(actual.end(), ours.begin(), ours.end());
    expected.insert(expected.end(), theirs.begin(), theirs.end());
    for (size_t i = 0; i < actual.size(); ++i) expect_close(actual[i], expected[i]);
  }
  EXPECT_EQ(compiled.statistics().recordings, 1);
  EXPECT_EQ(compiled.statistics().replays, 2);
  return compiled.statistics().replayed_nodes;
}

Tensor constant(const Tensor& tensor) {
  tensor.storage()->make_constant();
  return tensor;
}

TEST(Fusion, APointwiseChainIsOneNode) {
  const auto chain = [](Tensors x) { return Outputs{tanh(x[0] * 2 + x[1]).t().contiguous() - 1}; };
  EXPECT_EQ(compare(chain, {ramp({5, 7}), ramp({7})}), 1);
}

TEST(Replay, KeepsLazySigns) {
  const CompiledFunction compiled =
      compile([](Tensors z) { return Outputs{(z[0] * 2).conj(), imag(z[0])}; });
  const Tensor z = view_as_complex(tensor({{1.0, 2.0}, {3.0, -4.0}}));
  for (const double sign : {1, -1}) {
    const Outputs results = compiled({sign > 0 ? z : z.conj()});
    expect_close(imag(results[0]).clone(), tensor({-4.0, 8.0}) * sign);
    expect_close(results[1].clone(), tensor({2.0, -4.0}) * sign);
  }
}

TEST(Fusion, InPlaceOperatorsFuseToo) {
  const auto chain = [](Tensors x) { return Outputs{(x[0] + 1).mul_(x[0]).relu_()}; };
  EXPECT_EQ(compare(chain, {ramp({33})}), 1);
}

TEST(Fusion, AReductionTakesItsNeighboursAndKeepsWhatOthersNeed) {
  const auto block = [](Tensors x) {
    const Tensor sum = x[0] + x[1];
    return Outputs{layer_norm(sum, {8}) * 3, sum};
  };
  EXPECT_EQ(compare(block, {ramp({6, 8}), ramp({6, 8}, 2)}), 1);
  const auto root = [](Tensors x) { return Outputs{rsqrt(x[0].pow(2).mean(-1) + 1e-3)}; };
  EXPECT_EQ(compare(root, {ramp({6, 8})}), 1);
}

TEST(Fusion, KeepsTheRoundingOfNarrowIntermediates) {
  const auto narrow = [](Tensors x) {
    return Outputs{x[0].to(DType::BFloat16).to(DType::Float32) - x[0],
                   (x[0].abs() * 100).to(DType::UInt8).mul(7).to(DType::Int64)};
  };
  EXPECT_EQ(compare(narrow, {ramp({40})}), 2);
}

TEST(Fusion, NeverMovesAReadAcrossAWrite) {
  compare(
      [](Tensors x) {
        const Tensor before = x[0] * 2;
        x[0].add_(1);
        return Outputs{before + x[0]};
      },
      {ramp({9})});
  compare(
      [](Tensors x) {
        x[0].slice(1, 2).copy_(x[0].slice(1, 0, 5).clone());
        return Outputs{};
      },
      {ramp({3, 7})});
}

TEST(Fusion, AnIndexErrorSurvivesEvenIfItsResultIsUnused) {
  const auto lookup = compile([](Tensors x) {
    x[0].index_select(0, x[1]);
    return Outputs{x[0] + 1};
  });
  EXPECT_NO_THROW(lookup({ramp({4}), full({1}, 3)}));
  EXPECT_THROW(lookup({ramp({4}), full({1}, 4)}), IndexError);
}

TEST(Folding, WorkOnConstantsIsDoneOnce) {
  const Tensor weight = constant(ramp({8}));
  const auto scaled = [&](Tensors x) { return Outputs{x[0] * softmax(weight, 0).cumsum(0)}; };
  EXPECT_EQ(compare(scaled, {ramp({3, 8})}), 1);
}

TEST(Folding, ATemporaryThatChangesAfterItIsReadIsNotAConstant) {
  compare(
      [](Tensors x) {
        const Tensor table = zeros({4});
        const Tensor first = x[0].cumsum(0) + table;
        table.slice(0, 0, 2).fill_(5);
        return Outputs{first.cumsum(0) + table};
      },
      {ramp({4})});
}

TEST(Folding, AResultIsTheCallersOwn) {
  const auto make = compile([](Tensors /*x*/) { return Outputs{tensor({1.0, 2.0})}; });
  make({})[0].add_(5);
  EXPECT_EQ(make({})[0].to_vector<float>(), (std::vector<float>{1, 2}));
}

TEST(Layouts, ConvolutionsGiveTheSameValuesAndStrides) {
  const Tensor first = constant(ramp({16, 3, 3, 3}, 0.2));
  const Tensor second = constant(ramp({16, 16, 3, 3}, 0.1));
  const Tensor bias = constant(ramp({16}));
  compare(
      [&](Tensors x) {
        const Tensor pooled = max_pool2d(conv2d(x[0], first, bias).relu_(), {3, 3}, {2, 2}, {1, 1});
        const Tensor block = conv2d(pooled, second, {}, {1, 1}, {1, 1}).add_(pooled).relu();
        return Outputs{block.mean({2, 3}), block.flatten(1).cumsum(1), conv2d(block, second),
                       block.slice(1, 3, 9).flatten(2).transpose(1, 2).softmax(1)};
      },
      {ramp({2, 3, 18, 22})});
}

TEST(Layouts, GradientsOfConvolutionAndPoolingGiveTheSameValuesAndStrides) {
  compare(
      [](Tensors x) {
        const Tensor image = conv2d(x[0], x[1]).relu();
        const auto [pooled, places] = max_pool2d_with_indices(image, {3, 3}, {2, 2}, {1, 1});
        const Tensor grad = max_pool2d_with_indices_backward(pooled, image, {3, 3}, {2, 2}, {1, 1},
                                                             {1, 1}, false, places);
        const auto [of_input, of_weight, of_bias] = convolution_backward(
            grad, x[0].abs(), x[1], {}, {1}, {0}, {1}, false, {0}, 1, {true, true, true});
        return Outputs{avg_pool2d(of_input, {2, 2}), of_weight, of_bias};
      },
      {ramp({2, 3, 9, 8}, 8).round(), ramp({16, 3, 3, 3}, 4).round()});
}

TEST(Padding, JoinsAConvolutionIfItIsEvenZerosAroundWhatStaysTheSame) {
  const Tensor weight = constant(ramp({8, 2, 3, 3}));
  const auto nodes = [&](Ints amounts, double value, bool changes_source) {
    return compare(
        [&](Tensors x) {
          const Tensor padded = constant_pad_nd(x[0], amounts, value);
          if (changes_source) x[0].mul_(2);
          return Outputs{conv2d(padded, weight, {}, {2, 1}, {2, 1})};
        },
        {ramp({2, 2, 5, 6})});
  };
  EXPECT_EQ(nodes({1, 1, 2, 2}, 0, false), 1);
  EXPECT_GT(nodes({1, 1, 2, 2}, 3, false), 1);
  EXPECT_GT(nodes({0, 2, 2, 2}, 0, false), 1);
  EXPECT_GT(nodes({1, 1, 0, 1}, 0, false), 1);
  EXPECT_GT(nodes({1, 1, 2, 2}, 0, true), 2);
}

TEST(Layouts, ABiasThatSeveralLayersTransposeGivesTheSameValues) {
  compare(
      [](Tensors x) {
        const Tensor bias = exp(x[1]).permute({2, 0, 1}).unsqueeze(0);
        const Tensor scores = matmul(x[0], x[0]).add_(bias).softmax(-1);
        return Outputs{matmul(scores, x[0]).add_(bias)};
      },
      {ramp({2, 3, 5, 5}), ramp({5, 5, 3})});
}

TEST(Layouts, AConvolutionThatIsDeclinedChannelsLastIsStillReplayed) {
  load_plugin(FIXED_PLUGIN);
  const Tensor weight = constant(ramp({4, 4, 3, 3}, 0.2).to("fixed"));
  compare(
      [&](Tensors x) {
        const Tensor dilated = conv2d(conv2d(x[0], weight), weight, {}, {1, 1}, {2, 2}, {2, 2});
        return Outputs{conv2d(conv2d(dilated, weight), weight)};
      },
      {ramp({1, 4, 9, 9}).to("fixed")});
}

TEST(Constants, AVeryWideWeightIsMultipliedInParts) {
  const int64_t columns = 8300;
  const Tensor weight =
      constant((arange(columns) % 7).to(DType::Float32).unsqueeze(1).repeat({1, 1024}));
  const Tensor bias = arange(columns).to(DType::Float32);
  const Tensor result =
      linear(tensor({{1.0}, {2.0}}).to(DType::Float32).expand({2, 1024}), weight, bias);
  EXPECT_TRUE(equal(result[1], weight.select(1, 0) * 2048 + bias));
}

TEST(Memory, ALargeBatchIsConvolvedInSlicesUntilSamplesMeet) {
  const int threads = thread_count();
  set_thread_count(1);
  const Tensor widen = constant(ramp({64, 2, 1, 1}, 3).round());
  const Tensor narrow = constant(ramp({8, 64, 1, 1}, 3).round());
  const Tensor images = ramp({5, 2, 96, 96}, 3).round();
  for (const bool mixes : {false, true}) {
    const auto network = [&](Tensors x) {
      const Tensor offsets = arange(5).view({5, 1, 1, 1});
      Tensor wide = conv2d(constant_pad_nd(x[0], {0, 1, 0, 1}) + offsets, widen).relu();
      if (mixes) wide = wide - wide[4];
      return Outputs{conv2d(max_pool2d(wide, {2, 2}, {1, 1}), narrow)};
    };
    const CompiledFunction compiled = compile(network);
    EXPECT_TRUE(equal(compiled({images})[0], network({images})[0]));
    if (!mixes) {
      EXPECT_LT(compiled.statistics().workspace_bytes, 2 * 5 * 64 * 96 * 96 * 4);
    }
  }
  set_thread_count(threads);
}

TEST(Memory, TemporariesShareSpace) {
  const auto deep = compile([](Tensors x) {
    Tensor value = x[0];
    for (int layer = 0; layer < 20; ++layer) value = value.cumsum(0);
    return Outputs{value};
  });
  deep({ramp({1024})});
  EXPECT_EQ(deep.statistics().workspace_bytes, 2 * 4096);
}

TEST(Replay, CapturedStateIsReadAndUpdatedOncePerCall) {
  const Tensor counter = zeros({});
  const auto step = compile([&](Tensors x) { return Outputs{x[0] * counter.add_(1)}; });
  for (int call = 1; call <= 3; ++call) EXPECT_EQ(step({ones({})})[0].item<int>(), call);
  counter.fill_(10);
  EXPECT_EQ(step({ones({})})[0].item<int>(), 11);
}

TEST(Replay, AnArgumentMayBeACapturedTensorOrAnotherArgument) {
  const Tensor state = ones({3});
  const auto step = compile([&](Tensors x) {
    const Tensor doubled = x[0] * 2;
    state.add_(1);
    x[1].add_(1);
    return Outputs{doubled + x[0]};
  });
  EXPECT_EQ(step({ones({3}), ones({3})})[0][0].item<int>(), 3);
  EXPECT_EQ(step({state, ones({3})})[0][0].item<int>(), 2 * 2 + 3);
  const Tensor both = ones({3});
  EXPECT_EQ(step({both, both})[0][0].item<int>(), 2 + 2);
}

TEST(Replay, WritingToBorrowedMemoryThatAnotherArgumentSharesIsNotReplayed) {
  std::array<float, 6> memory{1, 1, 1, 1, 1, 1};
  const auto at = [&](size_t start) {
    const Storage storage =
        StorageBody::borrow(&memory[start], 2 * sizeof(float), Device::cpu(), nullptr);
    return Tensor::on_storage(storage, DType::Float32, {2}, {1}, 0);
  };
  const auto step = compile([](Tensors x) { return Outputs{x[1].add_(1) + x[0] + x[2]}; });
  step({at(0), at(2), at(4)});
  step({at(0), at(4), at(1)});  // Only those that are read overlap.
  EXPECT_EQ(step.statistics().replays, 2);
  step({at(0), at(1), at(4)});
  step({at(0), at(2), at(3)});
  EXPECT_EQ(step.statistics().replays, 2);
}

TEST(Replay, DrawsTheRandomBitsThatEagerCallsWould) {
  const auto noisy = [](Tensors x) { return Outputs{x[0] + rand({16}), dropout(x[0], 0.5, true)}; };
  const auto compiled = compile(noisy);
  manual_seed(7);
  const std::array expected{noisy({ones({16})}), noisy({ones({16})})};
  manual_seed(7);
  for (const Outputs& wanted : expected) {
    const Outputs got = compiled({ones({16})});
    expect_close(got[0], wanted[0]);
    expect_close(got[1], wanted[1]);
  }
  EXPECT_FALSE(equal(expected[0][0], expected[1][0]));
}

TEST(Replay, ReadingValuesOrResizingArgumentsIsAnErrorThatDoesNothing) {
  const Tensor x = ones({2});
  const auto reads = compile([](Tensors t) { return Outputs{t[0] * t[0].add_(1).sum().item()}; });
  EXPECT_THROW(reads({x}), Unrecordable);
  EXPECT_THROW(compile([](Tensors t) { return Outputs{t[0].unsqueeze_(0)}; })({x}), Unrecordable);
  expect_close(x, ones({2}));
}

TEST(Replay, ANewSignatureCanRunEagerlyFirstAndOldOnesAreForgotten) {
  const CompiledFunction twice([](Span<Value> x) { return std::vector{Boxed(x[0].tensor() * 2)}; });
  for (int call = 0; call < 3; ++call) twice({ones({1})});
  EXPECT_EQ(twice.statistics().eager_calls, 1);
  EXPECT_EQ(twice.statistics().replays, 2);
  for (int call = 0; call < 200; ++call) twice({ones({2 + call / 2})});
  twice({ones({1})});
  EXPECT_EQ(twice.statistics().eager_calls, 102);
}

TEST(Replay, SignaturesThatComeRoundTooSlowlyToBeKeptAreNotRecorded) {
  const CompiledFunction twice([](Span<Value> x) { return std::vector{Boxed(x[0].tensor() * 2)}; });
  for (int call = 0; call < 150; ++call) twice({ones({1 + call % 50})});
  EXPECT_EQ(twice.statistics().recordings, 0);
}

TEST(Replay, ThreadsShareARecording) {
  const Tensor weight = constant(ramp({64, 64}, 0.1));
  const auto layer = [&](Tensors x) { return Outputs{softmax(linear(x[0], weight), -1)}; };
  const auto compiled = compile(layer);
  std::vector<std::jthread> threads;
  for (int scale = 1; scale <= 4; ++scale) {
    threads.emplace_back([&, scale] {
      const Tensor x = ramp({32, 64}, scale);
      for (int call = 0; call < 10; ++call) expect_close(compiled({x})[0], layer({x})[0]);
    });
  }
}

}  // namespace
}  // namespace tenon
