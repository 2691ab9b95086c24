// One stage of a reduce over a batch of rows, which are halved until the pieces are short. The
// halving depends on the shape alone, so the number of threads never changes a result.
#pragma once

#include <algorithm>
#include <tenon/plugin/parallel.hpp>

#include "drivers/batches.hpp"

namespace tenon::cpu {

// These bound how many terms are ever added one after another, and so the rounding error.
inline constexpr int64_t kLongestRun = 2048;  // The columns of a tile within a piece.
inline constexpr int64_t kMostRunsInPiece = 32;

// Across few rows, each update would wait for the one before it. Successive elements then go to
// separate copies of the states, up to this many states in all.
inline constexpr int64_t kSpreadStates = 512;

// Combines each element into its row's states, which are operands `first` and on.
inline Recipe across_recipe(const Recipe& source, const Stage& stage, int first) {
  Recipe recipe = with_states_in_memory(source);
  recipe.remove_checks();
  add_update(recipe, stage, first, stage.values, false);
  return recipe;
}

// Reduces each row of a tile, and combines the result into those states.
inline Recipe along_recipe(const Recipe& source, const Stage& stage, int first) {
  Recipe recipe = with_states_in_memory(source);
  recipe.remove_checks();
  recipe.primitive = TENON_REDUCE;
  recipe.stages = {stage};
  std::vector<Value> states(stage.values.size());
  for (int index = 0; index < std::ssize(states); ++index) {
    states[index] = recipe.add_source(TENON_OP_STATE, recipe.dtypes[first + index], index);
  }
  add_update(recipe, stage, first, states, true);
  return recipe;
}

// Combines a second set of arrays of states into a first.
inline Recipe merge_recipe(const Recipe& source, const Stage& stage) {
  Recipe recipe;
  for (const Value value : stage.values) recipe.add_operand(source.code[value].type);
  std::vector<Value> later = stage.values;
  for (Value& value : later) value = recipe.add_load(recipe.add_operand(source.code[value].type));
  add_update(recipe, stage, 0, later, false);
  return recipe;
}

struct StagePlan {
  StagePlan(const Recipe& recipe, const Stage& stage, int first_operand)
      : first(first_operand),
        count(static_cast<int>(stage.values.size())),
        reset(recipe, stage),
        across(across_recipe(recipe, stage, first)),
        along(along_recipe(recipe, stage, first)),
        merge(merge_recipe(recipe, stage)) {}

  int first;
  int count;
  Reset reset;
  Routine across;
  Routine along;
  Routine merge;
};

// One stage of one batch. Its row axes are [first_axis, last_axis).
class Halving {
 public:
  Halving(const StagePlan& stage, const Batches& batches, const Space& batch, bool across)
      : stage_(stage),
        batches_(batches),
        across_(across),
        first_axis_(batches.kept_rank() - (across ? 1 : 0)),
        last_axis_(batch.rank() - (across ? 1 : 0)),
        rows_(batch.elements(0, first_axis_) *
              batches.padded(batch.elements(last_axis_, batch.rank()))),
        tuple_bytes_(stage.count * batches.array_bytes()) {}

