// A formula in the form that drivers rewrite and engines run.
#pragma once

#include <tenon/plugin/primitive.h>

#include <span>
#include <tenon/plugin/program.hpp>
#include <vector>

namespace tenon::cpu {

using Value = int32_t;
using Stage = plugin::Program::Stage;

// A store that names its operand, so that one operand can be both read and written.
struct Write {
  int32_t operand;
  Value value;
  Value offset = TENON_NO_VALUE;
  Value mask = TENON_NO_VALUE;
  uint8_t rule = TENON_SCATTER_SET;
  bool per_row = false;
};

// Instructions that no write, stage or check needs are never run, so rewrites may leave them in.
struct Recipe {
  int32_t primitive = TENON_MAP;
  std::vector<tenon_instruction> code;
  std::vector<tenon_dtype> dtypes;
  std::vector<Write> writes;
  std::vector<Stage> stages;
  std::vector<plugin::Program::Check> checks;

  static Recipe from(const tenon_problem& problem);

  int32_t add_operand(tenon_dtype dtype);
  Value add(uint16_t op, tenon_dtype type, Value a, Value b = TENON_NO_VALUE);
  // An instruction with no inputs.
  Value add_source(uint16_t op, tenon_dtype type, int64_t imm);
  Value add_load(int32_t operand);
  // Appends `other`, with each of its `placeholder` instructions replaced by `replacements[imm]`.
  // Returns the new number of each of its values.
  std::vector<Value> splice(std::span<const tenon_instruction> other, uint16_t placeholder,
                            std::span<const Value> replacements);
  // Appends the combination of two tuples, and returns it.
  std::vector<Value> add_combination(const Stage& stage, std::span<const Value> earlier,
                                     std::span<const Value> later);
  void remove_checks();

  bool uses(uint16_t op, int32_t operand) const;
  // The work for one element, very roughly, in simple instructions.
  int64_t cost() const;
  // The time for one contiguous element, in units of what moving a byte through the cache takes.
  int64_t work() const;
};

// The rough cost of one instruction on contiguous data, where an addition is 1.
int instruction_cost(uint16_t op);

}  // namespace tenon::cpu
