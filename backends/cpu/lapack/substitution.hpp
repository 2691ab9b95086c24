// Solves with a real factor for many right-hand sides, each of which takes a vector's lane.
#pragma once

#include <cstdint>

namespace tenon::cpu::lapack {

// A column-major matrix of n by n.
template <class T>
struct Factor {
  const T* data;
  int64_t n;
  bool lower = true;
  bool unit = false;
  const int32_t* pivots = nullptr;  // If so, it is L D L^T as sytrf leaves it, and these are valid.
};

// b and x are column-major, of n by `columns`. A column's result doesn't depend on the others.
template <class T>
void substitute(const Factor<T>& a, const T* b, T* x, int64_t columns);

}  // namespace tenon::cpu::lapack
