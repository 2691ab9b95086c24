#include "panels/kernels.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

// One target more than the plugin's other loops have, for its bfloat16 products.
#define HWY_DISABLED_TARGETS                                                              \
  (~(HWY_AVX3_ZEN4 | HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | \
     HWY_SCALAR))
// This function of Highway's depends on the targets, and an unoptimised build keeps one copy of it.
#define GetIndex GetIndexForPanels

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "panels/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "panels/finish-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::panels::HWY_NAMESPACE {
namespace {

constexpr int64_t kWordsBetweenFetches = 16;

// Spreads the prefetches evenly over the arithmetic, since a burst of them would stall it.
class Fetcher {
 public:
  Fetcher(const Upcoming& upcoming, int64_t turns)
      : left_(upcoming), share_((upcoming.runs * upcoming.run_bytes / kLineBytes) / turns + 1) {}

  HWY_INLINE void take_turn() {
    for (int64_t line = 0; line < share_ && left_.runs > 0; ++line) {
      __builtin_prefetch(left_.start + done_, 0, 2);
      done_ += kLineBytes;
      if (done_ < left_.run_bytes) continue;
      done_ = 0;
      if (--left_.runs > 0) left_.start += left_.step;
    }
  }

 private:
  Upcoming left_;
  int64_t share_;
  int64_t done_ = 0;
};

template <bool kPairs>
HWY_INLINE Vector add_product(Vector a, Vector b, Vector sum) {
#if HWY_NATIVE_DOT_BF16
  if constexpr (kPairs) {
    constexpr hn::Repartition<hwy::bfloat16_t, D> halves;
    Vector unused = sum;
    return hn::ReorderWidenMulAccumulate(d, hn::BitCast(halves, a), hn::BitCast(halves, b), sum,
                                         unused);
  }
#endif
  return hn::MulAdd(a, b, sum);
}

template <bool kPairs, int kRows, int kVectors>
HWY_FLATTEN void multiply_rows(const Strip& strip, int64_t first, Fetcher& fetcher) {
  Vector sums[kRows][kVectors];
  const std::byte* rows[kRows];
  float* const c = strip.c.start;
  const int64_t* const c_rows = strip.c.rows + first;
  const int64_t column = strip.first_column;
  const Finish* const finish = kPairs ? nullptr : strip.c.finish;
  const auto place_of = [&](int row, int i) { return c_rows[row] + column + i * kLanes; };
  if (finish != nullptr && finish->addend != nullptr) {
    each_sum<kRows, kVectors>(
        [&](int row, int i) { __builtin_prefetch(finish->addend + place_of(row, i)); });
  }
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    rows[row] = strip.a + strip.rows[first + row];
    asm("" : "+r"(rows[row]));
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      sums[row][i] = hn::Zero(d);
      __builtin_prefetch(c + place_of(row, i), 1);
    }
  }
  const float* b = strip.panel;
  const int64_t a_step = strip.a_step;
  const int64_t b_step = strip.panel_step;
  for (int64_t place : strip.segments) {
    for (int64_t left = strip.segment_words; left > 0; left -= kWordsBetweenFetches) {
      fetcher.take_turn();
      for (int64_t count = HWY_MIN(left, kWordsBetweenFetches); count > 0; --count) {
        Vector terms[kVectors];
#pragma GCC unroll 4
        for (int i = 0; i < kVectors; ++i) terms[i] = hn::LoadU(d, b + i * kLanes);
#pragma GCC unroll 6
        for (int row = 0; row < kRows; ++row) {
          float word = 0;
          std::memcpy(&word, rows[row] + place, sizeof(word));
          const Vector factor = hn::Set(d, word);
#pragma GCC unroll 4
          for (int i = 0; i < kVectors; ++i) {
            sums[row][i] = add_product<kPairs>(factor, terms[i], sums[row][i]);
          }
        }
        place += a_step;
        asm("" : "+r"(place));  // Or GCC turns the one index into sums for each row.
        b += b_step;
      }
    }
  }
  const auto tail = static_cast<size_t>(strip.columns - (kVectors - 1) * kLanes);
  const auto is_whole = [&](int i) { return i + 1 < kVectors || tail == kLanes; };
  if (strip.accumulate) {
    each_sum<kRows, kVectors>([&](int row, int i) HWY_ATTR {
      const float* from = c + place_of(row, i);
      sums[row][i] =
          hn::Add(sums[row][i], is_whole(i) ? hn::LoadU(d, from) : hn::LoadN(d, from, tail));
    });
  }
  if (finish != nullptr) finish_sums(sums, *finish, c_rows, column);
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    float* const to = c + place_of(row, 0);
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      if (is_whole(i)) {
        hn::StoreU(sums[row][i], d, to + i * kLanes);
      } else {
        hn::StoreN(sums[row][i], d, to + i * kLanes, tail);
      }
    }
  }
}

