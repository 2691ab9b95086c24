// A tiled matmul. Each group computes one tile of the result, staging slices of a and b in shared
// memory, and each work-item keeps a block of the sums and runs the epilogue on them.
#pragma once

#include <tenon/plugin/matmul_shape.hpp>
#include <tenon/plugin/product_program.hpp>
#include <tenon/plugin/source/generator.hpp>
#include <tenon/plugin/source/statements.hpp>

namespace tenon::plugin::source {

// A group is a square of work-items, whose blocks interleave.
struct Tiling {
  int side;
  int rows, columns;  // Of a work-item's block.
  int depth;

  int tile_rows() const { return side * rows; }
  int tile_columns() const { return side * columns; }
};

// The slices take about half of the 32 KiB of shared memory that every device has.
inline Tiling choose_tiling(int group_size) {
  const int side = 1 << (std::countr_zero(static_cast<unsigned>(group_size)) / 2);
  return side == 1 ? Tiling{1, 32, 64, 16} : Tiling{side, 4, 4, 16};
}

// Copies a slice, with zeros past the matrix's edges. Neighbouring work-items read along whichever
// axis is nearer in memory.
inline constexpr std::string_view kMatmulStage = R"(
FUNCTION void stage_$name(IN_SHARED Sum* slice, GLOBAL const $M* memory, i64 across, i64 along,
                         i32 count, i32 depth) {
  if (along < across) {
    for (i32 i = LOCAL_ID / DEPTH; i < $size; i += (GROUP_SIZE + DEPTH - 1) / DEPTH) {
      for (i32 k = LOCAL_ID % DEPTH; k < DEPTH; k += GROUP_SIZE) $copy
    }
  } else {
    for (i32 k = LOCAL_ID / $size; k < DEPTH; k += (GROUP_SIZE + $size - 1) / $size) {
      for (i32 i = LOCAL_ID % $size; i < $size; i += GROUP_SIZE) $copy
    }
  }
}
)";

inline constexpr std::string_view kMatmulDefinitions = R"(
#define SIDE $side
#define ROWS $rows
#define COLUMNS $columns
#define DEPTH $depth
#define TILE_M (SIDE * ROWS)
#define TILE_N (SIDE * COLUMNS)
typedef $T Sum;
FUNCTION Sum add(Sum a, Sum b) { return $add; }
FUNCTION Sum multiply(Sum a, Sum b) { return $multiply; }
FUNCTION Sum multiply_add(Sum a, Sum b, Sum c) { return $fused; }
)";

// The last three axes are k, m and n. A row is one product, and its parts are the tiles.
inline constexpr std::string_view kMatmulBody = R"(
SHARED Sum a[DEPTH * TILE_M];
SHARED Sum b[DEPTH * TILE_N];
const i32 k_axis = rank - 3, m_axis = rank - 2;
const i64 tiles_across = (width + TILE_N - 1) / TILE_N;
const i64 top = is_live ? part / tiles_across * TILE_M : 0;
const i64 left = is_live ? part % tiles_across * TILE_N : 0;
const i32 tile_rows = is_live ? least(SIZE(m_axis) - top, TILE_M) : 0;
const i32 tile_columns = is_live ? least(width - left, TILE_N) : 0;
const i32 y = LOCAL_ID / SIDE, x = LOCAL_ID % SIDE;
const Place corner = moved(origin, axes, m_axis, m_axis + 1, top);

Sum sums[ROWS][COLUMNS];
for (i32 i = 0; i < ROWS; ++i) for (i32 j = 0; j < COLUMNS; ++j) sums[i][j] = 0;
i64 done = 0;
do {
  const i32 depth = least(SIZE(k_axis) - done, DEPTH);
  stage_a(a, m0 + corner.at[0] + done * STRIDE(k_axis, 0), STRIDE(m_axis, 0), STRIDE(k_axis, 0),
          tile_rows, depth);
  stage_b(b, m1 + corner.at[1] + done * STRIDE(k_axis, 1) + left * step.at[1], step.at[1],
          STRIDE(k_axis, 1), tile_columns, depth);
  BARRIER;
  for (i32 i = 0; i < ROWS; ++i) {
    if (y + i * SIDE >= tile_rows) continue;
    // Summing each slice apart keeps the rounding error of long rows down.
    Sum slice[COLUMNS];
#pragma unroll
    for (i32 j = 0; j < COLUMNS; ++j) slice[j] = 0;
    for (i32 k = 0; k < DEPTH; ++k) {
      const Sum factor = a[k * TILE_M + y + i * SIDE];
#pragma unroll
      for (i32 j = 0; j < COLUMNS; ++j) {
        slice[j] = multiply_add(factor, b[k * TILE_N + x + j * SIDE], slice[j]);
      }
    }
#pragma unroll
    for (i32 j = 0; j < COLUMNS; ++j) sums[i][j] = add(sums[i][j], slice[j]);
  }
  BARRIER;
  done += DEPTH;
} while (done < SIZE(k_axis));

