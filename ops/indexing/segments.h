// From a place in a result back to the non-zero element that it came from, so that a result of any
// size is one map.
#pragma once

#include "selection.h"

namespace tenon {

// For each element, how many up to and including it, in row-major order, aren't zero: a vector.
Tensor running_counts(const Tensor& tensor);

// The elements of a tensor that aren't zero, numbered in row-major order.
class Nonzeros {
 public:
  explicit Nonzeros(const Tensor& tensor);

  // Of rank 0. Reading it waits for the device.
  Tensor count() const;
  // A launch over the first `count` of them. It has three inputs, a position and two options so
  // far.
  Launch launch(int64_t count) const;

  struct Found {
    Expr place;
    Expr exists;
  };
  // In its formula: the element's row-major place.
  static Found trace(const Trace& t);

 private:
  // Of the first `count`. Those that don't exist are left unset.
  Tensor places(int64_t count) const;

  Tensor ends_;   // The running count at each word, or else at each element.
  Tensor words_;  // A bit for each element; undefined if there are few.
};

}  // namespace tenon
