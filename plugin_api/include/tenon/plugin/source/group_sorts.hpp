// The specialised kernels for sorts of keys of up to 32 bits. An entry is a key above its place, in
// one word, so no two are equal and any method is stable.
#pragma once

#include <tenon/plugin/source/packets.hpp>

namespace tenon::plugin::source {

inline constexpr int kSortedPerItem = 8;     // Entries in shared memory.
inline constexpr int kSelectedPerItem = 32;  // Keys that a selection reads.
inline constexpr int kBucketsPerKey = kSelectedPerItem / kSortedPerItem;

inline constexpr std::string_view kEntryDefinitions = R"(
#define CAPACITY (GROUP_SIZE * $sorted)
#define SHARE $selected
#define NO_ENTRY (~(u64)0)
#define KEY(column) m0[line.at[0] + (i32)(column) * STRIDE(ALONG, 0)]
#define PUT(column, found) \
  m1[line.at[1] + (i32)(column) * STRIDE(ALONG, 1)] = KEY((u32)(found))$normalise, \
  m2[line.at[2] + (i32)(column) * STRIDE(ALONG, 2)] = (u32)(found)

FUNCTION u64 entry_of($M bits, u32 column) { return (u64)((u32)($key) ^ 0x80000000u) << 32 | column; }
FUNCTION u64 lesser(u64 a, u64 b) { return a < b ? a : b; }
FUNCTION u32 count_below(IN_SHARED const u64* entries, u32 count, u64 limit) {
  u32 below = 0;
  for (u32 i = 0; i < count; ++i) below += entries[i] < limit;
  return below;
}
)";

// A bitonic sort of as many rows as fit, each padded to `segment` entries.
inline constexpr std::string_view kBlockSortBody = R"(
SHARED u64 entries[CAPACITY];
const u32 first_row = group * (CAPACITY / segment);
for (u32 i = LOCAL_ID; i < CAPACITY; i += GROUP_SIZE) {
  const u32 row = first_row + i / segment, column = i & (segment - 1);
  const Place line = moved(start, axes, 0, ROW_AXIS, row < rows ? row : 0);
  entries[i] = column < length ? entry_of(KEY(column), column) : NO_ENTRY;
}
BARRIER;
for (u32 size = 2; size <= segment; size *= 2) {
  for (u32 reach = size / 2; reach > 0; reach /= 2) {
    for (u32 pair = LOCAL_ID; pair < CAPACITY / 2; pair += GROUP_SIZE) {
      const u32 low = 2 * pair - (pair & (reach - 1));
      const u32 high = low ^ (2 * reach == size ? size - 1 : reach);
      const u64 a = entries[low], b = entries[high];
      if (b < a) entries[low] = b, entries[high] = a;
    }
    BARRIER;
  }
}
for (u32 i = LOCAL_ID; i < CAPACITY; i += GROUP_SIZE) {
  const u32 row = first_row + i / segment, column = i & (segment - 1);
  if (row >= rows || column >= p0) continue;
  const Place line = moved(start, axes, 0, ROW_AXIS, row);
  PUT(column, entries[i]);
}
)";

// The work-items form buckets, and the k-th least of the buckets' least entries is a limit on the
// k least of all. Only k buckets hold entries within it, so those fit in shared memory, where they
// are ranked by counting. For a cut row, pass 0 selects from each segment and pass 1 from those.
inline constexpr std::string_view kSelectionBody = R"(
SHARED u64 leasts[GROUP_SIZE];
SHARED u64 candidates[CAPACITY];
SHARED u64 limit;
SHARED u32 holders[GROUP_SIZE];
SHARED u32 counts[2];
const u32 k = p0, buckets = words[6];
const u32 part = group / rows, row = group - part * rows;
const Place line = moved(start, axes, 0, ROW_AXIS, row);
GLOBAL u64* const selected = scratch + (u64)row * parts * k;
const bool is_live = part < (pass == 1 ? 1 : parts);
const u32 begin = part * segment;
const u32 end = !is_live ? 0 : pass == 1 ? parts * k : least(begin + segment, length);

u64 own = NO_ENTRY;
if (pass == 1) {
  for (u32 i = LOCAL_ID * VECTOR; i < end; i += GROUP_SIZE * VECTOR) {
    EACH(e, VECTOR) if (i + e < end) own = lesser(own, selected[i + e]);
  }
} else {
  for (u32 next = begin + LOCAL_ID * VECTOR; next < end; next += UNROLL * GROUP_SIZE * VECTOR) {
    $M keys[UNROLL][VECTOR];
    u32 columns[UNROLL];
    EACH(u, UNROLL) {
      columns[u] = next + u * GROUP_SIZE * VECTOR < end ? next + u * GROUP_SIZE * VECTOR : next;
      load$bits(keys[u], &KEY(columns[u]));
    }
    EACH(u, UNROLL) EACH(e, VECTOR) own = lesser(own, entry_of(keys[u][e], columns[u] + e));
  }
}
leasts[LOCAL_ID] = own;
if (LOCAL_ID == 0) limit = NO_ENTRY - 1, counts[0] = 0, counts[1] = 0;
BARRIER;
u64 bucket = NO_ENTRY;
if (LOCAL_ID < buckets) {
  for (u32 i = LOCAL_ID; i < GROUP_SIZE; i += buckets) bucket = lesser(bucket, leasts[i]);
  leasts[LOCAL_ID] = bucket;
}
BARRIER;
if (bucket != NO_ENTRY && count_below(leasts, buckets, bucket) == k - 1) limit = bucket;
BARRIER;
if (own <= limit) holders[fetch_add32(&counts[0], 1u)] = LOCAL_ID;
BARRIER;
for (u32 n = LOCAL_ID; n < counts[0] * SHARE; n += GROUP_SIZE) {
  const u32 i = begin + (n % SHARE / VECTOR * GROUP_SIZE + holders[n / SHARE]) * VECTOR + n % VECTOR;
  const u64 found = i >= end ? NO_ENTRY : pass == 1 ? selected[i] : entry_of(KEY(i), i);
  if (found <= limit) candidates[fetch_add32(&counts[1], 1u)] = found;
}
BARRIER;
for (u32 n = LOCAL_ID; is_live && (n < counts[1] || n < k); n += GROUP_SIZE) {
  const u64 found = n < counts[1] ? candidates[n] : NO_ENTRY;
  const u32 rank = n < counts[1] ? count_below(candidates, counts[1], found) : n;
  if (rank >= k) continue;
  if (pass == 0) selected[part * k + rank] = found; else PUT(rank, found);
}
)";

// `key` is the order of the memory `bits`, as an integer that fits an i32.
inline std::string group_sort_kernel(const Program& program, const Variant& variant,
                                     std::string_view order_definitions, std::string_view key) {
  const tenon_dtype dtype = program.operand_dtypes[0];
  const std::string definitions =
      fill(kEntryDefinitions, {{"sorted", kSortedPerItem},
                               {"selected", kSelectedPerItem},
                               {"normalise", dtype == TENON_BOOL ? " != 0" : ""},
                               {"M", memory_type(dtype)},
                               {"key", key}});
  return packet_frame(program, variant, std::string(order_definitions) + definitions,
                      fill(variant.kind == Kind::kBlockSort ? kBlockSortBody : kSelectionBody,
                           {{"M", memory_type(dtype)}, {"bits", bit_width(dtype)}}));
}

}  // namespace tenon::plugin::source
