#include "engine/recipe.hpp"

#include <algorithm>

namespace tenon::cpu {
namespace {

// Moves half floats as integers where nothing computes with them, which is faster and keeps the
// bits of a NaN.
void skip_needless_conversions(Recipe& recipe) {
  auto& code = recipe.code;
  auto& dtypes = recipe.dtypes;
  const auto& writes = recipe.writes;
  const auto is_read = [](const tenon_instruction& instruction) {
    return instruction.op == TENON_OP_LOAD || instruction.op == TENON_OP_GATHER;
  };
  for (const Write& write : writes) {
    tenon_instruction& read = code[write.value];
    const tenon_dtype dtype = dtypes[write.operand];
    if (plugin::dtype_size(dtype) != 2 || write.rule != TENON_SCATTER_SET || !is_read(read) ||
        dtypes[read.imm] != dtype || std::ranges::count(writes, write.value, &Write::value) > 1) {
      continue;
    }
    const auto interferes = [&](const tenon_instruction& other) {
      return other.a == write.value || other.b == write.value || other.c == write.value ||
             (is_read(other) && other.imm == read.imm && &other != &read);
    };
    if (std::ranges::any_of(code, interferes)) continue;
    dtypes[read.imm] = dtypes[write.operand] = TENON_INT16;
    read.type = TENON_INT32;
  }
}

// For each instruction, whether anything needs it.
std::vector<bool> liveness(const Recipe& recipe) {
  const auto& code = recipe.code;
  std::vector<bool> live(code.size());
  const auto mark = [&](std::initializer_list<Value> values) {
    for (const Value value : values) {
      if (value != TENON_NO_VALUE) live[value] = true;
    }
  };
  for (const Write& write : recipe.writes) mark({write.value, write.offset, write.mask});
  for (const Stage& stage : recipe.stages) {
    for (const Value value : stage.values) mark({value});
  }
  for (size_t value = code.size(); value-- > 0;) {
    const tenon_instruction& instruction = code[value];
    // Checks and the ends of loops have no type.
    if (instruction.type == TENON_NO_DTYPE) live[value] = true;
    if (live[value]) mark({instruction.a, instruction.b, instruction.c});
  }
  return live;
}

// The sum of the instructions' weights, with more for those in loops.
template <class Weight>
int64_t weigh(const Recipe& recipe, const Weight& weight) {
  constexpr int kTypicalTripsLog2 = 3;
  int64_t total = 0;
  int depth = 0;
  for (size_t value = 0; value < recipe.code.size(); ++value) {
    total += int64_t{weight(value)} << (kTypicalTripsLog2 * std::min(depth, 3));
    if (recipe.code[value].op == TENON_OP_LOOP) ++depth;
    if (recipe.code[value].op == TENON_OP_END) --depth;
  }
  for (const Stage& stage : recipe.stages) total += std::ssize(stage.combine.code);
  return total;
}

}  // namespace

Recipe Recipe::from(const tenon_problem& problem) {
  plugin::Program program = plugin::copy_formula(*problem.formula);
  Recipe recipe{.primitive = problem.primitive,
                .code = std::move(program.code),
                .dtypes = std::move(program.operand_dtypes),
                .stages = std::move(program.stages),
                .checks = std::move(program.checks)};
  auto operand = static_cast<int32_t>(program.input_count);
  for (const tenon_store& store : program.stores) {
    recipe.writes.push_back(
        {operand++, store.value, store.offset, store.mask, store.rule, store.per_row != 0});
  }
  if (recipe.primitive == TENON_MAP || recipe.primitive == TENON_SCATTER) {
    skip_needless_conversions(recipe);
  }
  return recipe;
}

int32_t Recipe::add_operand(tenon_dtype dtype) {
  dtypes.push_back(dtype);
  return static_cast<int32_t>(dtypes.size() - 1);
}

Value Recipe::add(uint16_t op, tenon_dtype type, Value a, Value b) {
  code.push_back({op, type, 0, a, b, TENON_NO_VALUE, 0});
  return static_cast<Value>(code.size() - 1);
}

Value Recipe::add_source(uint16_t op, tenon_dtype type, int64_t imm) {
  code.push_back({op, type, 0, TENON_NO_VALUE, TENON_NO_VALUE, TENON_NO_VALUE, imm});
  return static_cast<Value>(code.size() - 1);
}

Value Recipe::add_load(int32_t operand) {
  return add_source(TENON_OP_LOAD, plugin::value_type(dtypes[operand]), operand);
}

std::vector<Value> Recipe::splice(std::span<const tenon_instruction> other, uint16_t placeholder,
                                  std::span<const Value> replacements) {
  std::vector<Value> renamed;
  renamed.reserve(other.size());
  for (tenon_instruction instruction : other) {
    if (instruction.op == placeholder) {
      renamed.push_back(replacements[instruction.imm]);
      continue;
    }
    for (Value* input : {&instruction.a, &instruction.b, &instruction.c}) {
      if (*input != TENON_NO_VALUE) *input = renamed[*input];
    }
    renamed.push_back(static_cast<Value>(code.size()));
    code.push_back(instruction);
  }
  return renamed;
}

std::vector<Value> Recipe::add_combination(const Stage& stage, std::span<const Value> earlier,
                                           std::span<const Value> later) {
  std::vector<Value> arguments(earlier.begin(), earlier.end());
  arguments.insert(arguments.end(), later.begin(), later.end());
  const std::vector<Value> renamed = splice(stage.combine.code, TENON_OP_ARGUMENT, arguments);
  std::vector<Value> results;
  results.reserve(earlier.size());
  for (const tenon_store& store : stage.combine.stores) results.push_back(renamed[store.value]);
  return results;
}

void Recipe::remove_checks() {
  for (tenon_instruction& instruction : code) {
    if (instruction.op != TENON_OP_CHECK) continue;
    instruction = {TENON_OP_CONST, TENON_BOOL,     0, TENON_NO_VALUE,
                   TENON_NO_VALUE, TENON_NO_VALUE, 0};
  }
}

bool Recipe::uses(uint16_t op, int32_t operand) const {
  return std::ranges::any_of(code, [&](const tenon_instruction& instruction) {
    return instruction.op == op && instruction.imm == operand;
  });
}

int64_t Recipe::cost() const {
  return weigh(*this, [&](size_t value) { return instruction_cost(code[value].op); });
}

int64_t Recipe::work() const {
  constexpr int kInstructionWork = 2;
  constexpr int kGatherWork = 24;
  constexpr int kScatterWork = 64;
  const std::vector<bool> live = liveness(*this);
  int64_t total = weigh(*this, [&](size_t value) {
    const tenon_instruction& instruction = code[value];
    if (!live[value]) return 0;
    if (instruction.op == TENON_OP_GATHER) return kGatherWork;
    if (instruction.op == TENON_OP_LOAD) return plugin::dtype_size(dtypes[instruction.imm]);
    const bool is_wide = instruction.type == TENON_INT64 || instruction.type == TENON_FLOAT64;
    const int weight = instruction.op >= TENON_OP_FIRST_LOWERED ? 1 : kInstructionWork;
    return instruction_cost(instruction.op) * weight * (is_wide ? 2 : 1);
  });
  for (const Write& write : writes) {
    if (write.per_row) continue;
    total += primitive == TENON_SCATTER ? kScatterWork : plugin::dtype_size(dtypes[write.operand]);
  }
  return std::max<int64_t>(total, 4);
}

int instruction_cost(uint16_t op) {
  switch (op) {
    case TENON_OP_CONST:
    case TENON_OP_PARAM:
    case TENON_OP_STATE: return 0;
    case TENON_OP_NARROW: return 2;
    case TENON_OP_GATHER:
    case TENON_OP_CARRY:
    case TENON_OP_DIV:
    case TENON_OP_REM:
    case TENON_OP_SQRT: return 6;
    default: return op >= TENON_OP_FIRST_LOWERED ? 60 : 1;
  }
}

}  // namespace tenon::cpu
