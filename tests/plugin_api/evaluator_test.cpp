#include <gtest/gtest.h>

#include "program_builder.hpp"

namespace tenon::plugin::testing {
namespace {

using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

TEST(Map, BroadcastsWidensAndNarrows) {
  Builder program;
  const int32_t column = program.load(TENON_INT8);
  const int32_t row = program.load(TENON_UINT8);
  const int32_t scale = program.source(TENON_OP_PARAM, TENON_INT32, 0);
  const int32_t scaled = program.emit(TENON_OP_MUL, TENON_INT32, column, scale);
  program.output(TENON_INT16, program.emit(TENON_OP_ADD, TENON_INT32, scaled, row));

  std::vector<int8_t> columns{99, -1, 2};
  std::vector<uint8_t> rows{0, 255};
  std::vector<int16_t> sums(4);
  run(TENON_MAP, program,
      {.sizes = {2, 2},
       .operands = {{columns.data(), {1, 0}, 1}, {rows.data(), {0, 1}}, {sums.data(), {2, 1}}},
       .parameters = {20000}});
  EXPECT_EQ(sums, (std::vector<int16_t>{-20000, -19745, -25536, -25281}));
}

TEST(Map, PositionSumsStridesFromItsOffset) {
  Builder program;
  const int64_t operand = program.declare_input(TENON_NO_DTYPE);
  program.output(TENON_INT64, program.source(TENON_OP_POSITION, TENON_INT64, operand));
  Integers positions(4);
  run(TENON_MAP, program, {{2, 2}, {{nullptr, {100, 10}, -5}, {positions.data(), {2, 1}}}});
  EXPECT_EQ(positions, (Integers{-5, 5, 95, 105}));
}

// table[index] where the index is below 3, and otherwise 0.
Builder guarded_lookup(bool checked) {
  Builder program;
  const int32_t index = program.load(TENON_INT64);
  const int32_t inside = program.emit(TENON_OP_LT, TENON_BOOL, index, program.integer(3));
  if (checked) {
    program.emit(TENON_OP_CHECK, TENON_NO_DTYPE, inside);
    program.checks.push_back({TENON_ERROR_INDEX, "lookup: out of range"});
  }
  const int64_t table = program.declare_input(TENON_FLOAT32);
  program.output(TENON_FLOAT32,
                 program.emit(TENON_OP_GATHER, TENON_FLOAT32, index, inside, kNone, table));
  return program;
}

TEST(Map, GatherIsGuardedByItsMaskAndCheckFails) {
  Integers indices{2, int64_t{1} << 50, 0};
  Floats table{10, 20, 30};
  Floats found(3, -1);
  const Launch launch{{3}, {{indices.data()}, {table.data(), {0}}, {found.data()}}};
  run(TENON_MAP, guarded_lookup(false), launch);
  EXPECT_EQ(found, (Floats{30, 0, 10}));
  try {
    run(TENON_MAP, guarded_lookup(true), launch);
    FAIL() << "the check passed";
  } catch (const Failure& failure) {
    EXPECT_EQ(failure.status(), TENON_ERROR_INDEX);
    EXPECT_STREQ(failure.what(), "lookup: out of range");
  }
}

TEST(Map, BoundsCatchAStrayGather) {
  int64_t index = 2;
  Floats table{10, 20};
  float found = 0;
  Launch launch{{1}, {{&index}, {table.data(), {0}}, {&found}}};
  const std::vector<size_t> bytes{8, 8, 4};
  EXPECT_THROW(evaluate(TENON_MAP, guarded_lookup(false), launch.plain(), bytes), Failure);
  index = -(int64_t{1} << 62);  // Its offset in bytes wraps to 0.
  EXPECT_THROW(evaluate(TENON_MAP, guarded_lookup(false), launch.plain(), bytes), Failure);
}

TEST(Loop, UpdatesCarriesTogetherAndLeavesEarly) {
  Builder program;  // Fibonacci numbers, up to the first that is 50 or more.
  const int32_t trips = program.load(TENON_INT64);
  const int32_t zero = program.integer(0);
  const int32_t one = program.integer(1);
  const int32_t loop = program.emit(TENON_OP_LOOP, TENON_INT64, trips);
  const int32_t current = program.emit(TENON_OP_CARRY, TENON_INT64, zero);
  const int32_t next = program.emit(TENON_OP_CARRY, TENON_INT64, one);
  const int32_t sum = program.emit(TENON_OP_ADD, TENON_INT64, current, next);
  const int32_t small = program.emit(TENON_OP_LT, TENON_BOOL, next, program.integer(50));
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, next, sum);
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, current, next);
  program.emit(TENON_OP_END, TENON_NO_DTYPE, loop, small);
  program.output(TENON_INT64, current);

