#include <tenon/plugin/evaluator/sort.hpp>

#include "guarded_array.hpp"
#include "plugin_under_test.hpp"

namespace tenon::testing {
namespace {

// Compares the first k of each row with the scalar evaluator's.
void check_sort(Random& random, GuardedArray keys, int64_t k, bool descending, int threads = 2) {
  Sizes sizes = keys.sizes;
  sizes.back() = k;
  GuardedArray sorted(keys.dtype, sizes, random_strides(random, sizes, false));
  GuardedArray places(TENON_INT64, sizes, random_strides(random, sizes, false));
  GuardedArray expected_sorted = sorted;
  GuardedArray expected_places = places;

  const tenon_operand operands[] = {keys.operand(), sorted.operand(), places.operand()};
  tenon_launch launch{.size = sizeof launch,
                      .rank = static_cast<uint32_t>(sizes.size()),
                      .row_rank = 1,
                      .sizes = keys.sizes.data(),
                      .operands = operands,
                      .parameters = &k,
                      .threads = threads};
  const tenon_problem problem{.size = sizeof problem,
                              .primitive = TENON_SORT,
                              .key_dtype = keys.dtype,
                              .descending = descending};
  const tenon_primitive& primitive = primitive_under_test(TENON_SORT);
  tenon_plan plan{.size = sizeof plan};
  ASSERT_EQ(primitive.prepare(&problem, &plan), TENON_OK);
  EXPECT_EQ(primitive.run(plan.handle, &launch), TENON_OK);
  primitive.release(plan.handle);

  const tenon_operand expected[] = {keys.operand(), expected_sorted.operand(),
                                    expected_places.operand()};
  launch.operands = expected;
  plugin::evaluator::Element element(launch, {});
  plugin::evaluator::sort(keys.dtype, descending, element);
  SCOPED_TRACE(::testing::Message() << "dtype " << +keys.dtype << ", length " << keys.sizes.back()
                                    << ", k " << k << ", descending " << descending);
  EXPECT_TRUE(matches(sorted, expected_sorted));
  EXPECT_TRUE(matches(places, expected_places));
}

TEST(CpuSort, AnyDtypeStridesAndK) {
  Random random = seeded(1);
  for (tenon_dtype dtype = TENON_BOOL; dtype <= TENON_FLOAT64; ++dtype) {
    for (int round = 0; round < 40; ++round) {
      Sizes sizes(between(random, 0, 2));
      for (int64_t& size : sizes) size = between(random, 1, 3);
      const int64_t length = between(random, 1, round % 4 == 0 ? 12 : 600);
      sizes.push_back(length);
      GuardedArray keys(dtype, sizes, random_strides(random, sizes, true));
      round % 3 == 0 ? keys.fill_small_integers(random) : keys.fill_bits(random);
      const int64_t choices[] = {length, between(random, 0, length), 1, 1 + length / 20};
      check_sort(random, keys, choices[between(random, 0, 3)], round % 2 == 0);
    }
  }
}

TEST(CpuSort, NansAreAboveAllAndZerosTie) {
  Random random = seeded(2);
  const double values[] = {std::nan(""), -std::nan(""), INFINITY, -INFINITY, 0.0, -0.0, 1, -1};
  for (tenon_dtype dtype = TENON_FLOAT16; dtype <= TENON_FLOAT64; ++dtype) {
    GuardedArray keys(dtype, {200});
    keys.fill([&] { return values[between(random, 0, 7)]; });
    for (const int64_t k : {5, 200}) {
      check_sort(random, keys, k, false);
      check_sort(random, keys, k, true);
    }
  }
}

TEST(CpuSort, ThreadsShareRowsThatAreAlreadyInOrder) {
  Random random = seeded(3);
  GuardedArray keys(TENON_FLOAT32, {5, 5000});
  double next = 0;
  keys.fill([&] { return ++next; });
  check_sort(random, keys, 7, true);
  check_sort(random, keys, 5000, true);
}

TEST(CpuSort, ManyShortRows) {
  Random random = seeded(4);
  for (tenon_dtype dtype = TENON_BOOL; dtype <= TENON_FLOAT64; ++dtype) {
    for (const int64_t length : {2, 9, 32}) {
      const Sizes sizes{3, 7, length};
      GuardedArray keys(dtype, sizes, random_strides(random, sizes, true));
      dtype % 2 == 0 ? keys.fill_small_integers(random) : keys.fill_bits(random);
      check_sort(random, keys, between(random, 1, length), length == 9);
    }
  }
}

// Outliers use up the bits of a word, so clusters within clusters tie at several levels.
TEST(CpuSort, KeysThatDifferOnlyInTheirLowBits) {
  Random random = seeded(5);
  for (const tenon_dtype dtype : {TENON_INT32, TENON_FLOAT32, TENON_FLOAT64}) {
    const double step = dtype == TENON_INT32 ? 1 : dtype == TENON_FLOAT32 ? 0x1p-3 : 0x1p-32;
    for (const int64_t length : {40, 500, 9000}) {
      GuardedArray keys(dtype, {length});
      keys.fill([&] {
        const int64_t spread = int64_t{1} << between(random, 0, 20);
        return spread == 1 ? -2e9 : 0x1p20 + step * static_cast<double>(between(random, 0, spread));
      });
      for (const int64_t k : {length, length / 2, 1 + length / 50}) {
        check_sort(random, keys, k, k % 4 == 0);
      }
    }
  }
}

TEST(CpuSort, ThreadsShareOneLongRow) {
  Random random = seeded(6);
  GuardedArray keys(TENON_FLOAT32, {50001});
  keys.fill_bits(random);
  check_sort(random, keys, 50001, false, 3);
}

}  // namespace
}  // namespace tenon::testing
