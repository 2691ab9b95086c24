// The instruction wants one factor unsigned, so b gains 128, and each sum then loses 128 times the
// sum of a's row.
#include "byte_product.hpp"

#include <algorithm>

#include "drivers/transpose.hpp"
#include "engine/scratch.hpp"

// AVX3_DL has VNNI.
#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3_DL | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128))
// This function of Highway's depends on the targets, and an unoptimised build keeps one copy of it.
#define GetIndex GetIndexForBytes
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "byte_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<int32_t> kWords;
constexpr hn::ScalableTag<int8_t> kSigned;
constexpr hn::ScalableTag<uint8_t> kUnsigned;
using Sums = hn::Vec<decltype(kWords)>;
using Bytes = hn::Vec<decltype(kUnsigned)>;

constexpr int64_t kLanes = hn::MaxLanes(kWords);
constexpr int64_t kBytes = 4 * kLanes;
constexpr int kTileRows = kLanes / 4;  // A tile has as many vectors of sums as a vector has lanes.
constexpr int64_t kBlockRows = 256;

// Part of a, with each row padded with zeros to whole vectors, and the rows of c that it goes to.
struct Rows {
  int8_t* data;
  int64_t stride, depth;
  int32_t excess[kBlockRows];
  Block<int32_t> c;
  bool adds;  // An earlier part has written c.

  const int8_t* row(int64_t i) const { return data + i * stride; }

  template <class Tag>
  HWY_INLINE void write(Tag tag, hn::Vec<Tag> sums, int64_t i, int64_t column) const {
    int32_t* to = c.data + i * c.row_stride + column;
    const auto count = HWY_MIN(hn::Lanes(tag), static_cast<size_t>(c.columns - column));
    if (adds) sums += hn::LoadN(tag, to, count);
    hn::StoreN(sums - hn::Set(tag, excess[i]), tag, to, count);
  }
};

HWY_INLINE Bytes load_raised(const int8_t* from, int64_t count) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(from);
  return hn::Xor(count >= kBytes ? hn::LoadU(kUnsigned, bytes) : hn::LoadN(kUnsigned, bytes, count),
                 hn::Set(kUnsigned, 128));
}

// For a panel of [depth / 4, kBytes columns, 4].
template <int Count>
void add_panel_tile(const Rows& a, int64_t top, const uint8_t* panel, int64_t left) {
  Sums sums[Count][4];
#pragma GCC unroll 16
  for (int i = 0; i < 4 * Count; ++i) sums[i / 4][i % 4] = hn::Zero(kWords);
  for (int64_t inner = 0; inner < a.depth; inner += 4, panel += 4 * kBytes) {
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) {
      int32_t four = 0;
      hwy::CopyBytes<4>(a.row(top + i) + inner, &four);
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        sums[i][j] =
            hn::SumOfMulQuadAccumulate(kWords, hn::LoadU(kUnsigned, panel + j * kBytes),
                                       hn::BitCast(kSigned, hn::Set(kWords, four)), sums[i][j]);
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 4 * Count; ++i) {
    const int64_t column = left + i % 4 * kLanes;
    if (column < a.c.columns) a.write(kWords, sums[i / 4][i % 4], top + i / 4, column);
  }
}

// Whatever stands beyond b's rows meets a's zeros, and beyond its columns is never written.
void pack_panel(const Block<const int8_t>& b, int64_t left, uint8_t* panel) {
  const int64_t width = HWY_MIN(kBytes, b.columns - left);
  const int8_t* first = b.data + left * b.column_stride;
  if (b.row_stride != 1) {
    for (int64_t inner = 0; inner < b.rows; inner += 4) {
      Bytes rows[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        rows[i] = load_raised(first + HWY_MIN(inner + i, b.rows - 1) * b.row_stride, width);
      }
      hn::StoreInterleaved4(rows[0], rows[1], rows[2], rows[3], kUnsigned, panel + inner * kBytes);
    }
    return;
  }
  const int64_t whole = b.rows / 4 * 4;
  transpose(4, reinterpret_cast<std::byte*>(panel), 4 * kBytes,
            reinterpret_cast<const std::byte*>(first), b.column_stride, whole / 4, width);
  for (int64_t inner = whole; inner < b.rows; ++inner) {
    for (int64_t j = 0; j < width; ++j) {
      panel[whole * kBytes + 4 * j + inner - whole] = first[j * b.column_stride + inner];
    }
  }
  for (uint8_t* at = panel; at < panel + hwy::RoundUpTo(b.rows, 4) * kBytes; at += kBytes) {
    hn::StoreU(load_raised(reinterpret_cast<const int8_t*>(at), kBytes), kUnsigned, at);
  }
}