  Integers numbers{7, 0, -3, 1000};
  run(TENON_MAP, program, {{4}, {{numbers.data()}, {numbers.data()}}});
  EXPECT_EQ(numbers, (Integers{13, 0, 0, 55}));
}

TEST(Loop, Nests) {
  Builder program;  // The sum of j over j < i < n.
  const int32_t n = program.load(TENON_INT64);
  const int32_t zero = program.integer(0);
  const int32_t i = program.emit(TENON_OP_LOOP, TENON_INT64, n);
  const int32_t total = program.emit(TENON_OP_CARRY, TENON_INT64, zero);
  const int32_t j = program.emit(TENON_OP_LOOP, TENON_INT64, i);
  const int32_t inner = program.emit(TENON_OP_CARRY, TENON_INT64, total);
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, inner,
               program.emit(TENON_OP_ADD, TENON_INT64, inner, j));
  program.emit(TENON_OP_END, TENON_NO_DTYPE, j);
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, total, inner);
  program.emit(TENON_OP_END, TENON_NO_DTYPE, i);
  program.output(TENON_INT64, total);

  Integers numbers{5, 1, 10};
  run(TENON_MAP, program, {{3}, {{numbers.data()}, {numbers.data()}}});
  EXPECT_EQ(numbers, (Integers{10, 0, 120}));
}

TEST(Reduce, LaterStagesSeeEarlierStates) {
  Builder program;  // Softmax, and each row's maximum.
  const int32_t x = program.load(TENON_FLOAT32);
  const int32_t top = program.stage(TENON_OP_MAX, x, bits_from_real(-kInfinity));
  const int32_t weight =
      program.emit(TENON_OP_EXP, TENON_FLOAT32, program.emit(TENON_OP_SUB, TENON_FLOAT32, x, top));
  const int32_t total = program.stage(TENON_OP_ADD, weight, 0);
  program.output(TENON_FLOAT32, program.emit(TENON_OP_DIV, TENON_FLOAT32, weight, total));
  program.output(TENON_FLOAT32, top).per_row = 1;

  Floats scores{500, 500, -kInfinity, -3};
  Floats softmax(4);
  Floats tops(2);
  run(TENON_REDUCE, program,
      {{2, 2}, {{scores.data(), {2, 1}}, {softmax.data(), {2, 1}}, {tops.data(), {1, 0}}}, 1});
  EXPECT_EQ(softmax, (Floats{0.5, 0.5, 0, 1}));
  EXPECT_EQ(tops, (Floats{500, -3}));
}

Builder row_total(uint16_t op, double identity) {
  Builder program;
  const int32_t total = program.stage(op, program.load(TENON_FLOAT32), bits_from_real(identity));
  program.output(TENON_FLOAT32, total).per_row = 1;
  return program;
}

TEST(Reduce, AnEmptyRowGivesTheIdentity) {
  Floats products(2);
  run(TENON_REDUCE, row_total(TENON_OP_MUL, 1),
      {{2, 0}, {{nullptr, {0, 1}}, {products.data(), {1, 0}}}, 1});
  EXPECT_EQ(products, (Floats{1, 1}));
}

TEST(Reduce, ALongSumStaysAccurate) {
  float tenth = 0.1F;
  float sum = 0;
  run(TENON_REDUCE, row_total(TENON_OP_ADD, 0),
      {{100, 1000}, {{&tenth, {0, 0}}, {&sum, {0, 0}}}, 2});
  EXPECT_FLOAT_EQ(sum, 10000);
}

TEST(Scan, CombinesTheEarlierWithTheLater) {
  Builder program;
  program.output(TENON_INT64, program.stage(TENON_OP_SUB, program.load(TENON_INT64), 0));
  Integers terms{1, 2, 3, 10, 20, 30};
  Integers prefixes(6);
  run(TENON_SCAN, program, {{2, 3}, {{terms.data(), {3, 1}}, {prefixes.data(), {3, 1}}}, 1});
  EXPECT_EQ(prefixes, (Integers{-1, -3, -6, -10, -30, -60}));
}

