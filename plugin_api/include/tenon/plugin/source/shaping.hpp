// Chooses the specialised kernel for a map, reduce, scan or scatter, and shares out its launch.
#pragma once

#include <tenon/plugin/source/accesses.hpp>

namespace tenon::plugin::source {

struct Shaping {
  Variant variant;
  Geometry geometry;
  int64_t groups = 0;  // For each part.
  int tiled_axis = 0;  // It changes places with the last but one.
};

constexpr int power_of_two(int64_t wanted, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(wanted, most))));
}

constexpr int tile_side(int group_size) { return group_size >= 256 ? 64 : 32; }

inline Shaping shape_scatter(const Program& program, const tenon_launch& launch,
                             const Tuning& tuning) {
  const Geometry geometry(launch, launch.rank);
  return {classify(Kind::kPackets, program, launch, tuning), geometry,
          divide_up(geometry.length, tuning.group_size)};
}

// Stages the inputs that are contiguous along one axis other than the last. Returns that axis.
inline int stage_inputs(Variant& variant, const Program& program, const Accesses& accesses,
                        const tenon_launch& launch, const Tuning& tuning) {
  const int side = tile_side(tuning.group_size);
  const Operands far = accesses.loaded & ~(variant.unit | variant.uniform);
  if (far == 0 || launch.sizes[launch.rank - 1] < side / 4 ||
      most_elements(program) < side * side / tuning.group_size) {
    return 0;
  }
  for (int axis = variant.rank - 2; axis >= 0; --axis) {
    size_t bytes = 0;
    for (size_t input = 0; input < program.input_count && launch.sizes[axis] >= side / 4; ++input) {
      if ((far & bit_of(input)) == 0 || launch.operands[input].strides[axis] != 1) continue;
      bytes += size_t{1} * side * (side + 4) * dtype_size(program.operand_dtypes[input]);
      if (bytes <= tuning.shared_bytes) variant.staged |= bit_of(input);
    }
    if (variant.staged != 0) return axis;
  }
  return 0;
}

inline Shaping shape_map(const Program& program, const Accesses& accesses,
                         const tenon_launch& launch, const Tuning& tuning) {
  Shaping shaping{classify(Kind::kPackets, program, launch, tuning), {launch, launch.rank}};
  Variant& variant = shaping.variant;
  const int64_t elements = shaping.geometry.length;
  const int64_t width = launch.sizes[launch.rank - 1];
  // A small launch is quickest when it is spread over the most work-items.
  const bool is_large = elements >= tuning.busy_items;
  const int axis = is_large ? stage_inputs(variant, program, accesses, launch, tuning) : 0;
  variant.vector = choose_vector(program, accesses, variant, launch, tuning);
  // With one axis, the kernel takes the tail by single elements.
  if (launch.rank > 1) variant.vector = std::min(variant.vector, dividing_vector(width));

  if (variant.staged == 0) {
    // Short packets alone would keep too few bytes in flight.
    const int wanted = variant.vector > 2 ? 1 : 4;
    variant.unroll = is_large ? std::min(wanted, most_elements(program) / variant.vector) : 1;
    shaping.groups = divide_up(divide_up(elements, variant.vector),
                               int64_t{variant.unroll} * variant.group_size);
    return shaping;
  }
  const int side = tile_side(variant.group_size);
  const int share = side * side / variant.group_size;
  const int64_t height = launch.sizes[axis];
  variant.kind = Kind::kTiles;
  variant.vector = std::min({variant.vector, share, dividing_vector(height),
                             aligned_vector(program, launch, tuning, variant.staged, axis)});
  variant.unroll = share / variant.vector;
  shaping.tiled_axis = axis;
  shaping.geometry.rows = elements / (height * width);
  shaping.groups = shaping.geometry.rows * divide_up(height, side) * divide_up(width, side);
  return shaping;
}

