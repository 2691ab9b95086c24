// Copies that move elements about, or replace some of them.
#include <tenon/pointwise.h>

#include <bit>

#include "views/axes.h"

namespace tenon {
namespace {

Tensor reverse_axes(Results& results, const Tensor& self, Ints dims) {
  const Axes axes = distinct_axes(dims, self.dim()) & axis_range(0, self.dim());
  if (axes == 0) return clone(self);
  Tensor result = results.make(0, self.sizes(), strides_like(self.sizes(), {self}), self.dtype(),
                               self.device());
  Launch launch(self.sizes());
  launch.borrowing();
  for (int64_t axis = 0; axis < self.dim(); ++axis) {
    if (has_axis(axes, axis)) launch.coordinate(axis);
  }
  launch.indexed_input(self, axes)
      .option(std::popcount(axes))
      .output(result)
      .map("flip", [](Trace& t) {
        Exprs places;
        for (int n = 0; n < t.option(0); ++n) {
          places.push_back(t.input_size(0, n) - 1 - t.position(n));
        }
        t.output(0, t.input_at(0, places, true));
      });
  return result;
}

Tensor rotate_axes(const Tensor& self, Ints shifts, Ints dims) {
  if (dims.empty() && shifts.size() == 1) {
    return view(rotate_axes(reshape(self, {-1}), shifts, {0}), self.sizes());
  }
  require(!shifts.empty() && shifts.size() == dims.size(),
          "there must be one shift for each dimension, but shifts is {} and dims is {}", shifts,
          dims);
  if (self.numel() == 0) return clone(self);
  Tensor result = self;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = self.size(dims[i]);
    const int64_t cut = (size - shifts[i] % size) % size;
    result = cat({slice(result, dims[i], cut), slice(result, dims[i], 0, cut)}, dims[i]);
  }
  return result;
}

Tensor turn_quarters(const Tensor& self, int64_t turns, Ints dims) {
  require(dims.size() == 2 && self.dim() >= 2, "{} is not a plane of {}", dims, self);
  distinct_axes(dims, self.dim());
  switch (turns & 3) {
    case 0: return clone(self, MemoryFormat::Contiguous);
    case 2: return flip(self, dims);
    default: return transpose(flip(self, {dims[(turns & 3) == 1 ? 1 : 0]}), dims[0], dims[1]);
  }
}

template <int64_t Axis>
Tensor reverse_axis(const Tensor& self) {
  require(self.dim() > Axis, "{} has no dimension {}", self, Axis);
  return flip(self, {Axis});
}

// Views an axis as two, of which the second has `inner` elements.
void split_axis(ViewLayout& layout, int64_t axis, int64_t outer, int64_t inner) {
  layout.sizes[axis] = inner;
  layout.sizes.insert(axis, outer);
  layout.strides.insert(axis, layout.strides[axis] * inner);
}

// Views [..., c, h * f, w * f] and [..., c * f * f, h, w] both as [..., c, h, f, w, f].
std::pair<Tensor, Tensor> matching_views(const Tensor& wide, const Tensor& deep, int64_t factor) {
  const int64_t channels = wide.dim() - 3;
  ViewLayout blocks(wide);
  split_axis(blocks, channels + 2, deep.size(-1), factor);
  split_axis(blocks, channels + 1, deep.size(-2), factor);
  const int64_t plane = deep.stride(channels);
  Shape strides(deep.strides().first(channels));
  strides.append(
      {plane * factor * factor, deep.stride(-2), plane * factor, deep.stride(-1), plane});
  return {blocks.of(wide), deep.view_with(blocks.sizes, strides, deep.storage_offset())};
}

template <bool ToWide>
Tensor shuffle_pixels(Results& results, const Tensor& self, int64_t factor) {
  require(self.dim() >= 3, "{} needs channels, a height and a width", self);
  require(factor > 0, "the factor must be positive, but is {}", factor);
  Shape sizes(self.sizes());
  const auto scale = [&](int64_t axis, int64_t by, bool grows) {
    int64_t& size = sizes[self.dim() + axis];
    require(grows || size % by == 0, "dimension {} of {} isn't a multiple of {}", axis, self, by);
    size = grows ? checked_multiply(size, by) : size / by;
  };
  scale(-3, checked_multiply(factor, factor), !ToWide);
  scale(-2, factor, ToWide);
  scale(-1, factor, ToWide);
  const MemoryFormat format =
      self.dim() == 4 ? self.suggested_memory_format() : MemoryFormat::Contiguous;
  Tensor result = results.make(0, sizes, strides_for(sizes, format), self.dtype(), self.device());
  if (result.numel() == 0) return result;
  const auto [wide, deep] = matching_views(ToWide ? result : self, ToWide ? self : result, factor);
  launch_copy(ToWide ? wide : deep, ToWide ? deep : wide);
  return result;
}

// Takes a channel from each group in turn.
Tensor shuffle_channels(Results& results, const Tensor& self, int64_t groups) {
  require(self.dim() > 2, "{} needs a batch, channels and at least one more axis", self);
  require(groups > 0 && self.size(1) % groups == 0, "{} groups don't divide the channels of {}",
          groups, self);
  Tensor result =
      results.make(0, self.sizes(), strides_for(self.sizes(), self.suggested_memory_format()),
                   self.dtype(), self.device());
  if (result.numel() == 0) return result;
  ViewLayout to(result);
  ViewLayout from(self);
  split_axis(to, 1, self.size(1) / groups, groups);
  split_axis(from, 1, groups, self.size(1) / groups);
  std::swap(from.sizes[1], from.sizes[2]);
  std::swap(from.strides[1], from.strides[2]);
  launch_copy(to.of(result), from.of(self));
  return result;
}

void replace(const Tensor& part, const Tensor& source) {
  require(part.sizes() == source.sizes(), "the source is {}, but the part to replace is {}", source,
          part);
  copy_(part, source);
}

template <class PartOf>
Tensor with_part_replaced(const Tensor& self, const Tensor& source, const PartOf& part_of) {
  Tensor result = clone(self);
  replace(part_of(result), source);
  return result;
}

// The strides count in self's storage, so all of that is copied; but not if elements repeat.
Tensor replace_strided(const Tensor& self, const Tensor& source, Ints sizes, Ints strides,
                       std::optional<int64_t> offset) {
  const int64_t count = self.storage()->bytes() / item_size(self.dtype());
  Tensor result = repeats_elements(self.sizes(), self.strides())
                      ? clone(self)
                      : ViewLayout(self).of(clone(self.view_with({count}, {1}, 0)));
  replace(as_strided(result, sizes, strides, offset), source);
  return result;
}

}  // namespace

