// Runs a formula's instructions for one element.
#pragma once

#include <tenon/plugin/evaluator/arithmetic.hpp>
#include <tenon/plugin/evaluator/element.hpp>

namespace tenon::plugin::evaluator {

// The instructions that `results` depend on, in order. One pass of a reduce or scan must run no
// others, which might use states that aren't yet known.
inline std::vector<int32_t> instructions_for(const Program& program,
                                             const std::vector<int32_t>& results) {
  const auto count = static_cast<int32_t>(program.code.size());
  std::vector<std::vector<int32_t>> needs(count);
  std::vector<int32_t> open_loops;
  for (int32_t value = 0; value < count; ++value) {
    const tenon_instruction& instruction = program.code[value];
    needs[value] = {instruction.a, instruction.b, instruction.c,
                    open_loops.empty() ? TENON_NO_VALUE : open_loops.back()};
    // A CARRY needs its NEXT, and a LOOP its END.
    if (instruction.op == TENON_OP_NEXT || instruction.op == TENON_OP_END) {
      needs[instruction.a].push_back(value);
    }
    if (instruction.op == TENON_OP_LOOP) open_loops.push_back(value);
    if (instruction.op == TENON_OP_END) open_loops.pop_back();
  }

  std::vector<uint8_t> is_needed(count);
  for (std::vector<int32_t> pending = results; !pending.empty();) {
    const int32_t value = pending.back();
    pending.pop_back();
    if (value == TENON_NO_VALUE || is_needed[value]) continue;
    is_needed[value] = 1;
    pending.insert(pending.end(), needs[value].begin(), needs[value].end());
  }

  std::vector<int32_t> needed;
  for (int32_t value = 0; value < count; ++value) {
    if (is_needed[value]) needed.push_back(value);
  }
  return needed;
}

// Computes chosen values of a program, wherever an `Element` is at the time.
class Machine {
 public:
  Machine(const Program& program, const std::vector<int32_t>& results, const Element& element)
      : program_(program),
        element_(element),
        steps_(instructions_for(program, results)),
        values_(program.code.size()) {}

  // `given` is what STATE or ARGUMENT reads; no formula has both.
  void run(std::span<const Value> given = {}) {
    given_ = given;
    run_block(steps_.begin());
  }

  // A result of the last run.
  Value operator[](int32_t value) const {
    return value == TENON_NO_VALUE ? Value() : values_[value];
  }

 private:
  using Step = std::vector<int32_t>::const_iterator;

  // Runs up to the END of the enclosing loop, or to the end of the program.
  void run_block(Step step) {
    for (; step != steps_.end(); ++step) {
      const tenon_instruction& instruction = program_.code[*step];
      if (instruction.op == TENON_OP_END) return;
      if (instruction.op == TENON_OP_LOOP) {
        step = run_loop(step);
      } else {
        values_[*step] = execute(instruction);
      }
    }
  }

  // Returns the loop's END.
  Step run_loop(Step loop) {
    const std::vector<tenon_instruction>& code = program_.code;
    auto body = loop + 1;
    for (; code[*body].op == TENON_OP_CARRY; ++body) values_[*body] = values_[code[*body].a];
    auto end = body;
    while (code[*end].op != TENON_OP_END || code[*end].a != *loop) ++end;

    const auto trips = values_[code[*loop].a].as<int64_t>();
    const int32_t condition = code[*end].b;
    bool proceeds = true;
    for (int64_t trip = 0; trip < trips && proceeds; ++trip) {
      values_[*loop] = Value(trip);
      run_block(body);
      proceeds = condition == TENON_NO_VALUE || values_[condition].as<bool>();
      for (auto step = body; step != end; ++step) {
        // An inner loop's NEXTs name CARRYs further on.
        const tenon_instruction& next = code[*step];
        if (next.op == TENON_OP_NEXT && next.a < *body) values_[next.a] = values_[*step];
      }
    }
    return end;
  }

  Value execute(const tenon_instruction& instruction) const {
    const Value a = (*this)[instruction.a];
    const Value b = (*this)[instruction.b];
    const Value c = (*this)[instruction.c];
    const int64_t imm = instruction.imm;
    switch (instruction.op) {
      case TENON_OP_CONST: return value_from_bits(imm, instruction.type);
      case TENON_OP_PARAM:
        return value_from_bits(element_.launch().parameters[imm], instruction.type);
      case TENON_OP_LOAD: return load_operand(imm, 0);
      case TENON_OP_GATHER: return b.as<bool>() ? load_operand(imm, a.as<int64_t>()) : Value();
      case TENON_OP_POSITION:
        return compute(TENON_OP_ADD, TENON_INT64, Value(element_.launch().operands[imm].offset),
                       Value(element_.place(imm)));
      case TENON_OP_ARGUMENT:
      case TENON_OP_STATE: return given_[imm];
      case TENON_OP_SELECT: return a.as<bool>() ? b : c;
      case TENON_OP_CAST: return cast(a, program_.code[instruction.a].type, instruction.type);
      case TENON_OP_BITCAST: return a;
      case TENON_OP_NARROW: return narrow(a, static_cast<tenon_dtype>(imm));
      case TENON_OP_NEXT: return b;  // Held here until the END.
      case TENON_OP_CHECK:
        if (!a.as<bool>()) element_.note_failure(program_.checks[imm]);
        return {};
      default:
        if (instruction.a == TENON_NO_VALUE) reject_instruction(instruction.op);
        return compute(instruction.op, program_.code[instruction.a].type, a, b, c);
    }
  }

  Value load_operand(size_t operand, int64_t onward) const {
    const tenon_dtype dtype = program_.operand_dtypes[operand];
    return load(element_.address(operand, dtype, onward), dtype);
  }

  const Program& program_;
  const Element& element_;
  const std::vector<int32_t> steps_;
  std::vector<Value> values_;
  std::span<const Value> given_;
};

}  // namespace tenon::plugin::evaluator