TEST(Scatter, AppliesItsRuleWhereTheMaskAllows) {
  const auto scattered = [](uint8_t rule) {
    Builder program;
    const int32_t value = program.load(TENON_FLOAT32);
    const int32_t offset = program.load(TENON_INT64);
    const int32_t mask = program.load(TENON_BOOL);
    program.output(TENON_FLOAT32, value) = {value, offset, mask, rule};
    Floats values{2, 7, 100, 3};
    Integers offsets{0, 0, 1, 1};
    std::vector<uint8_t> masks{1, 255, 0, 1};
    Floats target{5, 5};
    run(TENON_SCATTER, program,
        {{4}, {{values.data()}, {offsets.data()}, {masks.data()}, {target.data(), {0}}}});
    return target;
  };
  EXPECT_EQ(scattered(TENON_SCATTER_SET)[1], 3);
  EXPECT_EQ(scattered(TENON_SCATTER_ADD), (Floats{14, 8}));
  EXPECT_EQ(scattered(TENON_SCATTER_MUL), (Floats{70, 15}));
  EXPECT_EQ(scattered(TENON_SCATTER_MIN), (Floats{2, 3}));
  EXPECT_EQ(scattered(TENON_SCATTER_MAX), (Floats{7, 5}));
}

TEST(Sort, IsStableWithNanOnTop) {
  const auto places = [](bool descending, int64_t count) {
    Floats keys{0.0F, std::nanf(""), -1, -0.0F, kInfinity, -std::nanf("")};
    Floats sorted(count);
    Integers order(count);
    Launch launch{{6}, {{keys.data()}, {sorted.data()}, {order.data()}}, 1, {count}};
    evaluate_sort(TENON_FLOAT32, descending, launch.plain());
    EXPECT_EQ(sorted[2], keys[order[2]]);
    return order;
  };
  EXPECT_EQ(places(false, 6), (Integers{2, 0, 3, 4, 1, 5}));
  EXPECT_EQ(places(true, 5), (Integers{1, 5, 4, 0, 3}));
}

TEST(Matmul, FollowsStridesAndAppliesItsEpilogue) {
  Floats a{1, 2, 3, 4, 5, 6};
  Floats b_transposed{1, 0, -1, 2, 2, 2};
  Floats bias{100, 200};
  Floats result(4);
  const int64_t a_sizes[]{2, 3}, b_sizes[]{3, 2}, sizes[]{2, 2};
  const int64_t a_strides[]{3, 1}, b_strides[]{1, 3}, bias_strides[]{0, 1}, strides[]{2, 1};
  std::vector<tenon_layout> layouts{{TENON_FLOAT32, 2, a_sizes, a_strides},
                                    {TENON_FLOAT32, 2, b_sizes, b_strides},
                                    {TENON_FLOAT32, 2, sizes, strides}};
  Launch launch{{}, {{a.data()}, {b_transposed.data()}, {result.data()}}};
  const auto multiply = [&](const tenon_formula* epilogue) {
    EvaluatorPlan({.size = sizeof(tenon_problem),
                   .primitive = TENON_MATMUL,
                   .formula = epilogue,
                   .layout_count = static_cast<uint32_t>(layouts.size()),
                   .layouts = layouts.data()})
        .run(launch.plain());
    return result;
  };
  EXPECT_EQ(multiply(nullptr), (Floats{-2, 12, -2, 30}));

  Builder epilogue;
  const int32_t product = epilogue.source(TENON_OP_ARGUMENT, TENON_FLOAT32, 0);
  epilogue.output(TENON_FLOAT32, epilogue.emit(TENON_OP_ADD, TENON_FLOAT32, product,
                                               epilogue.load(TENON_FLOAT32)));
  layouts.insert(layouts.begin() + 2, {TENON_FLOAT32, 2, sizes, bias_strides});
  launch.operands.insert(launch.operands.begin() + 2, {bias.data()});
  EXPECT_EQ(multiply(FormulaView(epilogue).get()), (Floats{98, 212, 98, 230}));
}

}  // namespace
}  // namespace tenon::plugin::testing
