// Rearranging, selecting from and joining sparse tensors.
#include <algorithm>
#include <numeric>

#include "entries.h"
#include "indexing/selection.h"
#include "overrides.h"
#include "shapes.h"

namespace tenon {
namespace sparse {
namespace {

Parts coo(const Tensor& self) { return parts_of(self, Layout::SparseCoo); }

// The axis of the values that a dense axis of COO entries is.
int64_t value_axis(const Parts& entries, int64_t axis) { return axis - entries.sparse_dim() + 1; }

Tensor stacked(const std::vector<Tensor>& rows, const Parts& entries) {
  return rows.empty() ? new_empty(entries.indices, {0, entries.count()}) : stack(rows);
}

Tensor permute_coo(const Tensor& self, Ints dims) {
  const Parts entries = coo(self);
  require(dims.ssize() == self.dim(), "dims must name each axis of {}, but is {}", self, dims);
  distinct_axes(dims, self.dim());
  Parts result = entries;
  std::vector<Tensor> rows;
  Shape value_order{0};
  for (int64_t i = 0; i < self.dim(); ++i) {
    const int64_t axis = wrap_dim(dims[i], self.dim());
    require((axis < entries.sparse_dim()) == (i < entries.sparse_dim()),
            "a sparse axis can't change places with a dense one, as in {}", dims);
    result.sizes[i] = self.size(axis);
    if (axis >= entries.sparse_dim()) {
      value_order.push_back(value_axis(entries, axis));
    } else {
      rows.push_back(entries.indices[axis]);
      result.coalesced = result.coalesced && (axis == i || entries.count() < 2);
    }
  }
  result.indices = stacked(rows, entries);
  result.values = permute(entries.values, value_order);
  return wrap(result);
}

// Rows and columns change places with no copy, as the layout becomes its mirror image.
Tensor transpose_compressed(Parts parts, int64_t first, int64_t second) {
  const int64_t batch_dim = parts.batch_dim();
  const bool blocked = has_blocks(parts.layout);
  if (second < batch_dim) {
    for (Tensor* part : {&parts.offsets, &parts.indices, &parts.values}) {
      *part = contiguous(transpose(*part, first, second));
    }
  } else if (first >= batch_dim + 2) {
    const int64_t shift = blocked ? 1 : -1;
    parts.values = transpose(parts.values, first + shift, second + shift);
  } else {
    require(first == batch_dim && second == batch_dim + 1,
            "axes {} and {} aren't both batch, both sparse or both dense", first, second);
    using enum Layout;
    const bool by_rows = compressed_axis(parts.layout) == 0;
    parts.layout = blocked ? (by_rows ? SparseBsc : SparseBsr) : (by_rows ? SparseCsc : SparseCsr);
    if (blocked) parts.values = transpose(parts.values, first + 1, second + 1);
  }
  std::swap(parts.sizes[first], parts.sizes[second]);
  return wrap(parts);
}

Tensor transposed(const Tensor& self, int64_t dim0, int64_t dim1) {
  const Parts parts = parts_of(self);
  const auto [first, second] =
      std::minmax({wrap_dim(dim0, self.dim()), wrap_dim(dim1, self.dim())});
  if (first == second) return wrap(parts);
  if (!parts.is_coo()) return transpose_compressed(parts, first, second);
  Shape order(self.dim(), 0);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[first], order[second]);
  // As in PyTorch, this one is a copy.
  return clone(permute_coo(self, order));
}

Tensor with_new_axis(const Tensor& self, int64_t dim) {
  Parts entries = coo(self);
  const int64_t axis = wrap_dim(dim, self.dim() + 1);
  entries.sizes.insert(axis, 1);
  if (axis > entries.sparse_dim()) {
    entries.values = unsqueeze(entries.values, value_axis(entries, axis));
  } else {
    entries.indices =
        cat({slice(entries.indices, 0, 0, axis), new_zeros(entries.indices, {1, entries.count()}),
             slice(entries.indices, 0, axis)});
  }
  return wrap(entries);
}

// A copy, whose entries keep their order.
Parts narrowed_entries(const Parts& entries, int64_t axis, int64_t start, int64_t length) {
  require<IndexError>(start >= 0 && length >= 0 && start <= entries.sizes[axis] - length,
                      "{} elements from {} are out of range for a size of {}", length, start,
                      entries.sizes[axis]);
  Parts result = entries;
  if (axis >= entries.sparse_dim()) {
    result.indices = clone(entries.indices);
    result.values = narrow_copy(entries.values, value_axis(entries, axis), start, length);
  } else {
    const Tensor row = entries.indices[axis];
    result = chosen_entries(entries, where((row >= start) & (row < start + length))[0]);
    result.indices[axis] -= start;
    result.coalesced = entries.coalesced;
  }
  result.sizes[axis] = length;
  return result;
}

// The result is COO, or strided if no sparse axis is left.
Tensor select_one(const Tensor& self, int64_t dim, int64_t index) {
  const Parts parts = parts_of(self);
  require<NotImplementedError>(parts.batch_dim() == 0, "not defined for a batch in the {} layout",
                               parts.layout);
  const int64_t axis = axis_of(self, dim);
  require<NotImplementedError>(parts.is_coo() || axis < 2,
                               "not defined for a dense axis in the {} layout", parts.layout);
  Parts entries =
      narrowed_entries(entries_of(parts), axis, index < 0 ? index + self.size(axis) : index, 1);
  entries.sizes.erase(axis);
  if (axis >= entries.sparse_dim()) {
    entries.values = squeeze(entries.values, value_axis(entries, axis));
    return wrap(entries);
  }
  entries.indices = cat({slice(entries.indices, 0, 0, axis), slice(entries.indices, 0, axis + 1)});
  if (entries.sparse_dim() == 0) return to_dense(wrap(entries));
  return wrap(parts.is_coo() ? entries : coalesced(entries));
}

Tensor select_many(const Tensor& self, int64_t dim, const Tensor& index) {
  Parts entries = coo(self);
  const int64_t axis = axis_of(self, dim);
  require_index(strided(index));
  require(index.dim() == 1, "index must be a vector, not {}", index);
  const int64_t size = self.size(axis);
  if (axis >= entries.sparse_dim()) {
    entries.indices = clone(entries.indices);
    entries.values = index_select(entries.values, value_axis(entries, axis), index);
  } else {
    const Tensor wide = to(index, DType::Int64);
    require<IndexError>(all((wide >= -size) & (wide < size)).item<bool>(),
                        "an index is out of range for a size of {}", size);
    const auto [sorted, order] = sort(where(wide < 0, wide + size, wide));
    const Matches matches(entries.indices[axis], sorted);
    entries = chosen_entries(entries, matches.left);
    entries.indices[axis].copy_(index_select(order, 0, matches.right));
  }
  entries.sizes[axis] = index.size(0);
  return wrap(entries);
}

Tensor join_along(Tensors tensors, int64_t dim) {
  const int64_t axis = axis_of(tensors[0], dim);
  std::vector<Parts> lists;
  int64_t total = 0;
  for (const Tensor& tensor : tensors) {
    lists.push_back(coo(tensor));
    total = checked_add(total, tensor.size(axis));
  }
  int64_t start = 0;
  for (Parts& entries : lists) {
    const int64_t size = std::exchange(entries.sizes[axis], total);
    require_alike(lists[0], entries);
    if (axis < entries.sparse_dim()) {
      entries.indices = clone(entries.indices);
      entries.indices[axis] += start;
    } else {
      Shape pads(2 * (entries.sizes.ssize() - 1 - axis), 0);
      pads.append({start, total - start - size});
      entries.values = constant_pad_nd(entries.values, pads);
    }
    start += size;
  }
  return wrap(concatenated(lists));
}

Tensor stack_coo(Tensors tensors, int64_t dim) {
  std::vector<Tensor> slices;
  for (const Tensor& tensor : tensors) slices.push_back(with_new_axis(tensor, dim));
  return join_along(slices, dim);
}

}  // namespace

Parts broadcast_entries(const Parts& entries, Ints sizes) {
  element_count(sizes);
  require(Ints(broadcast_sizes(entries.sizes, sizes)) == sizes, "{} can't be broadcast to {}",
          entries.sizes, sizes);
  const int64_t added = sizes.ssize() - entries.sizes.ssize();
  const int64_t sparse_dim = added + entries.sparse_dim();
  // Each copy of the entries is moved by a place in a grid that spans only the axes that grow.
  Shape grid(sizes.first(sparse_dim));
  bool stays_sorted = true;
  bool passed_own_axis = false;
  for (int64_t axis = added; axis < sparse_dim; ++axis) {
    const bool grows = entries.sizes[axis - added] != sizes[axis];
    if (!grows) grid[axis] = 1;
    stays_sorted = stays_sorted && !(grows && passed_own_axis);
    passed_own_axis = passed_own_axis || (!grows && sizes[axis] > 1);
  }
  const int64_t copies = entries.count() == 0 ? 0 : element_count(grid);
  const Tensor moves = indices_at(arange(copies, entries.indices.options()), grid);
  const Tensor own = cat({new_zeros(entries.indices, {added, entries.count()}), entries.indices});
  const Shape value_sizes = joined({copies, entries.count()}, sizes.from(sparse_dim));
  return {.sizes = sizes,
          .indices = flatten(unsqueeze(moves, 2) + unsqueeze(own, 1), 1),
          .values = contiguous(flatten(expand(entries.values, value_sizes), 0, 1)),
          .coalesced = entries.coalesced && stays_sorted};
}

void override_shapes(Overrides& o) {
  o.define("transpose.int", transposed);
  for (const char* name : {"t", "numpy_T"}) {
    o.define(name, [](const Tensor& self) {
      require(self.dim() <= 2, "self must have at most two axes, but is {}", self);
      return transposed(self, 0, -1);
    });
  }
  o.define("mT", [](const Tensor& self) { return transposed(self, -2, -1); });
  o.define("permute", permute_coo);
  o.define("unsqueeze", with_new_axis);
  for (const char* name : {"t_", "transpose_", "unsqueeze_"}) {
    o.define_boxed(name, [](const Operator& op, const Value* arguments, Results& results) {
      Boxed view;
      dispatch(*op.base, arguments, &view);
      replace(arguments[0].tensor(), parts_of(view.tensor()));
      *results.values() = Boxed(arguments[0]);
    });
  }
  o.define("select.int", select_one);
  o.define("index_select", select_many);
  o.define("narrow_copy", [](const Tensor& self, int64_t dim, int64_t start, int64_t length) {
    return wrap(narrowed_entries(coo(self), axis_of(self, dim), start, length));
  });
  o.define("cat", join_along);
  o.define("stack", stack_coo);
}

}  // namespace sparse

void define_sparse_shapes(Definitions& d) {
  d.define("_sparse_broadcast_to", [](const Tensor& self, Ints sizes) {
    return sparse::wrap(sparse::broadcast_entries(sparse::coo(self), sizes));
  });
}

}  // namespace tenon
