// Launch geometry, kernel arguments, and the shapes that cuDNN is given.
#include <gtest/gtest.h>

#include "../../backends/cuda/convolution_shape.hpp"
#include "../../backends/cuda/kernel_source.hpp"
#include "../plugin_api/program_builder.hpp"

namespace tenon::cuda {
namespace {

using Sizes = std::vector<int64_t>;

std::unique_ptr<source::Generator> generator_for(int32_t primitive,
                                                 const plugin::Program& program) {
  const plugin::FormulaView formula(program);
  return make_generator({.primitive = primitive, .formula = formula.get()}, tuning_for(132, 2048));
}

TEST(Grid, CoversItsBlocksWithinTheLimits) {
  for (const int64_t blocks : Sizes{1, INT32_MAX, int64_t{INT32_MAX} + 1, int64_t{1} << 46}) {
    const Grid grid = grid_for(blocks);
    EXPECT_LE(grid.width, INT32_MAX);
    EXPECT_LE(grid.height, UINT16_MAX);
    EXPECT_GE(int64_t{grid.width} * grid.height, blocks);
    EXPECT_LT(int64_t{grid.width} * grid.height, blocks + grid.height);
  }
  EXPECT_THROW(grid_for(int64_t{1} << 47), plugin::Failure);
}

TEST(Geometry, EveryRowIsCoveredAndHasScratch) {
  conformance::Builder code;
  code.output(TENON_FLOAT32, code.stage(TENON_OP_ADD, code.load(TENON_FLOAT32), 0)).per_row = 1;
  const auto generator = generator_for(TENON_REDUCE, code);
  float memory = 0;
  for (const int64_t rows : Sizes{1, 3, 1000, 5'000'000'000}) {
    for (const int64_t length : Sizes{0, 1, 257, 100'003, 1'000'000'007}) {
      for (const Sizes& strides : {Sizes{length, 1}, Sizes{1, rows}}) {
        if (rows > 1000 && length > 257) continue;
        plugin::testing::Launch launch{{rows, length}, {{&memory, strides}, {&memory, {1, 0}}}, 1};
        const source::Schedule schedule = generator->schedule(launch.plain());
        const source::Geometry& geometry = schedule.geometry;
        const Grid grid = grid_for(geometry.groups(generator->group_size()));
        const int64_t threads = int64_t{grid.width} * grid.height * generator->group_size();
        EXPECT_EQ(generator->group_size() % geometry.lanes, 0);
        EXPECT_GE(threads / geometry.lanes, rows * geometry.parts);
        EXPECT_GE(geometry.parts * geometry.segment, length);
        EXPECT_GE(schedule.scratch_bytes, geometry.parts > 1 ? 4 * rows * geometry.parts : 0);
      }
    }
  }
}

TEST(Geometry, BlocksShrinkUntilTheirStatesFitSharedMemory) {
  conformance::Builder code;
  const int32_t value = code.load(TENON_FLOAT64);
  for (int stage = 0; stage < 24; ++stage) code.stage(TENON_OP_ADD, value, 0);
  EXPECT_EQ(generator_for(TENON_REDUCE, code)->group_size(), 256);
  code.stage(TENON_OP_ADD, value, 0);
  EXPECT_EQ(generator_for(TENON_REDUCE, code)->group_size(), 128);
}

TEST(Arguments, FillTheKernelsArray) {
  conformance::Builder code;
  const int32_t scalar = code.source(TENON_OP_PARAM, TENON_INT64, code.parameter_count++);
  code.output(TENON_INT64, code.emit(TENON_OP_ADD, TENON_INT64, scalar, code.load(TENON_INT64)));
  const auto generator = generator_for(TENON_MAP, code);
  int64_t memory[2] = {};
  for (const size_t rank : {size_t{1}, kUsualRank, kUsualRank + 3}) {
    const Sizes strides(rank, 1);
    plugin::testing::Launch launch{
        Sizes(rank, 1), {{memory, strides}, {memory + 1, strides}}, 0, {7}};
    const source::Schedule schedule = generator->schedule(launch.plain());
    Sizes arguments(argument_count(code, rank));
    ASSERT_EQ(schedule.words.size(), source::word_count(code, rank));
    ASSERT_EQ(arguments.size(), kFirstBufferWord + 2 + schedule.words.size());
    write_arguments(arguments, code, launch.plain(), schedule);
    EXPECT_EQ(arguments[kFirstBufferWord + 1], reinterpret_cast<int64_t>(memory + 1));
    EXPECT_TRUE(
        std::equal(schedule.words.begin(), schedule.words.end(), &arguments[kFirstBufferWord + 2]));
  }
}

// All three operands have these sizes, and the last two the same strides.
std::optional<DenseConvolution> dense(const Sizes& sizes, const Sizes& first, const Sizes& others,
                                      int64_t padding = 6) {
  const auto layout = [&](const Sizes& strides) {
    return tenon_layout{TENON_FLOAT32, static_cast<uint32_t>(sizes.size()), sizes.data(),
                        strides.data()};
  };
  const tenon_layout layouts[] = {layout(first), layout(others), layout(others)};
  return as_dense_convolution({.primitive = TENON_CONVOLUTION,
                               .layout_count = 3,
                               .layouts = layouts,
                               .groups = 1,
                               .stride = {2, 1},
                               .padding = {padding, 2},
                               .dilation = {3, 1}});
}

TEST(ConvolutionShape, ChoosesTheFormatThatLeavesLeastToCopy) {
  const Sizes planar{60, 20, 5, 1};
  const Sizes interleaved{60, 1, 15, 3};
  EXPECT_EQ(dense({2, 3, 4, 5}, planar, planar).value().operands[0].strides, planar);
  EXPECT_EQ(dense({2, 3, 4, 5}, interleaved, interleaved).value().operands[2].strides, interleaved);
  EXPECT_FALSE(dense({2, 3, 4, 5}, planar, planar, 5));
  const DenseConvolution mixed = dense({2, 3, 4, 5}, planar, interleaved).value();
  EXPECT_EQ(mixed.operands[0].strides, interleaved);
  EXPECT_TRUE(!mixed.operands[0].is_as_given && mixed.operands[2].is_as_given);
  EXPECT_FALSE(dense({2, 2, 4, 5}, planar, planar).value().operands[0].is_as_given);
  EXPECT_FALSE(dense({40'000'000, 3, 4, 5}, planar, planar));
}

TEST(ConvolutionShape, OneSpatialAxisBecomesTwo) {
  const DenseConvolution shape = dense({1, 3, 4}, {0, 1, 3}, {12, 1, 3}).value();
  EXPECT_EQ(shape.operands[0].sizes, (Sizes{1, 3, 4, 1}));
  EXPECT_EQ(shape.operands[0].strides, (Sizes{12, 1, 3, 3}));
  EXPECT_EQ(shape.stride, (Sizes{2, 1}));
  EXPECT_EQ(shape.padding, (Sizes{6, 0}));
  EXPECT_EQ(shape.dilation, (Sizes{3, 1}));
}

}  // namespace
}  // namespace tenon::cuda
