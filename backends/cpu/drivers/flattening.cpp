#include "drivers/flattening.hpp"

#include <algorithm>
#include <numeric>

#include "interpreter/operations.hpp"

namespace tenon::cpu {
namespace {

constexpr Value kNone = TENON_NO_VALUE;

// Where a table stays on one zero, its kernel reads the operand as the source's would.
Recipe with_tables(const Recipe& source, int tables) {
  Recipe recipe{.primitive = source.primitive, .dtypes = source.dtypes, .checks = source.checks};
  std::vector<Value> shifts(tables);
  for (Value& shift : shifts) shift = recipe.add_load(recipe.add_operand(TENON_INT64));
  const Value always = recipe.add_source(TENON_OP_CONST, TENON_BOOL, 1);
  const auto add = [&](const tenon_instruction& instruction) {
    recipe.code.push_back(instruction);
    return static_cast<Value>(recipe.code.size() - 1);
  };
  const auto shifted = [&](Value offset, int64_t operand) {
    if (offset == kNone) return shifts[operand];
    return add({TENON_OP_ADD, TENON_INT64, 0, offset, shifts[operand], kNone, 0});
  };
  std::vector<Value> renamed;
  const auto rename = [&](Value& value) { value = value == kNone ? kNone : renamed[value]; };
  for (tenon_instruction instruction : source.code) {
    for (Value* input : {&instruction.a, &instruction.b, &instruction.c}) rename(*input);
    if (instruction.op == TENON_OP_LOAD) {
      instruction.op = TENON_OP_GATHER;
      instruction.b = always;
    }
    if (instruction.op == TENON_OP_GATHER) instruction.a = shifted(instruction.a, instruction.imm);
    const Value value = add(instruction);
    renamed.push_back(instruction.op == TENON_OP_POSITION ? shifted(value, instruction.imm)
                                                          : value);
  }
  for (Write write : source.writes) {
    for (Value* input : {&write.value, &write.offset, &write.mask}) rename(*input);
    if (write.operand < tables) write.offset = shifted(write.offset, write.operand);
    recipe.writes.push_back(write);
  }
  return recipe;
}

// Whether the operand's step stays the same through the axes from `first` on.
bool moves_evenly(const Space& space, int operand, int first) {
  int64_t step = space.step(space.rank() - 1, operand);
  for (int axis = space.rank() - 1; axis > first; --axis) {
    step *= space.size(axis);
    if (space.step(axis - 1, operand) != step) return false;
  }
  return true;
}

}  // namespace

Flattening::Flattening(const Recipe& source)
    : operand_count_(static_cast<int>(source.dtypes.size())),
      tables_(operand_count_ -
              static_cast<int>(source.primitive == TENON_SCATTER ? 0 : source.writes.size())),
      is_costly_(source.cost() >= 12),
      longest_row_(host_instruction_set() == InstructionSet::avx2 ? kPack / 4 : kPack / 2),
      routine_(with_tables(source, tables_)) {}

// A short row of a cheap formula costs less than a gather, unless it needs one itself.
bool Flattening::pays(const Space& space) const {
  const int inner = space.rank() - 1;
  if (space.size(inner) == 1 || space.elements(0, inner) < 4) return false;
  for (int operand = 0; operand < tables_; ++operand) {
    if (space.step(inner, operand) > routine_.element_sizes()[operand]) return true;
  }
  return is_costly_;
}

Flattening::Cut Flattening::choose_cut(const Space& space) const {
  const int64_t capacity = space.elements() < 4096 ? 64 : 256;  // Tables take time to fill.
  const auto outputs_allow = [&](int axis) {
    for (int operand = tables_; operand < operand_count_; ++operand) {
      if (!moves_evenly(space, operand, axis)) return false;
    }
    return true;
  };
  int axis = space.rank() - 2;
  while (axis > 0 && space.elements(axis, space.rank()) <= capacity && outputs_allow(axis)) --axis;
  if (!outputs_allow(axis)) return {axis, 1};
  const int64_t slice = space.elements(axis + 1, space.rank());
  int64_t length = capacity / slice;
  if (length >= space.size(axis)) return {axis, space.size(axis)};
  const int64_t whole_packs = kPack / std::gcd<int64_t>(kPack, slice);
  if (length >= whole_packs) length -= length % whole_packs;
  // What a cut leaves over is run last.
  const bool keeps_order = routine_.recipe().primitive == TENON_SCATTER;
  while (keeps_order && axis > 0 && space.size(axis) % length != 0) --length;
  return {axis, length};
}

bool Flattening::run_short_rows(const tenon_launch& launch, int threads) const {
  Space space(launch, routine_.element_sizes().first(operand_count_), tables_);
  if (!pays(space)) return false;
  const auto [axis, length] = choose_cut(space);
  const int inner = space.rank() - 1;
  const int64_t slice = space.elements(axis + 1, space.rank());
  const int64_t columns = length * slice;
  if (columns == space.size(inner)) return false;

  Scratch tables(tables_ * columns * sizeof(int64_t));
  for (int operand = 0; operand < operand_count_; ++operand) {
    int64_t column_step = space.step(inner, operand);
    if (operand < tables_) {
      int64_t* table = reinterpret_cast<int64_t*>(tables.data()) + operand * columns;
      table[0] = 0;
      space.origin(operand_count_ + operand) = address_of(table);
      if (!moves_evenly(space, operand, length == 1 ? axis + 1 : axis)) {
        for (int64_t filled = 1, from = inner; from >= axis; --from) {
          const int64_t stride = launch.operands[operand].strides[from];
          const int64_t end = from == axis ? columns : filled * launch.sizes[from];
          for (int64_t offset = stride, run = filled; filled < end; offset += stride) {
            for (int64_t index = 0; index < run; ++index) table[filled++] = table[index] + offset;
          }
        }
        column_step = 0;
        space.step(axis + 1, operand_count_ + operand) = sizeof(int64_t);
      }
    }
    space.step(axis + 1, operand) = column_step;
    space.step(axis, operand) *= length;
  }
  const int64_t size = space.size(axis);
  space.keep_leading_axes(axis + 2);
  space.narrow(axis, 0, size / length);
  space.narrow(axis + 1, 0, columns);
  sweep_in_parallel(routine_, space, threads, columns);
  if (size % length != 0) {
    space.narrow(axis, size / length, 1);
    space.narrow(axis + 1, 0, size % length * slice);
    sweep_in_parallel(routine_, space, threads, size % length * slice);
  }
  return true;
}

}  // namespace tenon::cpu
