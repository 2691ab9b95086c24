#include "launch_text.h"

#include <fmt/ranges.h>
#include <tenon/providers.h>

#include "cases/convolution.hpp"
#include "launch_check.h"

namespace tenon::conformance {
namespace {

namespace evaluator = plugin::evaluator;

constexpr int64_t kValuesShown = 12;

constexpr std::array kBasicNames{
    "const", "param",   "load",  "gather", "position", "argument", "state", "add", "sub",
    "mul",   "div",     "rem",   "neg",    "abs",      "min",      "max",   "fma", "sqrt",
    "floor", "ceil",    "trunc", "round",  "eq",       "ne",       "lt",    "le",  "select",
    "cast",  "bitcast", "and",   "or",     "xor",      "not",      "shl",   "shr", "shru",
    "loop",  "carry",   "next",  "end",    "check"};
constexpr std::array kLoweredNames{
    "narrow", "exp",  "expm1", "log",  "log1p",  "pow",     "fmod", "sin",       "cos",   "tan",
    "atan2",  "tanh", "erf",   "erfc", "lgamma", "sigmoid", "gelu", "gelu_tanh", "philox"};
static_assert(kBasicNames.size() == TENON_OP_CHECK + 1);
static_assert(kLoweredNames.size() == TENON_OP_END_OF_LOWERED - TENON_OP_FIRST_LOWERED);

std::string value_text(const Array& array, int64_t byte) {
  const std::byte* element = &array.bytes.at(byte);
  if (array.dtype == TENON_FLOAT64) return fmt::to_string(real_at(element, array.dtype));
  if (plugin::is_float(array.dtype))
    return fmt::to_string(static_cast<float>(real_at(element, array.dtype)));
  if (array.dtype == TENON_BOOL) return fmt::to_string(static_cast<int>(*element));
  return fmt::to_string(evaluator::load(element, array.dtype).as<int64_t>());
}

int64_t byte_at(const Array& array, const Sizes& at) {
  const int64_t place = std::inner_product(at.begin(), at.end(), array.strides.begin(), int64_t{0});
  return array.offset + place * plugin::dtype_size(array.dtype);
}

// Empty if no element is there.
Sizes coordinates_of(const Array& array, int64_t byte) {
  Sizes sizes = array.sizes;
  std::ranges::replace(sizes, 0, 1);  // An empty row still has its per-row outputs.
  for (int64_t index = 0, count = element_count(sizes); index < count; ++index) {
    if (Sizes at = coordinates(index, sizes); byte_at(array, at) == byte) return at;
  }
  return {};
}

// One element, or the start of the line through it along `axis`.
std::string values_text(const Array& array, Sizes at, std::optional<size_t> axis) {
  at.resize(array.sizes.size());
  for (size_t i = 0; i < at.size(); ++i) at[i] = at[i] < array.sizes[i] ? at[i] : 0;
  if (!axis) return fmt::format("at {} is {}", at, value_text(array, byte_at(array, at)));
  const int64_t length = array.sizes[*axis];
  std::vector<std::string> values;
  for (at[*axis] = 0; at[*axis] < std::min(length, kValuesShown); ++at[*axis]) {
    values.push_back(value_text(array, byte_at(array, at)));
  }
  if (length > kValuesShown) values.emplace_back("...");
  at[*axis] = 0;
  return fmt::format("from {} along axis {} is [{}]", at, *axis, fmt::join(values, ", "));
}

std::string operand_text(const Case& test, size_t operand, const Sizes& at) {
  const Array& array = test.arrays[operand];
  if (array.bytes.empty())
    return fmt::format("a position from {}, strides {}", array.offset, array.strides);
  std::optional<size_t> axis;
  const bool is_product = test.primitive >= TENON_MATMUL;
  if (is_product ? operand < 2 : test.primitive != TENON_MAP) {
    axis = array.sizes.size() - (test.primitive == TENON_MATMUL && operand == 1 ? 2 : 1);
  }
  return fmt::format("{}{}, strides {}, offset {} bytes; before the launch, {}",
                     name_of(array.dtype), array.sizes, array.strides, array.offset,
                     values_text(array, at, axis));
}

std::string scalar_text(int64_t bits, tenon_dtype type) {
  return plugin::is_float(type) ? fmt::to_string(plugin::real_from_bits(bits))
                                : fmt::to_string(bits);
}

void list_program(std::string& text, const Program& program, const Sizes& parameters,
                  const std::string& indent) {
  for (size_t value = 0; value < program.code.size(); ++value) {
    const tenon_instruction& instruction = program.code[value];
    const uint16_t op = instruction.op;
    text += fmt::format("\n{}%{} = {}", indent, value, instruction_name(op));
    if (instruction.type != TENON_NO_DTYPE) text += " " + name_of(instruction.type);
    for (const int32_t input : {instruction.a, instruction.b, instruction.c}) {
      if (input != kNone) text += fmt::format(" %{}", input);
    }
    if (op == TENON_OP_CONST) text += " " + scalar_text(instruction.imm, instruction.type);
    if (op >= TENON_OP_PARAM && op <= TENON_OP_STATE) text += fmt::format(" #{}", instruction.imm);
    if (op == TENON_OP_PARAM)
      text += ", which is " + scalar_text(parameters.at(instruction.imm), instruction.type);
    if (op == TENON_OP_NARROW) text += " to " + name_of(static_cast<tenon_dtype>(instruction.imm));
  }
  for (const Program::Stage& stage : program.stages) {
    text += fmt::format("\n{}a stage combines %{} with:", indent, fmt::join(stage.values, " %"));
    list_program(text, stage.combine, {}, indent + "  ");
  }
  for (const tenon_store& store : program.stores) {
    constexpr std::array kRules{"set", "add", "mul", "min", "max"};
    text +=
        fmt::format("\n{}store %{}{}", indent, store.value, store.per_row != 0 ? " per row" : "");
    if (store.offset != kNone)
      text += fmt::format(" by {} at %{} if %{}", kRules.at(store.rule), store.offset, store.mask);
  }
}

}  // namespace

const char* instruction_name(uint16_t op) {
  return op < TENON_OP_FIRST_LOWERED ? kBasicNames.at(op)
                                     : kLoweredNames.at(op - TENON_OP_FIRST_LOWERED);
}

double real_at(const std::byte* element, tenon_dtype dtype) {
  return evaluator::cast(evaluator::load(element, dtype), plugin::value_type(dtype), TENON_FLOAT64)
      .as<double>();
}

std::string describe_launch(const Case& test, const Sizes& at) {
  const tenon_problem& options = test.options;
  std::string text = fmt::format("a {}, with at most {} host threads",
                                 primitive_name(test.primitive), options.threads);
  if (test.row_rank != 0) text += fmt::format(", row_rank {}", test.row_rank);
  if (test.primitive == TENON_SORT) {
    text += fmt::format(", {}, keeping {}", options.descending != 0 ? "descending" : "ascending",
                        test.parameters[0]);
  }
  if (options.b_is_constant != 0) text += ", b constant";
  if (test.primitive >= TENON_CONVOLUTION && test.primitive < TENON_ATTENTION) {
    const size_t axes = test.arrays[0].sizes.size() - 2;
    text += fmt::format(", groups {}, stride {}, padding {}, dilation {}", options.groups,
                        std::span(options.stride, axes), std::span(options.padding, axes),
                        std::span(options.dilation, axes));
  }
  for (size_t operand = 0; operand < test.arrays.size(); ++operand) {
    text += fmt::format("\noperand {}: {}", operand, operand_text(test, operand, at));
  }
  if (!test.program.code.empty()) text += "\nformula, before lowering:";
  list_program(text, test.program, test.parameters, "  ");
  return text;
}

std::string describe_difference(const Case& test, size_t operand, int64_t byte, const Array& actual,
                                const Array& expected) {
  const Sizes at = coordinates_of(expected, byte);
  const int64_t distance = (byte - expected.offset) / plugin::dtype_size(expected.dtype);
  std::string place = at.empty() ? fmt::format("outside its elements, {} from the first", distance)
                                 : fmt::format("at {}", at);
  if (test.primitive == TENON_SCATTER) place = fmt::format("{} elements from its first", distance);
  return fmt::format("operand {} {}: expected {}, actual {}\n{}", operand, place,
                     value_text(expected, byte), value_text(actual, byte),
                     describe_launch(test, at));
}

}  // namespace tenon::conformance
