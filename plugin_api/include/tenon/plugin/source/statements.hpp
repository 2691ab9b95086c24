// A formula's instructions and stores as statements. They find these names in scope:
//   m<n> and AT(n)  operand n's memory, and the element's place in it
//   p<n>            the parameter that instruction n reads
//   given<n>        state or argument n
//   failed          0, or one more than the number of the first check that failed
#pragma once

#include <tenon/plugin/evaluator/machine.hpp>
#include <tenon/plugin/source/expressions.hpp>

#include <functional>

namespace tenon::plugin::source {

// For `tenon_primitive.computes`: the lowered instructions that every dialect renders. A backend
// whose language has a good `exp` may claim EXP too.
inline int renders(uint16_t op, tenon_dtype /*type*/) { return op == TENON_OP_NARROW ? 1 : 0; }

inline std::string value_name(int32_t value) { return fill("v$n", {{"n", value}}); }

inline std::string expression(const Program& program, int32_t value) {
  const tenon_instruction& instruction = program.code[value];
  const int64_t imm = instruction.imm;
  const std::string a = value_name(instruction.a);
  const std::string b = value_name(instruction.b);
  const auto load = [&](std::string_view pattern) {
    return from_bits(program.operand_dtypes[imm], fill(pattern, {{"n", imm}, {"a", a}, {"b", b}}));
  };
  switch (instruction.op) {
    case TENON_OP_CONST: return constant(imm, instruction.type);
    case TENON_OP_PARAM: return fill("p$n", {{"n", value}});
    case TENON_OP_LOAD: return load("m$n[AT($n)]");
    case TENON_OP_GATHER: return b + " ? " + load("m$n[AT($n) + $a]") + " : 0";
    case TENON_OP_POSITION: return fill("(i64)AT($n)", {{"n", imm}});
    case TENON_OP_ARGUMENT:
    case TENON_OP_STATE: return fill("given$n", {{"n", imm}});
    default: break;
  }
  const tenon_dtype from = program.code.at(instruction.a).type;
  const auto stored = static_cast<tenon_dtype>(imm);
  switch (instruction.op) {
    case TENON_OP_CAST: return cast(from, instruction.type, a);
    case TENON_OP_BITCAST: return from_bits(instruction.type, to_bits(from, a));
    case TENON_OP_NARROW: return from_bits(stored, to_bits(stored, a));
    default: return operation(instruction.op, from, a, b, value_name(instruction.c));
  }
}

// Defines `results`, and only what they depend on.
inline std::string statements(
    const Program& program, const std::vector<int32_t>& results,
    const std::function<std::string(const Program&, int32_t)>& render = expression) {
  const std::vector<tenon_instruction>& code = program.code;
  const std::vector<int32_t> steps = evaluator::instructions_for(program, results);
  std::string text;
  std::vector<std::string> updates;  // For each open loop, what its END does to its carries.
  const auto line = [&](std::string_view pattern, int32_t value) {
    const tenon_instruction& instruction = code[value];
    const bool is_next = instruction.op == TENON_OP_NEXT;
    return fill(pattern, {{"v", value_name(value)},
                          {"T", type_name(code[is_next ? instruction.a : value].type)},
                          {"a", value_name(instruction.a)},
                          {"b", instruction.b == TENON_NO_VALUE ? "1" : value_name(instruction.b)},
                          {"imm", instruction.imm}});
  };
  for (size_t step = 0; step < steps.size(); ++step) {
    const int32_t value = steps[step];
    switch (code[value].op) {
      case TENON_OP_LOOP:
        while (code[steps[step + 1]].op == TENON_OP_CARRY) {
          text += line("$T $v = $a;\n", steps[++step]);
        }
        text += line("for (i64 $v = 0; $v < $a; ++$v) {\n", value);
        updates.emplace_back();
        break;
      case TENON_OP_NEXT:
        text += line("const $T $v = $b;\n", value);
        updates.back() += line("$a = $v;\n", value);
        break;
      case TENON_OP_END:
        text += line("const i32 $v = $b;\n", value) + updates.back();
        text += line("if (!$v) break;\n}\n", value);
        updates.pop_back();
        break;
      case TENON_OP_CHECK: text += line("if (!$a && !failed) failed = $imm + 1;\n", value); break;
      default: text += line("const $T $v = ", value) + render(program, value) + ";\n";
    }
  }
  return text;
}

// Whether other work-items may update the memory that a scatter's rule reads.
enum class Updates : uint8_t { kAlone, kAtomic };

// Narrow elements are swapped as part of the 32-bit word around them, so a buffer's size must be a
// multiple of four. The device is little-endian.
inline constexpr std::string_view kAtomicUpdate = R"({
GLOBAL u$width* const word = (GLOBAL u$width*)m$n + ($place) / $share;
const u32 shift = ($place) % $share * ($width / $share);
for (u$width seen = *word, expected = ~seen; seen != expected;) {
  expected = seen;
  const $M bits = ($M)(seen >> shift);
  const $T old = $old;
  seen = compare_swap$width(word, seen, seen ^ (u$width)(bits ^ $updated) << shift);
}
}
)";

