// The kernels for a map, reduce, scan or scatter.
#pragma once

#include <tenon/plugin/source/generator.hpp>
#include <tenon/plugin/source/packet_maps.hpp>
#include <tenon/plugin/source/packet_rows.hpp>

namespace tenon::plugin::source {

class FormulaGenerator final : public Generator {
 public:
  // A scatter is ordered, and so deterministic, where groups have one work-item or the device lacks
  // the atomics that it needs.
  FormulaGenerator(const tenon_problem& problem, const Dialect& dialect, const Tuning& tuning)
      : Generator(copy_formula(*problem.formula), dialect),
        primitive_(problem.primitive),
        tuning_(tuning),
        accesses_(program()),
        is_ordered_(primitive_ == TENON_SCATTER && (tuning.group_size == 1 || lacks_atomics())) {
    if (is_ordered_) tuning_.group_size = 1;
    while (tuning_.group_size > 1 &&
           tuning_.group_size * state_bytes(program()) > tuning_.shared_bytes) {
      tuning_.group_size /= 2;
    }
  }

  int group_size() const override { return tuning_.group_size; }

  Schedule schedule(const tenon_launch& launch) const override {
    // The general scan already gives neighbouring work-items neighbouring rows.
    const bool specializes = can_specialize(program(), launch, tuning_) &&
                             (primitive_ != TENON_SCAN || !rows_interleave(program(), launch));
    Schedule schedule =
        specializes ? single_pass(launch, shape(launch)) : single_pass(launch, share_out(launch));
    const Geometry& geometry = schedule.geometry;
    if (program().stages.empty() || geometry.parts == 1) return schedule;
    schedule.set_passes(program().stages.size() + 1,
                        state_bytes(program()) * geometry.rows * geometry.parts);
    if (specializes && accesses_.stored == 0 && program().checks.empty()) {
      schedule.last_groups /= geometry.parts;
    }
    return schedule;
  }

 private:
  Geometry share_out(const tenon_launch& launch) const {
    if (is_ordered_) return {launch, launch.rank};
    const bool has_rows = primitive_ == TENON_REDUCE || primitive_ == TENON_SCAN;
    return has_rows ? row_geometry(program(), launch, tuning_) : map_geometry(launch, tuning_);
  }

  Shaping shape(const tenon_launch& launch) const {
    if (primitive_ == TENON_SCATTER) return shape_scatter(program(), launch, tuning_);
    const auto choose = primitive_ == TENON_MAP      ? shape_map
                        : primitive_ == TENON_REDUCE ? shape_reduce
                                                     : shape_scan;
    Shaping shaping = choose(program(), accesses_, launch, tuning_);
    shaping.variant.is_narrow = accesses_.bounds.fit(program(), launch);
    return shaping;
  }

  std::string kernel(const Variant& variant) const override {
    if (variant.kind == Kind::kGeneral) return general_kernel();
    const auto write = variant.kind == Kind::kTiles ? tile_map_kernel
                       : primitive_ == TENON_MAP    ? packet_map_kernel
                       : primitive_ == TENON_REDUCE ? packet_reduce_kernel
                       : primitive_ == TENON_SCAN   ? packet_scan_kernel
                                                    : packet_scatter_kernel;
    return write(program(), accesses_, variant);
  }

  std::string general_kernel() const {
    if (primitive_ == TENON_REDUCE) return reduce_kernel(program());
    if (primitive_ == TENON_SCAN) return scan_kernel(program());
    const Updates updates = is_ordered_ ? Updates::kAlone : Updates::kAtomic;
    return frame(program(), "", walk({.element = writes(program(), Extent::kPerElement, updates)}));
  }

  bool lacks_atomics() const {
    for (size_t index = 0; index < program().stores.size(); ++index) {
      const bool is_wide = dtype_size(program().operand_dtypes[program().input_count + index]) == 8;
      if (is_wide && program().stores[index].rule != TENON_SCATTER_SET) {
        return dialect().compare_swap64.empty();
      }
    }
    return false;
  }

  int32_t primitive_;
  Tuning tuning_;
  Accesses accesses_;
  bool is_ordered_;
};

}  // namespace tenon::plugin::source