template <bool kPairs, int... kIndex>
constexpr auto row_loops(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiply_rows<kPairs, kIndex / kMostVectors + 1, kIndex % kMostVectors + 1>...};
}

template <bool kPairs>
void multiply(const Strip& strip) {
  static constexpr auto kLoops =
      row_loops<kPairs>(std::make_integer_sequence<int, kRowsAtOnce * kMostVectors>());
  const int64_t rows = std::ssize(strip.rows);
  const int64_t groups = (rows + kRowsAtOnce - 1) / kRowsAtOnce;
  const int64_t turns = (strip.segment_words + kWordsBetweenFetches - 1) / kWordsBetweenFetches;
  Fetcher fetcher(strip.upcoming, groups * std::ssize(strip.segments) * turns);
  // Groups of nearly equal heights, since a short one would wait for its loads.
  const int64_t height = rows / groups;
  const int64_t taller = rows % groups;
  for (int64_t group = 0, first = 0; group < groups; ++group) {
    const int64_t count = height + (group < taller ? 1 : 0);
    kLoops[(count - 1) * kMostVectors + (strip.columns - 1) / kLanes](strip, first, fetcher);
    first += count;
  }
}

void copy_rows(const Block<const float>& block, float* panel, int64_t panel_step) {
  const int64_t whole = block.columns / kLanes * kLanes;
  const auto tail = static_cast<size_t>(block.columns - whole);
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* from = block.data + row * block.row_stride;
    float* to = panel + row * panel_step;
    for (int64_t i = 0; i < whole; i += kLanes) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
    if (tail > 0) hn::StoreU(hn::LoadN(d, from + whole, tail), d, to + whole);
  }
}

// For x <= 0. Highway's own turns NaN into 0. What would be subnormal is 0.
HWY_INLINE Vector exp_of_negative(Vector x) {
  constexpr hn::RebindToSigned<D> integers;
  constexpr auto kLn2 = std::numbers::ln2_v<float>;
  constexpr auto kLn2Rest = static_cast<float>(std::numbers::ln2 - double{kLn2});
  const auto power = hn::NearestInt(hn::Mul(x, hn::Set(d, std::numbers::log2e_v<float>)));
  const Vector whole = hn::ConvertTo(d, power);
  const Vector rest =
      hn::NegMulAdd(whole, hn::Set(d, kLn2Rest), hn::NegMulAdd(whole, hn::Set(d, kLn2), x));
  Vector series = hn::Set(d, 1.0F / 5040);
#pragma GCC unroll 7
  for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F, 1.0F}) {
    series = hn::MulAdd(series, rest, hn::Set(d, 1 / factorial));
  }
  const auto bits = hn::ShiftLeft<23>(hn::Add(power, hn::Set(integers, 127)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -87.0F)), hn::Mul(series, hn::BitCast(d, bits)));
}

template <class T, class Tag>
HWY_INLINE hn::Vec<Tag> load_up_to(Tag tag, const T* from, int64_t count) {
  return count >= kLanes ? hn::LoadU(tag, from) : hn::LoadN(tag, from, static_cast<size_t>(count));
}

