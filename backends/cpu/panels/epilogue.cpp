#include "panels/epilogue.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tenon/plugin/product_program.hpp>

#include "drivers/primitives.hpp"
#include "table_mutex.hpp"

namespace tenon::cpu::panels {
namespace {

Recipe epilogue_recipe(const tenon_problem& problem) {
  plugin::Program program = plugin::product_program(problem);
  Recipe recipe{.code = std::move(program.code),
                .dtypes = std::move(program.operand_dtypes),
                .writes = {{static_cast<int32_t>(program.input_count), program.stores[0].value}}};
  recipe.dtypes[0] = recipe.dtypes[1] = TENON_FLOAT32;
  for (tenon_instruction& instruction : recipe.code) {
    if (instruction.op == TENON_OP_ARGUMENT) instruction.op = TENON_OP_LOAD;
  }
  return recipe;
}

std::vector<int64_t> key_of(const Recipe& recipe) {
  std::vector<int64_t> key{recipe.writes[0].value, std::ssize(recipe.dtypes)};
  key.insert(key.end(), recipe.dtypes.begin(), recipe.dtypes.end());
  for (const tenon_instruction& one : recipe.code) {
    key.insert(key.end(), {one.op, one.type, one.a, one.b, one.c, one.imm});
  }
  return key;
}

using Routines = std::map<std::vector<int64_t>, std::weak_ptr<const Routine>>;

}  // namespace

int computes_in_epilogue(uint16_t op, tenon_dtype type) { return map_primitive.computes(op, type); }

std::shared_ptr<const Routine> epilogue_routine(const tenon_problem& problem) {
  Recipe recipe = epilogue_recipe(problem);
  std::vector<int64_t> key = key_of(recipe);
  const std::scoped_lock lock(table_mutex);
  static Routines& routines = *new Routines;  // Plans may be made after this library's statics go.
  if (auto known = routines[key].lock()) return known;
  std::erase_if(routines, [](const auto& entry) { return entry.second.expired(); });
  auto made = std::make_shared<const Routine>(std::move(recipe));
  routines.emplace(std::move(key), made);
  return made;
}

std::optional<SimpleEpilogue> SimpleEpilogue::of(const Recipe& recipe,
                                                 const plugin::MatmulShape& shape) {
  using Instruction = const tenon_instruction*;
  const auto is_number = [](Instruction one) {
    return one->op == TENON_OP_CONST || one->op == TENON_OP_PARAM;
  };
  const auto is_sum = [](Instruction one) { return one->op == TENON_OP_LOAD && one->imm == 0; };
  // A float32 input that is contiguous along the columns, and either moves down as the result does
  // or stays.
  const auto is_input = [&](Instruction one, bool moves) {
    if (one->op != TENON_OP_LOAD || is_sum(one) || recipe.dtypes[one->imm] != TENON_FLOAT32) {
      return false;
    }
    const auto fits = [&](const plugin::MatmulAxis& axis) {
      return axis.strides[one->imm] == (moves ? axis.result() : 0);
    };
    return shape.n.strides[one->imm] == 1 && fits(shape.m) &&
           std::ranges::all_of(shape.batch, fits);
  };
  const auto is_per_column = [&](Instruction one) { return is_input(one, false); };
  const auto is_per_element = [&](Instruction one) { return is_input(one, true); };

  // From the stored value back to the sum. Each step's first two inputs commute.
  Instruction value = &recipe.code[recipe.writes[0].value];
  const auto peel = [&](uint16_t op, const auto& is_wanted) -> Instruction {
    if (value->op != op) return nullptr;
    for (const auto& [other, rest] : {std::pair(value->b, value->a), {value->a, value->b}}) {
      if (!is_wanted(&recipe.code[other])) continue;
      value = &recipe.code[rest];
      return &recipe.code[other];
    }
    return nullptr;
  };
  SimpleEpilogue found{};
  found.high = peel(TENON_OP_MIN, is_number);
  found.low = peel(TENON_OP_MAX, is_number);
  found.addend = peel(TENON_OP_ADD, is_per_element);
  if (value->op == TENON_OP_FMA && is_per_column(&recipe.code[value->c])) {
    found.shift = &recipe.code[value->c];
    found.scale = peel(TENON_OP_FMA, is_per_column);
  }
  found.bias = peel(TENON_OP_ADD, is_per_column);
  return is_sum(value) ? std::optional(found) : std::nullopt;
}

std::optional<Finish> SimpleEpilogue::for_launch(const tenon_launch& launch) const {
  const auto input = [&](const tenon_instruction* load) {
    return load != nullptr ? floats_of(launch.operands[load->imm]) : nullptr;
  };
  const auto number = [&](const tenon_instruction* one) -> std::optional<float> {
    if (one == nullptr) return std::nullopt;
    return static_cast<float>(
        plugin::real_from_bits(one->op == TENON_OP_CONST ? one->imm : launch.parameters[one->imm]));
  };
  const Finish finish{input(bias),   input(scale), input(shift),
                      input(addend), number(low),  number(high)};
  if (std::isnan(finish.low.value_or(0)) || std::isnan(finish.high.value_or(0))) {
    return std::nullopt;
  }
  return finish;
}

}  // namespace tenon::cpu::panels
