#include "validate.h"

#include <fmt/format.h>
#include <tenon/error.h>
#include <tenon/plugin/primitive.h>

#include <algorithm>
#include <tenon/plugin/evaluator/machine.hpp>

namespace tenon {
namespace {

using plugin::is_float;
using plugin::Program;
using plugin::value_type;

using Types = std::vector<tenon_dtype>;

// Stands for a stage's combining formula where a primitive is expected.
constexpr int kCombine = -1;
constexpr tenon_dtype kNone = TENON_NO_DTYPE;

bool is_in_memory(int64_t dtype) { return dtype >= TENON_BOOL && dtype <= TENON_FLOAT64; }
bool is_value_type(tenon_dtype type) { return is_in_memory(type) && value_type(type) == type; }
bool is_integer(tenon_dtype type) { return type == TENON_INT32 || type == TENON_INT64; }
bool is_number(tenon_dtype type) { return is_integer(type) || is_float(type); }
bool is_below(int64_t index, size_t count) { return static_cast<uint64_t>(index) < count; }

// How many inputs of its result's type an instruction takes. None if it isn't of that kind, or
// isn't defined for the type.
int uniform_inputs(uint16_t op, tenon_dtype type) {
  switch (op) {
    case TENON_OP_ADD:
    case TENON_OP_SUB:
    case TENON_OP_MUL:
    case TENON_OP_DIV:
    case TENON_OP_MIN:
    case TENON_OP_MAX: return is_number(type) ? 2 : 0;
    case TENON_OP_NEG:
    case TENON_OP_ABS: return is_number(type) ? 1 : 0;
    case TENON_OP_REM:
    case TENON_OP_SHL:
    case TENON_OP_SHR:
    case TENON_OP_SHRU: return is_integer(type) ? 2 : 0;
    case TENON_OP_AND:
    case TENON_OP_OR:
    case TENON_OP_XOR: return is_float(type) ? 0 : 2;
    case TENON_OP_NOT: return is_float(type) ? 0 : 1;
    case TENON_OP_PHILOX: return type == TENON_INT64 ? 2 : 0;
    case TENON_OP_FMA: return is_float(type) ? 3 : 0;
    case TENON_OP_POW:
    case TENON_OP_FMOD:
    case TENON_OP_ATAN2: return is_float(type) ? 2 : 0;
    default:
      return is_float(type) && ((op >= TENON_OP_SQRT && op <= TENON_OP_ROUND) ||
                                (op >= TENON_OP_EXP && op <= TENON_OP_GELU_TANH))
                 ? 1
                 : 0;
  }
}

class Validator {
 public:
  // `arguments` are the types of a combining formula's.
  Validator(int primitive, const Program& program, Types arguments = {})
      : primitive_(primitive), program_(program), given_(std::move(arguments)) {}

  void run() {
    check_operands();
    if (primitive_ != kCombine) find_states();
    for (const tenon_instruction& instruction : program_.code) {
      require(fits(instruction), "instruction {} (number {}) has a wrong type, input or place",
              in_scope_.size(), instruction.op);
      in_scope_.push_back(instruction.type != kNone);
      previous_op_ = instruction.op;
    }
    require(loops_.empty(), "a loop has no end");
    for (size_t n = 0; n < program_.stores.size(); ++n) {
      require(fits(program_.stores[n], n), "store {} doesn't suit its output or the primitive", n);
    }
    size_t earlier_states = 0;
    for (const Program::Stage& stage : program_.stages) {
      check_stage(stage, earlier_states);
      earlier_states += stage.values.size();
    }
  }

 private:
  struct Loop {
    int32_t start;
    std::vector<bool> has_next;  // For each of its CARRYs, which follow it.
  };

  bool is_epilogue() const {
    return primitive_ >= TENON_MATMUL && primitive_ <= TENON_CONVOLUTION_WEIGHT_GRADIENT;
  }
  bool may_loop_or_check() const { return primitive_ != kCombine && !is_epilogue(); }

