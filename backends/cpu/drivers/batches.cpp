#include "drivers/batches.hpp"

#include <algorithm>

namespace tenon::cpu {
namespace {

// An element that costs this much is dearer than setting up a batch.
constexpr int64_t kCostOfBatch = 256;

Recipe identity_recipe(const Recipe& source, const Stage& stage) {
  Recipe recipe;
  for (size_t index = 0; index < stage.values.size(); ++index) {
    const tenon_dtype type = source.code[stage.values[index]].type;
    recipe.writes.push_back({recipe.add_operand(type),
                             recipe.add_source(TENON_OP_CONST, type, stage.identities[index])});
  }
  return recipe;
}

}  // namespace

Batches::Batches(const tenon_launch& launch, const Routine& routine, const Routine& with_states,
                 int64_t capacity, bool pads)
    : space_(launch, routine.element_sizes(),
             static_cast<int>(with_states.element_sizes().size() - routine.element_sizes().size())),
      kept_rank_(static_cast<int>(launch.rank - launch.row_rank)),
      pads_(pads) {
  if (kept_rank_ == 0) space_.insert_axis(kept_rank_++);
  cut_axis_ = kept_rank_ - 1;
  while (cut_axis_ > 0 && space_.elements(cut_axis_, kept_rank_) <= capacity) --cut_axis_;
  const int64_t slice = space_.elements(cut_axis_ + 1, kept_rank_);
  cut_length_ = std::min(capacity / slice, space_.size(cut_axis_));
  cuts_ = ceil_div(space_.size(cut_axis_), cut_length_);
  width_ = 1;
  for (int axis = kept_rank_ - 1; axis >= cut_axis_; --axis) {
    for (auto operand = static_cast<int>(routine.element_sizes().size());
         operand < space_.operand_count(); ++operand) {
      space_.step(axis, operand) = width_ * with_states.element_sizes()[operand];
    }
    const int64_t length = axis == cut_axis_ ? cut_length_ : space_.size(axis);
    width_ *= axis == kept_rank_ - 1 ? padded(length) : length;
  }
}

Space Batches::operator[](int64_t index) const {
  Space batch = space_;
  const int64_t start = index % cuts_ * cut_length_;
  batch.select(cut_axis_, index / cuts_);
  batch.narrow(cut_axis_, start, std::min(cut_length_, space_.size(cut_axis_) - start));
  return batch;
}

void Batches::place_states(Space& batch, int first, int count, const std::byte* arrays) const {
  for (int index = 0; index < count; ++index) {
    batch.origin(first + index) = address_of(arrays + index * array_bytes());
  }
}

Orientation::Orientation(const Recipe& recipe) : few_rows_(recipe.cost() < kCostOfBatch ? 32 : 0) {
  for (int operand = 0; operand < std::ssize(recipe.dtypes); ++operand) {
    if (recipe.uses(TENON_OP_LOAD, operand) || recipe.uses(TENON_OP_GATHER, operand)) {
      operands_.push_back(operand);
    }
  }
  for (const Write& write : recipe.writes) {
    if (!write.per_row) operands_.push_back(write.operand);
  }
}

bool Orientation::prefers_across(const tenon_launch& launch) const {
  if (launch.rank == launch.row_rank) return false;
  const uint32_t along = launch.rank - 1;
  const uint32_t across = along - launch.row_rank;
  if (launch.sizes[across] < kPack / 2) return false;
  const auto strided = [&](uint32_t axis) {
    return std::ranges::count_if(operands_, [&](int operand) {
      return launch.sizes[axis] > 1 && launch.operands[operand].strides[axis] > 1;
    });
  };
  return launch.sizes[along] < 4 ? strided(across) <= strided(along)
                                 : strided(across) < strided(along);
}

Recipe with_states_in_memory(const Recipe& source) {
  Recipe recipe{.code = source.code, .dtypes = source.dtypes, .checks = source.checks};
  for (const Stage& stage : source.stages) {
    for (const Value value : stage.values) recipe.add_operand(source.code[value].type);
  }
  for (tenon_instruction& instruction : recipe.code) {
    if (instruction.op != TENON_OP_STATE) continue;
    instruction.op = TENON_OP_LOAD;
    instruction.imm += std::ssize(source.dtypes);
  }
  return recipe;
}

std::vector<Value> add_update(Recipe& recipe, const Stage& stage, int first,
                              std::span<const Value> values, bool per_row) {
  const int count = static_cast<int>(values.size());
  std::vector<Value> totals(count);
  for (int index = 0; index < count; ++index) totals[index] = recipe.add_load(first + index);
  totals = recipe.add_combination(stage, totals, values);
  for (int index = 0; index < count; ++index) {
    recipe.writes.push_back({.operand = first + index, .value = totals[index], .per_row = per_row});
  }
  return totals;
}

Reset::Reset(const Recipe& recipe, const Stage& stage) : routine_(identity_recipe(recipe, stage)) {}

void Reset::operator()(const Batches& batches, std::byte* arrays, int64_t rows) const {
  Few<Cursor> cursors;
  for (const int64_t size : routine_.element_sizes()) {
    cursors.push_back({address_of(arrays), 0, size});
    arrays += batches.array_bytes();
  }
  routine_.run({cursors.data(), 1, rows, nullptr});
}

}  // namespace tenon::cpu