  void run(Space& batch, std::byte* states, int threads) const {
    // Up to four parts for each thread, which evens out counts that aren't powers of two.
    const int64_t worthwhile = batch.elements() / stage_.along.grain();
    const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(worthwhile, 1, threads > 1 ? 4 * threads : 1)));
    if (parts == 1) {
      reduce(batch, states);
      return;
    }
    Scratch results(parts * tuple_bytes_);
    const auto result = [&](int64_t part) {
      return part == 0 ? states : results.data() + part * tuple_bytes_;
    };
    std::vector<uint8_t> exists(parts);
    plugin::parallel_for(threads, parts, 1, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        Space piece = batch;
        exists[part] = descend(piece, part, parts);
        if (exists[part]) reduce(piece, result(part));
      }
    });
    for (int64_t gap = 1; gap < parts; gap *= 2) {
      for (int64_t part = 0; part < parts; part += 2 * gap) {
        if (exists[part + gap]) merge(result(part), result(part + gap));
      }
    }
  }

 private:
  // The axis to halve, or -1 if the piece is short enough.
  int axis_to_halve(const Space& piece) const {
    const int64_t length = piece.size(last_axis_ - 1);
    const int64_t runs = ceil_div(length, across_ ? 2 * batches_.copies() : kLongestRun);
    if (piece.elements(first_axis_, last_axis_ - 1) * runs <= kMostRunsInPiece) return -1;
    int axis = first_axis_;
    while (piece.size(axis) == 1) ++axis;
    return axis;
  }

  // Cuts between packs, so that the second half is as well aligned as the first.
  int64_t first_half(const Space& piece, int axis) const {
    const int64_t half = piece.size(axis) / 2;
    return axis == piece.rank() - 1 ? round_up(half, 4 * int64_t{kPack}) : half;
  }

  // Narrows to number `part` of the `parts` that repeated halving gives. False if it stops sooner.
  bool descend(Space& piece, int64_t part, int64_t parts) const {
    for (int64_t bit = parts / 2; bit > 0; bit /= 2) {
      const int axis = axis_to_halve(piece);
      if (axis < 0) return part % (2 * bit) == 0;
      const int64_t half = first_half(piece, axis);
      if ((part & bit) == 0) {
        piece.narrow(axis, 0, half);
      } else {
        piece.narrow(axis, half, piece.size(axis) - half);
      }
    }
    return true;
  }

  void reduce(Space& piece, std::byte* states) const {
    const auto elements = static_cast<uint64_t>(piece.elements(first_axis_, last_axis_));
    const int depth = axis_to_halve(piece) < 0 ? 0 : std::bit_width(elements) + piece.rank();
    Scratch spare(depth * tuple_bytes_);
    reduce(piece, states, spare.data());
  }

  // Leaves `piece` as it was, but for where its states are.
  void reduce(Space& piece, std::byte* states, std::byte* spare) const {
    const int axis = axis_to_halve(piece);
    if (axis < 0) {
      reduce_short(piece, states);
      return;
    }
    const int64_t size = piece.size(axis);
    const int64_t half = first_half(piece, axis);
    piece.narrow(axis, 0, half);
    reduce(piece, states, spare);
    piece.narrow(axis, half, size - half);
    reduce(piece, spare, spare + tuple_bytes_);
    piece.narrow(axis, -half, size);
    merge(states, spare);
  }

  void reduce_short(Space& piece, std::byte* states) const {
    stage_.reset(batches_, states, rows_ * batches_.copies());
    batches_.place_states(piece, stage_.first, stage_.count, states);
    if (batches_.copies() > 1) {
      reduce_spread(piece, states);
      return;
    }
    const int inner = piece.rank() - 1;
    const int64_t length = piece.size(inner);
    if (across_ && first_axis_ > 0 && length < kSpreadStates / 4 &&
        piece.size(first_axis_ - 1) > 1) {
      // Successive short runs go to different states, so that none waits for the one before it.
      Space turned = piece;
      turned.move_axis(first_axis_ - 1, inner - 1);
      sweep(stage_.across, turned);
      return;
    }
    if (across_ || length <= kLongestRun) {
      sweep(across_ ? stage_.across : stage_.along, piece);
      return;
    }
    Space runs = in_runs(piece, inner, kLongestRun);
    sweep_runs(stage_.along, runs, inner, length);
  }

  void reduce_spread(const Space& piece, std::byte* states) const {
    const int axis = last_axis_ - 1;
    Space runs = in_runs(piece, axis, batches_.copies());
    for (int index = 0; index < stage_.count; ++index) {
      runs.step(axis + 1, stage_.first + index) = rows_ * stage_.merge.element_sizes()[index];
    }
    sweep_runs(stage_.across, runs, axis, piece.size(axis));
    for (int64_t half = batches_.copies() / 2; half > 0; half /= 2) {
      merge(states, states, half * rows_, half * rows_);
    }
  }

  // Splits an axis in two: its whole runs, and the elements of each.
  static Space in_runs(const Space& piece, int axis, int64_t run) {
    Space runs = piece;
    runs.insert_axis(axis);
    for (int operand = 0; operand < runs.operand_count(); ++operand) {
      runs.step(axis, operand) = run * piece.step(axis, operand);
    }
    runs.narrow(axis, 0, piece.size(axis) / run);
    runs.narrow(axis + 1, 0, run);
    return runs;
  }

  // The whole runs, and then the rest of the `length`.
  static void sweep_runs(const Routine& routine, Space& runs, int axis, int64_t length) {
    sweep(routine, runs);
    runs.narrow(axis, runs.size(axis), 1);
    runs.narrow(axis + 1, 0, length % runs.size(axis + 1));
    sweep(routine, runs);
  }

  void merge(std::byte* earlier, std::byte* later) const { merge(earlier, later, 0, rows_); }

  // `count` states, of which the later start at number `first`.
  void merge(std::byte* earlier, std::byte* later, int64_t first, int64_t count) const {
    Few<Cursor> cursors;
    for (const auto& [arrays, start] : {std::pair{earlier, int64_t{0}}, {later, first}}) {
      for (int index = 0; index < stage_.count; ++index) {
        const int64_t size = stage_.merge.element_sizes()[index];
        cursors.push_back(
            {address_of(arrays + index * batches_.array_bytes() + start * size), 0, size});
      }
    }
    stage_.merge.run({cursors.data(), 1, count, nullptr});
  }

  const StagePlan& stage_;
  const Batches& batches_;
  bool across_;
  int first_axis_;
  int last_axis_;
  int64_t rows_;
  int64_t tuple_bytes_;
};

}  // namespace tenon::cpu
