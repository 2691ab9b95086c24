// Views that reorder, repeat or reinterpret elements.
#include <tenon/definitions.h>

#include <algorithm>

#include "axes.h"

namespace tenon {
namespace {

Tensor permute_axes(const Tensor& self, Ints dims) {
  require(dims.ssize() == self.dim(), "{} isn't an order for the dimensions of {}", dims, self);
  distinct_axes(dims, self.dim());
  ViewLayout layout(self);
  for (size_t i = 0; i < dims.size(); ++i) {
    layout.sizes[i] = self.size(dims[i]);
    layout.strides[i] = self.stride(dims[i]);
  }
  return layout.of(self);
}

Tensor permute_back(const Tensor& self, Ints dims) {
  Shape inverse(dims.size());
  for (int64_t i = 0; i < dims.ssize(); ++i) inverse[wrap_dim(dims[i], dims.ssize())] = i;
  return permute(self, inverse);
}

Tensor swap_axes(const Tensor& self, int64_t dim0, int64_t dim1) {
  const int64_t a = wrap_dim(dim0, self.dim());
  const int64_t b = wrap_dim(dim1, self.dim());
  ViewLayout layout(self);
  if (a != b) {
    std::swap(layout.sizes[a], layout.sizes[b]);
    std::swap(layout.strides[a], layout.strides[b]);
  }
  return layout.of(self);
}

Tensor move_axes(const Tensor& self, Ints source, Ints destination) {
  require(source.size() == destination.size(), "source {} and destination {} differ in length",
          source, destination);
  const int64_t rank = self.dim();
  const Axes moved = distinct_axes(source, rank);
  const Axes taken = distinct_axes(destination, rank);
  Shape order(rank);
  for (size_t i = 0; i < source.size() && rank > 0; ++i) {
    order[wrap_dim(destination[i], rank)] = source[i];
  }
  for (int64_t place = 0, next = 0; place < rank; ++place) {
    if (has_axis(taken, place)) continue;
    while (has_axis(moved, next)) ++next;
    order[place] = next++;
  }
  return permute(self, order);
}

Tensor expand_to(const Tensor& self, Ints wanted, bool /*implicit*/) {
  const int64_t added = wanted.ssize() - self.dim();
  require(added >= 0, "{} can't be expanded to {}, which has fewer dimensions", self, wanted);
  Shape sizes(wanted);
  Shape strides(wanted.size());
  for (int64_t axis = sizes.ssize() - 1; axis >= 0; --axis) {
    const int64_t own = axis - added;
    if (own >= 0 && (sizes[axis] == -1 || sizes[axis] == self.sizes()[own])) {
      sizes[axis] = self.sizes()[own];
      strides[axis] = self.strides()[own];
      continue;
    }
    require(sizes[axis] >= 0 && (own < 0 || self.sizes()[own] == 1), "{} can't be expanded to {}",
            self, wanted);
    if (sizes[axis] == 1 && axis + 1 < sizes.ssize()) {
      strides[axis] = checked_multiply(sizes[axis + 1], strides[axis + 1]);
    }
  }
  return self.view_with(sizes, strides, self.storage_offset());
}

std::vector<Tensor> broadcast_together(Tensors tensors) {
  Shape sizes;
  for (const Tensor& tensor : tensors) sizes = broadcast_sizes(sizes, tensor.sizes());
  std::vector<Tensor> results;
  for (const Tensor& tensor : tensors) {
    results.push_back(tensor.sizes() == sizes ? tensor : expand(tensor, sizes));
  }
  return results;
}

std::vector<Tensor> coordinate_grids(Tensors tensors, std::string_view indexing) {
  require(!tensors.empty(), "the list of tensors is empty");
  require(indexing == "ij" || indexing == "xy", "indexing is 'ij' or 'xy', not '{}'", indexing);
  const bool swapped = indexing == "xy" && tensors.size() > 1;
  std::vector<Tensor> lines;
  for (const Tensor& tensor : tensors) {
    require(tensor.dim() <= 1, "{} is not a vector", tensor);
    require<TypeError>(tensor.dtype() == tensors[0].dtype(), "{} and {} differ in dtype",
                       tensors[0], tensor);
    require<DeviceError>(tensor.device() == tensors[0].device(), "the tensors are on {} and {}",
                         tensors[0].device(), tensor.device());
    Shape sizes(tensors.size(), 1);
    sizes[swapped && lines.size() < 2 ? 1 - lines.size() : lines.size()] = tensor.numel();
    lines.push_back(view(tensor, sizes));
  }
  return broadcast_tensors(lines);
}

Tensor sliding_windows(const Tensor& self, int64_t dim, int64_t size, int64_t step) {
  const int64_t axis = wrap_dim(dim, self.dim());
  const int64_t length = self.dim() > 0 ? self.size(axis) : 1;
  require(size >= 0 && size <= length, "a window of {} doesn't fit dimension {} of {}", size, dim,
          self);
  require(step > 0, "the step must be positive, but is {}", step);
  ViewLayout layout(self);
  layout.append(size, self.dim() > 0 ? self.stride(axis) : 1);
  if (self.dim() > 0) {
    layout.sizes[axis] = (length - size) / step + 1;
    layout.strides[axis] = checked_multiply(layout.strides[axis], step);
  }
  return layout.of(self);
}

Tensor diagonal_of(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const int64_t rows = wrap_dim(dim1, self.dim());
  const int64_t columns = wrap_dim(dim2, self.dim());
  require(rows != columns, "dim1 and dim2 are both dimension {}", rows);
  const int64_t length = offset >= 0 ? std::min(self.size(rows), self.size(columns) - offset)
                                     : std::min(self.size(rows) + offset, self.size(columns));
  ViewLayout layout(self);
  if (length > 0) layout.narrow(offset >= 0 ? columns : rows, std::abs(offset), length);
  layout.erase(std::max(rows, columns));
  layout.erase(std::min(rows, columns));
  layout.append(std::max<int64_t>(length, 0), self.stride(rows) + self.stride(columns));
  return layout.of(self);
}

// The last axis grows or shrinks by the ratio of the item sizes.
Tensor reinterpret(const Tensor& self, DType dtype) {
  ViewLayout layout(self);
  const int64_t from = item_size(self.dtype());
  const int64_t to = item_size(dtype);
  if (from != to) {
    require(self.dim() > 0 && self.stride(-1) == 1,
            "{} with strides {} needs a last stride of 1 to be viewed as {}", self, self.strides(),
            dtype);
    const auto rescale = [&](int64_t& count) {
      const int64_t bytes = checked_multiply(count, from);
      require(bytes % to == 0, "{} with strides {} at offset {} doesn't divide into elements of {}",
              self, self.strides(), self.storage_offset(), dtype);
      count = bytes / to;
    };
    std::for_each(layout.strides.begin(), layout.strides.end() - 1, rescale);
    rescale(layout.sizes.back());
    rescale(layout.offset);
  }
  return self.view_with(layout.sizes, layout.strides, layout.offset, dtype);
}

Tensor complex_as_pairs(const Tensor& self) {
  require<TypeError>(is_complex(self.dtype()), "{} is not complex", self);
  return reinterpret(with_trailing_axes(self, 1), real_dtype(self.dtype()));
}

Tensor pairs_as_complex(const Tensor& self) {
  const DType dtype = complex_dtype(self.dtype());
  require<TypeError>(real_dtype(dtype) == self.dtype(), "no complex dtype has parts of {}",
                     self.dtype());
  require(self.dim() > 0 && self.size(-1) == 2, "the last size of {} must be 2", self);
  const Tensor pairs = reinterpret(self, dtype);
  ViewLayout layout(pairs);
  layout.erase(self.dim() - 1);
  return layout.of(pairs);
}

constexpr const char* kExpandSamples = R"(
  t[3,1], [2,-1,4]
  t[3,1], [1,3,0]
  t[], [2,1]
  !t[3], [-1,3]
  !t[3,2], [3,4]
  !t[1,2], [2])";

}  // namespace

