#include "panels/window_kernels.hpp"

#include "interpreter/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "panels/window_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "panels/finish-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::panels::HWY_NAMESPACE {
namespace {

// The first row is stored last, so rows past a line's end can have the place of its last one.
template <int kRows, int kVectors>
HWY_INLINE void store(Vector (&sums)[kRows][kVectors], const Sums& to, const int64_t* rows,
                      int64_t column) {
  if (to.finish != nullptr) finish_sums(sums, *to.finish, rows, column);
  float* const start = to.start;
#pragma GCC unroll 8
  for (int row = kRows - 1; row >= 0; --row) {
    float* const place = start + (rows[row] + column);
#pragma GCC unroll 2
    for (int i = 0; i < kVectors; ++i) hn::StoreU(sums[row][i], d, place + i * kLanes);
  }
}

// Adds some consecutive taps to each place's sums. `input(i)` is the `i`th that they read.
template <int kTaps, int kStride, int kVectors, class Input>
HWY_INLINE void add_taps(Vector (&sums)[kPlacesAtOnce][kVectors], const float* weights,
                         int64_t step, const Input& input) {
  Vector taps[kTaps][kVectors];
  each_sum<kTaps, kVectors>(
      [&](int x, int i) HWY_ATTR { taps[x][i] = hn::LoadU(d, weights + x * step + i * kLanes); });
#pragma GCC unroll 32
  for (int at = 0; at < (kPlacesAtOnce - 1) * kStride + kTaps; ++at) {
    const float* from = input(at);
    each_sum<kPlacesAtOnce, kVectors>([&](int row, int i) HWY_ATTR {
      const int x = at - row * kStride;
      if (x < 0 || x >= kTaps) return;
      sums[row][i] = hn::MulAdd(hn::LoadU(d, from + i * kLanes), taps[x][i], sums[row][i]);
    });
  }
}

// `kTaps` is 0 for any number.
template <int kTaps, int kStride, int kVectors>
HWY_INLINE void depthwise_block(const DepthwiseLine& line, int64_t first, const int64_t* rows,
                                int64_t channel) {
  Vector sums[kPlacesAtOnce][kVectors];
  each_sum<kPlacesAtOnce, kVectors>([&](int row, int i) HWY_ATTR { sums[row][i] = hn::Zero(d); });
  const float* weights = line.weights + channel;
  const int64_t step = line.weights_step;
  for (const int64_t segment : line.segments) {
    const float* const* inputs = line.inputs + first * line.stride + segment;
    int64_t x = 0;
    const auto input = [&](int at) {
      return inputs[kTaps != 1 ? x + at : HWY_MIN(at, line.places - 1 - first) * line.stride] +
             channel;
    };
    if constexpr (kTaps > 0) {
      add_taps<kTaps, kStride>(sums, weights, step, input);
    } else {
      for (; x + 7 <= line.taps; x += 7)
        add_taps<7, kStride>(sums, weights + x * step, step, input);
      for (; x + 3 <= line.taps; x += 3)
        add_taps<3, kStride>(sums, weights + x * step, step, input);
      for (; x < line.taps; ++x) add_taps<1, kStride>(sums, weights + x * step, step, input);
    }
    weights += line.taps * step;
  }
  store(sums, line.sums, rows, channel);
}

// The last vector of channels overlaps the one before it.
template <int kTaps, int kStride>
HWY_FLATTEN void depthwise_by(const DepthwiseLine& given) {
  const DepthwiseLine line = given;
  const int64_t end = line.channels.end;
  for (int64_t first = 0; first < line.places; first += kPlacesAtOnce) {
    const int64_t* rows = line.sums.rows + first;
    int64_t last_rows[kPlacesAtOnce];
    if (const int64_t left = line.places - first; left < kPlacesAtOnce) {
      for (int row = 0; row < kPlacesAtOnce; ++row) last_rows[row] = rows[HWY_MIN(row, left - 1)];
      rows = last_rows;
    }
    int64_t channel = line.channels.begin;
    if constexpr (kTaps > 1 && kMostVectors > 2) {
      for (; channel + 2 * kLanes <= end; channel += 2 * kLanes) {
        depthwise_block<kTaps, kStride, 2>(line, first, rows, channel);
      }
    }
    for (; channel < end; channel += kLanes) {
      depthwise_block<kTaps, kStride, 1>(line, first, rows, HWY_MIN(channel, end - kLanes));
    }
  }
}

template <int kTaps>
void depthwise_of(const DepthwiseLine& line) {
  line.stride == 1 ? depthwise_by<kTaps, 1>(line) : depthwise_by<kTaps, 2>(line);
}

void depthwise(const DepthwiseLine& line) {
  switch (line.taps) {
    case 1: return depthwise_by<1, 1>(line);
    case 3: return depthwise_of<3>(line);
    case 5: return depthwise_of<5>(line);
    default: return depthwise_of<0>(line);
  }
}

// Each transform is one along an axis, applied down and then across.
struct Four {
  Vector at[4];
};

HWY_INLINE Four spread_places(Vector a, Vector b, Vector c, Vector e) {
  return {hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(b, e)};
}

HWY_INLINE Four spread_weights(Vector a, Vector b, Vector c) {
  const Vector half = hn::Set(d, 0.5F);
  const Vector ends = hn::Mul(hn::Add(a, c), half);
  return {a, hn::MulAdd(b, half, ends), hn::NegMulAdd(b, half, ends), c};
}

HWY_INLINE void store_terms(const Four& terms, float* to, int64_t term_step) {
#pragma GCC unroll 4
  for (int x = 0; x < 4; ++x) hn::StoreU(terms.at[x], d, to + x * term_step);
}

void terms_of_places(const float* const* places, int64_t channels, float* terms,
                     int64_t term_step) {
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    const auto at = [&](int place) HWY_ATTR { return hn::LoadU(d, places[place] + channel); };
    Four down[4];
#pragma GCC unroll 4
    for (int x = 0; x < 4; ++x) down[x] = spread_places(at(x), at(4 + x), at(8 + x), at(12 + x));
#pragma GCC unroll 4
    for (int64_t y = 0; y < 4; ++y) {
      store_terms(spread_places(down[0].at[y], down[1].at[y], down[2].at[y], down[3].at[y]),
                  terms + 4 * y * term_step + channel, term_step);
    }
  }
}

