// Reduce. A short row along one axis goes through all its stages in one kernel. Other rows are
// taken in batches, a stage at a time.
#include <algorithm>
#include <deque>
#include <tenon/plugin/parallel.hpp>

#include "drivers/halving.hpp"
#include "drivers/primitives.hpp"

namespace tenon::cpu {
namespace {

// This bounds how many terms are added one after another, and so the rounding error.
constexpr int64_t kLongestFusedRow = 8192;

// Makes one kind of write from finished states. Checks go with the per-element ones.
Recipe writing_recipe(const Recipe& source, bool per_row) {
  Recipe recipe = with_states_in_memory(source);
  if (per_row) recipe.remove_checks();
  for (const Write& write : source.writes) {
    if (write.per_row == per_row) recipe.writes.push_back({write.operand, write.value});
  }
  return recipe;
}

class ReducePlan {
 public:
  explicit ReducePlan(const Recipe& recipe)
      : fused_(recipe),
        element_writes_(writing_recipe(recipe, false)),
        row_writes_(writing_recipe(recipe, true)),
        orientation_(recipe) {
    int first = static_cast<int>(recipe.dtypes.size());
    for (const Stage& stage : recipe.stages)
      first += stages_.emplace_back(recipe, stage, first).count;
  }

  void run(const tenon_launch& launch) const {
    const int64_t length = launch.sizes[launch.rank - 1];
    const bool fusible = launch.row_rank == 1 && length > 0 && length <= kLongestFusedRow;
    if (fusible && fused_.is_small(launch) && !orientation_.small_prefers_across(launch)) {
      fused_.run_directly(launch);
    } else {
      run_large(launch, fusible);
    }
  }

 private:
  [[gnu::noinline]] void run_large(const tenon_launch& launch, bool fusible) const {
    const bool across = orientation_.prefers_across(launch);
    const int64_t length = elements_in(launch, launch.rank - launch.row_rank, launch.rank);
    if (fusible && !across) {
      sweep_in_parallel(fused_, Space(launch, fused_.element_sizes()), launch.threads, length);
      return;
    }
    // Along rows, a batch is small enough to stay in cache from one stage to the next.
    constexpr int64_t kBatchElements = 1 << 15;
    const int64_t fitting = std::clamp<int64_t>(kBatchElements / (length + 1), 1, kWidestBatch);
    Batches batches(launch, fused_, row_writes_, across ? kWidestBatch : fitting, across);
    if (across && batches.kept_rank() == 1 && batches.width() <= kSpreadStates / 4 &&
        launch.sizes[launch.rank - 1] * batches.width() >= 16 * kSpreadStates) {
      batches.set_copies(
          static_cast<int64_t>(std::bit_floor<uint64_t>(kSpreadStates / batches.width())));
    }
    const auto run_range = [&](int64_t begin, int64_t end, int threads) {
      const size_t state_count = row_writes_.element_sizes().size() - fused_.element_sizes().size();
      Scratch states(state_count * batches.array_bytes());
      for (int64_t index = begin; index < end; ++index) {
        run_batch(batches, batches[index], across, states.data(), threads);
      }
    };
    // Threads share out the batches, as far as that is even. They share each of the rest.
    const int threads = plugin::usable_threads(launch.threads);
    const int64_t work = batches.width() * std::max<int64_t>(length, 1);
    const bool divisible = work >= 2 * fused_.grain() && length > 2 * kMostRunsInPiece;
    const int64_t whole = batches.count() - (divisible ? batches.count() % threads : 0);
    plugin::parallel_for(threads, whole, ceil_div(fused_.grain(), work),
                         [&](int64_t begin, int64_t end) { run_range(begin, end, 1); });
    if (whole < batches.count()) run_range(whole, batches.count(), threads);
  }

  void run_batch(const Batches& batches, Space batch, bool across, std::byte* states,
                 int threads) const {
    const int first = static_cast<int>(fused_.element_sizes().size());
    batches.place_states(batch, first, batch.operand_count() - first, states);
    Space elements = batch;
    if (across) elements.move_axis(batches.kept_rank() - 1, elements.rank() - 1);
    const bool is_empty = elements.elements() == 0;
    for (const StagePlan& stage : stages_) {
      std::byte* arrays = states + (stage.first - first) * batches.array_bytes();
      if (is_empty) {
        stage.reset(batches, arrays, batches.width());
        continue;
      }
      Halving(stage, batches, elements, across).run(elements, arrays, threads);
      batches.place_states(elements, stage.first, stage.count, arrays);
    }
    const Recipe& recipe = element_writes_.recipe();
    if (!is_empty && !(recipe.writes.empty() && recipe.checks.empty())) {
      sweep_in_parallel(element_writes_, elements, threads, map_unit(elements));
    }
    if (row_writes_.recipe().writes.empty()) return;
    batch.keep_leading_axes(batches.kept_rank());
    sweep(row_writes_, batch);
  }

  Routine fused_;
  Routine element_writes_;
  Routine row_writes_;
  Orientation orientation_;
  std::deque<StagePlan> stages_;
};

}  // namespace

constexpr tenon_primitive reduce_primitive = formula_primitive<ReducePlan>(TENON_REDUCE);

}  // namespace tenon::cpu
