#include "drivers/transpose.hpp"

#include <algorithm>
#include <cstring>

#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "drivers/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A square of N vectors is transposed by log2(N) perfect shuffles.
template <class D>
void transpose_square(D d, std::byte* to, int64_t to_step, const std::byte* from,
                      int64_t from_step) {
  using T = hn::TFromD<D>;
  constexpr int kSide = hn::MaxLanes(d);
  hn::Vec<D> lines[kSide];
#pragma GCC unroll 16
  for (int line = 0; line < kSide; ++line) {
    lines[line] = hn::LoadU(d, reinterpret_cast<const T*>(from + line * from_step));
  }
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<D> mixed[kSide];
#pragma GCC unroll 8
    for (int line = 0; line < kSide; line += 2) {
      mixed[line] = hn::InterleaveWholeLower(d, lines[line / 2], lines[(line + kSide) / 2]);
      mixed[line + 1] = hn::InterleaveWholeUpper(d, lines[line / 2], lines[(line + kSide) / 2]);
    }
#pragma GCC unroll 16
    for (int line = 0; line < kSide; ++line) lines[line] = mixed[line];
  }
#pragma GCC unroll 16
  for (int line = 0; line < kSide; ++line) {
    hn::StoreU(lines[line], d, reinterpret_cast<T*>(to + line * to_step));
  }
}

template <class T>
void transpose_as(std::byte* to, int64_t to_step, const std::byte* from, int64_t from_step,
                  int64_t rows, int64_t columns) {
  constexpr hn::CappedTag<T, 16> d;
  constexpr int64_t kSide = hn::MaxLanes(d);
  constexpr int64_t kSize = sizeof(T);
  if (columns == 3 && rows >= kSide && to_step == 3 * kSize) {  // A picture's colours.
    for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
      const int64_t row = std::min(next_row, rows - kSide);
      const T* first = reinterpret_cast<const T*>(from) + row;
      const int64_t step = from_step / kSize;
      hn::StoreInterleaved3(hn::LoadU(d, first), hn::LoadU(d, first + step),
                            hn::LoadU(d, first + 2 * step), d, reinterpret_cast<T*>(to) + 3 * row);
    }
    return;
  }
  if (rows < kSide || columns < kSide) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        std::memcpy(to + row * to_step + column * kSize, from + column * from_step + row * kSize,
                    kSize);
      }
    }
    return;
  }
  // The last square in each direction overlaps the one before it.
  for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
    const int64_t row = std::min(next_row, rows - kSide);
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const int64_t column = std::min(next_column, columns - kSide);
      transpose_square(d, to + row * to_step + column * kSize, to_step,
                       from + column * from_step + row * kSize, from_step);
    }
  }
}

}  // namespace

void transpose_elements(int64_t size, std::byte* to, int64_t to_step, const std::byte* from,
                        int64_t from_step, int64_t rows, int64_t columns) {
  switch (size) {
    case 1: return transpose_as<uint8_t>(to, to_step, from, from_step, rows, columns);
    case 2: return transpose_as<uint16_t>(to, to_step, from, from_step, rows, columns);
    case 4: return transpose_as<uint32_t>(to, to_step, from, from_step, rows, columns);
    default: return transpose_as<uint64_t>(to, to_step, from, from_step, rows, columns);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(transpose_elements);

void transpose(int64_t size, std::byte* to, int64_t to_step, const std::byte* from,
               int64_t from_step, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose_elements)(size, to, to_step, from, from_step, rows, columns);
}

}  // namespace tenon::cpu
#endif
