// Indexing a tensor as if it were one row-major vector.
#include "selection.h"

namespace tenon {
namespace {

// Dividing each index into coordinates beats a contiguous copy unless the indices are many.
bool is_better_copied(const Tensor& self, const Tensor& index) {
  constexpr int64_t kElementsForIndex = 4;
  return !self.is_contiguous() && index.numel() > self.numel() / kElementsForIndex;
}

Selection select_flat(const Tensor& self, const Tensor& index) {
  require_int64_index(index);
  const Tensor tensor = self.is_contiguous() ? self.view_contiguous({self.numel()}) : self;
  return {index.sizes(), tensor, axis_range(0, tensor.dim()), {index}, Negatives::FromTheEnd};
}

Tensor take_flat(Results& results, const Tensor& self, const Tensor& index) {
  const Selection selection =
      select_flat(is_better_copied(self, index) ? contiguous(self) : self, index);
  Tensor result = results.make(0, index.sizes(), self.dtype(), self.device());
  selection.read("take", result);
  return result;
}

Tensor put_flat(const Tensor& self, const Tensor& index, const Tensor& source, bool accumulate) {
  require_same_dtype(self, source);
  require<IndexError>(source.numel() == index.numel(), "there are {} values for {} indices",
                      source.numel(), index.numel());
  const Tensor target = is_better_copied(self, index) ? contiguous(self) : self;
  select_flat(target, index)
      .write("put", reshape(source, index.sizes()),
             accumulate ? TENON_SCATTER_ADD : TENON_SCATTER_SET);
  return target.is_same(self) ? self : copy_(self, target);
}

}  // namespace

void define_flat_indexing(Definitions& d) {
  d.define("take", take_flat)
      .samples(R"(
    t[4,5], int64[2,3]:-20..20
    t[4,5]:transposed, int64[]:0..20
    t[2,3,4,5]:channels_last, int64[9]:-120..120
    t[], int64[2]:{0,-1}
    t[0], int64[0]
    !t[4], int64[1]:{-5}
    !t[0], int64[1]:{0}
    !t[4], int32[1]:{0})")
      .derivative("self <- grad, self.sizes, index",
                  [](const Tensor& grad, Ints sizes, const Tensor& index) {
                    return put_(new_zeros(grad, sizes), index, grad, true);
                  });
  d.define("put_", put_flat)
      .samples(R"(
    t[4,5], int64[2,3]:-20..0:distinct, t[6]
    t[2,3]:transposed, int64[9]:-6..6, t[3,3], True
    t[], int64[]:{0}, t[1]
    t[2,3,4,5]:channels_last, int64[9]:-120..120, t[9], True
    t[0], int64[0], t[0]
    !t[4], int64[1]:{4}, t[1]
    !t[4], int64[1]:{0}, t[2])")
      .derivative("self <- grad, index, accumulate",
                  [](const Tensor& grad, const Tensor& index, bool accumulate) {
                    return accumulate ? grad : put(grad, index, new_zeros(grad, index.sizes()));
                  })
      .derivative("source <- grad, index, source.sizes",
                  [](const Tensor& grad, const Tensor& index, Ints sizes) {
                    return reshape(take(grad, index), sizes);
                  });
}

}  // namespace tenon
