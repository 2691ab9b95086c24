// Random values in formulas. An element's counter is its row-major position, so a seed gives the
// same values whatever the device or the strides.
#pragma once

#include <tenon/formula/philox.h>
#include <tenon/pointwise.h>

#include <cmath>
#include <numbers>

namespace tenon {

// A launch over these sizes in which `element_bits` can be used. It borrows its tensors, and takes
// position 0.
inline Launch& with_random_bits(Launch&& launch, const Generator& generator, int64_t counters) {
  return launch.borrowing().row_major_position().random(generator, counters);
}

inline Expr element_bits(const Trace& t) { return t.random_bits(t.position(0)); }

inline int significant_bits(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16: return 11;
    case DType::BFloat16: return 8;
    case DType::Float32: return 24;
    default: return 53;
  }
}

// In [0, 1), from the highest `count` bits.
inline Expr unit_fraction(const Expr& bits, int count, DType type) {
  const Expr top = shift_right_unsigned(bits, 64 - count);
  return cast(count < 32 ? cast(top, DType::Int32) : top, type) * std::ldexp(1.0, -count);
}

// Strictly between 0 and 1, and finer near 0 than the type's precision at 1.
inline Expr open_fraction(const Expr& bits, DType type) {
  return minimum(unit_fraction(bits | 1 << 11, 53, type),
                 1 - std::ldexp(1.0, -significant_bits(type)));
}

// No rejection sampler here refuses half its tries, so this many never run out.
inline constexpr int kMostTries = 128;

// Any number of values for each element, from a stream that its bits are the key of.
class ElementDraws {
 public:
  ElementDraws(const Trace& t, DType type) : key_(element_bits(t)), type_(type) {}

  Expr fraction(const Expr& n) const { return open_fraction(philox(key_, n), type_); }

  struct Pair {
    Expr fine;    // As `fraction` is.
    Expr coarse;  // In [0, 1), in even steps.
  };
  // Two fractions from the two halves of the block that `fraction` takes one from.
  Pair pair(const Expr& n) const {
    const PhiloxWords words = philox_words(key_, n);
    return {open_fraction(words[0] | words[1] << 32, type_),
            unit_fraction(words[2] | words[3] << 32, significant_bits(type_), type_)};
  }
  Expr normal(const Expr& n) const {
    const auto [tail, turns] = pair(n);
    return sqrt(log(tail) * -2) * cos(turns * (2 * std::numbers::pi));
  }

 private:
  Expr key_;
  DType type_;
};

// A probability as a count of 53-bit values, so that a device needs no float64 to compare with it.
inline int64_t chance_threshold(double p) {
  require(p >= 0 && p <= 1, "a probability must be from 0 to 1, but p is {}", p);
  return static_cast<int64_t>(p * 0x1p53);
}

inline Expr happens(const Expr& bits, const Expr& threshold) {
  return shift_right_unsigned(bits, 11) < threshold;
}

}  // namespace tenon