// Returns the row's largest score, or 0 if it excludes every key.
float score_row(const Scores& scores, int64_t row, int64_t seen) {
  constexpr hn::RebindToSigned<D> integers;
  const Vector excluded = hn::Set(d, -INFINITY);
  const Vector scale = hn::Set(d, scores.scale);
  float* values = scores.block.data + row * scores.block.row_stride;
  const void* mask = scores.mask;
  const bool mask_is_bool = scores.mask_is_bool;
  const int64_t start = row * scores.mask_step;
  Vector largest = excluded;
  for (int64_t i = 0; i < seen; i += kLanes) {
    Vector shift = hn::Zero(d);
    if (mask != nullptr && mask_is_bool) {
      const auto flags = load_up_to(hn::Rebind<uint8_t, D>(),
                                    static_cast<const uint8_t*>(mask) + start + i, seen - i);
      const auto hidden = hn::Eq(hn::PromoteTo(integers, flags), hn::Zero(integers));
      shift = hn::IfThenElseZero(hn::RebindMask(d, hidden), excluded);
    } else if (mask != nullptr) {
      shift = load_up_to(d, static_cast<const float*>(mask) + start + i, seen - i);
    }
    Vector score = hn::MulAdd(hn::LoadU(d, values + i), scale, shift);
    if (seen - i < kLanes) {
      score = hn::IfThenElse(hn::FirstN(d, static_cast<size_t>(seen - i)), score, excluded);
    }
    hn::StoreU(score, d, values + i);
    largest = hn::Max(largest, score);
  }
  const float found = hn::ReduceMax(d, largest);
  return found == -INFINITY ? 0 : found;
}

// Returns the total, which is added up in runs to bound its rounding error.
float exponentiate_row(float* values, int64_t seen, float largest) {
  constexpr int64_t kRun = 64 * kLanes;
  Vector total = hn::Zero(d);
  for (int64_t start = 0; start < seen; start += kRun) {
    Vector part = hn::Zero(d);
    for (int64_t i = start; i < HWY_MIN(seen, start + kRun); i += kLanes) {
      const Vector weight = exp_of_negative(hn::Sub(hn::LoadU(d, values + i), hn::Set(d, largest)));
      hn::StoreU(weight, d, values + i);
      part = hn::Add(part, weight);
    }
    total = hn::Add(total, part);
  }
  return hn::ReduceSum(d, total);
}

// A few rows take each pass together, so that one's reduction overlaps the next one's loop.
void softmax(const Scores& scores) {
  constexpr int64_t kTogether = 4;
  const Block<float>& block = scores.block;
  for (int64_t first = 0; first < block.rows; first += kTogether) {
    const int64_t count = HWY_MIN(kTogether, block.rows - first);
    const auto seen = [&](int64_t i) { return HWY_MIN(block.columns, scores.seen + first + i); };
    const auto row = [&](int64_t i) { return block.data + (first + i) * block.row_stride; };
    float found[kTogether] = {};
    for (int64_t i = 0; i < count; ++i) found[i] = score_row(scores, first + i, seen(i));
    for (int64_t i = 0; i < count; ++i) found[i] = exponentiate_row(row(i), seen(i), found[i]);
    for (int64_t i = 0; i < count; ++i) {
      const Vector factor = hn::Set(d, found[i] == 0 ? 0 : 1 / found[i]);
      float* values = row(i);
      const bool narrows = scores.to_bfloat16;
      for (int64_t key = 0, end = seen(i), all = block.columns; key < all; key += kLanes) {
        const Vector weight = key < end ? hn::Mul(hn::LoadU(d, values + key), factor) : hn::Zero(d);
        if (narrows) {
          constexpr hn::Rebind<hwy::bfloat16_t, D> halves;
          hn::StoreU(hn::DemoteTo(halves, weight), halves,
                     reinterpret_cast<hwy::bfloat16_t*>(values) + key);
        } else {
          hn::StoreU(weight, d, values + key);
        }
      }
    }
  }
}

constexpr Kernels kKernels{
    .lanes = kLanes,
    .width = kMostVectors * kLanes,
    .multiply = multiply<false>,
#if HWY_NATIVE_DOT_BF16
    .multiply_pairs = multiply<true>,
#endif
    .copy_rows = copy_rows,
    .softmax = softmax,
};

}  // namespace

const Kernels* target_kernels() { return &kKernels; }

}  // namespace tenon::cpu::panels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::panels {

HWY_EXPORT(target_kernels);

const Kernels& kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace tenon::cpu::panels
#endif
