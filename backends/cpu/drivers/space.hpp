// An index space with its operands, and the walk that cuts it into tiles.
#pragma once

#include <boost/container/small_vector.hpp>

#include "engine/routine.hpp"

namespace tenon::cpu {

template <class T>
using Few = boost::container::small_vector<T, 24>;

// Addresses and steps are in bytes, as in a `Cursor`.
class Space {
 public:
  // The launch's operands, followed by `extra` ones whose origins and steps start as 0.
  Space(const tenon_launch& launch, std::span<const int64_t> element_sizes, int extra = 0);

  int rank() const { return static_cast<int>(sizes_.size()); }
  int operand_count() const { return static_cast<int>(origins_.size()); }
  int64_t size(int axis) const { return sizes_[axis]; }
  // The product of the sizes of axes [first, last).
  int64_t elements(int first, int last) const;
  int64_t elements() const { return elements(0, rank()); }
  const int64_t* parameters() const { return parameters_; }

  int64_t& origin(int operand) { return origins_[operand]; }
  int64_t origin(int operand) const { return origins_[operand]; }
  int64_t& step(int axis, int operand) { return steps_[axis * origins_.size() + operand]; }
  int64_t step(int axis, int operand) const { return steps_[axis * origins_.size() + operand]; }

  // Restricts an axis to `length` indices from `start`. A negative start widens it again.
  void narrow(int axis, int64_t start, int64_t length);
  // Narrows each of the first `count` axes to one index: those of position `index` among them.
  void select(int count, int64_t index);
  void move_axis(int from, int to);
  // Adds an axis of size 1, whose steps are 0.
  void insert_axis(int axis);
  void keep_leading_axes(int count);

  // A cursor at each origin, for tiles whose columns are the last axis. `row_axis` may be -1.
  Few<Cursor> cursors(int row_axis) const;

 private:
  Few<int64_t> sizes_;
  Few<int64_t> origins_;
  boost::container::small_vector<int64_t, 96> steps_;
  const int64_t* parameters_;
};

// Runs elements [begin, end) of the space, in order.
void sweep(const Routine& routine, const Space& space, int64_t begin, int64_t end);
inline void sweep(const Routine& routine, const Space& space) {
  sweep(routine, space, 0, space.elements());
}

// The fewest elements that are worth a thread, given the space's strides and the length of its
// rows.
int64_t grain_in(const Routine& routine, const Space& space);

// Runs the whole space. Threads get ranges that start at multiples of `unit` elements.
void sweep_in_parallel(const Routine& routine, const Space& space, int threads, int64_t unit);

// A `unit` for a map: whole rows if they are short, and whole cache lines in any case.
int64_t map_unit(const Space& space);

}  // namespace tenon::cpu