void define_striding(Definitions& d) {
  d.define("permute", permute_axes)
      .samples(R"(
    t[2,3,4], [2,0,-2]
    t[], []
    !t[2,3], [0,0]
    !t[2,3], [0])")
      .derivative("self <- grad, dims", permute_back);
  d.define("transpose.int", swap_axes)
      .samples("t[2,3,4], 0, -1\n t[], 0, -1\n !t[2,3], 0, 2")
      .derivative("self <- grad, dim0, dim1", [](const Tensor& grad, int64_t dim0, int64_t dim1) {
        return transpose(grad, dim0, dim1);
      });
  d.alias("swapaxes", "transpose");
  d.alias("swapdims", "transpose");
  d.define("t", [](const Tensor& self) {
     require(self.dim() <= 2, "{} has more than 2 dimensions; use transpose", self);
     return transpose(self, 0, -1);
   }).samples("t[2,3]\n t[3]\n t[]\n !t[2,3,4]");
  d.define("mT", [](const Tensor& self) {
     require(self.dim() != 1, "{} is not a matrix or a batch of them", self);
     return transpose(self, self.dim() == 0 ? 0 : -2, -1);
   }).samples("t[2,3,4]\n !t[3]");
  d.define("numpy_T", [](const Tensor& self) {
     Shape order;
     for (int64_t axis = self.dim() - 1; axis >= 0; --axis) order.push_back(axis);
     return permute(self, order);
   }).samples("t[2,3]\n t[2,3,4]\n t[3]\n t[]");
  d.define("movedim.intlist", move_axes).samples(R"(
    t[2,3,4,5], [0,-1], [2,1]
    t[], [0], [0]
    !t[2,3], [0,1], [1,1]
    !t[2,3], [0], [0,1])");
  d.define("movedim.int", [](const Tensor& self, int64_t source, int64_t destination) {
     return move_axes(self, source, destination);
   }).samples("t[2,3,4], 0, -1");
  d.alias("moveaxis", "movedim");

  d.define("expand", expand_to)
      .samples(kExpandSamples)
      .derivative("self <- grad", [](const Tensor& grad) { return grad; });
  d.define("broadcast_to", [](const Tensor& self, Ints sizes) {
     return expand(self, sizes);
   }).samples(kExpandSamples);
  d.define("expand_as", [](const Tensor& self, const Tensor& other) {
     return expand(self, other.sizes());
   }).samples("t[3,1], float32[2,3,4]\n !t[3], float32[4]");
  d.define("broadcast_tensors", broadcast_together)
      .returns_input()
      .samples("[t[3,1], int64[4], t[], t[3,4]]\n ![t[3], t[4]]");
  d.define("meshgrid.indexing", coordinate_grids).returns_input().samples(R"(
    [t[2], t[3], t[]], indexing='ij'
    [t[2], t[3], t[4]], indexing='xy'
    [t[2]], indexing='xy'
    ![t[2,2]], indexing='ij'
    ![t[2]], indexing='yx')");
  d.define("meshgrid", [](Tensors tensors) { return coordinate_grids(tensors, "ij"); })
      .returns_input()
      .samples("[t[2], t[3]]");

  d.define("unfold", sliding_windows)
      .samples(R"(
    t[3,10], 1, 4, 3
    t[5,2], 0, 0, 1
    t[], 0, 1, 1
    !t[3], 0, 4, 1
    !t[3], 0, 2, 0)")
      .derivative("self <- grad, self.sizes, dimension, size, step",
                  [](const Tensor& grad, Ints sizes, int64_t dim, int64_t size, int64_t step) {
                    return unfold_backward(grad, sizes, dim, size, step);
                  });
  d.define("diagonal", diagonal_of)
      .samples(R"(
    t[3,4]
    t[3,2,5], 1, -1, 0
    t[5,3], -3
    t[3,4], 7
    !t[3,4], 0, 1, -1
    !t[3])")
      .derivative("self <- grad, self.sizes, offset, dim1, dim2",
                  [](const Tensor& grad, Ints sizes, int64_t offset, int64_t dim1, int64_t dim2) {
                    return diagonal_backward(grad, sizes, offset, dim1, dim2);
                  });
  d.define("as_strided", [](const Tensor& self, Ints sizes, Ints strides,
                            std::optional<int64_t> offset) {
     return self.view_with(sizes, strides, offset.value_or(self.storage_offset()));
   }).samples(R"(
    t[12], [3,3], [2,1]
    t[3,4], [2,2], [0,3], 5
    !t[4], [300,3], [3,1]
    !t[4], [2], [-1], 2
    !t[4], [2], [1,1])");

  d.define("view.dtype", reinterpret)
      .samples(R"(
    t[3,16], 'uint8'
    t[3,16], 'int64'
    t[3,8]:transposed, 'int32'
    t[3,3], 'int16'
    t[], 'int32')")
      .no_derivative();
  d.define("view_as_real", complex_as_pairs)
      .samples("t[3,4]\n t[]")
      .derivative("self <- grad", [](const Tensor& grad) {
        return view_as_complex(clone(grad, MemoryFormat::Contiguous));
      });
  d.define("view_as_complex", pairs_as_complex)
      .samples("t[3,4,2]\n t[2]\n !t[3,3]")
      .derivative("self <- grad",
                  [](const Tensor& grad) { return view_as_real(resolve_conj(grad)); });
}

}  // namespace tenon
