// What all kernels share: their arguments, and how a work-item finds its elements. Shapes, strides,
// offsets and scalars travel in an array of words, so a new one compiles nothing.
//
// A kernel is named `run`, and takes:
//   words    from `launch_words`
//   failure  an i32 that, while it is 0, a failed check sets to `first_check` plus its own number
//   scratch  memory that lasts from one pass to the next
//   pass     an i32
//   a buffer for each operand that has memory
#pragma once

#include <tenon/plugin/source/expressions.hpp>
#include <tenon/plugin/source/geometry.hpp>

namespace tenon::plugin::source {

inline constexpr size_t kHeaderWords = 9;

// The length of `launch_words`, for a launch with this many axes.
inline size_t word_count(const Program& program, size_t rank) {
  const size_t operands = program.operand_dtypes.size();
  return kHeaderWords + operands +
         std::ranges::count(program.code, TENON_OP_PARAM, &tenon_instruction::op) +
         rank * (1 + operands);
}

// The header, each operand's offset, each PARAM's value, then each axis's size and strides.
inline std::vector<int64_t> launch_words(const Program& program,
                                         std::span<const tenon_instruction> parameters,
                                         const tenon_launch& launch, const Geometry& geometry,
                                         int32_t first_check) {
  const std::span operands(launch.operands, program.operand_dtypes.size());
  std::vector<int64_t> words;
  words.reserve(kHeaderWords + parameters.size() + (1 + launch.rank) * (2 + operands.size()));
  words.assign({launch.rank, geometry.row_axis, geometry.rows, geometry.length, geometry.parts,
                geometry.segment, geometry.lanes, geometry.lane_step, first_check});
  for (size_t operand = 0; operand < operands.size(); ++operand) {
    const tenon_dtype dtype = program.operand_dtypes[operand];
    words.push_back(operands[operand].offset / (dtype == TENON_NO_DTYPE ? 1 : dtype_size(dtype)));
  }
  for (const tenon_instruction& instruction : parameters) {
    words.push_back(scalar_word(launch.parameters[instruction.imm], instruction.type));
  }
  for (uint32_t axis = 0; axis < launch.rank; ++axis) {
    words.push_back(launch.sizes[axis]);
    for (const tenon_operand& operand : operands) words.push_back(operand.strides[axis]);
  }
  return words;
}

inline constexpr std::string_view kFrame = R"(
#define OPERANDS $operands
#define SIZE(axis) axes[(axis) * (OPERANDS + 1)]
#define STRIDE(axis, operand) axes[(axis) * (OPERANDS + 1) + 1 + (operand)]
#define AT(operand) (line.at[operand] + column * step.at[operand])

// Elements from the start of each operand's buffer.
typedef struct { u64 at[OPERANDS]; } Place;

// To element number `index` of the axes from `first` up to `last`.
FUNCTION Place moved(Place place, GLOBAL const i64* axes, i32 first, i32 last, u64 index) {
  for (i32 axis = last - 1; axis >= first; --axis) {
    const u64 rest = axis == first ? 0 : index / SIZE(axis);
    const u64 coordinate = index - rest * SIZE(axis);
    for (i32 n = 0; n < OPERANDS; ++n) place.at[n] += coordinate * STRIDE(axis, n);
    index = rest;
  }
  return place;
}
$definitions
KERNEL void run(GLOBAL const i64* words, GLOBAL u32* failure, GLOBAL u64* scratch, i32 pass$buffers) {
  GLOBAL const i64* const axes = words + $axes;
  const i32 rank = words[0];
  const i32 row_axis = words[1];
  const i64 rows = words[2];
  const i64 length = words[3];
  const i64 parts = words[4];
  const i64 segment = words[5];
  const i32 lanes = GROUP_SIZE == 1 ? 1 : words[6];
  const i32 lane_step = GROUP_SIZE == 1 ? 1 : words[7];
  const i64 width = SIZE(rank - 1);
$parameters
  const i32 lane = LOCAL_ID / lane_step & (lanes - 1);
  const i64 team = GROUP_ID * (GROUP_SIZE / lanes) +
                   (lane_step == 1 ? LOCAL_ID / lanes : LOCAL_ID & (lane_step - 1));
  const i64 part = rows == 1 ? team : team / rows;
  const i64 row = team - part * rows;
  // A team that is left over has an empty segment, and still meets every barrier.
  const bool is_live = part < parts;
  if (GROUP_SIZE == 1 && !is_live) return;
  const i64 begin = least(part * segment, length);
  const i64 end = least(begin + segment, length);

  Place origin, step;
  for (i32 n = 0; n < OPERANDS; ++n) {
    origin.at[n] = words[$header + n];
    step.at[n] = STRIDE(rank - 1, n);
  }
  origin = moved(origin, axes, 0, row_axis, row);
  u32 failed = 0;
$body
  if (failed && *failure == 0) compare_swap32(failure, 0u, (u32)words[8] + failed - 1);
}
)";

inline std::string buffer_arguments(const Program& program) {
  std::string buffers;
  for (size_t operand = 0; operand < program.operand_dtypes.size(); ++operand) {
    const tenon_dtype dtype = program.operand_dtypes[operand];
    if (dtype == TENON_NO_DTYPE) continue;
    buffers += fill(", GLOBAL $M* m$n", {{"M", memory_type(dtype)}, {"n", operand}});
  }
  return buffers;
}

inline std::string parameter_values(const Program& program) {
  size_t word = kHeaderWords + program.operand_dtypes.size();
  std::string parameters;
  for (size_t value = 0; value < program.code.size(); ++value) {
    const tenon_instruction& instruction = program.code[value];
    if (instruction.op != TENON_OP_PARAM) continue;
    parameters +=
        fill("  const $T p$n = $value;\n",
             {{"T", type_name(instruction.type)},
              {"n", value},
              {"value", from_word(instruction.type, fill("words[$n]", {{"n", word++}}))}});
  }
  return parameters;
}

// A general kernel, less the prelude. `body` may use all that the frame defines.
inline std::string frame(const Program& program, std::string_view definitions,
                         std::string_view body) {
  return fill(kFrame, {{"operands", program.operand_dtypes.size()},
                       {"definitions", definitions},
                       {"buffers", buffer_arguments(program)},
                       {"axes", word_count(program, 0)},
                       {"parameters", parameter_values(program)},
                       {"header", kHeaderWords},
                       {"body", body}});
}

// A lane's elements, taken in runs along the last axis so that each run divides only once.
struct Walk {
  std::string_view element;
  std::string_view longest_run = "length";  // Counting the other lanes' elements too.
  std::string_view before_run;
  std::string_view after_run;
};

inline std::string walk(const Walk& steps) {
  return fill(R"(for (i64 next = begin + lane; next < end;) {
  const i64 line_number = next < width ? 0 : next / width;
  const Place line = moved(origin, axes, row_axis, rank - 1, line_number);
  const i64 start = next - line_number * width;
  const i64 stop = least(width, start + least(end - next, $longest));
  i64 column = start;
  $before
  for (; column < stop; column += lanes) {
$element  }
  $after
  next += column - start;
}
)",
              {{"element", steps.element},
               {"longest", steps.longest_run},
               {"before", steps.before_run},
               {"after", steps.after_run}});
}

}  // namespace tenon::plugin::source
