#include "../cpu/epilogue_chain.hpp"

namespace tenon::testing {
namespace {

Product matmul(Random& random, const Sizes& sizes, tenon_dtype result = TENON_FLOAT32) {
  constexpr tenon_dtype dtype = TENON_BFLOAT16;
  constexpr int64_t kDepth = 300;
  Sizes a = sizes;
  Sizes b = sizes;
  a.rbegin()[0] = b.rbegin()[1] = kDepth;
  Product product{{GuardedArray(dtype, a).fill_small_integers(random),
                   GuardedArray(dtype, b).fill(
                       [&] { return 0.0078125 * static_cast<double>(between(random, -4, 4)); }),
                   GuardedArray(result, sizes)}};
  product.options.threads = 2;
  return product;
}

bool has_matmul() {
  Random random = seeded(1);
  return PreparedProduct(matmul(random, {37, 83})).accepted();
}

using Recipe = int32_t (*)(Chain&);

constexpr Recipe kFused[] = {
    [](Chain& c) { return c.biased(); },
    [](Chain& c) { return c.apply(TENON_OP_ADD, c.per_element(), c.biased()); },
    [](Chain& c) { return c.apply(TENON_OP_MUL, c.parameter(0.3), c.biased()); },
    [](Chain& c) { return c.apply(TENON_OP_DIV, c.product(), c.constant(8)); },
    [](Chain& c) { return c.apply(TENON_OP_SUB, c.product(), c.per_element()); },
    [](Chain& c) { return c.apply(TENON_OP_MUL, c.product(), c.per_element()); },
};

void check_fused(const Product& bare, size_t channel_axis, double tolerance = 1e-5) {
  for (size_t index = 0; index < std::size(kFused); ++index) {
    Chain chain(bare, channel_axis);
    const Product product = chain.store(kFused[index](chain));
    const PreparedProduct prepared(product);
    SCOPED_TRACE(::testing::PrintToString(product.operands.back().sizes) + ", recipe " +
                 std::to_string(index));
    ASSERT_TRUE(prepared.accepted());
    EXPECT_TRUE(matches(prepared.run(), reference(product), tolerance));
  }
}

TEST(OnednnEpilogue, FusesIntoMatmul) {
  if (!has_matmul()) GTEST_SKIP() << "no fast bfloat16 on this processor";
  Random random = seeded(1);
  for (const Sizes& sizes : {Sizes{37, 83}, {1, 130}, {130, 1}, {3, 9, 20}, {2, 2, 9, 20}}) {
    check_fused(matmul(random, sizes), sizes.size() - 1);
  }
}

TEST(OnednnEpilogue, FusesIntoConvolution) {
  Random random = seeded(2);
  check_fused(image_convolution(random, 2, 8, 35, 6, 3), 1);
  check_fused(image_convolution(random, 1, 24, 70, 5, 1), 1);
  check_fused(image_convolution(random, 2, 20, 20, 6, 3, 20), 1);
  check_fused(image_convolution(random, 2, 32, 32, 6, 3, 2), 1);
  check_fused(image_convolution(random, 3, 8, 16, 1, 1), 1);
}

TEST(OnednnEpilogue, Bfloat16RoundsOnlyAtTheEnd) {
  Random random = seeded(3);
  const Product bare = matmul(random, {37, 83}, TENON_BFLOAT16);
  if (!PreparedProduct(bare).accepted()) GTEST_SKIP() << "no fast bfloat16 on this processor";
  check_fused(bare, 1, 0x1p-7);
  Chain last(bare, 1);
  EXPECT_TRUE(matmul_is_right(last.store(last.narrow(last.biased(), TENON_BFLOAT16))));
  Chain early(bare, 1);
  const int32_t rounded = early.narrow(early.biased(), TENON_BFLOAT16);
  EXPECT_FALSE(PreparedProduct(early.store(early.apply(TENON_OP_MUL, rounded, early.constant(3))))
                   .accepted());
}

// Either may be declined, but what is accepted must be right.
TEST(OnednnEpilogue, AnyStridesOfInputsAndResult) {
  Random random = seeded(4);
  int accepted = 0;
  for (int round = 0; round < 120; ++round) {
    const bool is_matmul = round % 2 == 0;
    const int64_t batch = between(random, 1, 2);
    Product bare = is_matmul ? matmul(random, {batch, 2, between(random, 1, 9), 60})
                             : image_convolution(random, batch, 4, between(random, 1, 20),
                                                 between(random, 1, 4), 3);
    const Sizes sizes = bare.operands[2].sizes;
    if (round % 4 < 2)
      bare.operands[2] = {TENON_FLOAT32, sizes, random_strides(random, sizes, false)};
    Chain chain(bare, is_matmul ? 3 : 1);
    const int64_t kind = between(random, 0, 2);
    const int32_t input = kind == 0   ? chain.per_channel()
                          : kind == 1 ? chain.per_element()
                                      : chain.load(random_strides(random, sizes, true));
    const uint16_t op = between(random, 0, 1) == 0 ? TENON_OP_ADD : TENON_OP_MUL;
    const Product product = chain.store(chain.apply(op, chain.product(), input));
    const PreparedProduct prepared(product);
    if (!prepared.accepted()) continue;
    ++accepted;
    EXPECT_TRUE(matches(prepared.run(), reference(product), 1e-6)) << "round " << round;
  }
  EXPECT_GT(accepted, has_matmul() ? 30 : 15);
}

TEST(OnednnEpilogue, NanIsNeitherLostNorInvented) {
  const double values[] = {std::nan(""), -std::nan(""), INFINITY, -INFINITY, 3e38, -3e38,
                           100,          -100,          1e-30,    -3,        0};
  Random random = seeded(5);
  for (Product bare : {matmul(random, {8, 33}), image_convolution(random, 1, 8, 33, 3, 3)}) {
    if (bare.options.primitive == TENON_MATMUL && !has_matmul()) continue;
    bare.operands[0].set(0, std::nan(""));
    for (const Recipe recipe : kFused) {
      Chain chain(bare, 1);
      Product product = chain.store(recipe(chain));
      for (size_t input = 2; input + 1 < product.operands.size(); ++input) {
        product.operands[input].fill(
            [&] { return values[between(random, 0, std::ssize(values) - 1)]; });
      }
      EXPECT_TRUE(matches(PreparedProduct(product).run(), reference(product), 1e-6));
    }
  }
}

TEST(OnednnEpilogue, DeclinesWhatItCannotComputeExactly) {
  constexpr Recipe kDeclined[] = {
      [](Chain& c) { return c.apply(TENON_OP_GELU, c.product()); },
      [](Chain& c) { return c.apply(TENON_OP_MAX, c.product(), c.constant(0)); },
      [](Chain& c) { return c.apply(TENON_OP_SUB, c.per_channel(), c.product()); },
      [](Chain& c) { return c.apply(TENON_OP_MUL, c.product(), c.biased()); },
      [](Chain& c) { return c.per_element(); },
  };
  Random random = seeded(7);
  for (const Recipe recipe : kDeclined) {
    Chain chain(image_convolution(random, 1, 8, 33, 3, 3), 1);
    EXPECT_FALSE(PreparedProduct(chain.store(recipe(chain))).accepted());
  }
}

}  // namespace
}  // namespace tenon::testing
