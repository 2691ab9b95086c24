// Fourier transforms of one length: their tables, and the order of their loops.
#pragma once

#include <memory>

namespace tenon::cpu::fft {

// Strides count Ts. The input and the output may be the same rows.
template <class T>
struct Rows {
  const T* in;
  int64_t in_stride;
  T* out;
  int64_t out_stride;
  int64_t count;
};

template <class T>
class Transform {
 public:
  virtual ~Transform() = default;
  // Up to `group` rows.
  virtual void run(const Rows<T>& rows, bool inverse, T scale, T* scratch) const = 0;

  int64_t group = 1;
  int64_t scratch_size = 0;  // In Ts, and a multiple of 16.
};

// Between n reals and n / 2 + 1 terms, or between n complex numbers. The latest few are shared.
template <class T>
std::shared_ptr<const Transform<T>> transform_for(int64_t n, bool is_real);

}  // namespace tenon::cpu::fft
