// Views of parts of one axis.
#include <tenon/definitions.h>

#include <algorithm>

#include "axes.h"

namespace tenon {
namespace {

using Bound = std::optional<int64_t>;
using Parts = std::vector<Tensor>;

int64_t divide_up(int64_t a, int64_t b) { return a == 0 ? 0 : (a - 1) / b + 1; }

Tensor select_at(const Tensor& self, int64_t dim, int64_t index) {
  const int64_t axis = axis_of(self, dim);
  const int64_t size = self.size(axis);
  require<IndexError>(index >= -size && index < size,
                      "index {} is out of range for dimension {} of {}", index, dim, self);
  ViewLayout layout(self);
  layout.narrow(axis, index < 0 ? index + size : index, 1);
  layout.erase(axis);
  return layout.of(self);
}

Tensor slice_range(const Tensor& self, int64_t dim, Bound start, Bound end, int64_t step) {
  const int64_t axis = axis_of(self, dim);
  require(step > 0, "the step must be positive, but is {}", step);
  const int64_t size = self.size(axis);
  const auto place = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + size : i, 0, size); };
  const int64_t first = place(start.value_or(0));
  const int64_t length = divide_up(std::max(place(end.value_or(size)), first) - first, step);
  ViewLayout layout(self);
  layout.narrow(axis, first, length);
  // A step past the end takes one element, however large it is.
  layout.strides[axis] = checked_multiply(layout.strides[axis], std::min(step - 1, size) + 1);
  return layout.of(self);
}

Tensor slice_gradient(const Tensor& grad, Ints sizes, int64_t dim, Bound start, Bound end,
                      int64_t step) {
  if (grad.sizes() == sizes) return grad;
  return slice_backward(grad, sizes, dim, start.value_or(0), end.value_or(INT64_MAX), step);
}

Tensor narrow_range(const Tensor& self, int64_t dim, int64_t start, int64_t length) {
  const int64_t size = self.size(dim);
  require<IndexError>(start >= -size && start <= size,
                      "start {} is out of range for dimension {} of {}", start, dim, self);
  const int64_t first = start < 0 ? start + size : start;
  require(length >= 0 && length <= size - first,
          "dimension {} of {} doesn't have {} elements from {}", dim, self, length, start);
  return slice(self, dim, first, first + length);
}

Parts split_into(const Tensor& self, Ints lengths, int64_t dim) {
  const int64_t axis = axis_of(self, dim);
  int64_t total = 0;
  for (const int64_t length : lengths) {
    require(length >= 0, "a size can't be negative, but the sizes are {}", lengths);
    total = checked_add(total, length);
  }
  require(total == self.size(axis), "sizes {} don't add up to dimension {} of {}", lengths, dim,
          self);
  Parts parts;
  parts.reserve(lengths.size());
  int64_t start = 0;
  for (const int64_t length : lengths) {
    parts.push_back(narrowed(self, axis, std::exchange(start, start + length), length));
  }
  return parts;
}

// Each part takes memory even when it is empty.
constexpr int64_t kMostParts = 1 << 24;

void require_few_parts(int64_t count) {
  require(count <= kMostParts, "{} parts are over the limit of {}", count, kMostParts);
}

Shape equal_lengths(int64_t count, int64_t length) {
  require(count > 0, "a tensor can't be split into {} parts", count);
  require_few_parts(count);
  return Shape(count, length);
}

Parts split_every(const Tensor& self, int64_t length, int64_t dim) {
  const int64_t size = self.size(dim);
  require(length > 0 || (length == 0 && size == 0), "{} can't be split into parts of size {}", self,
          length);
  Shape lengths = equal_lengths(size == 0 ? 1 : divide_up(size, length), length);
  lengths.back() = size - (lengths.ssize() - 1) * length;
  return split_with_sizes(self, lengths, dim);
}

