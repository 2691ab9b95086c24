// The kernels for a sort. The general one is a merge sort. Each work-item owns one segment of a
// row. The first pass sorts the segments, each further one doubles the sorted runs, and the last
// copies out the keys in that order.
#pragma once

#include <tenon/plugin/source/generator.hpp>
#include <tenon/plugin/source/group_sorts.hpp>

namespace tenon::plugin::source {

inline constexpr int64_t kSortSegment = 32;

// Keys become integers of the same order, so no float type is needed.
inline constexpr std::string_view kFloatOrder = R"(
FUNCTION i64 float_order(u64 bits, u64 sign, i64 infinity) {
  const i64 magnitude = bits & ~sign;
  return magnitude > infinity ? infinity + 1 : bits & sign ? -magnitude : magnitude;
}
)";

inline constexpr std::string_view kSortDefinitions = R"(
typedef struct { i64 key, place; } Entry;

// Writes `count` entries of the merge of two runs, after skipping its first `skipped`. The left
// run wins ties, which keeps the sort stable.
FUNCTION void merge(GLOBAL const Entry* left, i64 left_size, i64 right_size, i64 skipped, i64 count,
                    GLOBAL Entry* merged) {
  GLOBAL const Entry* const right = left + left_size;
  i64 i = skipped - least(skipped, right_size);
  for (i64 most = least(skipped, left_size); i < most;) {
    const i64 middle = (i + most) / 2;
    if (left[middle].key <= right[skipped - middle - 1].key) i = middle + 1; else most = middle;
  }
  for (i64 j = skipped - i; count > 0; --count) {
    const bool takes_left = j == right_size || (i < left_size && left[i].key <= right[j].key);
    *merged++ = takes_left ? left[i++] : right[j++];
  }
}
)";

// Scratch holds two copies of the entries, and passes go from one to the other.
inline constexpr std::string_view kSortBody = R"(
const Place line = origin;
GLOBAL Entry* const to = (GLOBAL Entry*)scratch + (pass % 2 * rows + row) * length;
GLOBAL const Entry* const from = (GLOBAL Entry*)scratch + ((pass + 1) % 2 * rows + row) * length;
const i64 run_size = segment << pass >> 1;
if (pass == 0) {
  for (i64 column = begin; column < end; ++column) {
    const Entry entry = {$key, column};
    i64 slot = column;
    for (; slot > begin && to[slot - 1].key > entry.key; --slot) to[slot] = to[slot - 1];
    to[slot] = entry;
  }
} else if (run_size >= length) {
  for (i64 column = begin; column < least(end, p0); ++column) {
    const i64 place = from[column].place;
    m1[AT(1)] = m0[line.at[0] + place * step.at[0]]$normalise;
    m2[AT(2)] = place;
  }
} else if (is_live) {
  const i64 pair = begin - begin % (2 * run_size);
  const i64 left_size = least(run_size, length - pair);
  merge(from + pair, left_size, least(run_size, length - pair - left_size), begin - pair,
        end - begin, to + begin);
}
)";

inline std::string_view float_key(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_FLOAT16: return "float_order($bits, 0x8000, 0x7c00)";
    case TENON_BFLOAT16: return "float_order($bits, 0x8000, 0x7f80)";
    case TENON_FLOAT32: return "float_order($bits, 0x80000000ul, 0x7f800000)";
    default: return "float_order($bits, 0x8000000000000000ul, 0x7ff0000000000000l)";
  }
}

// Its one instruction brings in how many keys are wanted.
inline Program sort_program(tenon_dtype dtype) {
  constexpr int32_t none = TENON_NO_VALUE;
  return {.code = {{TENON_OP_PARAM, TENON_INT64, 0, none, none, none, 0}},
          .operand_dtypes = {dtype, dtype, TENON_INT64}};
}

class SortGenerator final : public Generator {
 public:
  SortGenerator(const tenon_problem& problem, const Dialect& dialect, const Tuning& tuning)
      : Generator(sort_program(problem.key_dtype), dialect),
        tuning_(tuning),
        descending_(problem.descending != 0) {}

  int group_size() const override { return tuning_.group_size; }

  Schedule schedule(const tenon_launch& launch) const override {
    Geometry geometry(launch, 1);
    if (dtype_size(program().operand_dtypes[0]) <= 4 &&
        can_specialize(program(), launch, tuning_)) {
      const Variant variant = classify(Kind::kBlockSort, program(), launch, tuning_);
      if (can_select(geometry.length, launch.parameters[0])) return select(launch, variant);
      const int capacity = group_size() * kSortedPerItem;
      if (geometry.length <= capacity) {
        geometry.segment = power_of_two(geometry.length, capacity);
        const int64_t groups = divide_up(geometry.rows, capacity / geometry.segment);
        return single_pass(launch, Shaping{variant, geometry, groups});
      }
    }
    constexpr size_t kEntryBytes = 2 * sizeof(int64_t);
    geometry.cut(kSortSegment);
    const auto merges = std::bit_width(static_cast<uint64_t>(geometry.parts - 1));
    Schedule schedule = single_pass(launch, geometry);
    schedule.set_passes(merges + 2, 2 * kEntryBytes * geometry.rows * geometry.length);
    return schedule;
  }

 private:
  // One group must be able to select among all that the segments gave.
  bool can_select(int64_t length, int64_t k) const {
    const int64_t span = int64_t{group_size()} * kSelectedPerItem;
    return length >= group_size() && k >= 1 && k * kBucketsPerKey <= group_size() &&
           k * divide_up(length, span) <= span;
  }

  Schedule select(const tenon_launch& launch, Variant variant) const {
    const int64_t k = launch.parameters[0];
    Geometry geometry(launch, 1);
    geometry.cut(int64_t{group_size()} * kSelectedPerItem);
    geometry.lanes = power_of_two(k * kBucketsPerKey, group_size());
    variant.kind = Kind::kSelection;
    if ((variant.unit & bit_of(0)) != 0) {
      variant.vector =
          std::min(dividing_vector(geometry.length),
                   aligned_vector(program(), launch, tuning_, bit_of(0), variant.rank - 1));
    }
    variant.unroll = std::min(4, kSelectedPerItem / variant.vector);
    Schedule schedule = single_pass(launch, Shaping{variant, geometry, geometry.rows});
    if (geometry.parts == 1) return schedule;
    schedule.set_passes(2, sizeof(uint64_t) * geometry.rows * geometry.parts * k);
    schedule.last_groups = geometry.rows;
    return schedule;
  }

  std::string kernel(const Variant& variant) const override {
    const tenon_dtype dtype = program().operand_dtypes[0];
    const auto key = [&](std::string_view bits) {
      return (descending_ ? "~(i64)" : "(i64)") +
             (is_float(dtype) ? fill(float_key(dtype), {{"bits", bits}}) : from_bits(dtype, bits));
    };
    if (variant.kind != Kind::kGeneral) {
      return group_sort_kernel(program(), variant, kFloatOrder, key("bits"));
    }
    return frame(program(), std::string(kFloatOrder).append(kSortDefinitions),
                 fill(kSortBody, {{"key", key("m0[AT(0)]")},
                                  {"normalise", dtype == TENON_BOOL ? " != 0" : ""}}));
  }

  Tuning tuning_;
  bool descending_;
};

}  // namespace tenon::plugin::source
