#include <gtest/gtest.h>
#include <tenon/tenon.h>

#include <thread>

#include "../api/expectations.h"

#define EXPECT_ERROR(Type, call, text) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, message_of<Type>([&] { call; }))

namespace tenon {
namespace {

using Values = std::vector<double>;

Tensor leaf(const Values& values) { return tensor(values).requires_grad_(); }

Values values_of(const Tensor& tensor) { return tensor.to_vector<double>(); }

TEST(Autograd, BackwardAddsToEachLeaf) {
  const Tensor x = leaf({1, 2, 3});
  const Tensor y = leaf({4});
  EXPECT_FALSE(grad_of(x).defined());
  backward((x * x * y).sum());
  backward((x + y).sum());
  EXPECT_EQ(values_of(grad_of(x)), (Values{9, 17, 25}));
  EXPECT_EQ(values_of(grad_of(y)), (Values{17}));
  EXPECT_FALSE(requires_grad(grad_of(x)));
  set_grad(x, {});
  EXPECT_FALSE(grad_of(x).defined());
}

TEST(Autograd, LeavesNeverShareAGradient) {
  const Tensor x = leaf({1, 2});
  const Tensor y = leaf({3, 4});
  const Tensor seed = ones_like(x);
  for (int pass = 0; pass < 2; ++pass) backward(x + y, {{seed}});
  EXPECT_EQ(values_of(grad_of(x)), (Values{2, 2}));
  EXPECT_EQ(values_of(grad_of(y)), (Values{2, 2}));
  EXPECT_EQ(values_of(seed), (Values{1, 1}));
}

TEST(Autograd, GradChangesNoLeaf) {
  const Tensor x = leaf({1, 2});
  const Tensor unused = leaf({5});
  const Tensor middle = x * 3;
  const Tensor loss = (middle * middle).sum();
  EXPECT_ERROR(ValueError, grad(loss, {x, unused}), "don't depend on input 1");
  const auto gradients = grad(loss, {x, middle, unused}, {.allow_unused = true});
  EXPECT_EQ(values_of(gradients[0]), (Values{18, 36}));
  EXPECT_EQ(values_of(gradients[1]), (Values{6, 12}));
  EXPECT_FALSE(gradients[2].defined());
  EXPECT_FALSE(grad_of(x).defined());
}

TEST(Autograd, BackwardCanBeKeptToSomeInputs) {
  const Tensor x = leaf({1, 2});
  const Tensor y = leaf({3, 4});
  _backward((x * y).sum(), x);
  EXPECT_EQ(values_of(grad_of(x)), (Values{3, 4}));
  EXPECT_FALSE(grad_of(y).defined());
}

TEST(Autograd, RetainedGradientIsOfTheLatestValue) {
  const Tensor x = leaf({1, 2});
  const Tensor middle = x * 3;
  middle.retain_grad();
  EXPECT_TRUE(middle.retains_grad());
  middle.mul_(2);
  backward((middle * 5).sum());
  EXPECT_EQ(values_of(grad_of(middle)), (Values{5, 5}));
  EXPECT_EQ(values_of(grad_of(x)), (Values{30, 30}));
}

TEST(Autograd, ThirdDerivative) {
  const Tensor x = leaf({2});
  Tensor derivative = x * x * x * x;
  for (int order = 0; order < 3; ++order) {
    derivative = grad(derivative, x, {.create_graph = true})[0];
  }
  EXPECT_EQ(values_of(derivative), (Values{48}));
}

TEST(Autograd, NoGradScopeRecordsNothing) {
  const Tensor x = leaf({1, 2});
  Tensor view;
  {
    const NoGradScope no_grad;
    EXPECT_FALSE(requires_grad(x * 2));
    view = x[0];
    x.mul_(2);
    const GradScope again(true);
    EXPECT_TRUE(requires_grad(x * 2));
  }
  EXPECT_FALSE(requires_grad(view * 2));
  EXPECT_FALSE(requires_grad(x.detach() * 2));
  EXPECT_TRUE(x.is_leaf());
}

TEST(Autograd, WritingALeafIsAnErrorThatChangesNothing) {
  const Tensor x = leaf({1, 2});
  EXPECT_ERROR(ValueError, x.add_(1), "is a leaf");
  EXPECT_ERROR(ValueError, x[0].zero_(), "a view of a leaf");
  EXPECT_ERROR(ValueError, x.unsqueeze_(0), "is a leaf");
  EXPECT_ERROR(ValueError, exp_out(x, x.detach() * 2), "is a leaf");
  EXPECT_ERROR(ValueError, (x * 1).resize_({4}), "layout can't be changed");
  EXPECT_EQ(values_of(x), (Values{1, 2}));
}

TEST(Autograd, ChangingASavedTensorIsAnError) {
  const Tensor x = leaf({1, 2});
  const Tensor result = exp(x);
  const Tensor loss = result.sum();
  result.detach()[1].zero_();
  EXPECT_ERROR(ValueError, backward(loss), "the gradient of aten::exp: its gradient needs");

  // Addition saves nothing.
  const Tensor other = x * 2;
  const Tensor total = (other + x).sum();
  other.zero_();
  backward(total);
  EXPECT_EQ(values_of(grad_of(x)), (Values{3, 3}));
}

TEST(Autograd, SecondPassNeedsTheGraphRetained) {
  const Tensor x = leaf({1, 2});
  const Tensor loss = (x * x).sum();
  backward(loss, {.retain_graph = true});
  backward(loss);
  EXPECT_EQ(values_of(grad_of(x)), (Values{4, 8}));
  EXPECT_ERROR(ValueError, backward(loss), "retain_graph");
}

TEST(Autograd, BadRequestsAreErrors) {
  const Tensor x = leaf({1, 2});
  EXPECT_ERROR(ValueError, backward(x * 2), "its gradient must be given");
  EXPECT_ERROR(ValueError, backward(x * 2, {{ones({3})}}), "the gradient given");
  EXPECT_ERROR(ValueError, backward(x.detach().sum()), "doesn't require a gradient");
  EXPECT_ERROR(TypeError, arange(3).requires_grad_(), "only floats");
  EXPECT_ERROR(ValueError, (x * 2).requires_grad_(false), "isn't a leaf");
  EXPECT_ERROR(ValueError, set_grad(x, ones({3})), "can't be float32[3]");
  EXPECT_ERROR(NotImplementedError, _make_dual(x, x, 0), "no forward-mode");
}

TEST(Autograd, OutFormsAreDifferentiable) {
  const Tensor x = leaf({1, 2});
  const Tensor out = zeros({2, 2}, x.options());
  mul_out(out[1], x, x);
  backward(out.sum());
  EXPECT_EQ(values_of(grad_of(x)), (Values{2, 4}));
}

TEST(Autograd, UserFunctionHasHigherOrders) {
  const Function cube{
      [](Tensors inputs, std::vector<Tensor>& saved) {
        saved = {inputs[0]};
        return std::vector{inputs[0] * inputs[0] * inputs[0]};
      },
      [](Tensors grads, Tensors saved) { return std::vector{grads[0] * 3 * saved[0] * saved[0]}; }};
  const Tensor x = leaf({2});
  const Tensor first = grad(cube(x), x, {.create_graph = true})[0];
  EXPECT_EQ(values_of(first), (Values{12}));
  EXPECT_EQ(values_of(grad(first, x)[0]), (Values{12}));
}

TEST(Autograd, UserFunctionKeepsItsDerivativeWhenItReturnsItsInput) {
  const Function reversed{
      [](Tensors inputs, std::vector<Tensor>& /*saved*/) { return std::vector{inputs[0]}; },
      [](Tensors grads, Tensors /*saved*/) { return std::vector{-grads[0]}; }};
  const Tensor x = leaf({1, 2});
  const Tensor y = reversed(x * 1)[0];
  y.mul_(2);
  EXPECT_EQ(values_of(grad(y.sum(), x)[0]), (Values{-2, -2}));
}

// One step of gradient descent on the square of `x`, with the gradient cleared first or last.
std::vector<Tensor> descend(const Tensor& x, const Tensor& rate, bool clear_first) {
  if (clear_first) set_grad(x, {});
  const Tensor loss = (x * x).sum();
  backward(loss);
  const NoGradScope no_grad;
  x.sub_(grad_of(x) * rate);
  if (!clear_first) set_grad(x, {});
  return {loss};
}

TEST(CompiledAutograd, ReplaysAWholeStep) {
  for (const bool clear_first : {false, true}) {
    const Tensor captured = leaf({8});
    const auto on_captured =
        compile([&](Tensors given) { return descend(captured, given[0], clear_first); });
    const auto on_argument =
        compile([&](Tensors given) { return descend(given[1], given[0], clear_first); });
    const Tensor eager = leaf({8});
    for (const double rate : {0.25, 0.125, 0.0625}) {
      const Tensor argument = eager.detach().clone().requires_grad_();
      const Tensor rates = tensor(Values{rate});
      const Tensor loss = descend(eager, rates, clear_first)[0];
      EXPECT_TRUE(same(on_captured(rates)[0], loss));
      EXPECT_TRUE(same(on_argument({rates, argument})[0], loss));
      for (const Tensor& x : {captured, argument}) {
        EXPECT_TRUE(same(x, eager));
        EXPECT_EQ(grad_of(x).defined(), clear_first);
        EXPECT_TRUE(!clear_first || same(grad_of(x), grad_of(eager)));
      }
    }
    for (const auto& step : {on_captured, on_argument}) {
      EXPECT_EQ(step.statistics().recordings, 1);
      EXPECT_EQ(step.statistics().replays, 3);
    }
  }
}

TEST(CompiledAutograd, AddsToGradientsThatAreKept) {
  const Tensor x = leaf({1, 2});
  const auto step = compile([&](Tensors given) {
    backward((x * given[0]).sum());
    return std::vector<Tensor>();
  });
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 3; ++i) step(tensor(Values{3, 4}));
    EXPECT_EQ(values_of(grad_of(x)), (Values{9, 12}));
    set_grad(x, {});
  }
  EXPECT_EQ(step.statistics().recordings, 2);
}

