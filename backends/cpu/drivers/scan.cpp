// Scan: along each row, or, where neighbouring rows are contiguous, across many at once.
#include <tenon/plugin/parallel.hpp>

#include "drivers/batches.hpp"
#include "drivers/primitives.hpp"

namespace tenon::cpu {
namespace {

// A map that takes each row's states one element further, and makes that element's writes.
Recipe step_recipe(const Recipe& scan) {
  Recipe recipe = with_states_in_memory(scan);
  recipe.remove_checks();
  const Stage& stage = scan.stages[0];
  const std::vector<Value> states =
      add_update(recipe, stage, static_cast<int>(scan.dtypes.size()), stage.values, false);
  const std::vector<Value> renamed = recipe.splice(scan.code, TENON_OP_STATE, states);
  for (const Write& write : scan.writes) {
    recipe.writes.push_back({write.operand, renamed[write.value]});
  }
  return recipe;
}

bool has_costly_combine(const Recipe& scan) {
  constexpr int kCostly = 24;
  int cost = 0;
  for (const tenon_instruction& instruction : scan.stages[0].combine.code) {
    cost += instruction_cost(instruction.op);
  }
  return cost >= kCostly;
}

class ScanPlan {
 public:
  explicit ScanPlan(const Recipe& recipe)
      : along_(recipe),
        step_(step_recipe(recipe)),
        reset_(recipe, recipe.stages[0]),
        orientation_(recipe),
        is_costly_(has_costly_combine(recipe)) {}

  void run(const tenon_launch& launch) const {
    const bool saves_combines = is_costly_ && has_many_short_rows(launch);
    if (!saves_combines && along_.is_small(launch) && !orientation_.small_prefers_across(launch)) {
      along_.run_directly(launch);
    } else if (saves_combines || orientation_.prefers_across(launch)) {
      run_across(launch);
    } else {
      sweep_in_parallel(along_, Space(launch, along_.element_sizes()), launch.threads,
                        launch.sizes[launch.rank - 1]);
    }
  }

 private:
  // Along a row, each pack is combined five times, however few of its lanes are in use. Longer
  // rows stay there, since combining by doubling rounds less than one by one.
  static bool has_many_short_rows(const tenon_launch& launch) {
    return launch.rank > 1 && launch.sizes[launch.rank - 1] < kPack / 2 &&
           launch.sizes[launch.rank - 2] >= kPack / 2;
  }

  void run_across(const tenon_launch& launch) const {
    // Rows can't be split among threads, so batches are narrow enough for each to get one.
    const int64_t share = ceil_div(launch.sizes[launch.rank - 2], std::max(launch.threads, 1));
    const Batches batches(launch, along_, step_,
                          std::clamp<int64_t>(round_up(share, kPack), 128, kWidestBatch));
    const int first = static_cast<int>(along_.element_sizes().size());
    const int states = static_cast<int>(step_.element_sizes().size()) - first;
    const int64_t work = batches.width() * launch.sizes[launch.rank - 1];
    const auto run_range = [&](int64_t begin, int64_t end) {
      Scratch arrays(states * batches.array_bytes());
      for (int64_t index = begin; index < end; ++index) {
        Space batch = batches[index];
        reset_(batches, arrays.data(), batches.width());
        batches.place_states(batch, first, states, arrays.data());
        batch.move_axis(batch.rank() - 2, batch.rank() - 1);
        sweep(step_, batch);
      }
    };
    plugin::parallel_for(launch.threads, batches.count(), ceil_div(step_.grain(), work), run_range);
  }

  Routine along_;
  Routine step_;
  Reset reset_;
  Orientation orientation_;
  bool is_costly_;
};

}  // namespace

constexpr tenon_primitive scan_primitive = formula_primitive<ScanPlan>(TENON_SCAN);

}  // namespace tenon::cpu
