// Products and attention on panels, and the thin products that panels leave, with each instruction
// set.
#include <set>
#include <tenon/plugin/evaluator/attention.hpp>

#include "epilogue_chain.hpp"
#include "formula_case.hpp"
#include "random_products.hpp"

namespace tenon::testing {
namespace {

using cpu::testing::for_each_instruction_set;

void expect_everywhere(const Product& product, const GuardedArray& expected, double tolerance = 0) {
  for_each_instruction_set(
      [&] { EXPECT_TRUE(matches(PreparedProduct(product).run(), expected, tolerance)); });
}

// Each bit of `transposed` makes an operand column-major.
Product matmul(Random& random, int64_t m, int64_t n, int64_t k, int transposed,
               tenon_dtype dtype = TENON_FLOAT32) {
  const auto matrix = [&](int bit, int64_t rows, int64_t columns) {
    return GuardedArray(dtype, {rows, columns},
                        (transposed >> bit & 1) != 0 ? Sizes{1, rows} : Sizes{columns, 1});
  };
  Product product{{matrix(0, m, k).fill_small_integers(random),
                   matrix(1, k, n).fill_small_integers(random), matrix(2, m, n)}};
  product.options.threads = static_cast<int32_t>(between(random, 1, 3));
  return product;
}

TEST(Panels, EveryOrderOfTheOperandsOverSeveralTiles) {
  Random random = seeded(1);
  for (int transposed = 0; transposed < 8; ++transposed) {
    for (const auto& [m, n, k] :
         {std::array{250, 67, 9}, {7, 275, 20}, {66, 70, 5}, {5, 21, 800}}) {
      SCOPED_TRACE(::testing::PrintToString(Sizes{m, n, k, transposed}));
      Product product = matmul(random, m, n, k, transposed);
      const GuardedArray expected = reference_matmul(product);
      expect_everywhere(product, expected);
      product.options.b_is_constant = 1;
      expect_everywhere(product, expected);
    }
  }
}

TEST(ThinProducts, RaggedOnEveryAxisAndOverSeveralStretches) {
  Random random = seeded(14);
  for (const tenon_dtype dtype : {TENON_FLOAT32, TENON_FLOAT64, TENON_FLOAT16, TENON_BFLOAT16}) {
    for (const auto& [m, n, k] : {std::array{2, 9, 64},
                                  {1, 530, 77},
                                  {7, 35, 229},
                                  {37, 3, 101},
                                  {13, 14, 530},
                                  {5, 2, 4200}}) {
      for (const int transposed : {2, 6}) {
        SCOPED_TRACE(::testing::PrintToString(Sizes{m, n, k, transposed, dtype}));
        Product product = matmul(random, m, n, k, transposed, dtype);
        product.operands[1].set(0, std::nan(""));
        expect_everywhere(product, reference_matmul(product));
      }
    }
  }
}

TEST(Panels, ConstantsOfAnyRankAndStrides) {
  for_each_instruction_set([] {
    Random random = seeded(2);
    for (int round = 0; round < 30; ++round) {
      const tenon_dtype dtype = round % 3 == 0 ? TENON_BFLOAT16 : TENON_FLOAT32;
      const Sizes sizes{between(random, 1, 2), between(random, 1, 3), between(random, 1, 14),
                        between(random, 4, 80)};
      Product product = random_matmul(random, sizes, 2 * between(random, 5, 20), dtype, dtype);
      product.operands[1].strides[0] = product.operands[1].strides[1] = 0;
      product.options.b_is_constant = round % 4 != 1 ? 1 : 0;
      EXPECT_TRUE(matmul_is_right(product)) << "round " << round;
    }
  });
}

TEST(Panels, OnePackedCopyServesAnyNumberOfRows) {
  Random random = seeded(3);
  for (const tenon_dtype dtype : {TENON_FLOAT32, TENON_BFLOAT16}) {
    for (const int transposed : {0, 2}) {
      Product first = matmul(random, 2, 75, 790, transposed, dtype);
      first.options.b_is_constant = 1;
      const PreparedProduct packer(first);
      if (dtype == TENON_FLOAT32) {
        ASSERT_GT(packer.plan().packed_bytes, 0);
      }
      for (const int64_t m : {1, 8}) {
        Product product = matmul(random, m, 75, 790, transposed, dtype);
        product.operands[1] = first.operands[1];
        product.options.b_is_constant = 1;
        PreparedProduct sharer(product);
        ASSERT_EQ(sharer.plan().packed_format, packer.plan().packed_format);
        sharer.share_packed_weights(packer);
        EXPECT_TRUE(matches(sharer.run(), reference_matmul(product)));
      }
    }
  }
}

TEST(Panels, TheNumberOfThreadsChangesNoBit) {
  Random random = seeded(4);
  Product product = matmul(random, 50, 100, 500, 2);
  product.operands[0].fill_reals(random);
  product.operands[1].fill_reals(random);
  product.options.threads = 1;
  const GuardedArray alone = PreparedProduct(product).run();
  product.options.threads = 5;
  EXPECT_TRUE(matches(PreparedProduct(product).run(), alone));
}

TEST(Panels, ConvolutionsOfAnyGeometryAndStrides) {
  const auto constant = [](Random& random, tenon_dtype dtype, tenon_dtype result_dtype) {
    Product product = random_convolution<TENON_CONVOLUTION>(random, dtype, result_dtype);
    product.options.b_is_constant = 1;
    return product;
  };
  EXPECT_GT(check_accepted(200, TENON_FLOAT32, TENON_FLOAT32, constant, reference_convolution), 20);
  check_accepted(150, TENON_BFLOAT16, TENON_BFLOAT16, constant, reference_convolution);
  Random random = seeded(5);
  // Several lines of the window in a stretch, and several stretches in a line.
  for (const auto& [channels, side] : {std::pair{3, 17}, {50, 4}, {140, 3}}) {
    const Product product = image_convolution(random, 1, channels, 18, side, 3);
    expect_everywhere(product, reference_convolution(product));
  }
}

TEST(Panels, AnyEpilogueIsFusedAndKeepsNan) {
  Random random = seeded(6);
  Product planar = image_convolution(random, 2, 4, 20, 5, 3);
  planar.operands[2] = GuardedArray(TENON_FLOAT32, planar.operands[2].sizes);
  for (Product bare :
       {matmul(random, 250, 20, 6, 0), matmul(random, 9, 270, 6, 2), matmul(random, 20, 40, 12, 7),
        image_convolution(random, 2, 4, 20, 5, 3), planar}) {
    bare.operands[0].set(0, std::nan(""));
    Chain chain(bare, 1);
    const int32_t sum = chain.apply(TENON_OP_ADD, chain.biased(), chain.per_element());
    const int32_t rectified = chain.apply(TENON_OP_MAX, sum, chain.constant(0));
    const Product product = chain.store(chain.apply(TENON_OP_MUL, rectified, chain.parameter(0.5)));
    expect_everywhere(product, reference(product), 1e-6);
  }
}

// Each of the steps that stay in registers, with and without the others.
Product with_simple_epilogue(const Product& bare, int steps, double low = -1) {
  Chain chain(bare, 1);
  int32_t value = (steps & 1) != 0 ? chain.biased() : chain.product();
  if ((steps & 2) != 0) {
    const int32_t scale = chain.per_channel();
    value = chain.apply(TENON_OP_FMA, value, scale, chain.per_channel());
  }
  if ((steps & 4) != 0) value = chain.apply(TENON_OP_ADD, chain.per_element(), value);
  if ((steps & 8) != 0) value = chain.apply(TENON_OP_MAX, value, chain.parameter(low));
  if ((steps & 16) != 0) value = chain.apply(TENON_OP_MIN, value, chain.constant(6));
  return chain.store(value);
}

TEST(Panels, SimpleEpiloguesKeepNanToo) {
  Random random = seeded(9);
  Product deep = matmul(random, 7, 16, 400, 0);
  Product depthwise = image_convolution(random, 1, 48, 48, 3, 3, 48);
  Product inset = image_convolution(random, 2, 2, 80, 3, 1);  // As if inside a padded image.
  inset.operands[2] =
      GuardedArray(TENON_FLOAT32, {2, 80, 3, 3}, channels_last_strides({2, 80, 5, 5}));
  for (Product bare : {deep, depthwise, inset}) {
    bare.operands[0].set(0, std::nan(""));
    for (const int steps : {1, 2, 4, 8, 16, 14, 31}) {
      const Product product = with_simple_epilogue(bare, steps);
      expect_everywhere(product, reference(product), 1e-5);
    }
    const Product product = with_simple_epilogue(bare, 31, std::nan(""));
    expect_everywhere(product, reference(product));
  }
}

TEST(Panels, DepthwiseConvolutionsOverSeveralRunsAndChunks) {
  Random random = seeded(10);
  Product line = image_convolution(random, 1, 17, 17, 1, 3, 17);
  line.operands[0] = GuardedArray(TENON_FLOAT32, {1, 17, 1, 250}).fill_small_integers(random);
  line.operands[2] = GuardedArray(TENON_FLOAT32, {1, 17, 1, 250});
  for (const Product& bare : {line, image_convolution(random, 1, 259, 259, 3, 3, 259),
                              image_convolution(random, 2, 70, 70, 6, 5, 70)}) {
    const Product product = with_simple_epilogue(bare, 1);
    expect_everywhere(product, reference(product), 1e-6);
  }
  const auto any_geometry = [](Random& random, tenon_dtype dtype, tenon_dtype result_dtype) {
    Product product;
    while (product.options.groups < 16) {
      product = random_convolution<TENON_CONVOLUTION>(random, dtype, result_dtype);
    }
    product.options.b_is_constant = 1;
    return product;
  };
  EXPECT_GT(check_accepted(40, TENON_FLOAT32, TENON_FLOAT32, any_geometry, reference_convolution),
            10);
  for (const int64_t window : {3, 5, 7, 11}) {
    for (const int64_t stride : {1, 2, 3}) {
      Product product = image_convolution(random, 1, 48, 48, 9, window, 48);
      product.options.stride[1] = stride;
      std::vector<GuardedArray>& operands = product.operands;
      operands[2].sizes = convolved_sizes(product.options, operands[0].sizes, operands[1].sizes);
      expect_everywhere(product, reference_convolution(product));
    }
  }
}

TEST(Panels, GroupsShareThreadsInEitherWay) {
  Random random = seeded(12);
  Product planar = image_convolution(random, 2, 12, 147, 5, 3, 3);
  planar.operands[0] = GuardedArray(TENON_FLOAT32, {2, 12, 5, 5}).fill_small_integers(random);
  planar.operands[2] = GuardedArray(TENON_FLOAT32, planar.operands[2].sizes);
  // The last is wide enough for Winograd's method.
  for (Product bare : {planar, image_convolution(random, 1, 18, 432, 4, 1, 9),
                       image_convolution(random, 2, 64, 96, 6, 3, 2)}) {
    for (const int32_t threads : {1, 2, 3}) {
      bare.options.threads = threads;
      expect_everywhere(bare, reference_convolution(bare));
      const Product product = with_simple_epilogue(bare, 15, -20);
      expect_everywhere(product, reference(product), 1e-5);
    }
  }
}

// The same weights serve any number of groups, but their panels don't.
TEST(Panels, EachNumberOfGroupsHasItsOwnPackedFormat) {
  Random random = seeded(13);
  const auto format = [&](int64_t groups) {
    return PreparedProduct(image_convolution(random, 1, 4 * groups, 144, 4, 3, groups))
        .plan()
        .packed_format;
  };
  EXPECT_EQ(std::set({format(1), format(2), format(3)}).size(), 3);
}

TEST(Panels, WinogradRoundsAsLittleAndKeepsInfinitiesApartFromNan) {
  Random random = seeded(11);
  Product planar = image_convolution(random, 1, 32, 32, 8, 3);
  planar.options.padding[0] = 0;
  planar.operands[0] = GuardedArray(TENON_FLOAT32, {1, 32, 8, 8}).fill_small_integers(random);
  planar.operands[2] = GuardedArray(TENON_FLOAT32, {1, 32, 6, 8});
  // An odd side, two stretches of channels, two panels, and two blocks of squares.
  Product blocks = image_convolution(random, 3, 32, 32, 13, 3);
  blocks.options.threads = 1;
  for (const Product& bare : {planar, image_convolution(random, 1, 80, 80, 7, 3), blocks}) {
    const Product product = with_simple_epilogue(bare, 13, -20);
    expect_everywhere(product, reference(product), 1e-5);
  }

  Product product = image_convolution(random, 1, 32, 32, 6, 3);
  product.operands[0].fill_reals(random);
  product.operands[1].fill_reals(random);
  const GuardedArray shared = PreparedProduct(product).run();
  EXPECT_TRUE(matches(shared, reference_convolution(product), 1e-5));
  product.options.threads = 1;
  EXPECT_TRUE(matches(PreparedProduct(product).run(), shared));
  for (const double special : {double{INFINITY}, std::nan("")}) {
    product.operands[0].set(14, special);
    expect_everywhere(product, reference_convolution(product), 1e-5);
  }
}

// With heads that are views of [batch, tokens, heads, width] storage, and three to each group.
Product attention(Random& random, int64_t queries, int64_t keys, int64_t width,
                  tenon_dtype dtype = TENON_FLOAT32) {
  const auto heads = [&](int64_t count, int64_t length) {
    const Sizes sizes{1, count, length, width};
    return GuardedArray(dtype, sizes, strides_in_order(sizes, {0, 2, 1, 3}));
  };
  return {{heads(6, queries).fill_reals(random), heads(2, keys).fill_reals(random),
           heads(2, keys).fill_reals(random), heads(6, queries)},
          {.primitive = TENON_ATTENTION, .threads = 3, .scale = 0.7}};
}

void expect_attention(const Product& call) {
  const auto evaluator =
      call.with_problem([](const auto& problem) { return plugin::evaluator::Attention(problem); });
  expect_everywhere(
      call, call.with_launch([&](const tenon_launch& launch, auto&) { evaluator.run(launch); }),
      call.operands[0].dtype == TENON_FLOAT32 ? 2e-6 : 0x1p-7);
}

TEST(Panels, AttentionOverSeveralBlocksAndPanels) {
  Random random = seeded(7);
  for (const auto& [queries, keys, width] :
       {std::array{55, 70, 3}, {70, 21, 4}, {53, 131, 2}, {1, 1100, 16}, {3, 9, 80}}) {
    for (const tenon_dtype dtype : {TENON_FLOAT32, TENON_BFLOAT16}) {
      Product call = attention(random, queries, keys, width, dtype);
      expect_attention(call);
      call.options.variant = TENON_ATTEND_CAUSALLY;
      expect_attention(call);
    }
  }
}

TEST(Panels, AttentionKeepsNanAndGivesZerosWhereAllIsMasked) {
  Random random = seeded(8);
  Product call = attention(random, 4, 19, 5);
  GuardedArray mask(TENON_FLOAT32, {1, 6, 4, 19});
  mask.fill_reals(random);
  for (int64_t key = 0; key < 19; ++key) mask.set(key, -INFINITY);
  mask.set(19 + 18, std::nan(""));
  mask.set(2 * 19 + 3, INFINITY);
  mask.set(3 * 19 + 3, -3e38);
  call.operands.insert(call.operands.begin() + 3, mask);
  expect_attention(call);
}

}  // namespace
}  // namespace tenon::testing