inline constexpr std::string_view kPlainUpdate = R"({
const $M bits = m$n[$place];
const $T old = $old;
m$n[$place] = $updated;
}
)";

inline std::string store(const Program& program, size_t index, Updates updates) {
  constexpr uint16_t kRules[] = {0, TENON_OP_ADD, TENON_OP_MUL, TENON_OP_MIN, TENON_OP_MAX};
  const tenon_store& output = program.stores[index];
  const size_t operand = program.input_count + index;
  const tenon_dtype dtype = program.operand_dtypes[operand];
  const tenon_dtype type = value_type(dtype);
  const int width = std::max(bit_width(dtype), 32);

  std::string place = fill("AT($n)", {{"n", operand}});
  if (output.offset != TENON_NO_VALUE) place += " + " + value_name(output.offset);
  std::string value = value_name(output.value);
  std::string_view pattern = "m$n[$place] = $updated;\n";
  if (output.rule != TENON_SCATTER_SET) {
    value = operation(kRules[output.rule], type, "old", value);
    pattern = updates == Updates::kAtomic ? kAtomicUpdate : kPlainUpdate;
  }
  const std::string guard =
      output.mask == TENON_NO_VALUE ? "" : "if (" + value_name(output.mask) + ") ";
  return guard + fill(pattern, {{"n", operand},
                                {"place", place},
                                {"updated", to_bits(dtype, value)},
                                {"old", from_bits(dtype, "bits")},
                                {"T", type_name(type)},
                                {"M", memory_type(dtype)},
                                {"width", width},
                                {"share", width / bit_width(dtype)}});
}

enum class Extent : uint8_t { kPerElement, kPerRow };

// What the stores for one row need, or the checks and stores for one element.
inline std::vector<int32_t> written_values(const Program& program,
                                           Extent extent = Extent::kPerElement) {
  std::vector<int32_t> results;
  for (const tenon_store& output : program.stores) {
    if ((output.per_row != 0) != (extent == Extent::kPerRow)) continue;
    results.insert(results.end(), {output.value, output.offset, output.mask});
  }
  for (int32_t value = 0; value < std::ssize(program.code); ++value) {
    if (extent == Extent::kPerElement && program.code[value].op == TENON_OP_CHECK) {
      results.push_back(value);
    }
  }
  return results;
}

// Computes and makes them. All loads come first.
inline std::string writes(const Program& program, Extent extent = Extent::kPerElement,
                          Updates updates = Updates::kAlone) {
  std::string text = statements(program, written_values(program, extent));
  for (size_t index = 0; index < program.stores.size(); ++index) {
    if ((program.stores[index].per_row != 0) != (extent == Extent::kPerRow)) continue;
    text += store(program, index, updates);
  }
  return text;
}

}  // namespace tenon::plugin::source
