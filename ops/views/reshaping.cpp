// Views that keep the elements in their row-major order.
#include <tenon/definitions.h>

#include <algorithm>

#include "axes.h"

namespace tenon {
namespace {

// Replaces a size of -1 with whatever makes `count` elements.
Shape inferred_sizes(Ints wanted, int64_t count) {
  Shape sizes(wanted);
  int64_t* unknown = nullptr;
  int64_t known = 1;
  for (int64_t& size : sizes) {
    if (size == -1 && unknown == nullptr) {
      unknown = &size;
    } else {
      require(size >= 0, "sizes {} may have one -1, and nothing else negative", wanted);
      known = checked_multiply(known, size);
    }
  }
  if (unknown != nullptr && known != 0) {
    *unknown = count / known;
    known *= *unknown;
  }
  require(known == count, "sizes {} can't hold exactly {} elements", wanted, count);
  require(unknown == nullptr || *unknown >= 0, "the -1 in {} could stand for any size", wanted);
  return sizes;
}

// Undefined if no strides can do it. From the last axis, each new axis takes its elements from a
// run of old axes that are evenly spaced in memory.
Tensor try_view(const Tensor& self, Ints sizes) {
  if (self.is_contiguous()) return self.view_contiguous(sizes);
  Shape strides(sizes.size());
  int64_t unused = self.dim();
  int64_t stride = self.strides().back();
  int64_t run = 1;  // How many steps of `stride` the old axes taken so far still offer.
  for (int64_t axis = sizes.ssize() - 1; axis >= 0; --axis) {
    while (run % sizes[axis] != 0) {
      const int64_t size = self.sizes()[--unused];
      if (size == 1) continue;
      if (run == 1) stride = self.strides()[unused];
      if (self.strides()[unused] != stride * run) return {};
      run *= size;
    }
    strides[axis] = stride;
    stride *= sizes[axis];
    run /= sizes[axis];
  }
  return self.view_with(sizes, strides, self.storage_offset());
}

Tensor view_with_sizes(const Tensor& self, Ints sizes) {
  if (self.is_contiguous() && std::ranges::find(sizes, -1) == sizes.end()) {
    return self.view_contiguous(sizes);
  }
  Tensor result = try_view(self, inferred_sizes(sizes, self.numel()));
  if (!result.defined()) {
    fail("{} with strides {} can't be viewed as {}; reshape copies where it has to", self,
         self.strides(), sizes);
  }
  return result;
}

Tensor view_or_copy(const Tensor& self, Ints wanted) {
  const Shape sizes = inferred_sizes(wanted, self.numel());
  Tensor result = try_view(self, sizes);
  return result.defined() ? result : _unsafe_view(clone(self, MemoryFormat::Contiguous), sizes);
}

Tensor reshaped_gradient(const Tensor& grad, Ints sizes) { return reshape(grad, sizes); }

Tensor flatten_axes(const Tensor& self, int64_t start_dim, int64_t end_dim) {
  const int64_t first = wrap_dim(start_dim, self.dim());
  const int64_t last = wrap_dim(end_dim, self.dim());
  require(first <= last, "start_dim {} comes after end_dim {}", start_dim, end_dim);
  if (self.dim() == 0) return view(self, {1});
  if (first == last) return self;
  Shape sizes(self.sizes().first(first));
  sizes.push_back(element_count(self.sizes().first(last + 1).from(first)));
  sizes.append(self.sizes().from(last + 1));
  return reshape(self, sizes);
}

Tensor unflatten_axis(const Tensor& self, int64_t dim, Ints parts) {
  const int64_t axis = axis_of(self, dim);
  require(!parts.empty(), "the list of sizes is empty");
  Shape sizes(self.sizes().first(axis));
  sizes.append(inferred_sizes(parts, self.size(axis)));
  sizes.append(self.sizes().from(axis + 1));
  return view(self, sizes);
}

Tensor squeeze_axes(const Tensor& self, Axes axes) {
  ViewLayout layout(self);
  for (int64_t axis = self.dim() - 1; axis >= 0; --axis) {
    if (has_axis(axes, axis) && layout.sizes[axis] == 1) layout.erase(axis);
  }
  return layout.of(self);
}

Tensor insert_axis(const Tensor& self, int64_t dim) {
  const int64_t axis = wrap_dim(dim, self.dim() + 1);
  ViewLayout layout(self);
  layout.strides.insert(axis, axis < self.dim() ? self.size(axis) * self.stride(axis) : 1);
  layout.sizes.insert(axis, 1);
  return layout.of(self);
}

template <int64_t Rank>
Tensor with_rank(const Tensor& self) {
  Tensor result = self;
  while (result.dim() < Rank) result = unsqueeze(result, result.dim() == 2 ? 2 : 0);
  return result;
}

template <int64_t Rank>
void define_at_least(Definitions& d, const std::string& name) {
  d.define(name, with_rank<Rank>).returns_input().samples("t[]\n t[3]\n t[2,3]\n t[2,3,1,2]");
  d.define(name + ".Sequence",
           [](Tensors tensors) {
             std::vector<Tensor> results(tensors.size());
             std::ranges::transform(tensors, results.begin(), with_rank<Rank>);
             return results;
           })
      .returns_input()
      .samples("[t[], t[3], t[2,3]]");
}

constexpr const char* kViewSamples = R"(
  t[2,3,4], [6,4]
  t[2,3,4], [4,-1,1,2]
  t[5,4,6]:transposed, [5,2,2,1,3,2]
  t[2,3,4,5]:channels_last, [2,3,20]
  t[], [1,1]
  t[1], []
  t[0,3], [3,-1]
  !t[0,3], [0,-1]
  !t[6], [-1,-1]
  !t[6], [-2,-3]
  !t[6], [4,-1]
  !t[6], [4611686018427387904,4]
  !t[6], [5])";

constexpr const char* kViewAsSamples = R"(
  t[2,6], float32[3,4]
  t[2,6]:transposed, float32[2,3,2]
  !t[2,6], float32[5])";

}  // namespace

