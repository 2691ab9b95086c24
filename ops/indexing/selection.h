// The elements of a tensor that index tensors choose, to be read or written.
#pragma once

#include <tenon/definitions.h>

#include <functional>

#include "views/axes.h"

namespace tenon {

enum class Negatives : uint8_t { OutOfRange, FromTheEnd };

struct Selection {
  Shape sizes;    // Of what is chosen.
  Tensor tensor;  // As an indexed input of a launch over `sizes`.
  Axes axes;
  // One for each of the axes, or one row-major place among them all. They broadcast to `sizes`.
  SmallVector<Tensor, 4> indices;
  Negatives negatives = Negatives::OutOfRange;

  // These fail with an IndexError, and go nowhere near the element, if an index is out of range.
  void read(const char* tag, const Tensor& result) const;
  // Combines `scale * values`, a tensor or a number, by a TENON_SCATTER_ rule.
  void write(const char* tag, const Value& values, uint8_t rule, const Scalar& scale = 1) const;
};

// Whole slices along an axis, by an index of rank 0 or 1.
Selection select_slices(const Tensor& self, int64_t dim, const Tensor& index);
// Single elements along an axis, by an index that has the tensor's rank.
Selection select_elements(const Tensor& self, int64_t dim, const Tensor& index);
// The part of the source that the index has places for.
Tensor used_part(const Tensor& source, const Tensor& index);

// In a formula: whether the index is in [0, size). The launch fails where it isn't.
Expr check_index(const Expr& index, const Expr& size);
// In a formula: for how many elements of an indexed input something holds, given that they come
// first. Any bounds given narrow the search.
Expr count_leading(const Trace& t, int input, const std::function<Expr(const Expr&)>& holds,
                   const Expr& least = {}, const Expr& most = {});
// In a formula: how many elements of an ascending indexed input are at most `value`.
Expr count_at_most(const Trace& t, int input, const Expr& value);

inline void require_index(const Tensor& index) {
  require<TypeError>(index.dtype() == DType::Int64 || index.dtype() == DType::Int32,
                     "indices must be int64 or int32, not {}", index);
}

inline void require_int64_index(const Tensor& index) {
  require<TypeError>(index.dtype() == DType::Int64, "indices must be int64, not {}", index);
}

inline void require_same_dtype(const Tensor& self, const Tensor& source) {
  require<TypeError>(self.dtype() == source.dtype(), "dtypes differ: self is {}, the source is {}",
                     self, source);
}

}  // namespace tenon