void define_rearranging(Definitions& d) {
  d.define("flip", reverse_axes)
      .samples(R"(
    t[3,37], [-1]
    t[2,3,4], [2,0]
    t[2,3,4,5]:channels_last, [2]
    t[2,3], []
    t[0,3], [0]
    t[], [0]
    !t[2,3], [0,-2])")
      .derivative("self <- grad, dims",
                  [](const Tensor& grad, Ints dims) { return flip(grad, dims); });
  d.define("flipud", reverse_axis<0>).samples("t[3,2]\n !t[]");
  d.define("fliplr", reverse_axis<1>).samples("t[2,3,2]\n !t[3]");
  d.define("rot90", turn_quarters).samples(R"(
    t[2,3]
    t[2,3,4], -1, [2,0]
    t[2,3], 6
    t[2,3]:transposed, 4
    !t[2,3], 1, [0,-2]
    !t[3])");
  d.define("roll", rotate_axes).samples(R"(
    t[3,37], [5], [1]
    t[3,4,5], [-1,13,1], [0,-1,0]
    t[2,3,4,5]:channels_last, [1], [2]
    t[3,4], [4], [1]
    t[3,4], [5]
    t[0,3], [1], [0]
    t[], [1]
    !t[3,4], [1,2]
    !t[3,4], [1], [0,1])");
  d.define("pixel_shuffle", shuffle_pixels<true>)
      .samples(R"(
    t[2,8,3,5], 2
    t[2,8,3,5]:channels_last, 2
    t[9,2,2], 3
    t[0,4,2,2], 2
    !t[6,2,2], 2
    !t[4,2], 2)")
      .derivative("self <- grad, upscale_factor",
                  [](const Tensor& grad, int64_t factor) { return pixel_unshuffle(grad, factor); });
  d.define("pixel_unshuffle", shuffle_pixels<false>)
      .samples(R"(
    t[2,3,4,6], 2
    t[2,3,4,6]:channels_last, 2
    t[1,3,6], 3
    !t[1,3,4], 2
    !t[1,2,2], 0)")
      .derivative("self <- grad, downscale_factor",
                  [](const Tensor& grad, int64_t factor) { return pixel_shuffle(grad, factor); });
  d.define("channel_shuffle", shuffle_channels)
      .samples(R"(
    t[2,6,3,4], 2
    t[2,6,3,4]:channels_last, 3
    t[2,6,5], 3
    !t[2,6,5], 4
    !t[2,6], 2)")
      .derivative("self <- grad, groups", [](const Tensor& grad, int64_t groups) {
        return grad.numel() == 0 ? grad : channel_shuffle(grad, grad.size(1) / groups);
      });
  d.define("native_channel_shuffle", channel_shuffle).samples("t[2,6,3,4], 2\n !t[2,6,5], 4");
  d.define("diagonal_scatter", [](const Tensor& self, const Tensor& src, int64_t offset,
                                  int64_t dim1, int64_t dim2) {
     return with_part_replaced(
         self, src, [&](const Tensor& all) { return diagonal(all, offset, dim1, dim2); });
   }).samples("t[3,4], t[3], 1\n t[2,3,4], t[3,2], 0, 2, 0\n !t[3,4], t[4]");
  d.define("slice_scatter", [](const Tensor& self, const Tensor& src, int64_t dim,
                               std::optional<int64_t> start, std::optional<int64_t> end,
                               int64_t step) {
     return with_part_replaced(
         self, src, [&](const Tensor& all) { return slice(all, dim, start, end, step); });
   }).samples("t[3,8], t[3,3], 1, 1, -1, 2\n t[3,2], int32[3,2]:0..4\n !t[3,8], t[3,1], 1, 0, 2");
  d.define("select_scatter", [](const Tensor& self, const Tensor& src, int64_t dim, int64_t index) {
     return with_part_replaced(self, src,
                               [&](const Tensor& all) { return select(all, dim, index); });
   }).samples("t[3,4], t[3], 1, -1\n t[3], t[], 0, 1\n !t[3,4], t[4], 0, 3\n !t[3,4], t[1], 0, 0");
  d.define("as_strided_scatter", replace_strided).samples(R"(
    t[3,4], t[2,2], [2,2], [1,5]
    t[12], t[3], [3], [2], 5
    !t[4], t[1], [2], [1]
    !t[4], t[300], [300], [1])");
}

}  // namespace tenon