// Cuts rows that are too few to fill the device, or so long that a lane's sum would lose accuracy.
inline void share_rows(Shaping& shaping, const Tuning& tuning) {
  constexpr int64_t kLeastTrips = 4;  // Fewer aren't worth another launch.
  constexpr int64_t kMostTrips = 256;
  const Variant& variant = shaping.variant;
  Geometry& geometry = shaping.geometry;
  const bool is_across = variant.kind == Kind::kColumns;
  const int64_t teams = variant.group_size / variant.lanes;
  geometry.lanes = variant.lanes;
  shaping.groups = divide_up(geometry.rows, teams * (is_across ? variant.vector : 1));
  if (variant.is_held) return;
  const int64_t trip = geometry.lanes * variant.unroll * (is_across ? 1 : variant.vector);
  const int64_t trips = divide_up(geometry.length, trip);
  const int64_t wanted = tuning.busy_items / (shaping.groups * variant.group_size);
  const int64_t parts =
      std::max(std::min(wanted, trips / kLeastTrips), divide_up(trips, kMostTrips));
  // Every team combines all of its row's partial results.
  geometry.cut(trip * divide_up(trips, std::min<int64_t>({parts, 32 * geometry.lanes, 1024})));
}

inline Shaping start_rows(Kind kind, const Program& program, const Accesses& accesses,
                          const tenon_launch& launch, const Tuning& tuning) {
  Variant variant = classify(kind, program, launch, tuning);
  variant.vector = std::min(choose_vector(program, accesses, variant, launch, tuning),
                            dividing_vector(launch.sizes[variant.packet_axis()]));
  // The most that leave registers to spare.
  const int inputs = std::max(std::popcount(accesses.combined & ~variant.uniform), 1);
  variant.unroll = std::clamp(most_elements(program) / variant.vector / inputs, 1, 8);
  return {variant, {launch, launch.row_rank}};
}

inline Shaping shape_reduce(const Program& program, const Accesses& accesses,
                            const tenon_launch& launch, const Tuning& tuning) {
  const Kind kind = rows_interleave(program, launch) ? Kind::kColumns : Kind::kRows;
  Shaping shaping = start_rows(kind, program, accesses, launch, tuning);
  Variant& variant = shaping.variant;
  const int most = variant.unroll;
  const int usual = std::min(most, 4);
  int64_t packets = shaping.geometry.length;
  if (kind == Kind::kColumns) {
    const int teams = power_of_two(shaping.geometry.rows / variant.vector, kWarp);
    variant.lanes = power_of_two(divide_up(packets, usual), variant.group_size / teams);
  } else {
    packets /= variant.vector;
    variant.lanes = std::max(power_of_two(packets, kWarp),
                             power_of_two(divide_up(packets, usual), variant.group_size));
    // A larger group is worth it if that saves reading the row again.
    const int lanes = power_of_two(divide_up(packets, most), 2 * tuning.largest_group);
    if (lanes > variant.group_size && lanes <= tuning.largest_group &&
        (program.stages.size() > 1 || accesses.stored != 0) &&
        lanes * state_bytes(program) <= tuning.shared_bytes) {
      variant.lanes = variant.group_size = lanes;
    }
  }
  variant.is_held = packets <= int64_t{variant.lanes} * most;
  if (variant.is_held) {
    variant.unroll = static_cast<int>(divide_up(packets, variant.lanes));
  } else if (variant.vector > 2) {
    variant.unroll = usual;
  }
  share_rows(shaping, tuning);
  return shaping;
}

inline Shaping shape_scan(const Program& program, const Accesses& accesses,
                          const tenon_launch& launch, const Tuning& tuning) {
  Shaping shaping = start_rows(Kind::kRows, program, accesses, launch, tuning);
  Variant& variant = shaping.variant;
  const int64_t packets = shaping.geometry.length / variant.vector;
  // A warp needs no barriers, so it has a row to itself where there are enough rows.
  const bool has_many = 2 * shaping.geometry.rows * kWarp >= tuning.busy_items;
  variant.lanes = power_of_two(packets, has_many ? kWarp : variant.group_size);
  variant.unroll = packets > variant.lanes ? std::min(variant.unroll, 4) : 1;
  share_rows(shaping, tuning);
  return shaping;
}

}  // namespace tenon::plugin::source
