#include <thread>

#include "../cpu/random_products.hpp"

namespace tenon::testing {
namespace {

// As a linear layer has it: constant weights, stored as [n, k]. An even k may be left to the cpu
// plugin.
Product linear(Random& random, int64_t m, int64_t n, int64_t k) {
  Product product{{GuardedArray(TENON_BFLOAT16, {m, k}).fill_small_integers(random),
                   GuardedArray(TENON_BFLOAT16, {k, n}, {1, k}).fill_small_integers(random),
                   GuardedArray(TENON_FLOAT32, {m, n})}};
  product.options.b_is_constant = 1;
  product.options.threads = 2;
  return product;
}

Product any_matmul(Random& random, tenon_dtype dtype, tenon_dtype result_dtype) {
  const auto side = [&] { return between(random, 0, 9) == 0 ? 1 : between(random, 10, 100); };
  Sizes sizes(between(random, 0, 3));
  for (int64_t& size : sizes) size = between(random, 1, 2);
  sizes.insert(sizes.end(), {side(), side()});
  Product product = random_matmul(random, sizes, side(), dtype, result_dtype);
  product.options.b_is_constant = between(random, 0, 1);
  return product;
}

int check_random(int rounds, tenon_dtype dtype, tenon_dtype result_dtype) {
  return check_accepted(rounds, dtype, result_dtype, any_matmul, reference_matmul);
}

class OnednnMatmul : public ::testing::Test {
  void SetUp() override {
    Random random = seeded(1);
    if (!PreparedProduct(linear(random, 64, 64, 63)).accepted()) {
      GTEST_SKIP() << "oneDNN has no fast bfloat16 on this processor";
    }
  }
};

TEST_F(OnednnMatmul, AnyRankAndStrides) {
  EXPECT_GT(check_random(150, TENON_BFLOAT16, TENON_BFLOAT16), 10);
  EXPECT_GT(check_random(150, TENON_BFLOAT16, TENON_FLOAT32), 10);
}

TEST_F(OnednnMatmul, LeavesFloat32ToTheCpuPlugin) {
  EXPECT_EQ(check_random(20, TENON_FLOAT32, TENON_FLOAT32), 0);
}

// Heads are views of [batch, tokens, heads, width] storage, and three of them share each key.
TEST_F(OnednnMatmul, GroupedQueryAttention) {
  Random random = seeded(6);
  const Sizes queries = {2, 2, 3, 37, 64};
  const Sizes scores = {2, 2, 3, 37, 37};
  const Sizes by_token = strides_in_order(queries, {0, 3, 1, 2, 4});
  const auto filled = [&](const Sizes& sizes, const Sizes& strides) {
    return GuardedArray(TENON_BFLOAT16, sizes, strides).fill_small_integers(random);
  };
  EXPECT_TRUE(matmul_is_right(
      {{filled(queries, by_token), filled({2, 2, 3, 64, 37}, {37L * 128, 64, 0, 1, 128}),
        GuardedArray(TENON_FLOAT32, scores)}}));
  EXPECT_TRUE(matmul_is_right({{filled(scores, {}), filled(queries, {37L * 128, 64, 0, 128, 1}),
                                GuardedArray(TENON_FLOAT32, queries, by_token)}}));
}

TEST_F(OnednnMatmul, DeclinesTinyProducts) {
  Random random = seeded(1);
  EXPECT_FALSE(PreparedProduct(linear(random, 4, 4, 4)).accepted());
}

TEST_F(OnednnMatmul, RealsHaveFloat32Accuracy) {
  Random random = seeded(2);
  Product product = linear(random, 70, 90, 301);
  product.operands[0].fill_reals(random);
  product.operands[1].fill_reals(random);
  EXPECT_TRUE(matmul_is_right(product, 1e-5));
}

TEST_F(OnednnMatmul, OnePackedCopyServesAnyNumberOfRows) {
  Random random = seeded(3);
  const Product first = linear(random, 32, 210, 161);
  const PreparedProduct packer(first);
  ASSERT_GT(packer.plan().packed_bytes, 0);
  for (const int64_t m : {1, 2, 7, 197}) {
    Product product = linear(random, m, 210, 161);
    product.operands[1] = first.operands[1];
    PreparedProduct sharer(product);
    ASSERT_EQ(sharer.plan().packed_format, packer.plan().packed_format) << m;
    sharer.share_packed_weights(packer);
    EXPECT_TRUE(matches(sharer.run(), reference_matmul(product)));
  }
}

TEST_F(OnednnMatmul, ThreadsShareOnePlan) {
  Random random = seeded(4);
  const Product product = linear(random, 40, 64, 65);
  const GuardedArray expected = reference_matmul(product);
  const PreparedProduct prepared(product);
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 20; ++round) EXPECT_TRUE(matches(prepared.run(), expected));
    });
  }
}

TEST_F(OnednnMatmul, WorksOnBothSidesOfAFork) {
  Random random = seeded(5);
  // The second is deep enough for threads to share its sums.
  for (const Product& product : {linear(random, 130, 130, 131), linear(random, 8, 16, 16385)}) {
    const GuardedArray expected = reference_matmul(product);
    const PreparedProduct prepared(product);
    EXPECT_TRUE(matches(prepared.run(), expected));
    EXPECT_TRUE(holds_after_fork([&] {
      return matches(prepared.run(), expected) && matches(PreparedProduct(product).run(), expected);
    }));
    EXPECT_TRUE(matches(prepared.run(), expected));
  }
}

}  // namespace
}  // namespace tenon::testing
