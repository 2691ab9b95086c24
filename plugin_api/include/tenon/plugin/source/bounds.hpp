// Proves that a launch's indices, and the offsets that its formula computes, fit in 32 bits.
#pragma once

#include <tenon/plugin/primitive.h>
#include <tenon/plugin/program.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace tenon::plugin::source {

// The sum of two numbers below this still fits an i32.
inline constexpr double kNarrowLimit = 0x1p30;

// How far an operand goes from its first element or, for a POSITION, from 0.
inline double reach_of(const Program& program, const tenon_launch& launch, size_t number) {
  const tenon_operand& operand = launch.operands[number];
  const bool is_position = program.operand_dtypes[number] == TENON_NO_DTYPE;
  double reach = is_position ? std::abs(static_cast<double>(operand.offset)) : 0;
  for (uint32_t axis = 0; axis < launch.rank; ++axis) {
    reach += static_cast<double>(launch.sizes[axis] - 1) *
             std::abs(static_cast<double>(operand.strides[axis]));
  }
  return reach;
}

// A formula's indices are the INT64 values that it computes from positions and scalars alone.
class IndexBounds {
 public:
  explicit IndexBounds(const Program& program) : is_index_(program.code.size()) {
    const auto finds_places = [](const tenon_instruction& instruction) {
      return instruction.op == TENON_OP_POSITION || instruction.op == TENON_OP_GATHER;
    };
    if (program.code.size() > kLongest || std::ranges::none_of(program.code, finds_places)) return;
    for (int32_t value = 0; value < std::ssize(program.code); ++value) {
      if (!makes_index(program.code[value])) continue;
      is_index_[value] = true;
      indices_.push_back(value);
    }
  }

  bool is_index(int32_t value) const { return value == TENON_NO_VALUE || is_index_[value]; }

  // Whether there are indices, and the magnitude of each is below the limit at every element.
  bool fit(const Program& program, const tenon_launch& launch) const {
    std::array<double, kLongest> bounds;
    for (const int32_t value : indices_) {
      const auto& [op, type, reserved, a, b, c, imm] = program.code[value];
      double& bound = bounds[value];
      switch (op) {
        case TENON_OP_CONST: bound = std::abs(static_cast<double>(imm)); break;
        case TENON_OP_PARAM: bound = std::abs(static_cast<double>(launch.parameters[imm])); break;
        case TENON_OP_POSITION: bound = reach_of(program, launch, imm); break;
        case TENON_OP_ADD:
        case TENON_OP_SUB: bound = bounds[a] + bounds[b]; break;
        case TENON_OP_MUL: bound = bounds[a] * bounds[b]; break;
        case TENON_OP_MIN:
        case TENON_OP_MAX: bound = std::max(bounds[a], bounds[b]); break;
        case TENON_OP_SELECT: bound = std::max(bounds[b], bounds[c]); break;
        default: bound = bounds[a];
      }
      if (bound >= kNarrowLimit) return false;
    }
    return !indices_.empty();
  }

 private:
  static constexpr size_t kLongest = 1024;

  bool makes_index(const tenon_instruction& instruction) const {
    if (instruction.type != TENON_INT64) return false;
    switch (instruction.op) {
      case TENON_OP_CONST: return std::abs(static_cast<double>(instruction.imm)) < kNarrowLimit;
      case TENON_OP_PARAM:
      case TENON_OP_POSITION: return true;
      case TENON_OP_SELECT: return is_index(instruction.b) && is_index(instruction.c);
      case TENON_OP_LOOP:
      case TENON_OP_NEG:
      case TENON_OP_ABS: return is_index(instruction.a);
      case TENON_OP_ADD:
      case TENON_OP_SUB:
      case TENON_OP_MUL:
      case TENON_OP_DIV:
      case TENON_OP_REM:
      case TENON_OP_MIN:
      case TENON_OP_MAX: return is_index(instruction.a) && is_index(instruction.b);
      default: return false;
    }
  }

  std::vector<bool> is_index_;
  std::vector<int32_t> indices_;
};

// For n below 2^31, n / divisor is (n * low half / 2^32 + n) >> high half.
constexpr int64_t divisor_word(int64_t divisor) {
  const auto by = static_cast<uint64_t>(divisor);
  const uint64_t shift = std::bit_width(by - 1);
  return static_cast<int64_t>(shift << 32 | ((((uint64_t{1} << shift) - by) << 32) / by + 1));
}

}  // namespace tenon::plugin::source