TEST(CompiledAutograd, KeepsTheHistoryOfItsResults) {
  const auto square = compile([](Tensors given) { return std::vector{given[0] * given[0]}; });
  const Tensor x = leaf({3});
  EXPECT_EQ(values_of(grad(square(x), x)[0]), (Values{6}));
  EXPECT_EQ(values_of(grad(square(x * 2), x)[0]), (Values{24}));
  const NoGradScope no_grad;
  EXPECT_FALSE(requires_grad(square(x)[0]));
  EXPECT_EQ(square.statistics().replays, 1);
}

TEST(CompiledAutograd, ChangingASavedTensorIsAnErrorThatLeavesNoGradient) {
  const Tensor x = leaf({1, 2});
  const auto step = compile([&](Tensors /*given*/) {
    backward(x.sum());
    const Tensor result = exp(x);
    const Tensor loss = result.sum();
    result.detach().zero_();
    backward(loss);
    return std::vector<Tensor>();
  });
  EXPECT_ERROR(ValueError, step({}), "written in place");
  EXPECT_FALSE(grad_of(x).defined());
}

TEST(Autograd, DeepGraphTakesNoStack) {
  std::thread([] {
    const Tensor x = leaf({1});
    for (const bool run_backward : {true, false}) {
      Tensor y = x;
      for (int i = 0; i < 100'000; ++i) y = i % 2 == 0 ? y + x : y.view({1});
      if (run_backward) backward(y);
    }
    EXPECT_EQ(values_of(grad_of(x)), (Values{50'001}));
  }).join();
}

TEST(Autograd, GraphsFreeWhatTheySaved) {
  const Tensor x = randn({4096}).requires_grad_();
  const auto step = [&] {
    const Tensor y = tanh(x);
    y[0].mul_(2).sum();
    backward((exp(x) * x).sum(), {.create_graph = true});
    set_grad(x, {});
  };
  step();
  const int64_t before = memory_use(Device::cpu()).live_bytes;
  for (int i = 0; i < 10; ++i) step();
  EXPECT_EQ(memory_use(Device::cpu()).live_bytes, before);
}

TEST(Autograd, ThreadsShareALeaf) {
  const Tensor x = leaf({1, 2});
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 100; ++i) backward((x * x).sum());
    });
  }
  threads.clear();
  EXPECT_EQ(values_of(grad_of(x)), (Values{800, 1600}));
}

}  // namespace
}  // namespace tenon
