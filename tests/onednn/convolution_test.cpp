#include "../cpu/convolution_cases.hpp"
#include "../cpu/random_products.hpp"

namespace tenon::testing {
namespace {

template <int32_t kPrimitive = TENON_CONVOLUTION>
int check_random(int rounds, tenon_dtype dtype = TENON_FLOAT32,
                 tenon_dtype result_dtype = TENON_FLOAT32) {
  return check_accepted(rounds, dtype, result_dtype, random_convolution<kPrimitive>,
                        reference_convolution);
}

TEST(OnednnConvolution, AnyGeometryAndStrides) {
  EXPECT_GT(check_random(150), 135);
  EXPECT_GT(check_random<TENON_CONVOLUTION_INPUT_GRADIENT>(100), 85);
  EXPECT_GT(check_random<TENON_CONVOLUTION_WEIGHT_GRADIENT>(100), 85);
}

TEST(OnednnConvolution, Bfloat16) {
  int accepted = 0;
  for (const tenon_dtype result : {TENON_BFLOAT16, TENON_FLOAT32}) {
    accepted += check_random(40, TENON_BFLOAT16, result) +
                check_random<TENON_CONVOLUTION_INPUT_GRADIENT>(20, TENON_BFLOAT16, result) +
                check_random<TENON_CONVOLUTION_WEIGHT_GRADIENT>(20, TENON_BFLOAT16, result);
  }
  if (accepted == 0) GTEST_SKIP() << "oneDNN has no fast bfloat16 on this processor";
}

TEST(OnednnConvolution, OnePackedCopyServesBothLayouts) {
  Random random = seeded(1);
  const Product first = image_convolution(random, 8, 32, 64, 7, 3);
  Product second = image_convolution(random, 8, 32, 64, 7, 3);
  second.operands[0] = GuardedArray(TENON_FLOAT32, {8, 32, 7, 7}).fill_small_integers(random);
  second.operands[1] = first.operands[1];
  second.operands[2] = GuardedArray(TENON_FLOAT32, {8, 64, 7, 7});
  const PreparedProduct packer(first);
  PreparedProduct sharer(second);
  ASSERT_GT(packer.plan().packed_bytes, 0);
  ASSERT_EQ(packer.plan().packed_format, sharer.plan().packed_format);
  sharer.share_packed_weights(packer);
  EXPECT_TRUE(matches(sharer.run(), reference_convolution(second)));
}

TEST(OnednnConvolution, DeclinesBroadcastOperands) {
  Random random = seeded(3);
  Product product = image_convolution(random, 2, 8, 8, 5, 3);
  product.operands[0].strides[1] = 0;
  EXPECT_FALSE(PreparedProduct(product).accepted());
}

TEST(OnednnConvolution, WorksOnBothSidesOfAFork) {
  Random random = seeded(2);
  for (const int64_t window : {1, 3}) {
    const Product product = image_convolution(random, 2, 16, 32, 20, window);
    const GuardedArray expected = reference_convolution(product);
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
