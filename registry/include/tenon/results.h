// Where a definition puts its results.
#pragma once

#include <tenon/operator.h>

namespace tenon {

// A structured operator gets its results' memory here, so that its in-place and out= forms write
// straight to the caller's tensors. Whatever else a definition returns is copied to them
// afterwards.
class Results {
 public:
  // The caller's tensors, one for each result, that mustn't overlap the inputs if they are to be
  // used.
  struct Destinations {
    const Value* tensors;
    Span<Value> inputs;
    bool resizable;
  };

  explicit Results(Boxed* values, const Destinations* destinations = nullptr)
      : values_(values), destinations_(destinations) {}

  // Result number `index`: uninitialised, overlapping no input, and contiguous or with these
  // strides.
  Tensor make(int index, Ints sizes, DType dtype, Device device) const {
    if (destinations_ == nullptr) return Tensor::allocate(sizes, dtype, device);
    return make(index, sizes, contiguous_strides(sizes), dtype, device);
  }
  Tensor make(int index, Ints sizes, Ints strides, DType dtype, Device device) const;

  const Destinations* destinations() const { return destinations_; }
  Boxed* values() const { return values_; }

 private:
  Boxed* values_;
  const Destinations* destinations_;
};

// Like `dispatch`, from a form to its base: past the layers and keys that the thread has turned on,
// and with destinations.
void redispatch(const Operator& op, const Value* arguments, Results& results);

}  // namespace tenon