void define_reshaping(Definitions& d) {
  d.define("view", view_with_sizes)
      .samples(kViewSamples)
      .derivative("self <- grad, self.sizes", reshaped_gradient);
  d.define("_unsafe_view",
           [](const Tensor& self, Ints sizes) { return detach(view_with_sizes(self, sizes)); })
      .returns_input()
      .samples(kViewSamples)
      .derivative("self <- grad, self.sizes", reshaped_gradient);
  d.define("reshape", view_or_copy).samples(kViewSamples);
  for (const char* name : {"view_copy", "_reshape_copy"}) {
    d.define(name, [](const Tensor& self, Ints sizes) {
       return _unsafe_view(clone(self, MemoryFormat::Contiguous), sizes);
     }).samples(kViewSamples);
  }
  d.define("_reshape_alias", [](const Tensor& self, Ints sizes, Ints strides) {
     return self.view_with(sizes, strides, self.storage_offset());
   }).samples("t[2,3], [3,2], [2,1]\n t[1], [], []");
  d.define("_reshape_from_tensor",
           [](const Tensor& self, const Tensor& shape) {
             require(shape.dtype() == DType::Int64 && shape.dim() == 1,
                     "the shape must be an int64 vector, not {}", shape);
             return reshape(self, shape.to_vector<int64_t>());
           })
      .data_dependent()
      .returns_input()
      .samples("t[2,3], int64[2]:{3,-1}\n !t[2], int32[1]:{2}");
  d.define("view_as", [](const Tensor& self, const Tensor& other) {
     return view(self, other.sizes());
   }).samples(kViewAsSamples);
  d.define("reshape_as", [](const Tensor& self, const Tensor& other) {
     return reshape(self, other.sizes());
   }).samples(kViewAsSamples);
  d.define("flatten.using_ints", flatten_axes).samples(R"(
    t[2,3,4]
    t[2,3,4,5], 1, -2
    t[2,3,4]:transposed, 1
    t[2,3], 1
    t[2,0,3], 1
    t[]
    !t[2,3], 1, 0)");
  d.define("unflatten.int", unflatten_axis).samples(R"(
    t[2,12,3], 1, [3,-1]
    t[4,6]:transposed, -1, [2,1,3]
    t[0,6], 1, [-1,2]
    !t[2,6], 1, [4,2]
    !t[2,1], 1, []
    !t[], 0, [1])");
  d.define("ravel", [](const Tensor& self) {
     return view(self.is_contiguous() ? self : clone(self, MemoryFormat::Contiguous), {-1});
   }).samples("t[2,3]\n t[2,3]:transposed\n t[]");

  d.define("squeeze", [](const Tensor& self) { return squeeze_axes(self, ~Axes{0}); })
      .samples("t[1,3,1,2]\n t[1]\n t[]")
      .derivative("self <- grad, self.sizes", reshaped_gradient);
  d.define("squeeze.dim",
           [](const Tensor& self, int64_t dim) {
             return squeeze_axes(self, distinct_axes(dim, self.dim()));
           })
      .samples("t[1,3,1], -1\n t[1,3], 1\n t[], 0\n !t[1], 1")
      .derivative("self <- grad, self.sizes", reshaped_gradient);
  d.define("squeeze.dims",
           [](const Tensor& self, Ints dims) {
             return squeeze_axes(self, distinct_axes(dims, self.dim()));
           })
      .samples("t[1,3,1,1], [0,1,-1]\n t[1,3], []\n t[], [0]\n !t[1,3], [0,-2]")
      .derivative("self <- grad, self.sizes", reshaped_gradient);
  d.define("unsqueeze", insert_axis)
      .samples("t[2,3], 1\n t[2,3], -1\n t[], 0\n !t[2], 2")
      .derivative("self <- grad, self.sizes", reshaped_gradient);
  define_at_least<1>(d, "atleast_1d");
  define_at_least<2>(d, "atleast_2d");
  define_at_least<3>(d, "atleast_3d");

  d.define("alias", [](const Tensor& self) { return ViewLayout(self).of(self); })
      .samples("t[2,3]")
      .derivative("self <- grad", [](const Tensor& grad) { return grad; });
}

}  // namespace tenon
