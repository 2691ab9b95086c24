// How a launch's index space is shared among work-items.
#pragma once

#include <tenon/plugin/primitive.h>
#include <tenon/plugin/program.hpp>

#include <algorithm>
#include <functional>
#include <numeric>

namespace tenon::plugin::source {

struct Tuning {
  int group_size;              // A power of two. With 1, each work-item reads memory in order.
  int64_t grain;               // The elements that are worth a work-item.
  int64_t busy_items;          // The work-items that fill the device.
  size_t shared_bytes;         // Groups shrink until their states fit in this.
  int largest_group;           // For holding a long row in registers.
  int64_t specialize_from;     // The elements, at least 1, that are worth a specialised kernel.
  bool buffers_are_addresses;  // If not, a buffer's start is aligned to 16 bytes.
};

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// No state takes more than a word, in scratch or in shared memory.
inline size_t state_bytes(const Program& program) {
  size_t bytes = 0;
  for (const Program::Stage& stage : program.stages) bytes += sizeof(int64_t) * stage.values.size();
  return bytes;
}

// The axes from `row_axis` on make a row. Each row is cut into `parts` segments, and each segment
// belongs to a team of `lanes` work-items in one group.
struct Geometry {
  int64_t row_axis = 0;
  int64_t rows = 1;
  int64_t length = 1;
  int64_t parts = 1;
  int64_t segment = 1;
  int64_t lanes = 1;      // A power of two.
  int64_t lane_step = 1;  // Between the local ids of a team's lanes: 1, or the teams in a group.

  Geometry(const tenon_launch& launch, uint32_t row_rank)
      : row_axis(launch.rank - row_rank),
        rows(product(launch.sizes, launch.sizes + row_axis)),
        length(product(launch.sizes + row_axis, launch.sizes + launch.rank)),
        segment(length) {}

  // Into segments of this many elements, less for the last.
  void cut(int64_t elements) {
    segment = std::max<int64_t>(elements, 1);
    parts = std::max<int64_t>(divide_up(length, segment), 1);
  }

  int64_t groups(int group_size) const { return divide_up(rows * parts * lanes, group_size); }

 private:
  static int64_t product(const int64_t* first, const int64_t* last) {
    return std::accumulate(first, last, int64_t{1}, std::multiplies());
  }
};

// The whole space is one row, and each group has a segment.
inline Geometry map_geometry(const tenon_launch& launch, const Tuning& tuning) {
  Geometry geometry(launch, launch.rank);
  geometry.lanes = tuning.group_size;
  geometry.cut(tuning.group_size * tuning.grain);
  return geometry;
}

// Whether the next row is nearer in memory than the next element. The first input that moves both
// ways decides.
inline bool rows_interleave(const Program& program, const tenon_launch& launch) {
  if (launch.row_rank == launch.rank) return false;
  for (const tenon_operand& input : std::span(launch.operands, program.input_count)) {
    const int64_t across = input.strides[launch.rank - launch.row_rank - 1];
    const int64_t along = input.strides[launch.rank - 1];
    if (input.buffer != nullptr && across != 0 && along != 0) return across < along;
  }
  return false;
}

// For a reduce or scan. Rows are cut only when they are too few to fill the device.
inline Geometry row_geometry(const Program& program, const tenon_launch& launch,
                             const Tuning& tuning) {
  constexpr int64_t kMostParts = 256;     // Every team combines all of its row's partial results.
  constexpr int64_t kGrainsPerPass = 8;   // Less work isn't worth another launch.
  constexpr int64_t kAdjacentItems = 32;  // Whose reads a GPU serves together.
  const auto power_of_two = [](int64_t wanted, int64_t most) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min(wanted, most))));
  };

  Geometry geometry(launch, launch.row_rank);
  const int64_t group_size = tuning.group_size;
  geometry.lanes = power_of_two(divide_up(geometry.length, tuning.grain), group_size);
  if (rows_interleave(program, launch)) {
    const int64_t teams = power_of_two(geometry.rows, std::min(kAdjacentItems, group_size));
    geometry.lanes = std::min(geometry.lanes, group_size / teams);
    geometry.lane_step = group_size / geometry.lanes;
  }
  const int64_t wanted = tuning.busy_items / (geometry.rows * geometry.lanes);
  const int64_t worthwhile = geometry.length / (geometry.lanes * tuning.grain * kGrainsPerPass);
  geometry.cut(
      divide_up(geometry.length, std::clamp<int64_t>(std::min(wanted, worthwhile), 1, kMostParts)));
  return geometry;
}

}  // namespace tenon::plugin::source
