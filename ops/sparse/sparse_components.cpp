// Reading a sparse tensor's parts, and changing them in place.
#include <algorithm>

#include "entries.h"

namespace tenon {
namespace sparse {
namespace {

Parts coo(const Tensor& self) { return parts_of(self, Layout::SparseCoo); }

Parts settled(const Parts& parts) {
  require(parts.coalesced, "the tensor isn't coalesced; call coalesce first");
  return parts;
}

template <size_t Axis, Tensor Parts::* Part>
Tensor compressed_part(const Tensor& self) {
  const Layout layout = layout_of(self);
  require<TypeError>(is_compressed(layout) && compressed_axis(layout) == Axis,
                     "{} must have compressed {}, but is {}", self, Axis == 0 ? "rows" : "columns",
                     layout);
  return detach(parts_of(self).*Part);
}

int64_t sparse_rank(const Tensor& self) {
  return is_sparse(self) ? parts_of(self).sparse_dim() : 0;
}

int64_t dense_rank(const Tensor& self) {
  return is_sparse(self) ? parts_of(self).dense_dim() : self.dim();
}

Tensor resize_and_clear(const Tensor& self, Ints sizes, int64_t sparse_dim, int64_t dense_dim) {
  replace(self, empty_coo(sizes, sparse_dim, dense_dim, coo(self).values.options()));
  return self;
}

// Each entry keeps its place, and its new dense elements are zeros.
Tensor resize_coo(const Tensor& self, Ints sizes, int64_t sparse_dim, int64_t dense_dim) {
  Parts parts = coo(self);
  if (parts.count() == 0) return resize_and_clear(self, sizes, sparse_dim, dense_dim);
  require(sparse_dim == parts.sparse_dim() && dense_dim == parts.dense_dim() &&
              std::ranges::equal(sizes, parts.sizes, std::greater_equal()),
          "{} has entries, so it can only grow, and not to {} with {} sparse and {} dense axes",
          self, sizes, sparse_dim, dense_dim);
  if (sizes.from(sparse_dim) != parts.dense_sizes()) {
    Shape pads;
    for (int64_t axis = sizes.ssize() - 1; axis >= sparse_dim; --axis) {
      pads.append({0, sizes[axis] - parts.sizes[axis]});
    }
    parts.values = constant_pad_nd(parts.values, pads);
  }
  parts.sizes = sizes;
  replace(self, parts);
  return self;
}

// A compressed tensor takes the template's pattern, and as many of its own values as fit.
Tensor resize_like(const Tensor& self, const Tensor& model) {
  const Parts own = parts_of(self);
  const Parts pattern = parts_of(model, own.layout);
  if (own.is_coo())
    return resize_coo(self, model.sizes(), pattern.sparse_dim(), pattern.dense_dim());
  const int64_t added = pattern.values.numel() - own.values.numel();
  replace(self, pattern.with(constant_pad_nd(flatten(own.values), {0, added})));
  return self;
}

}  // namespace
}  // namespace sparse

void define_sparse_components(Definitions& d) {
  using namespace sparse;
  d.define("sparse_dim", sparse_rank);
  d.define("dense_dim", dense_rank);
  d.define("_dimI", [](const Tensor& self) { return coo(self).sparse_dim(); });
  d.define("_dimV", [](const Tensor& self) { return coo(self).dense_dim(); });
  d.define("_nnz", [](const Tensor& self) { return parts_of(self).count(); });
  d.define("is_coalesced", [](const Tensor& self) { return coo(self).coalesced; });

  d.define("_indices", [](const Tensor& self) { return detach(coo(self).indices); });
  d.define("_values", [](const Tensor& self) { return detach(coo(self).values); });
  d.define("indices", [](const Tensor& self) { return detach(settled(coo(self)).indices); });
  d.define("values", [](const Tensor& self) { return detach(settled(parts_of(self)).values); });
  d.define("crow_indices", compressed_part<0, &Parts::offsets>);
  d.define("col_indices", compressed_part<0, &Parts::indices>);
  d.define("ccol_indices", compressed_part<1, &Parts::offsets>);
  d.define("row_indices", compressed_part<1, &Parts::indices>);

  d.define("_coalesced_", [](const Tensor& self, bool is_coalesced) {
    Parts parts = coo(self);
    parts.coalesced = is_coalesced;
    replace(self, parts);
    return self;
  });
  d.define("copy_sparse_to_sparse_", [](const Tensor& self, const Tensor& src, bool non_blocking) {
    coo(self);
    return copy_(self, src, non_blocking);
  });
  d.define("sparse_resize_", resize_coo);
  d.define("sparse_resize_and_clear_", resize_and_clear);
  d.define("resize_as_sparse_", resize_like);
}

}  // namespace tenon
