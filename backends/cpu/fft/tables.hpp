// Roots of unity, rounded once, and tables of complex numbers.
#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <memory>
#include <new>
#include <numbers>
#include <vector>

#include "fft/kernels.hpp"

namespace tenon::cpu::fft {

// exp(-2 pi i k / n), for 0 <= k < n, as a product from two short tables of a wider type.
template <class T>
class Roots {
 public:
  explicit Roots(int64_t n) : shift_(std::bit_width(static_cast<uint64_t>(n)) / 2) {
    const auto root = [n](int64_t k) {
      return std::polar<Wide>(
          1, -2 * std::numbers::pi_v<Wide> * static_cast<Wide>(k) / static_cast<Wide>(n));
    };
    for (int64_t k = 0; k >> shift_ == 0; ++k) fine_.push_back(root(k));
    for (int64_t k = 0; k << shift_ < n; ++k) coarse_.push_back(root(k << shift_));
  }

  std::complex<T> operator[](int64_t k) const {
    return std::complex<T>(coarse_[k >> shift_] * fine_[k & (std::ssize(fine_) - 1)]);
  }

 private:
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

  int shift_;
  std::vector<std::complex<Wide>> fine_;
  std::vector<std::complex<Wide>> coarse_;
};

// Room for n numbers in whole cache lines. One more line keeps planes whose size is a power of two
// off the same cache sets.
constexpr int64_t plane_size(int64_t n) { return (n + 15) / 16 * 16 + 16; }

template <class T>
class Table {
 public:
  template <class Entry>
  Table(int64_t n, const Entry& entry)
      : plane_(plane_size(n)), parts_(new (kAlignment) T[2 * plane_]) {
    for (int64_t i = 0; i < n; ++i) {
      const std::complex<T> z = entry(i);
      parts_[i] = z.real();
      parts_[plane_ + i] = z.imag();
    }
  }

  Planes<const T> planes() const { return {parts_.get(), parts_.get() + plane_}; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* parts) const { ::operator delete[](parts, kAlignment); }
  };

  int64_t plane_;
  std::unique_ptr<T[], Free> parts_;
};

}  // namespace tenon::cpu::fft
