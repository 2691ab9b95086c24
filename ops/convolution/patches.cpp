// An image's windows as the columns of a matrix, and the sum of such columns as an image.
#include <tenon/pointwise.h>

#include "columns.h"
#include "joining/summing.h"
#include "views/axes.h"

namespace tenon {
namespace {

constexpr DTypes kPatchDTypes = kBool | kFloats | kComplexes;

Window window_of(Ints kernel_size, Ints dilation, Ints padding, Ints stride) {
  return {per_axis(kernel_size, 2, "kernel_size", 1), per_axis(stride, 2, "stride", 1),
          per_axis(padding, 2, "padding", 0), per_axis(dilation, 2, "dilation", 1)};
}

Tensor with_batch(const Tensor& image) { return image.dim() == 4 ? image : unsqueeze(image, 0); }

// [batch, channels, window..., places...]
Shape column_sizes(const Tensor& images, const Window& window) {
  Shape sizes = with_last_sizes(images, window.size);
  sizes.append(window.places(images));
  return sizes;
}

Tensor image_to_columns(Results& results, const Tensor& self, Ints kernel_size, Ints dilation,
                        Ints padding, Ints stride) {
  require_dtype(self.dtype(), kPatchDTypes);
  require_images(self, 2);
  const Window window = window_of(kernel_size, dilation, padding, stride);
  const Tensor images = with_batch(self);
  const Shape split = column_sizes(images, window);
  Shape sizes{element_count(Ints(split).from(1).first(3)), element_count(Ints(split).last(2))};
  if (self.dim() == 4) sizes.insert(0, self.size(0));
  Tensor result = results.make(0, sizes, self.dtype(), self.device());
  gather_columns(view(result, split), images, window);
  return result;
}

Tensor columns_to_image(Results& results, const Tensor& self, Ints output_size, Ints kernel_size,
                        Ints dilation, Ints padding, Ints stride) {
  require_dtype(self.dtype(), kPatchDTypes);
  require_images(self, 1);
  const Window window = window_of(kernel_size, dilation, padding, stride);
  const int64_t area = element_count(window.size);
  require(self.size(-2) % area == 0, "the rows of {} aren't a multiple of the window's {} elements",
          self, area);
  Shape sizes = with_last_sizes(self, {self.size(-2) / area, 0});
  sizes.pop_back();
  sizes.append(per_axis(output_size, 2, "output_size", 0));
  Tensor result = results.make(0, sizes, self.dtype(), self.device());
  const Shape places = window.places(result);
  require(self.size(-1) == element_count(places),
          "the window has {} places, but there is a column for each in {}", Ints(places), self);
  // [..., channels, window..., places...]
  ViewLayout split(self);
  const int64_t across = self.stride(-1);
  const int64_t down = self.stride(-2);
  split.erase(self.dim() - 1);
  split.erase(self.dim() - 2);
  split.append(self.size(-2) / area, down * area);
  split.append(window.size[0], down * window.size[1]);
  split.append(window.size[1], down);
  split.append(places[0], across * places[1]);
  split.append(places[1], across);
  sum_into(result, [&](const Tensor& sums) {
    ViewLayout image(sums);
    for (int n = 0; n < 2; ++n) {
      image.sizes.insert(sums.dim() - 2, 1);
      image.strides.insert(sums.dim() - 2, 0);
    }
    const int64_t rank = split.sizes.ssize();
    Launch launch(split.sizes);
    for (int64_t axis = 0; axis < 2; ++axis) {
      Shape steps(rank);
      steps[rank - 4 + axis] = window.dilation[axis];
      steps[rank - 2 + axis] = window.stride[axis];
      launch.position(steps).parameter(window.padding[axis]);
    }
    launch.input(split.of(self))
        .indexed_output(image.of(sums), axis_range(rank - 2, rank))
        .scatter("col2im", [](Trace& t) {
          Exprs indices;
          Expr is_inside = true;
          for (int axis = 0; axis < 2; ++axis) {
            indices.push_back(t.position(axis) - t.parameter(axis));
            is_inside = is_inside && indices[axis] >= 0 && indices[axis] < t.output_size(0, axis);
          }
          t.output_at(0, indices, is_inside, t.input(0), TENON_SCATTER_ADD);
        });
  });
  return result;
}

}  // namespace

void define_patches(Definitions& d) {
  d.define("im2col", image_to_columns)
      .derivative("self <- grad, self.sizes, kernel_size, dilation, padding, stride",
                  [](const Tensor& grad, Ints sizes, Ints kernel_size, Ints dilation, Ints padding,
                     Ints stride) {
                    return col2im(grad, sizes.last(2), kernel_size, dilation, padding, stride);
                  })
      .samples(R"(
    t[2,3,6,7], [2,3], [1,1], [0,0], [2,1]
    t[3,6,7], [3,2], [2,1], [2,1], [1,3]
    t[0,3,4,4], [2,2], [1,1], [0,0], [2,2]
    !t[1,3,4,4], [5,2], [1,1], [0,0], [1,1]
    !t[4,4], [2,2], [1,1], [0,0], [1,1])");
  d.define("col2im", columns_to_image)
      .derivative("self <- grad, kernel_size, dilation, padding, stride", im2col)
      .samples(R"(
    t[2,18,15]:0..2, [6,7], [2,3], [1,1], [0,0], [2,1]
    t[12,18]:0..2, [6,7], [3,2], [2,1], [2,1], [1,3]
    !t[2,18,14], [6,7], [2,3], [1,1], [0,0], [2,1]
    !t[2,17,15], [6,7], [2,3], [1,1], [0,0], [2,1])");
}

}  // namespace tenon
