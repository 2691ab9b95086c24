// Convolutions and attention, whose graphs the real cuDNN checks and plans.
#include "../../backends/cuda/kernel_source.hpp"
#include "../../conformance/cases/convolution.hpp"
#include "on_fake_driver.hpp"

#include <cudnn_graph.h>
#include <tenon/plugin/variants.h>

namespace tenon::cuda {
namespace {

using conformance::values_of;

enum Format : uint8_t { kPlanar, kChannelsLast, kAny };

// What the kernel that copies float32 would do, by its arguments.
void copy_floats(const fake_cuda::Launch& launch) {
  const int64_t* buffers = launch.arguments + kFirstBufferWord;
  const int64_t* words = buffers + 2;
  const int64_t* offsets = words + source::kHeaderWords;
  const int64_t* axes = offsets + 2;
  for (int64_t index = 0; index < words[3]; ++index) {
    int64_t from = offsets[0], to = offsets[1], rest = index;
    for (int64_t axis = words[0]; axis-- > 0; rest /= axes[3 * axis]) {
      from += rest % axes[3 * axis] * axes[3 * axis + 1];
      to += rest % axes[3 * axis] * axes[3 * axis + 2];
    }
    std::bit_cast<float*>(buffers[1])[to] = std::bit_cast<float*>(buffers[0])[from];
  }
}

class CudaDnn : public Cuda {
 protected:
  // Products of -1, 0 and 1 sum exactly here.
  void check_convolution(tenon_dtype dtype, const Sizes& images, const Sizes& filters,
                         tenon_problem options, Format format) {
    SCOPED_TRACE(::testing::Message() << "dtype " << +dtype << ", rank " << images.size());
    const auto blank = [&](const Sizes& sizes) {
      if (format == kAny) {
        const bool is_usual = testing::between(random, 0, 1) == 0;
        return GuardedArray(dtype, sizes,
                            is_usual ? conformance::channels_last_strides(sizes)
                                     : conformance::random_strides(random, sizes, false));
      }
      return GuardedArray(
          dtype, sizes,
          format == kChannelsLast ? conformance::channels_last_strides(sizes) : Sizes());
    };
    const auto filled = [&](const Sizes& sizes) {
      return blank(sizes).fill(
          [&] { return static_cast<double>(testing::between(random, -1, 1)); });
    };
    const auto check = [&](int32_t primitive, const Sizes& a, const Sizes& b, const Sizes& sizes) {
      options.primitive = primitive;
      const Product product{{filled(a), filled(b), blank(sizes)}, options};
      testing::logged.clear();
      const auto [status, result] = run(product, primitive == TENON_CONVOLUTION);
      ASSERT_EQ(status, TENON_OK) << primitive << ": " << last_error
                                  << ::testing::PrintToString(testing::logged);
      EXPECT_TRUE(matches(result, conformance::convolve(primitive, options, product.operands[0],
                                                        product.operands[1], product.operands[2])));
    };
    const Sizes outputs = conformance::convolved_sizes(options, images, filters);
    check(TENON_CONVOLUTION, images, filters, outputs);
    check(TENON_CONVOLUTION_INPUT_GRADIENT, outputs, filters, images);
    check(TENON_CONVOLUTION_WEIGHT_GRADIENT, images, outputs, filters);
  }

  // The heads are interleaved, as a projection leaves them.
  Product attention(int32_t variant, tenon_dtype dtype, int64_t width = 8) {
    const auto array = [&](int64_t heads, int64_t length, const Sizes& order) {
      const Sizes sizes{1, heads, length, width};
      return GuardedArray(dtype, sizes, conformance::strides_in_order(sizes, order));
    };
    return {{array(4, 250, {0, 2, 1, 3}).fill_reals(random),
             array(2, 270, {0, 1, 2, 3}).fill_reals(random),
             array(2, 270, {0, 2, 1, 3}).fill_reals(random), array(4, 250, {0, 2, 1, 3})},
            {.primitive = TENON_ATTENTION, .variant = variant, .scale = 2.5}};
  }