Parts split_into_chunks(const Tensor& self, int64_t chunks, int64_t dim) {
  require(chunks > 0, "the number of chunks must be positive, but is {}", chunks);
  if (self.size(dim) == 0) return split_with_sizes(self, equal_lengths(chunks, 0), dim);
  return split_every(self, divide_up(self.size(dim), chunks), dim);
}

Parts split_into_sections(const Tensor& self, int64_t sections, int64_t dim) {
  Shape lengths = equal_lengths(sections, 0);
  const int64_t size = self.size(dim);
  for (int64_t i = 0; i < sections; ++i) {
    lengths[i] = size / sections + (i < size % sections ? 1 : 0);
  }
  return split_with_sizes(self, lengths, dim);
}

Parts split_at(const Tensor& self, Ints places, int64_t dim) {
  Parts parts;
  int64_t start = 0;
  for (const int64_t end : places)
    parts.push_back(slice(self, dim, std::exchange(start, end), end));
  parts.push_back(slice(self, dim, start));
  return parts;
}

Parts split_by_tensor(const Tensor& self, const Tensor& places, int64_t dim) {
  require(places.dtype() == DType::Int64 && places.dim() <= 1,
          "the sections or indices must be an int64 number or vector, not {}", places);
  const std::vector<int64_t> values = places.to_vector<int64_t>();
  return places.dim() == 0 ? split_into_sections(self, values[0], dim)
                           : split_at(self, values, dim);
}

Parts all_slices(const Tensor& self, int64_t dim) {
  require_few_parts(self.size(dim));
  Parts parts;
  for (int64_t i = 0; i < self.size(dim); ++i) parts.push_back(select_at(self, dim, i));
  return parts;
}

constexpr const char* kSizesSamples = R"(
  t[2,7], [3,0,4], -1
  t[0], []
  !t[7], [3,3]
  !t[7], [8,-1]
  !t[], [1])";

Tensor narrow_from_tensor(const Tensor& self, int64_t dim, const Tensor& start, int64_t length) {
  require(start.dim() == 0 && category(start.dtype()) == Category::Integer,
          "start must be an integer of rank 0, not {}", start);
  return narrow(self, dim, start.item<int64_t>(), length);
}

// vsplit, hsplit and dsplit.
template <int64_t Axis>
int64_t axis_to_split(const Tensor& self) {
  constexpr int64_t kLeastRank = Axis == 0 ? 2 : Axis == 1 ? 1 : 3;
  require(self.dim() >= kLeastRank, "{} has fewer than {} dimensions", self, kLeastRank);
  return std::min(Axis, self.dim() - 1);
}

template <int64_t Axis>
void define_named_split(Definitions& d, const std::string& name) {
  d.define(name + ".int",
           [](const Tensor& self, int64_t sections) {
             const int64_t axis = axis_to_split<Axis>(self);
             require(sections > 0 && self.size(axis) % sections == 0,
                     "dimension {} of {} has no {} equal sections", axis, self, sections);
             return tensor_split(self, sections, axis);
           })
      .samples(Axis == 1 ? "t[2,4], 2\n t[6], 3\n !t[3], 2\n !t[], 1"
                         : "t[4,2,6], 2\n !t[3,3,3], 2\n !t[2], 1");
  d.define(name + ".array", [](const Tensor& self, Ints places) {
     return split_at(self, places, axis_to_split<Axis>(self));
   }).samples("t[3,4,5], [1,-1]\n !t[], [0]");
}

}  // namespace

