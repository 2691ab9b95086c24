// Maps that random formulas would seldom or never be.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>
#include <numeric>

#include "formula_case.hpp"
#include "plugin_under_test.hpp"

namespace tenon::cpu::testing {
namespace {

Builder conversion(tenon_dtype from, tenon_dtype to) {
  Builder program;
  program.output(to, program.load(from));
  return program;
}

Builder cast(tenon_dtype from, tenon_dtype to) {
  Builder program;
  program.output(to, program.emit(TENON_OP_CAST, to, program.load(from)));
  return program;
}

Case contiguous_case(const Builder& program, int64_t size) {
  Random random(size);
  Case test{TENON_MAP, program, {size}};
  for (size_t count = program.operand_dtypes.size(); count > 0; --count)
    test.add_array(random, {1});
  return test;
}

TEST(Map, ClaimedFunctionsAreAccurateAndHaveTheirSpecialValues) {
  const auto computes = tenon::testing::primitive_under_test(TENON_MAP).computes;
  int claimed = 0;
  for (const tenon_dtype type : {TENON_FLOAT32, TENON_FLOAT64}) {
    for (uint16_t op = TENON_OP_EXP; op < TENON_OP_END_OF_LOWERED; ++op) {
      if (computes(op, type) == 0) continue;
      SCOPED_TRACE("instruction " + std::to_string(op));
      ++claimed;
      Builder program;
      const int32_t a = program.load(type);
      const bool binary = op == TENON_OP_POW || op == TENON_OP_FMOD || op == TENON_OP_ATAN2;
      program.output(type, program.emit(op, type, a, binary ? program.load(type) : kNone));
      // Four units in the last place.
      const double tolerance = (type == TENON_FLOAT32 ? 0x1p-21 : 0x1p-50);
      expect_engines_match_evaluator(contiguous_case(program, 20'003),
                                     op == TENON_OP_FMOD ? 0 : tolerance);
    }
  }
  EXPECT_EQ(claimed, 19);
}

TEST(Map, ConvertsInt64AroundEveryPowerOfTwoAndTie) {
  std::vector<int64_t> integers;
  std::vector<double> reals{NAN, INFINITY, -INFINITY};
  for (int high = 0; high < 64; ++high) {
    for (int low = 0; low <= high; ++low) {
      for (const uint64_t near : {-1, 0, 1}) {
        const uint64_t bits = (uint64_t{1} << high) + (uint64_t{1} << low) + near;
        integers.insert(integers.end(), {static_cast<int64_t>(bits), static_cast<int64_t>(-bits)});
      }
      const double real = std::ldexp(1, high) - std::ldexp(1, low - 2);
      reals.insert(reals.end(), {real, -real});
    }
  }
  for (const tenon_dtype type : {TENON_FLOAT32, TENON_FLOAT64}) {
    Case rounding = contiguous_case(cast(TENON_INT64, type), std::ssize(integers));
    std::ranges::copy(integers, rounding.arrays[0].as<int64_t>().begin());
    expect_engines_match_evaluator(rounding);

    Case truncating = contiguous_case(cast(type, TENON_INT64), std::ssize(reals));
    if (type == TENON_FLOAT32) {
      std::ranges::transform(reals, truncating.arrays[0].as<float>().begin(),
                             [](double real) { return static_cast<float>(real); });
    } else {
      std::ranges::copy(reals, truncating.arrays[0].as<double>().begin());
    }
    expect_engines_match_evaluator(truncating);
  }
}

TEST(Map, WidensEveryHalfFloatAndRoundsAroundEach) {
  for (const tenon_dtype dtype : {TENON_FLOAT16, TENON_BFLOAT16}) {
    Case widening = contiguous_case(conversion(dtype, TENON_FLOAT32), 1 << 16);
    std::iota(widening.arrays[0].as<uint16_t>().begin(), widening.arrays[0].as<uint16_t>().end(),
              0);
    expect_engines_match_evaluator(widening);

    // Every positive tie, and the floats next to it.
    Case narrowing = contiguous_case(conversion(TENON_FLOAT32, dtype),
                                     dtype == TENON_FLOAT16 ? 3 << 17 : 3 << 16);
    uint32_t index = 0;
    for (uint32_t& bits : narrowing.arrays[0].as<uint32_t>()) {
      const uint32_t tie =
          dtype == TENON_FLOAT16 ? 0x30000000 + (index / 3 << 12) : (index / 3 << 16) + 0x8000;
      bits = tie + index++ % 3 - 1;
    }
    expect_engines_match_evaluator(narrowing);
  }
}

TEST(Map, CopiesInEveryOrderOfAxes) {
  Random random(1);
  const std::vector<int64_t> sizes{3, 70, 131};
  for (const tenon_dtype dtype :
       {TENON_BOOL, TENON_INT8, TENON_BFLOAT16, TENON_FLOAT32, TENON_INT64}) {
    std::array order{0, 1, 2};
    do {
      std::vector<int64_t> strides(3);
      strides[order[2]] = 1;
      strides[order[1]] = sizes[order[2]];
      strides[order[0]] = sizes[order[2]] * sizes[order[1]];
      Case test{TENON_MAP, conversion(dtype, dtype), sizes};
      test.add_array(random, strides);
      test.add_array(random, {sizes[1] * sizes[2], sizes[2], 1});
      expect_engines_match_evaluator(test);
    } while (std::ranges::next_permutation(order).found);
    expect_engines_match_evaluator(contiguous_case(conversion(dtype, dtype), 70'001));
  }
}

TEST(Map, MultipliesMaskedIntegersInFull) {
  for (const int64_t mask : {int64_t{UINT32_MAX}, int64_t{UINT32_MAX} * 2, int64_t{-2}}) {
    Builder program;
    const int32_t x = program.load(TENON_INT64);
    const int32_t bits = program.integer(mask);
    const int32_t masked = program.emit(TENON_OP_AND, TENON_INT64, x, bits);
    program.output(TENON_INT64, program.emit(TENON_OP_MUL, TENON_INT64, masked, bits));
    expect_engines_match_evaluator(contiguous_case(program, 100));
  }
}

TEST(Map, ReadsEveryInputBeforeWritingInPlace) {
  Builder program;
  const int32_t a = program.load(TENON_INT32);
  const int32_t b = program.load(TENON_INT32);
  program.output(TENON_INT32, program.emit(TENON_OP_ADD, TENON_INT32, a, b));
  program.output(TENON_INT32, a);
  for (const char* engine : {"interpreter", "compiler"}) {
    std::vector<int32_t> first(1001, 3), second(1001, 4);
    Plan(TENON_MAP, program, engine)
        .run({{1001}, {{first.data()}, {second.data()}, {first.data()}, {second.data()}}});
    EXPECT_EQ(first, std::vector<int32_t>(1001, 7));
    EXPECT_EQ(second, std::vector<int32_t>(1001, 3));
  }
}

// Offsets that change evenly are never put in lanes, and each small step has its own way to load.
TEST(Map, GathersAtEveryStepInEitherDirection) {
  for (const tenon_dtype dtype : {TENON_UINT8, TENON_BFLOAT16, TENON_FLOAT32, TENON_INT64}) {
    for (int64_t step = -5; step <= 5; ++step) {
      constexpr int64_t kCount = 117;
      const int64_t reach = std::abs(step) * (kCount - 1);
      Builder program;
      const int32_t column =
          program.source(TENON_OP_POSITION, TENON_INT64, program.declare_input(TENON_NO_DTYPE));
      const int32_t offset =
          program.emit(TENON_OP_SUB, TENON_INT64, program.integer(step < 0 ? reach : 0),
                       program.emit(TENON_OP_MUL, TENON_INT64, program.integer(-step), column));
      const int32_t masks[] = {program.load(TENON_BOOL),
                               program.source(TENON_OP_CONST, TENON_BOOL, 1)};
      const auto table = program.declare_input(dtype);
      for (const int32_t mask : masks) {
        program.output(dtype, program.emit(TENON_OP_GATHER, plugin::value_type(dtype), offset, mask,
                                           kNone, table));
      }
      Random random(step);
      Case test{TENON_MAP, program, {kCount}};
      test.add_array(random, {1}).offset = 0;
      test.add_array(random, {1});
      test.add_array(random, {0}, reach);
      test.add_array(random, {1});
      test.add_array(random, {1});
      expect_engines_match_evaluator(test);
    }
  }
}

// Offsets that lie close together are picked from one load, which mustn't leave their page.
TEST(Map, GathersFromNearAndFar) {
  for (const tenon_dtype dtype : {TENON_BFLOAT16, TENON_FLOAT32, TENON_INT64}) {
    for (const int64_t spread : {3, 9, 18}) {
      constexpr int64_t kCount = 2051;
      Builder program;
      const int32_t offset = program.load(TENON_INT64);
      const int32_t mask = program.load(TENON_BOOL);
      program.output(dtype, program.emit(TENON_OP_GATHER, plugin::value_type(dtype), offset, mask,
                                         kNone, program.declare_input(dtype)));
      Random random(spread);
      Case test{TENON_MAP, program, {kCount}};
      int64_t column = 0;
      for (int64_t& place : test.add_array(random, {1}).as<int64_t>()) {
        place = std::min(column++ / 16 * 16 + between(random, 0, spread), kCount - 1);
      }
      test.add_array(random, {1});
      test.add_array(random, {0}, kCount - 1);
      test.add_array(random, {1});
      expect_engines_match_evaluator(test);
    }
  }
}

TEST(Map, FillsDenseAndSpacedOutputs) {
  Random random(3);
  for (const tenon_dtype dtype : {TENON_INT8, TENON_BFLOAT16, TENON_FLOAT32, TENON_INT64}) {
    for (const int64_t stride : {1, 2, 3}) {
      Case test{TENON_MAP, conversion(dtype, dtype), {1101}};
      test.add_array(random, {0});
      test.add_array(random, {stride});
      expect_engines_match_evaluator(test);
    }
  }
  // The two parts of complex numbers, on enough bytes for two threads.
  Builder program;
  program.output(TENON_INT64, program.integer(7));
  program.output(TENON_INT64, program.integer(-2));
  constexpr int64_t kCount = 60'001;
  std::vector<int64_t> parts(2 * kCount + 2), expected = parts;
  for (int64_t index = 1; index <= 2 * kCount; ++index) expected[index] = index % 2 == 1 ? 7 : -2;
  Plan(TENON_MAP, program, "").run({{kCount}, {{&parts[1], {2}}, {&parts[2], {2}}}}, 2);
  EXPECT_EQ(parts, expected);
}

// Threads share the rows, even if some offsets reach into the next. Floats show the order.
TEST(Scatter, AddsInOrderWithinRowsAndLosesNothingBetweenThem) {
  for (const auto& [dtype, most] : {std::pair{TENON_FLOAT32, 40}, {TENON_INT32, 90}}) {
    for (const int64_t columns : {5, 50}) {
      Builder program;
      const int32_t offset = program.load(TENON_INT64);
      const int32_t mask = program.load(TENON_BOOL);
      tenon_store& store = program.output(dtype, program.load(dtype));
      store = {store.value, offset, mask, TENON_SCATTER_ADD};
      Random random(columns);
      Case test{TENON_SCATTER, program, {20'000 / columns, columns}};
      for (int64_t& place : test.add_array(random, {columns, 1}).as<int64_t>()) {
        place = between(random, 0, most);
      }
      test.add_array(random, {columns, 1});
      test.add_array(random, {columns, 1});
      test.add_array(random, {41, 0}, most);
      expect_engines_match_evaluator(test);
    }
  }
}

TEST(Map, DividesIntegersOnEitherSideOfWhatDoublesHold) {
  Builder program;
  const int32_t a = program.load(TENON_INT64);
  const int32_t b = program.load(TENON_INT64);
  program.output(TENON_INT64, program.emit(TENON_OP_DIV, TENON_INT64, a, b));
  program.output(TENON_INT64, program.emit(TENON_OP_REM, TENON_INT64, a, b));
  Case test = contiguous_case(program, int64_t{62} * 64);
  Random random(1);
  for (int64_t index = 0; index < test.sizes[0]; ++index) {
    const int64_t dividend = (int64_t{2} << (index / 64)) - between(random, 0, 3);
    const int64_t divisor = (dividend >> between(random, 0, index / 64)) + between(random, -2, 2);
    test.arrays[0].as<int64_t>()[index] = index % 3 == 0 ? -dividend : dividend;
    test.arrays[1].as<int64_t>()[index] = index % 5 == 0 ? -divisor : divisor;
  }
  expect_engines_match_evaluator(test);
}

TEST(Map, GathersAndChecksOnlyForElementsStillInTheirLoop) {
  // Sums the first `trips` elements of a row of three. Other trips would leave the array.
  Builder program;
  const int32_t trips = program.load(TENON_INT64);
  const int32_t always = program.source(TENON_OP_CONST, TENON_BOOL, 1);
  const int32_t zero = program.integer(0);
  const int32_t loop = program.emit(TENON_OP_LOOP, TENON_INT64, trips);
  const int32_t sum = program.emit(TENON_OP_CARRY, TENON_INT64, zero);
  const int32_t inside = program.emit(TENON_OP_LT, TENON_BOOL, loop, trips);
  program.checks.push_back({TENON_ERROR_INDEX, "an element that had left was checked"});
  program.emit(TENON_OP_CHECK, TENON_NO_DTYPE, inside);
  const int32_t far =
      program.emit(TENON_OP_SELECT, TENON_INT64, inside, loop, program.integer(int64_t{1} << 50));
  const int32_t element = program.emit(TENON_OP_GATHER, TENON_INT64, far, always, kNone,
                                       program.declare_input(TENON_INT64));
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, sum,
               program.emit(TENON_OP_ADD, TENON_INT64, sum, element));
  program.emit(TENON_OP_END, TENON_NO_DTYPE, loop);
  program.output(TENON_INT64, sum);

  Random random(2);
  Case test{TENON_MAP, program, {301}};
  for (int64_t& count : test.add_array(random, {1}).as<int64_t>()) count = between(random, -1, 3);
  test.add_array(random, {3}, 2);
  test.add_array(random, {1});
  expect_engines_match_evaluator(test);
}

// Sums the rows of a table that a list names, reading the list backwards at every other place.
Builder sum_of_listed_rows(tenon_dtype dtype) {
  Builder program;
  const tenon_dtype type = plugin::value_type(dtype);
  const auto wide = [&](uint16_t op, int32_t a, int32_t b) {
    return program.emit(op, TENON_INT64, a, b);
  };
  const int32_t trips = program.load(TENON_INT64);
  const int32_t always = program.source(TENON_OP_CONST, TENON_BOOL, 1);
  const int32_t rows = program.source(TENON_OP_PARAM, TENON_INT64, 0);
  const int32_t width = program.source(TENON_OP_PARAM, TENON_INT64, 1);
  program.parameter_count = 2;
  const int32_t zero = program.source(TENON_OP_CONST, type, 0);
  const int32_t loop = program.emit(TENON_OP_LOOP, TENON_INT64, trips);
  const int32_t sum = program.emit(TENON_OP_CARRY, type, zero);
  const int32_t spare = program.emit(TENON_OP_CARRY, type, zero);
  const int32_t place = wide(TENON_OP_MUL, wide(TENON_OP_SUB, trips, loop), program.integer(2));
  const int32_t row = program.emit(TENON_OP_GATHER, TENON_INT64, place, always, kNone,
                                   program.declare_input(TENON_INT64));
  const int32_t low = program.emit(TENON_OP_LE, TENON_BOOL, program.integer(0), row);
  const int32_t valid =
      program.emit(TENON_OP_AND, TENON_BOOL, low, program.emit(TENON_OP_LT, TENON_BOOL, row, rows));
  program.checks.push_back({TENON_ERROR_INDEX, "no such row"});
  program.emit(TENON_OP_CHECK, TENON_NO_DTYPE, valid);
  const int32_t element = program.emit(TENON_OP_GATHER, type, wide(TENON_OP_MUL, row, width), valid,
                                       kNone, program.declare_input(dtype));
  const int32_t more = program.emit(TENON_OP_ADD, type, sum, element);
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, sum, spare);
  program.emit(TENON_OP_NEXT, TENON_NO_DTYPE, spare, more);
  program.emit(TENON_OP_END, TENON_NO_DTYPE, loop);
  program.output(dtype, program.emit(TENON_OP_SUB, type, sum, spare));
  return program;
}

Case listed_rows(Random& random, tenon_dtype dtype, int64_t width) {
  Case test{TENON_MAP, sum_of_listed_rows(dtype), {9, width}};
  test.parameters = {3, width};
  for (int64_t& trips : test.add_array(random, {1, 0}).as<int64_t>()) trips = between(random, 0, 5);
  test.arrays[0].as<int64_t>()[0] = 5;
  for (int64_t& row : test.add_array(random, {0, 0}, 10).as<int64_t>()) row = between(random, 0, 2);
  test.add_array(random, {0, 1}, 2 * width);
  test.add_array(random, {width, 1});
  return test;
}

TEST(Map, LoopsGatherRowsOfAnyWidth) {
  Random random(3);
  for (const tenon_dtype dtype : {TENON_INT8, TENON_INT16, TENON_FLOAT32, TENON_FLOAT64}) {
    for (const int64_t width : {2, 3, 4, 5, 8, 9, 18, 84}) {
      expect_engines_match_evaluator(listed_rows(random, dtype, width));
    }
  }
}

TEST(Map, LoopsCheckBothEndsOfARange) {
  Random random(4);
  // An index, and the size that it must be below.
  const std::pair<int64_t, int64_t> outside[] = {{3, 3}, {-1, 3}, {INT64_MIN, 3}, {0, 0}, {0, -1}};
  for (const auto& [row, rows] : outside) {
    Case test = listed_rows(random, TENON_FLOAT32, 4);
    test.arrays[1].as<int64_t>()[4] = row;
    test.parameters[0] = rows;
    ASSERT_EQ(evaluate(test).status, TENON_ERROR_INDEX);
    expect_engines_match_evaluator(test);
  }
}

TEST(Map, ReachesBeyondFourGibibytes) {
  constexpr int64_t kCount = 37;
  constexpr int64_t kStride = (int64_t{1} << 27) + 3;
  // Only the pages that are touched exist.
  void* memory = mmap(nullptr, kCount * kStride, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  for (const char* engine : {"interpreter", "compiler"}) {
    std::vector<int8_t> values(kCount), returned(kCount);
    std::iota(values.begin(), values.end(), engine[0] % 64);
    const Plan plan(TENON_MAP, conversion(TENON_INT8, TENON_INT8), engine);
    plan.run({{kCount}, {{values.data()}, {memory, {kStride}}}});
    EXPECT_EQ(static_cast<int8_t*>(memory)[(kCount - 1) * kStride], values.back());
    plan.run({{kCount}, {{memory, {kStride}}, {returned.data()}}});
    EXPECT_EQ(returned, values);
  }
  munmap(memory, kCount * kStride);
}

TEST(Map, CountsBeyondTwoToThe31) {
  constexpr int64_t kCount = (int64_t{1} << 31) + 21;
  Builder program;
  const int32_t position =
      program.source(TENON_OP_POSITION, TENON_INT64, program.declare_input(TENON_NO_DTYPE));
  program.checks.push_back({TENON_ERROR_INDEX, "reached"});
  program.emit(TENON_OP_CHECK, TENON_NO_DTYPE,
               program.emit(TENON_OP_NE, TENON_BOOL, position, program.integer(kCount - 1)));
  EXPECT_EQ(Plan(TENON_MAP, program, "").run(plugin::testing::Launch{{kCount}, {{nullptr}}}, 2),
            TENON_ERROR_INDEX);
  EXPECT_EQ(tenon::testing::last_error, "reached");
}

}  // namespace
}  // namespace tenon::cpu::testing
