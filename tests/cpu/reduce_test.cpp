// Reductions whose results depend on rounding.
#include <gtest/gtest.h>

#include "formula_case.hpp"

namespace tenon::cpu::testing {
namespace {

using Sizes = std::vector<int64_t>;

Builder sum_of_floats() {
  Builder program;
  program.output(TENON_FLOAT32, program.stage(TENON_OP_ADD, program.load(TENON_FLOAT32), 0))
      .per_row = 1;
  return program;
}

Builder softmax_of_doubles() {
  constexpr tenon_dtype kType = TENON_FLOAT64;
  Builder program;
  const int32_t x = program.load(kType);
  const int32_t greatest = program.stage(
      TENON_OP_MAX, x, plugin::bits_from_real(-std::numeric_limits<double>::infinity()));
  const int32_t weight =
      program.emit(TENON_OP_EXP, kType, program.emit(TENON_OP_SUB, kType, x, greatest));
  const int32_t total = program.stage(TENON_OP_ADD, weight, 0);
  program.output(kType, program.emit(TENON_OP_DIV, kType, weight, total));
  program.output(kType, total).per_row = 1;
  return program;
}

struct Shape {
  Sizes sizes;
  uint32_t row_rank;
  Sizes strides;
  Sizes row_strides;
};

// Short and long rows, along and across memory, on one axis and on several.
std::vector<Shape> shapes() {
  return {
      {{5, 1}, 1, {1, 1}, {1, 0}},
      {{9, 23}, 1, {23, 1}, {1, 0}},
      {{40, 197}, 1, {197, 1}, {1, 0}},
      {{2, 8192}, 1, {8192, 1}, {1, 0}},
      {{140'001}, 1, {1}, {0}},
      {{1100, 70}, 1, {1, 1100}, {1, 0}},
      {{19, 3001}, 1, {1, 19}, {1, 0}},
      {{16, 3, 700}, 2, {1, 12'000, 16}, {1, 0, 0}},
      {{3, 20, 900}, 1, {18'000, 1, 20}, {20, 1, 0}},
      {{3, 50, 333}, 2, {333, 999, 1}, {1, 0, 0}},
  };
}

template <class T>
Case positive_case(const Builder& program, const Shape& shape) {
  Random random(3);
  Case test{TENON_REDUCE, program, shape.sizes, shape.row_rank};
  for (T& value : test.add_array(random, shape.strides).as<T>()) {
    value = std::uniform_real_distribution<T>(0.5, 4)(random);
  }
  for (const tenon_store& store : program.stores) {
    test.add_array(random, store.per_row != 0 ? shape.row_strides : shape.strides);
  }
  return test;
}

TEST(Reduce, SumsAreTheSameOnAnyEngineAndThreads) {
  for (const Shape& shape : shapes()) {
    expect_engines_match_evaluator(positive_case<float>(sum_of_floats(), shape), 1e-6);
  }
}

TEST(Reduce, SoftmaxIsTheSameOnAnyEngineAndThreads) {
  for (const Shape& shape : shapes()) {
    expect_engines_match_evaluator(positive_case<double>(softmax_of_doubles(), shape), 1e-14);
  }
}

// Equal terms are the worst case, since their rounding errors don't cancel.
TEST(Reduce, ErrorDoesNotGrowWithTheRow) {
  const Plan plan(TENON_REDUCE, sum_of_floats(), "");
  std::vector<float> tenths(17, 0.1F), sums(8);
  const auto expect_sum = [&](double count) { EXPECT_NEAR(sums[0] / (count * 0.1F), 1, 1e-6); };

  const int64_t count = (int64_t{1} << 31) + 12'345;
  plan.run({{count}, {{tenths.data(), {0}}, {sums.data(), {0}}}, 1}, 2);
  expect_sum(count);
  plan.run({{1'000'000, 17}, {{tenths.data(), {0, 1}}, {sums.data(), {0, 0}}}, 2}, 2);
  expect_sum(17e6);
  plan.run({{8, 1'000'000, 2}, {{tenths.data(), {1, 0, 8}}, {sums.data(), {1, 0, 0}}}, 2}, 2);
  expect_sum(2e6);
}

TEST(Reduce, EmptyRowsReadNothingAndGiveTheIdentity) {
  std::vector<float> sums(3, 1);
  const Plan plan(TENON_REDUCE, sum_of_floats(), "");
  EXPECT_EQ(plan.run({{3, 0}, {{nullptr, {0, 0}}, {sums.data(), {1, 0}}}, 1}), TENON_OK);
  EXPECT_EQ(sums, std::vector<float>(3, 0));
}

TEST(Reduce, PerRowValuesMayHaveLoops) {
  Builder program;
  const int32_t total = program.stage(TENON_OP_ADD, program.load(TENON_INT64), 0);
  const int32_t trips = program.emit(TENON_OP_AND, TENON_INT64, total, program.integer(3));
  const int32_t loop = program.emit(TENON_OP_LOOP, TENON_INT64, trips);
  const int32_t power = program.emit(TENON_OP_CARRY, TENON_INT64, total);
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, power,
               program.emit(TENON_OP_MUL, TENON_INT64, power, total));
  program.emit(TENON_OP_END, TENON_NO_DTYPE, loop);
  program.output(TENON_INT64, power).per_row = 1;
  Random random(4);
  for (const Shape& shape : shapes()) {
    Case test{TENON_REDUCE, program, shape.sizes, shape.row_rank};
    test.add_array(random, shape.strides);
    test.add_array(random, shape.row_strides);
    expect_engines_match_evaluator(test);
  }
}

// A combination that isn't commutative shows any element taken out of order.
TEST(Scan, KeepsTheOrderOfItsRow) {
  Builder program;
  const int32_t x =
      program.emit(TENON_OP_AND, TENON_INT64, program.load(TENON_INT64), program.integer(12));
  Builder latest_nonzero;
  const int32_t earlier = latest_nonzero.source(TENON_OP_ARGUMENT, TENON_INT64, 0);
  const int32_t later = latest_nonzero.source(TENON_OP_ARGUMENT, TENON_INT64, 1);
  const int32_t is_set = latest_nonzero.emit(TENON_OP_CAST, TENON_BOOL, later);
  latest_nonzero.stores.push_back(
      {latest_nonzero.emit(TENON_OP_SELECT, TENON_INT64, is_set, later, earlier), kNone, kNone});
  program.stages.push_back({{x}, {0}, latest_nonzero});
  program.output(TENON_INT64, program.source(TENON_OP_STATE, TENON_INT64, 0));
  Random random(5);
  for (const Shape& shape : shapes()) {
    Case test{TENON_SCAN, program, shape.sizes, 1};
    test.add_array(random, shape.strides);
    test.add_array(random, shape.strides);
    expect_engines_match_evaluator(test);
  }
}

}  // namespace
}  // namespace tenon::cpu::testing
