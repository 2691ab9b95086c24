// Putting the values of a max pooling back in their places, among zeros.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "routing.h"
#include "window.h"

namespace tenon {
namespace {

template <size_t Rank>
Tensor unpool(Results& results, const Tensor& self, const Tensor& indices, Ints output_size) {
  require_dtype(self.dtype(), kFloats);
  require_images(self, Rank);
  require(output_size.size() == Rank, "output_size is {}, but must have {} values", output_size,
          Rank);
  const Shape sizes = with_last_sizes(self, per_axis(output_size, Rank, "output_size", 0));
  const Tensor result = make_images_or_contiguous_volumes(results, self, sizes, Rank);
  return scatter_to_places(result, self, indices, Rank, TENON_SCATTER_SET);
}

Tensor unpool_volumes(Results& results, const Tensor& self, const Tensor& indices, Ints output_size,
                      Ints stride, Ints padding) {
  require(stride.size() == 3 && padding.size() == 3,
          "stride and padding must have 3 values, but are {} and {}", stride, padding);
  per_axis(stride, 3, "stride", 1);
  return unpool<3>(results, self, indices, output_size);
}

}  // namespace

void define_unpool(Definitions& d) {
  d.define("max_unpool2d", unpool<2>)
      .derivative("self <- grad, indices", gather_from_places<2>)
      .samples(R"(
    t[2,2,2,2], int64[2,2,2,2]:0..20:distinct, [4,5]
    t[2,3,1,2]:channels_last, int64[2,3,1,2]:0..12:distinct, [3,4]
    !t[1,1,2], int64[1,1,2]:{0,4}, [2,2]
    !t[1,1,2], int64[1,2,1]:{0,1}, [2,2])");
  d.define("max_unpool3d", unpool_volumes)
      .derivative("self <- grad, indices", gather_from_places<3>)
      .samples(R"(
    t[2,2,1,2,2], int64[2,2,1,2,2]:0..24:distinct, [2,3,4], [2,2,2], [0,0,0]
    !t[1,1,1,2], int64[1,1,1,2]:{0,-1}, [2,2,2], [2,2,2], [0,0,0])");
}

}  // namespace tenon
