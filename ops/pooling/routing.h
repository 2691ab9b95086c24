// Moving values to and from the places that a max pooling chose. A place counts along an image's
// last `rank` axes, in row-major order.
#pragma once

#include <tenon/generated/functions.h>

#include "window.h"

namespace tenon {

// There must be an int64 place for each value.
void require_places(const Tensor& places, const Tensor& values);

// Fills and returns the result, which is contiguous or channels-last, with 0 at other places. The
// rule is TENON_SCATTER_ADD, for a gradient, or TENON_SCATTER_SET.
Tensor scatter_to_places(const Tensor& result, const Tensor& values, const Tensor& places,
                         size_t rank, uint8_t rule);

// Adds to the result only those values whose places are beyond their own windows' reach, which a
// gather over the windows misses. It checks all the places.
void add_strays(const Tensor& result, const Tensor& values, const Tensor& places,
                const Window& window);

// The derivative of scattering. A window that lay wholly in the padding has the place -1, and gets
// 0.
template <int64_t Rank>
Tensor gather_from_places(const Tensor& images, const Tensor& places) {
  const Tensor found = gather(flatten(images, -Rank), -1, clamp_min(flatten(places, -Rank), 0));
  return masked_fill(reshape(found, places.sizes()), lt(places, 0), 0);
}

// The values and places of a line that was pooled as an image of one row.
std::tuple<Tensor, Tensor> without_row_axis(const std::tuple<Tensor, Tensor>& pooled);

}  // namespace tenon
