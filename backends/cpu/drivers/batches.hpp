// What reduce and scan share for working on many rows at once, with their states in memory.
#pragma once

#include "drivers/space.hpp"

namespace tenon::cpu {

// The most rows in a batch: few enough for their states to stay in L1.
constexpr int64_t kWidestBatch = 1024;

// Cuts the kept axes of a space, its first `kept_rank`, into boxes of at most `capacity` rows. The
// operands after the launch's are states: arrays with an element for each row of a batch. `pads`
// rounds their last axis up to whole packs, since a load waits for a masked store that it overlaps.
class Batches {
 public:
  Batches(const tenon_launch& launch, const Routine& routine, const Routine& with_states,
          int64_t capacity, bool pads = false);

  int kept_rank() const { return kept_rank_; }  // At least 1.
  int64_t count() const { return space_.elements(0, cut_axis_) * cuts_; }
  int64_t width() const { return width_; }  // The states in an array of the largest batch.
  int64_t padded(int64_t length) const { return pads_ ? round_up(length, kPack) : length; }
  Space operator[](int64_t index) const;

  // Makes room in each array for this many sets of states, one after another.
  void set_copies(int64_t copies) { copies_ = copies; }
  int64_t copies() const { return copies_; }
  // The bytes between two states' arrays.
  int64_t array_bytes() const { return round_up(copies_ * width_ * int64_t{sizeof(int64_t)}, 64); }
  // Puts `count` operands from `first` in consecutive arrays.
  void place_states(Space& batch, int first, int count, const std::byte* arrays) const;

 private:
  Space space_;
  int kept_rank_;
  bool pads_;
  int cut_axis_;
  int64_t cut_length_;
  int64_t cuts_;
  int64_t width_;
  int64_t copies_ = 1;
};

// Whether lanes are better spent on neighbouring rows than on neighbours within a row.
class Orientation {
 public:
  explicit Orientation(const Recipe& recipe);
  bool prefers_across(const tenon_launch& launch) const;
  // The same for a small launch, which must have enough rows to repay setting up a batch.
  bool small_prefers_across(const tenon_launch& launch) const {
    return launch.rank > 1 && elements_in(launch, 0, launch.rank - 1) > few_rows_ &&
           prefers_across(launch);
  }

 private:
  std::vector<int> operands_;  // Those in memory that are visited at each element.
  int64_t few_rows_;
};

// `recipe` as a map with no writes yet, with an operand added for each state. STATEs load them.
Recipe with_states_in_memory(const Recipe& recipe);

// Appends code that combines `values` into the states that are operands `first` and on. Returns
// their new values.
std::vector<Value> add_update(Recipe& recipe, const Stage& stage, int first,
                              std::span<const Value> values, bool per_row);

// Sets arrays of a stage's states to its identity.
class Reset {
 public:
  Reset(const Recipe& recipe, const Stage& stage);
  void operator()(const Batches& batches, std::byte* arrays, int64_t rows) const;

 private:
  Routine routine_;
};

}  // namespace tenon::cpu