void define_slicing(Definitions& d) {
  d.define("select.int", select_at)
      .samples(R"(
    t[2,3,4], 1, -1
    t[3], 0, 1
    !t[3], 0, 3
    !t[3], 0, -4
    !t[], 0, 0)")
      .derivative("self <- grad, self.sizes, dim, index",
                  [](const Tensor& grad, Ints sizes, int64_t dim, int64_t index) {
                    return select_backward(grad, sizes, dim, index);
                  });
  d.define("slice.Tensor", slice_range)
      .samples(R"(
    t[3,10], 1, 2, -1, 3
    t[3,10], -1, -100, 9223372036854775807
    t[5,2], 0, 4, 2
    t[5,2], 0, None, 3
    t[5], 0, 1, None, 100
    t[0,2]
    !t[5], 0, 0, 5, 0
    !t[])")
      .derivative("self <- grad, self.sizes, dim, start, end, step", slice_gradient);
  d.define("narrow", narrow_range).samples(R"(
    t[3,10], 1, -4, 3
    t[3], 0, 3, 0
    !t[3], 0, 2, 2
    !t[3], 0, -4, 1
    !t[3], 0, 1, -1)");
  d.define("split_with_sizes", split_into)
      .samples(kSizesSamples)
      .derivative("self <- grad, dim", [](Tensors grads, int64_t dim) { return cat(grads, dim); });
  d.define("split.sizes", [](const Tensor& self, Ints lengths, int64_t dim) {
     return split_with_sizes(self, lengths, dim);
   }).samples(kSizesSamples);
  d.define("split.Tensor", split_every).samples(R"(
    t[2,7], 3, 1
    t[6], 9
    t[0,2], 0
    t[0,2], 2
    !t[6], 0)");
  d.define("chunk", split_into_chunks).samples("t[2,7], 3, 1\n t[6], 4\n t[0], 3\n !t[6], 0");
  d.define("tensor_split.sections", split_into_sections)
      .samples("t[2,7], 3, 1\n t[2], 4\n !t[6], 0\n !t[], 1");
  d.define("tensor_split.indices", split_at).samples("t[2,7], [1,5,3,-1,20], 1\n t[3], []");
  d.define("tensor_split.tensor_indices_or_sections", split_by_tensor).data_dependent().samples(R"(
    t[7], int64[]:{3}
    t[2,7], int64[2]:{1,5}, 1
    !t[7], int32[1]:{1})");
  d.define("unbind.int", all_slices)
      .samples("t[2,3], -1\n t[3]\n t[0,2]\n !t[]")
      .derivative("self <- grad, dim",
                  [](Tensors grads, int64_t dim) { return stack(grads, dim); });
  define_named_split<0>(d, "vsplit");
  define_named_split<1>(d, "hsplit");
  define_named_split<2>(d, "dsplit");
  d.define("narrow.Tensor", narrow_from_tensor)
      .data_dependent()
      .samples(
          "t[3,5], 1, int32[]:{-3}, 2\n !t[3], 0, float32[]:{1}, 1\n !t[3], 0, int64[]:{2}, 2");

  // Writing to one of their parts is as safe as writing to any view.
  d.define("unsafe_split.Tensor", split_every).returns_input().samples("t[2,7], 3, 1\n !t[6], 0");
  d.define("unsafe_chunk", split_into_chunks).returns_input().samples("t[2,7], 3, 1\n !t[6], 0");
  d.define("unsafe_split_with_sizes",
           [](const Tensor& self, Ints lengths, int64_t dim) {
             return split_with_sizes(self, lengths, dim);
           })
      .returns_input()
      .samples(kSizesSamples);

  // Self is a slice of something that is laid out as `src` is.
  d.define("slice_inverse",
           [](const Tensor& self, const Tensor& src, int64_t /*dim*/, Bound /*start*/,
              Bound /*end*/, int64_t /*step*/) { return ViewLayout(src).of(self); })
      .samples("t[3,4], t[3,4], 1\n !t[2], t[300]")
      .derivative("self, src <- grad, dim, start, end, step",
                  [](const Tensor& grad, int64_t dim, Bound start, Bound end, int64_t step) {
                    const Tensor part = slice(grad, dim, start, end, step);
                    return std::tuple(part,
                                      slice_scatter(grad, zeros_like(part), dim, start, end, step));
                  });
}

}  // namespace tenon