  void check_operands() const {
    const Types& dtypes = program_.operand_dtypes;
    if (primitive_ == kCombine) {
      return require(dtypes.empty() && program_.input_count == 0 && program_.parameter_count == 0 &&
                         program_.stages.empty() && 2 * program_.stores.size() == given_.size(),
                     "a combining formula has only a store for each state");
    }
    require(is_epilogue() || (primitive_ >= TENON_MAP && primitive_ <= TENON_SCATTER),
            "primitive {} takes no formula", primitive_);
    require(dtypes.size() == program_.input_count + program_.stores.size(),
            "it has {} dtypes for {} inputs and {} stores", dtypes.size(), program_.input_count,
            program_.stores.size());
    for (size_t n = 0; n < dtypes.size(); ++n) {
      require(is_in_memory(dtypes[n]) || (dtypes[n] == kNone && n < program_.input_count),
              "operand {} has a dtype that formulas don't see", n);
    }
    require(!is_epilogue() || program_.stores.size() == 1, "an epilogue has one store");
    require(primitive_ == TENON_REDUCE || program_.stages.size() == (primitive_ == TENON_SCAN),
            "primitive {} can't have {} stages", primitive_, program_.stages.size());
  }

  void find_states() {
    for (const Program::Stage& stage : program_.stages) {
      for (const int32_t value : stage.values) {
        require(is_below(value, program_.code.size()), "a stage has no value {}", value);
        given_.push_back(program_.code[value].type);
      }
    }
  }

  // kNone unless the value can be used here.
  tenon_dtype type_of(int32_t value) const {
    return is_below(value, in_scope_.size()) && in_scope_[value] ? program_.code[value].type
                                                                 : kNone;
  }
  bool is(int32_t value, tenon_dtype type) const {
    return type == kNone ? value == TENON_NO_VALUE : type_of(value) == type;
  }
  bool takes(const tenon_instruction& it, tenon_dtype a = kNone, tenon_dtype b = kNone,
             tenon_dtype c = kNone) const {
    return is(it.a, a) && is(it.b, b) && is(it.c, c);
  }
  bool reads(const tenon_instruction& it, bool memory) const {
    if (!is_below(it.imm, program_.input_count)) return false;
    const tenon_dtype dtype = program_.operand_dtypes[it.imm];
    return memory ? it.type == value_type(dtype) : dtype == kNone && it.type == TENON_INT64;
  }
  bool is_given(const tenon_instruction& it) const {
    return is_below(it.imm, given_.size()) && given_[it.imm] == it.type;
  }

  bool fits(const tenon_instruction& it) {
    const bool closes = it.op == TENON_OP_NEXT || it.op == TENON_OP_END;
    if (closes || it.op == TENON_OP_CHECK ? it.type != kNone : !is_value_type(it.type))
      return false;
    if (previous_op_ == TENON_OP_NEXT && !closes) return false;
    if (it.op >= TENON_OP_LOOP && it.op <= TENON_OP_CHECK) {
      return may_loop_or_check() && fits_control(it);
    }
    return it.op <= TENON_OP_STATE ? fits_source(it) : fits_computation(it);
  }

  bool fits_source(const tenon_instruction& it) const {
    if (it.op == TENON_OP_GATHER) {
      return !is_epilogue() && reads(it, true) && takes(it, TENON_INT64, TENON_BOOL);
    }
    if (!takes(it)) return false;
    switch (it.op) {
      case TENON_OP_PARAM: return is_below(it.imm, program_.parameter_count);
      case TENON_OP_LOAD: return reads(it, true);
      case TENON_OP_POSITION: return reads(it, false);
      case TENON_OP_ARGUMENT:
        return is_epilogue() ? it.imm == 0 : primitive_ == kCombine && is_given(it);
      case TENON_OP_STATE: return primitive_ != kCombine && is_given(it);
      default: return true;
    }
  }