void add_by_panels(const Rows& a, const Block<const int8_t>& b, uint8_t* panel) {
  for (int64_t left = 0; left < b.columns; left += kBytes) {
    pack_panel(b, left, panel);
    int64_t top = 0;
    for (; top + kTileRows <= a.c.rows; top += kTileRows) {
      add_panel_tile<kTileRows>(a, top, panel, left);
    }
    for (; top < a.c.rows; ++top) add_panel_tile<1>(a, top, panel, left);
  }
}

// The vectors run along four of b's columns, so nothing is packed.
template <int Count>
void add_dot_tile(const Rows& a, int64_t top, const Block<const int8_t>& b, int64_t left) {
  const int64_t width = HWY_MIN(4, b.columns - left);
  Sums sums[kLanes];
#pragma GCC unroll 16
  for (Sums& sum : sums) sum = hn::Zero(kWords);
  for (int64_t inner = 0; inner < b.rows; inner += kBytes) {
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) {
      const Bytes column = load_raised(
          b.data + (left + HWY_MIN(j, width - 1)) * b.column_stride + inner, b.rows - inner);
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) {
        sums[4 * i + j] = hn::SumOfMulQuadAccumulate(
            kWords, column, hn::LoadU(kSigned, a.row(top + i) + inner), sums[4 * i + j]);
      }
    }
  }
  // Adding neighbouring lanes, round after round, leaves each vector's total in one lane.
#pragma GCC unroll 4
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) {
      sums[i] = hn::ConcatEven(kWords, sums[2 * i + 1], sums[2 * i]) +
                hn::ConcatOdd(kWords, sums[2 * i + 1], sums[2 * i]);
    }
  }
  int32_t totals[kLanes];
  hn::StoreU(sums[0], kWords, totals);
  const hn::Full128<int32_t> four;
  for (int64_t i = 0; i < Count; ++i) a.write(four, hn::LoadU(four, totals + 4 * i), top + i, left);
}

void add_by_dots(const Rows& a, const Block<const int8_t>& b) {
  for (int64_t left = 0; left < b.columns; left += 4) {
    int64_t top = 0;
    for (; top + kTileRows <= a.c.rows; top += kTileRows) add_dot_tile<kTileRows>(a, top, b, left);
    for (; top < a.c.rows; ++top) add_dot_tile<1>(a, top, b, left);
  }
}

// Returns what b's gain adds to each of the row's sums.
int32_t pack_row(const int8_t* from, int64_t step, int64_t count, int8_t* to) {
  if (step != 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
    from = to;
  }
  Sums sums = hn::Zero(kWords);
  for (int64_t i = 0; i < count; i += kBytes) {
    const auto terms = hn::LoadN(kSigned, from + i, HWY_MIN(kBytes, count - i));
    hn::StoreU(terms, kSigned, to + i);
    sums = hn::SumOfMulQuadAccumulate(kWords, hn::Set(kUnsigned, 128), terms, sums);
  }
  return hn::ReduceSum(kWords, sums);
}

}  // namespace

void multiply(const Block<const int8_t>& a, const Block<const int8_t>& b, const Block<int32_t>& c) {
  // Each depth keeps what is used again, a panel or four columns, in the first cache.
  const bool by_dots = b.row_stride == 1 && (a.rows < 24 || b.columns < kBytes / 2);
  const int64_t parts = hwy::DivCeil(b.rows, by_dots ? 4096 : 640);
  const auto stride = static_cast<int64_t>(hwy::RoundUpTo(hwy::DivCeil(b.rows, parts), kBytes));
  Scratch scratch(stride * (kBytes + std::min(kBlockRows, a.rows)));
  auto* panel = reinterpret_cast<uint8_t*>(scratch.data());
  Rows rows;
  rows.data = reinterpret_cast<int8_t*>(panel + stride * kBytes);
  rows.stride = stride;
  for (int64_t top = 0; top < a.rows; top += kBlockRows) {
    rows.c = {c.data + top * c.row_stride, std::min(kBlockRows, a.rows - top), c.columns,
              c.row_stride, 1};
    for (int64_t inner = 0; inner < b.rows; inner += stride) {
      rows.depth = std::min(stride, b.rows - inner);
      rows.adds = inner > 0;
      for (int64_t i = 0; i < rows.c.rows; ++i) {
        rows.excess[i] = pack_row(a.data + (top + i) * a.row_stride + inner * a.column_stride,
                                  a.column_stride, rows.depth, rows.data + i * stride);
      }
      const Block<const int8_t> part{b.data + inner * b.row_stride, rows.depth, b.columns,
                                     b.row_stride, b.column_stride};
      by_dots ? add_by_dots(rows, part) : add_by_panels(rows, part, panel);
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(multiply);

void multiply_bytes(const Block<const int8_t>& a, const Block<const int8_t>& b,
                    const Block<int32_t>& c) {
  HWY_DYNAMIC_DISPATCH(multiply)(a, b, c);
}

}  // namespace tenon::cpu
#endif