void terms_of_weights(const Block<const float>& first_tap, int64_t tap_step, float* terms,
                      int64_t term_step) {
  const Block<const float> block = first_tap;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t column = 0; column < block.columns; column += kLanes, terms += kLanes) {
      const float* from = block.data + row * block.row_stride + column;
      const auto at = [&](int tap) HWY_ATTR { return hn::LoadU(d, from + tap * tap_step); };
      Four down[3];
#pragma GCC unroll 3
      for (int x = 0; x < 3; ++x) down[x] = spread_weights(at(x), at(3 + x), at(6 + x));
#pragma GCC unroll 4
      for (int64_t y = 0; y < 4; ++y) {
        store_terms(spread_weights(down[0].at[y], down[1].at[y], down[2].at[y]),
                    terms + 4 * y * term_step, term_step);
      }
    }
  }
}

HWY_FLATTEN bool places_of_terms(const Block<const float>& first_term, int64_t term_step,
                                 bool lower, int64_t count, const Sums& sums,
                                 int64_t first_column) {
  const Block<const float> block = first_term;
  const Vector sign = hn::Set(d, lower ? -1.0F : 1.0F);
  Vector zeros = hn::Zero(d);  // NaN, once a place isn't finite.
  for (int64_t place = 0; place < count; place += 2) {
    const float* from = block.data + place / 2 * block.row_stride + (lower ? 4 * term_step : 0);
    const int64_t rows[2] = {sums.rows[place], sums.rows[HWY_MIN(place + 1, count - 1)]};
    for (int64_t column = 0; column < block.columns; column += kLanes) {
      const auto at = [&](int term)
                          HWY_ATTR { return hn::LoadU(d, from + term * term_step + column); };
      Vector down[4];
#pragma GCC unroll 4
      for (int x = 0; x < 4; ++x) down[x] = hn::MulAdd(sign, hn::Add(at(4 + x), at(8 + x)), at(x));
      Vector pair[2][1] = {{hn::Add(down[0], hn::Add(down[1], down[2]))},
                           {hn::Sub(down[1], hn::Add(down[2], down[3]))}};
      zeros = hn::Add(zeros, hn::Mul(hn::Add(pair[0][0], pair[1][0]), hn::Zero(d)));
      store(pair, sums, rows, first_column + column);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(zeros));
}

constexpr WindowKernels kKernels{depthwise, terms_of_places, terms_of_weights, places_of_terms};

}  // namespace

const WindowKernels* target_window_kernels() { return &kKernels; }

}  // namespace tenon::cpu::panels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::panels {

HWY_EXPORT(target_window_kernels);

const WindowKernels& window_kernels() { return *HWY_DYNAMIC_DISPATCH(target_window_kernels)(); }

}  // namespace tenon::cpu::panels
#endif
