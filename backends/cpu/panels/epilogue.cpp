#include "panels/epilogue.hpp"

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

}  // namespace tenon::cpu::panels