  bool fits_computation(const tenon_instruction& it) const {
    const tenon_dtype type = it.type;
    const tenon_dtype from = type_of(it.a);
    switch (it.op) {
      case TENON_OP_EQ:
      case TENON_OP_NE:
      case TENON_OP_LT:
      case TENON_OP_LE: return type == TENON_BOOL && is_number(from) && takes(it, from, from);
      case TENON_OP_SELECT: return takes(it, TENON_BOOL, type, type);
      case TENON_OP_CAST: return from != kNone && from != type && takes(it, from);
      case TENON_OP_BITCAST:
        return is_number(from) && from != type &&
               plugin::dtype_size(from) == plugin::dtype_size(type) && takes(it, from);
      case TENON_OP_NARROW:
        return is_in_memory(it.imm) && it.imm != type &&
               value_type(static_cast<tenon_dtype>(it.imm)) == type && takes(it, type);
      default:
        const int count = uniform_inputs(it.op, type);
        return count > 0 && takes(it, type, count > 1 ? type : kNone, count > 2 ? type : kNone);
    }
  }

  bool fits_control(const tenon_instruction& it) {
    if (it.op == TENON_OP_CHECK) {
      return is_below(it.imm, program_.checks.size()) && takes(it, TENON_BOOL);
    }
    if (it.op == TENON_OP_LOOP) {
      loops_.push_back({static_cast<int32_t>(in_scope_.size()), {}});
      return it.type == TENON_INT64 && takes(it, TENON_INT64);
    }
    if (loops_.empty()) return false;
    auto& [start, has_next] = loops_.back();
    const auto body = static_cast<int64_t>(start + 1 + has_next.size());
    if (it.op == TENON_OP_CARRY) {
      has_next.push_back(false);
      return body == std::ssize(in_scope_) && it.a < start && takes(it, it.type);
    }
    if (it.op == TENON_OP_NEXT) {
      if (it.a <= start || it.a >= body || has_next[it.a - start - 1]) return false;
      has_next[it.a - start - 1] = true;
      return takes(it, type_of(it.a), type_of(it.a));
    }
    const bool closes = it.a == start && std::ranges::count(has_next, false) == 0 &&
                        (takes(it, TENON_INT64) || takes(it, TENON_INT64, TENON_BOOL));
    in_scope_[start] = false;
    std::fill(in_scope_.begin() + body, in_scope_.end(), false);
    loops_.pop_back();
    return closes;
  }

  bool fits(const tenon_store& store, size_t n) const {
    const tenon_dtype type = primitive_ == kCombine
                                 ? given_[n]
                                 : value_type(program_.operand_dtypes[program_.input_count + n]);
    if (!is(store.value, type) || store.per_row > (primitive_ == TENON_REDUCE ? 1 : 0))
      return false;
    if (primitive_ != TENON_SCATTER) {
      return is(store.offset, kNone) && is(store.mask, kNone) && store.rule == TENON_SCATTER_SET;
    }
    return is(store.offset, TENON_INT64) && is(store.mask, TENON_BOOL) &&
           store.rule <= TENON_SCATTER_MAX;
  }

  void check_stage(const Program::Stage& stage, size_t earlier_states) const {
    require(!stage.values.empty() && stage.identities.size() == stage.values.size(),
            "a stage needs some values, and an identity for each");
    Types arguments(2 * stage.values.size());
    for (size_t n = 0; n < arguments.size(); ++n) {
      arguments[n] = type_of(stage.values[n % stage.values.size()]);
      require(arguments[n] != kNone, "a stage's value is out of scope");
    }
    for (const int32_t value : plugin::evaluator::instructions_for(program_, stage.values)) {
      const tenon_instruction& it = program_.code[value];
      require(it.op != TENON_OP_STATE || is_below(it.imm, earlier_states),
              "a stage uses state {} before it is known", it.imm);
    }
    Validator(kCombine, stage.combine, std::move(arguments)).run();
  }

  int primitive_;
  const Program& program_;
  Types given_;                 // What ARGUMENT or STATE reads.
  std::vector<bool> in_scope_;  // For each instruction so far.
  std::vector<Loop> loops_;
  uint16_t previous_op_ = TENON_OP_CONST;
};

}  // namespace

void validate(int primitive, const Program& program) {
  try {
    require(primitive != kCombine, "primitive {} takes no formula", primitive);
    Validator(primitive, program).run();
  } catch (Error& error) {
    error.add_context(fmt::format("the formula '{}' is malformed", program.tag));
    throw;
  }
}

}  // namespace tenon
