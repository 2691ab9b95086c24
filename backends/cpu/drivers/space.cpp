#include "drivers/space.hpp"

#include <algorithm>
#include <tenon/plugin/parallel.hpp>

namespace tenon::cpu {

Space::Space(const tenon_launch& launch, std::span<const int64_t> element_sizes, int extra)
    : sizes_(launch.sizes, launch.sizes + launch.rank),
      origins_(element_sizes.size() + extra),
      steps_(origins_.size() * launch.rank),
      parameters_(launch.parameters) {
  for (int index = 0; index < std::ssize(element_sizes); ++index) {
    const tenon_operand& operand = launch.operands[index];
    origins_[index] = address_of(operand.buffer) + operand.offset;
    for (int axis = 0; axis < rank(); ++axis) {
      if (sizes_[axis] > 1) step(axis, index) = operand.strides[axis] * element_sizes[index];
    }
  }
}

int64_t Space::elements(int first, int last) const {
  int64_t product = 1;
  for (int axis = first; axis < last; ++axis) product *= sizes_[axis];
  return product;
}

void Space::narrow(int axis, int64_t start, int64_t length) {
  sizes_[axis] = length;
  for (int operand = 0; operand < operand_count(); ++operand) {
    origins_[operand] += start * step(axis, operand);
  }
}

void Space::select(int count, int64_t index) {
  for (int axis = count - 1; axis >= 0; --axis) {
    const int64_t size = sizes_[axis];
    narrow(axis, index % size, 1);
    index /= size;
  }
}

void Space::move_axis(int from, int to) {
  const int direction = from < to ? 1 : -1;
  for (int axis = from; axis != to; axis += direction) {
    std::swap(sizes_[axis], sizes_[axis + direction]);
    for (int operand = 0; operand < operand_count(); ++operand) {
      std::swap(step(axis, operand), step(axis + direction, operand));
    }
  }
}

void Space::insert_axis(int axis) {
  sizes_.push_back(1);
  steps_.resize(sizes_.size() * origins_.size());
  move_axis(rank() - 1, axis);
}

void Space::keep_leading_axes(int count) {
  sizes_.resize(count);
  steps_.resize(count * origins_.size());
}

Few<Cursor> Space::cursors(int row_axis) const {
  Few<Cursor> cursors(origins_.size(), boost::container::default_init);
  for (int operand = 0; operand < operand_count(); ++operand) {
    cursors[operand] = {origins_[operand], row_axis < 0 ? 0 : step(row_axis, operand),
                        step(rank() - 1, operand)};
  }
  return cursors;
}

void sweep(const Routine& routine, const Space& space, int64_t begin, int64_t end) {
  if (begin == end) return;
  const int inner = space.rank() - 1;
  int row_axis = inner - 1;
  while (row_axis >= 0 && space.size(row_axis) == 1) --row_axis;
  Few<Cursor> cursors = space.cursors(row_axis);
  const Kernel& kernel = routine.kernel(cursors.data(), end - begin);

  Few<int64_t> index(space.rank());
  const auto advance = [&](int axis, int64_t distance) {
    index[axis] += distance;
    for (int operand = 0; operand < space.operand_count(); ++operand) {
      cursors[operand].address += distance * space.step(axis, operand);
    }
  };
  int64_t rest = begin;
  for (int axis = inner; rest != 0; --axis) {
    advance(axis, rest % space.size(axis));
    rest /= space.size(axis);
  }

  const int64_t columns = space.size(inner);
  for (int64_t left = end - begin;;) {
    Tile tile{cursors.data(), 1, std::min(columns - index[inner], left), space.parameters()};
    const bool whole_rows = tile.columns == columns && row_axis >= 0;
    if (whole_rows) {
      tile.rows = space.size(row_axis) - index[row_axis];
      if (tile.rows * columns > left) tile.rows = left / columns;
    }
    kernel.run(tile);
    left -= tile.rows * tile.columns;
    if (left == 0) return;

    int axis = whole_rows ? row_axis : inner;
    int64_t distance = whole_rows ? tile.rows : tile.columns;
    for (; index[axis] + distance == space.size(axis); --axis, distance = 1) {
      advance(axis, -index[axis]);
    }
    advance(axis, distance);
  }
}

int64_t grain_in(const Routine& routine, const Space& space) {
  constexpr int64_t kRowWork = 128;
  constexpr int64_t kStridedWork = 48;
  const int inner = space.rank() - 1;
  int64_t extra = 0;
  for (int operand = 0; operand < space.operand_count(); ++operand) {
    const int64_t size = routine.element_sizes()[operand];
    const int64_t step = space.step(inner, operand);
    if (step > size && routine.recipe().dtypes[operand] != TENON_NO_DTYPE) {
      extra += step == 2 * size && size < 8 ? size : kStridedWork;
    }
  }
  const int64_t columns = space.size(inner);
  const int64_t row_work = kRowWork * (1 + 2 * std::ssize(routine.recipe().stages));
  return std::max<int64_t>(
      routine.grain(extra + row_work / columns) * columns / round_up(columns, kPack), 1);
}

void sweep_in_parallel(const Routine& routine, const Space& space, int threads, int64_t unit) {
  const int64_t total = space.elements();
  const int64_t grain = threads == 1 || total == 0 ? total + 1 : grain_in(routine, space);
  if (total < 2 * grain) {
    sweep(routine, space, 0, total);
    return;
  }
  // Compiles now, or the other threads would interpret their whole share meanwhile.
  routine.kernel(space.cursors(-1).data(), total);
  plugin::parallel_for(threads, ceil_div(total, unit), ceil_div(grain, unit),
                       [&](int64_t first, int64_t last) {
                         sweep(routine, space, first * unit, std::min(last * unit, total));
                       });
}

int64_t map_unit(const Space& space) {
  constexpr int64_t kLongRow = 1024;
  const int64_t columns = space.size(space.rank() - 1);
  return columns < kLongRow ? columns : 64;
}

}  // namespace tenon::cpu