  conformance::Random random = testing::seeded(3);
};

GuardedArray attend(const Product& product) {
  const std::vector<double> q = values_of(product.operands[0]), k = values_of(product.operands[1]),
                            v = values_of(product.operands[2]);
  GuardedArray result = product.operands[3];
  const int64_t queries = result.sizes[2], keys = product.operands[1].sizes[2];
  const int64_t width = result.sizes[3];
  for (int64_t row = 0; row < result.sizes[1] * queries; ++row) {
    const int64_t seen =
        product.options.variant == TENON_ATTEND_CAUSALLY ? row % queries + 1 : keys;
    std::vector<double> sums(width);
    double total = 0;
    for (int64_t key = 0; key < seen; ++key) {
      const int64_t at = (row / queries / 2 * keys + key) * width;
      const double weight = std::exp(
          product.options.scale * std::inner_product(&k[at], &k[at] + width, &q[row * width], 0.0));
      total += weight;
      for (int64_t i = 0; i < width; ++i) sums[i] += weight * v[at + i];
    }
    for (int64_t i = 0; i < width; ++i) result.set(row * width + i, sums[i] / total);
  }
  return result;
}

TEST_F(CudaDnn, ConvolutionsAndTheirGradients) {
  const tenon_problem plain{
      .groups = 1, .stride = {1, 1, 1}, .padding = {1, 0, 1}, .dilation = {1, 1, 1}};
  const tenon_problem spread{
      .groups = 2, .stride = {2, 3, 1}, .padding = {2, 1, 0}, .dilation = {2, 1, 1}};
  check_convolution(TENON_FLOAT32, {2, 4, 8, 7}, {6, 2, 3, 2}, spread, kPlanar);
  check_convolution(TENON_FLOAT32, {2, 3, 5, 5}, {4, 3, 3, 3}, plain, kChannelsLast);
  check_convolution(TENON_FLOAT64, {1, 4, 9}, {2, 2, 3}, spread, kPlanar);
  check_convolution(TENON_BFLOAT16, {1, 8, 4, 4}, {8, 8, 3, 3}, plain, kChannelsLast);
  check_convolution(TENON_FLOAT16, {1, 2, 3, 4, 3}, {3, 2, 2, 2, 2}, plain, kPlanar);
}

// A recording makes the images channels-last, and leaves the weights as they are.
TEST_F(CudaDnn, ConvolutionsOfMixedLayouts) {
  state().on_launch = copy_floats;
  tenon_problem options{.groups = 1, .stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 1}};
  for (int round = 0; round < 12; ++round) {
    options.b_is_constant = round % 2;
    check_convolution(TENON_FLOAT32, {2, 3, 5, 4}, {4, 3, 3, 2}, options, kAny);
    check_convolution(TENON_FLOAT32, {1, 3, 5}, {2, 3, 2}, options, kAny);
  }
}

// A layer of a ResNet. In float32, tensor cores would mean TF32.
TEST_F(CudaDnn, OnlyHalfTypesGetTensorCores) {
  const Sizes images{32, 64, 56, 56}, filters{64, 64, 3, 3};
  const Sizes image_strides = conformance::channels_last_strides(images);
  const Sizes filter_strides = conformance::channels_last_strides(filters);
  for (const tenon_dtype dtype : {TENON_FLOAT32, TENON_BFLOAT16}) {
    const tenon_layout x{dtype, 4, images.data(), image_strides.data()};
    const tenon_layout w{dtype, 4, filters.data(), filter_strides.data()};
    const tenon_layout layouts[][3] = {{x, w, x}, {x, w, x}, {x, x, w}};
    for (int32_t direction = 0; direction < 3; ++direction) {
      ASSERT_EQ(run({.primitive = TENON_CONVOLUTION + direction,
                     .layout_count = 3,
                     .layouts = layouts[direction],
                     .groups = 1,
                     .stride = {1, 1},
                     .padding = {1, 1},
                     .dilation = {1, 1}}),
                TENON_OK);
      EXPECT_EQ(state().dnn_notes & ~(1U << CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP),
                dtype == TENON_FLOAT32 ? 0 : 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE)
          << direction;
    }
  }
}

TEST_F(CudaDnn, Attention) {
  for (const Product& product : {attention(TENON_ATTEND_TO_ALL, TENON_FLOAT16),
                                 attention(TENON_ATTEND_CAUSALLY, TENON_BFLOAT16)}) {
    testing::logged.clear();
    const auto [status, result] = run(product);
    ASSERT_EQ(status, TENON_OK) << last_error << ::testing::PrintToString(testing::logged);
    EXPECT_TRUE(matches(result, attend(product)));
  }
}

TEST_F(CudaDnn, AttentionThatIsInDoubtIsDeclined) {
  std::vector products(4, attention(TENON_ATTEND_TO_ALL, TENON_FLOAT16));
  products[0].options.variant = TENON_ATTEND_CAUSALLY + 1;
  products[1].options.scale = -1;
  products[2].operands.insert(products[2].operands.begin() + 3,
                              GuardedArray(TENON_FLOAT16, {1, 4, 250, 270}, {0, 0, 0, 1}));
  products[3].operands[1] = GuardedArray(TENON_FLOAT16, {1, 2, 270, 8}, {0, 4000, 12, 1});
  products.push_back(attention(TENON_ATTEND_TO_ALL, TENON_FLOAT32));
  products.push_back(attention(TENON_ATTEND_TO_ALL, TENON_FLOAT16, 4));
  for (const Product& product : products) EXPECT_EQ(run(product).first, TENON_DECLINED);
}

}  // namespace
}  // namespace tenon::cuda
