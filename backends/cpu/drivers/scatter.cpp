// Scatter runs in the launch's order, so that duplicates always meet the same way.
//
// Threads share the first axis where the outputs move along it, and each index of it owns the slab
// of memory up to the next one's. Nothing promises that offsets stay in their slab, though those of
// an ordinary tensor do. Any that stray are written last, whatever the number of threads.
#include <algorithm>
#include <tenon/plugin/parallel.hpp>

#include "drivers/flattening.hpp"
#include "drivers/primitives.hpp"

namespace tenon::cpu {
namespace {

class InOrder {
 public:
  explicit InOrder(Recipe recipe) : routine(std::move(recipe)), flattening(routine.recipe()) {}

  void run(const tenon_launch& launch) const {
    if (flattening.run(launch, 1)) return;
    if (routine.is_small(launch)) {
      routine.run_directly(launch);
    } else {
      sweep(routine, Space(launch, routine.element_sizes()));
    }
  }

  Routine routine;
  Flattening flattening;
};

// Adds an operand for each write's limit, and a flag. It makes either the writes whose offsets are
// from 0 up to their limit, and sets the flag if there are others, or else those others.
Recipe with_limits(Recipe recipe, bool makes_strays) {
  const Value zero = recipe.add_source(TENON_OP_CONST, TENON_INT64, 0);
  Value any_stray = TENON_NO_VALUE;
  for (Write& write : recipe.writes) {
    const auto if_wanted = [&](Value condition) {
      if (write.mask == TENON_NO_VALUE) return condition;
      return recipe.add(TENON_OP_AND, TENON_BOOL, write.mask, condition);
    };
    const Value offset = write.offset == TENON_NO_VALUE ? zero : write.offset;
    const Value limit = recipe.add_load(recipe.add_operand(TENON_INT64));
    const Value from_start = recipe.add(TENON_OP_LE, TENON_BOOL, zero, offset);
    const Value inside = recipe.add(TENON_OP_AND, TENON_BOOL, from_start,
                                    recipe.add(TENON_OP_LT, TENON_BOOL, offset, limit));
    const Value stray = if_wanted(recipe.add(TENON_OP_NOT, TENON_BOOL, inside));
    any_stray =
        any_stray == TENON_NO_VALUE ? stray : recipe.add(TENON_OP_OR, TENON_BOOL, any_stray, stray);
    write.mask = makes_strays ? stray : if_wanted(inside);
  }
  recipe.writes.push_back({.operand = recipe.add_operand(TENON_INT64),
                           .value = recipe.add_source(TENON_OP_CONST, TENON_INT64, 1),
                           .mask = any_stray});
  return recipe;
}

// The parameters that an offset's terms are multiplied by: the strides of the indexed axes.
void find_strides(const Recipe& recipe, Value offset, std::vector<int64_t>& parameters) {
  if (offset == TENON_NO_VALUE) return;
  const tenon_instruction& sum = recipe.code[offset];
  if (sum.op == TENON_OP_MUL && recipe.code[sum.b].op == TENON_OP_PARAM) {
    parameters.push_back(recipe.code[sum.b].imm);
  } else if (sum.op == TENON_OP_ADD) {
    find_strides(recipe, sum.a, parameters);
    if (recipe.code[sum.b].op != TENON_OP_ADD) find_strides(recipe, sum.b, parameters);
  }
}

class ScatterPlan {
 public:
  explicit ScatterPlan(const Recipe& recipe)
      : whole_(recipe), in_slabs_(with_limits(recipe, false)), strays_(with_limits(recipe, true)) {
    for (const Write& write : recipe.writes) {
      find_strides(recipe, write.offset, strides_.emplace_back());
    }
  }

  void run(const tenon_launch& launch) const {
    const int64_t slab = elements_in(launch, 1, launch.rank);
    const int64_t grain = whole_.routine.grain();
    if (slab == 1 || launch.sizes[0] == 1 || launch.sizes[0] * slab < 2 * grain ||
        !run_in_slabs(launch, ceil_div(grain, slab))) {
      whole_.run(launch);
    }
  }

 private:
  // For each write, the offsets below which it stays in its slab. Empty if slabs won't do.
  Few<int64_t> find_limits(const tenon_launch& launch) const {
    const Space space(launch, whole_.routine.element_sizes());
    const std::vector<Write>& writes = whole_.routine.recipe().writes;
    Few<int64_t> limits;
    for (const Write& write : writes) {
      const int operand = write.operand;
      const int64_t step = space.step(0, operand);
      int64_t lead = 0;  // Outputs that overlap share the slabs of the first in memory.
      for (const Write& other : writes) {
        const int64_t gap = space.origin(operand) - space.origin(other.operand);
        if (&other == &write || gap < 0 || gap >= space.size(0) * space.step(0, other.operand)) {
          continue;
        }
        // Their writes meet pack by pack, and short rows are packed by how many there are.
        if (space.step(0, other.operand) != step || whole_.flattening.has_short_rows(launch)) {
          return {};
        }
        lead = std::max(lead, gap);
      }
      int64_t room = step - lead;
      for (int axis = 1; axis < space.rank(); ++axis) {
        room -= (space.size(axis) - 1) * space.step(axis, operand);
      }
      const int64_t limit = room / whole_.routine.element_sizes()[operand];
      const auto strays = [&](int64_t parameter) { return launch.parameters[parameter] > limit; };
      if (limit <= 1 || std::ranges::any_of(strides_[limits.size()], strays)) return {};
      limits.push_back(limit);
    }
    return limits;
  }

  [[gnu::noinline]] bool run_in_slabs(const tenon_launch& launch, int64_t grain) const {
    Few<int64_t> limits = find_limits(launch);
    if (limits.empty()) return false;
    const std::span<const int64_t> element_sizes = whole_.routine.element_sizes();
    const Few<int64_t> in_place(launch.rank);
    std::atomic<bool> has_strays{false};
    const auto run_range = [&](const InOrder& pass, int64_t begin, int64_t end) {
      Few<int64_t> sizes(launch.sizes, launch.sizes + launch.rank);
      sizes[0] = end - begin;
      Few<tenon_operand> operands(launch.operands, launch.operands + element_sizes.size());
      for (size_t index = 0; index < operands.size(); ++index) {
        operands[index].offset += begin * operands[index].strides[0] * element_sizes[index];
      }
      int64_t flag = 0;
      for (int64_t& limit : limits) operands.push_back({&limit, 0, in_place.data()});
      operands.push_back({&flag, 0, in_place.data()});
      tenon_launch part = launch;
      part.sizes = sizes.data();
      part.operands = operands.data();
      pass.run(part);
      if (flag != 0) has_strays = true;
    };
    plugin::parallel_for(launch.threads, launch.sizes[0], grain,
                         [&](int64_t begin, int64_t end) { run_range(in_slabs_, begin, end); });
    if (has_strays) run_range(strays_, 0, launch.sizes[0]);
    return true;
  }

  InOrder whole_;
  InOrder in_slabs_;
  InOrder strays_;
  std::vector<std::vector<int64_t>> strides_;  // For each write.
};

}  // namespace

constexpr tenon_primitive scatter_primitive = formula_primitive<ScatterPlan>(TENON_SCATTER);

}  // namespace tenon::cpu
