// The amounts by which a tensor's last axes are extended or cropped.
#pragma once

#include "views/axes.h"

namespace tenon {

// Amounts come in pairs, before and after, from the last axis backwards. A negative one crops.
class Padding {
 public:
  Padding(const Tensor& self, Ints amounts) : self_(self), amounts_(amounts) {
    require(amounts.size() % 2 == 0 && amounts.ssize() <= 2 * self.dim(),
            "the padding {} must be pairs, at most one for each dimension of {}", amounts, self);
  }

  int64_t count() const { return amounts_.ssize() / 2; }
  int64_t first_axis() const { return self_.dim() - count(); }
  int64_t before(int64_t axis) const { return amounts_[2 * (self_.dim() - 1 - axis)]; }
  int64_t after(int64_t axis) const { return amounts_[2 * (self_.dim() - 1 - axis) + 1]; }

  Shape padded_sizes() const {
    Shape sizes(self_.sizes());
    for (int64_t axis = first_axis(); axis < self_.dim(); ++axis) {
      sizes[axis] = checked_add(sizes[axis], checked_add(before(axis), after(axis)));
    }
    return sizes;
  }

  Tensor cropped() const {
    ViewLayout layout(self_);
    for (int64_t axis = first_axis(); axis < self_.dim(); ++axis) {
      const int64_t front = std::min<int64_t>(before(axis), 0);
      const int64_t length =
          checked_add(self_.size(axis) + front, std::min<int64_t>(after(axis), 0));
      require(length >= 0, "the padding {} crops more than all of {}", amounts_, self_);
      layout.narrow(axis, -front, length);
    }
    return layout.of(self_);
  }

 private:
  const Tensor& self_;
  Ints amounts_;
};

}  // namespace tenon