for (i32 i = 0; i < ROWS && y + i * SIDE < tile_rows; ++i) {
  const Place line = moved(corner, axes, m_axis, m_axis + 1, y + i * SIDE);
  for (i32 j = 0; j < COLUMNS && x + j * SIDE < tile_columns; ++j) {
    const i64 column = left + x + j * SIDE;
    const Sum given0 = sums[i][j];
$epilogue  }
}
)";

class MatmulGenerator final : public Generator {
 public:
  MatmulGenerator(const tenon_problem& problem, const Dialect& dialect, const Tuning& tuning)
      : Generator(product_program(problem), dialect),
        tiling_(choose_tiling(tuning.group_size)),
        strides_(problem.layout_count) {
    const MatmulShape shape(problem);
    std::vector<MatmulAxis> axes = shape.batch;
    axes.insert(axes.end(), {shape.k, shape.m, shape.n});
    for (const MatmulAxis& axis : axes) {
      sizes_.push_back(axis.size);
      for (size_t operand = 0; operand < strides_.size(); ++operand) {
        strides_[operand].push_back(axis.strides[operand]);
      }
    }
    tiles_ = divide_up(shape.m.size, tiling_.tile_rows()) *
             divide_up(shape.n.size, tiling_.tile_columns());
  }

  int group_size() const override { return tiling_.side * tiling_.side; }

  Schedule schedule(const tenon_launch& launch) const override {
    std::vector<tenon_operand> operands(launch.operands, launch.operands + strides_.size());
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      operands[operand].strides = strides_[operand].data();
    }
    const tenon_launch shaped{.size = sizeof(tenon_launch),
                              .rank = static_cast<uint32_t>(sizes_.size()),
                              .sizes = sizes_.data(),
                              .operands = operands.data(),
                              .parameters = launch.parameters};
    Geometry geometry(shaped, 3);
    geometry.parts = tiles_;
    geometry.segment = 0;
    geometry.lanes = group_size();
    return single_pass(shaped, geometry);
  }

 private:
  std::string kernel(const Variant& /*variant*/) const override {
    const tenon_dtype dtype = program().operand_dtypes[0];
    const tenon_dtype type = value_type(dtype);
    const auto stage = [&](std::string_view name, std::string_view size) {
      const std::string copy =
          fill("slice[k * $size + i] = i < count && k < depth ? $load : 0;",
               {{"size", size}, {"load", from_bits(dtype, "memory[i * across + k * along]")}});
      return fill(kMatmulStage,
                  {{"name", name}, {"M", memory_type(dtype)}, {"size", size}, {"copy", copy}});
    };
    const std::string definitions =
        fill(kMatmulDefinitions,
             {{"side", tiling_.side},
              {"rows", tiling_.rows},
              {"columns", tiling_.columns},
              {"depth", tiling_.depth},
              {"T", type_name(type)},
              {"add", operation(TENON_OP_ADD, type, "a", "b")},
              {"multiply", operation(TENON_OP_MUL, type, "a", "b")},
              {"fused", is_float(type) ? "fma(a, b, c)" : "add(multiply(a, b), c)"}});
    return frame(program(), definitions + stage("a", "TILE_M") + stage("b", "TILE_N"),
                 fill(kMatmulBody, {{"epilogue", writes(program())}}));
  }

  Tiling tiling_;
  std::vector<int64_t> sizes_;
  std::vector<std::vector<int64_t>> strides_;  // For each operand.
  int64_t tiles_ = 0;
};

}  // namespace tenon::plugin::source
