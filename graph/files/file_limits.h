// How much a file may ask for. docs/models.md lists these.
#pragma once

#include <tenon/error.h>

#include <cstddef>

namespace tenon::files {

constexpr size_t kMiB = size_t{1} << 20;

constexpr size_t kMaxJsonBytes = 1024 * kMiB;
constexpr size_t kMaxJsonValues = size_t{1} << 26;
constexpr size_t kMaxJsonDepth = 256;
constexpr size_t kMaxSafetensorsHeader = 100 * kMiB;
constexpr size_t kMaxNpyHeader = 65536;

// An archive's entries may together expand to the first, plus the second times the file's size.
constexpr size_t kExpansionAllowance = 256 * kMiB;
constexpr size_t kMaxExpansionRatio = 100;

constexpr size_t kMaxSubgraphDepth = 32;
constexpr size_t kMaxPortName = 1024;
constexpr size_t kMaxExpressionBytes = 16 * kMiB;  // Of all a model's sizes and guards.
constexpr size_t kMaxExpressionDepth = 500;

inline void require_within(size_t amount, size_t limit, const char* what) {
  require<FileError>(amount <= limit, "{} is {}, over the limit of {}", what, amount, limit);
}

// For a count that stops at the limit, so that the whole amount isn't known.
inline void require_at_most(size_t count, size_t limit, const char* what) {
  require<FileError>(count <= limit, "{} is over the limit of {}", what, limit);
}

inline void require_rank(size_t rank) { require_at_most(rank, TENON_MAX_RANK, "a tensor's rank"); }

}  // namespace tenon::files
