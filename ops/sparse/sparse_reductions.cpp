// Sums, products and norms of the entries.
#include "entries.h"
#include "overrides.h"
#include "views/axes.h"

namespace tenon {
namespace sparse {
namespace {

using OptionalDType = std::optional<DType>;

DType total_dtype(const Tensor& self, OptionalDType dtype) {
  return dtype.value_or(is_integral(self.dtype()) ? DType::Int64 : self.dtype());
}

// No dimension means all.
Axes reduced_axes(const Tensor& self, Ints dims) {
  return dims.empty() ? axis_range(0, self.dim())
                      : distinct_axes(dims, self.dim()) & axis_range(0, self.dim());
}

// Moves each entry to its place in a reduction's result, but combines none. Dense axes stay.
Parts projected(Parts entries, Axes axes, bool keepdim) {
  std::vector<Tensor> rows{narrow(entries.indices, 0, 0, 0)};
  Shape sizes;
  for (int64_t axis = 0; axis < entries.sparse_dim(); ++axis) {
    const bool is_reduced = has_axis(axes, axis);
    if (is_reduced && !keepdim) continue;
    const Tensor row = narrow(entries.indices, 0, axis, 1);
    rows.push_back(is_reduced ? zeros_like(row) : row);
    sizes.push_back(is_reduced ? 1 : entries.sizes[axis]);
  }
  return {.sizes = joined(sizes, entries.values.sizes().from(1)),
          .indices = cat(rows),
          .values = std::move(entries.values)};
}

Parts summed(Parts entries, Axes axes, bool keepdim, DType dtype) {
  Shape dense_axes;
  for (int64_t axis = 0; axis < entries.dense_dim(); ++axis) {
    if (has_axis(axes, entries.sparse_dim() + axis)) dense_axes.push_back(axis + 1);
  }
  Tensor terms = to(to(entries.values, dtype), wide_dtype(dtype));
  if (!dense_axes.empty()) terms = sum(terms, Ints(dense_axes), keepdim, terms.dtype());
  entries.values = terms;
  Parts result = coalesced(projected(entries, axes, keepdim));
  result.values = to(result.values, dtype);
  return result;
}

// Each element is converted as a whole, and not entry by entry, where that would change it.
Parts summands(const Tensor& self, DType dtype) {
  const bool truncates = is_integral(dtype) && category(dtype) != category(self.dtype());
  return truncates ? coalesced(parts_of(self)) : addends_of(self);
}

Tensor sum_all(const Tensor& self, OptionalDType dtype) {
  return sum(summands(self, total_dtype(self, dtype)).values, dtype);
}

bool covers_sparse_axes(const Parts& entries, Axes axes) {
  return (axis_range(0, entries.sparse_dim()) & ~axes) == 0;
}

// With no sparse axis left, the result is strided.
Tensor sum_coo(const Parts& entries, Axes axes, bool keepdim, DType dtype) {
  const Tensor result = wrap(summed(entries, axes, keepdim, dtype));
  return covers_sparse_axes(entries, axes) ? to_dense(result) : result;
}

// As in PyTorch, integers widen only where the result is strided.
Tensor sum_along(const Tensor& self, Ints dims) {
  const Parts entries = parts_of(self, Layout::SparseCoo);
  const Axes axes = dims.empty() ? 0 : reduced_axes(self, dims);
  return sum_coo(addends_of(self), axes, false,
                 covers_sparse_axes(entries, axes) ? total_dtype(self, {}) : self.dtype());
}

Tensor sum_gradient(const Tensor& grad, const Tensor& self, Ints dims) {
  const Parts entries = coalesced(parts_of(self, Layout::SparseCoo));
  const Axes axes = dims.empty() ? 0 : reduced_axes(self, dims);
  const Parts places = projected(entries, axes, false);
  Shape sizes(places.indexed_sizes());
  Shape entry_sizes{entries.count()};
  for (int64_t axis = entries.sparse_dim(); axis < self.dim(); ++axis) {
    if (!has_axis(axes, axis)) sizes.push_back(self.size(axis));
    entry_sizes.push_back(has_axis(axes, axis) ? 1 : self.size(axis));
  }
  require(
      grad.sizes() == Ints(sizes) && (!is_sparse(grad) || sparse_dim(grad) == places.sparse_dim()),
      "grad is {}, but the sum has sizes {} and {} sparse axes", grad, sizes, places.sparse_dim());
  const Tensor found = is_sparse(grad) ? values_at(distinct_entries(grad), keys_of(places))
                                       : elements_at(grad, places);
  return wrap(
      entries.with(contiguous(expand(reshape(found, entry_sizes), entries.values.sizes()))));
}

// An element with no entry is left out, of a product too.
template <bool Product>
Tensor reduce_csr(const Tensor& self, Ints dims, bool keepdim, OptionalDType wanted) {
  const Parts parts = parts_of(self, Layout::SparseCsr);
  require(self.dim() == 2, "self must be a matrix, not {}", self);
  require(keepdim, "a sparse_csr result needs two axes, so keepdim must be true");
  const Axes axes = reduced_axes(self, dims);
  const DType dtype = total_dtype(self, wanted);
  if (!Product)
    return wrap(in_format(summed(entries_of(parts), axes, true, dtype), parts.format()));

  Parts entries = projected(entries_of(parts), axes, true);
  const Groups groups(keys_of(entries));
  const Tensor factors = to(to(entries.values, dtype), wide_dtype(dtype));
  const Tensor products =
      scatter_reduce(new_ones(factors, {groups.count()}), 0, groups.numbers, factors, "prod");
  entries.indices = indices_at(groups.distinct, entries.sizes);
  entries.values = to(products, dtype);
  entries.coalesced = true;
  return wrap(in_format(entries, parts.format()));
}

Tensor sum_any_layout(const Tensor& self, OptionalInts dims, bool keepdim, OptionalDType dtype) {
  const Parts parts = summands(self, total_dtype(self, dtype));
  if (!parts.is_coo()) return reduce_csr<false>(self, dims.value_or(Ints()), keepdim, dtype);
  return sum_coo(parts, reduced_axes(self, dims.value_or(Ints())), keepdim,
                 total_dtype(self, dtype));
}

Tensor norm_of_entries(const Tensor& self, const std::optional<Scalar>& p, Ints dims, bool keepdim,
                       OptionalDType dtype) {
  require<NotImplementedError>(reduced_axes(self, dims) == reduced_axes(self, {}),
                               "a sparse tensor has a norm only over all its axes, not {}", dims);
  const Tensor values = flatten(coalesced(parts_of(self)).values);
  // One zero stands for all the elements that have no entry.
  const Tensor elements = constant_pad_nd(values, {0, values.numel() < self.numel() ? 1 : 0});
  const Tensor result = linalg_vector_norm(elements, p.value_or(2), {}, false, dtype);
  return keepdim ? reshape(result, Shape(self.dim(), 1)) : result;
}

Tensor whole_norm(const Tensor& self, const Scalar& p) {
  return norm_of_entries(self, p, {}, false, {});
}

}  // namespace

void override_reductions(Overrides& o) {
  o.define("sum", sum_all);
  o.define("sum.dim_IntList", sum_any_layout);
  o.define("any", [](const Tensor& self) { return any(coalesced(parts_of(self)).values); });
  o.define("norm.Scalar", whole_norm);
  o.define("norm.ScalarOpt_dim",
           [](const Tensor& self, const std::optional<Scalar>& p, Ints dims, bool keepdim) {
             return norm_of_entries(self, p, dims, keepdim, {});
           });
}

}  // namespace sparse

void define_sparse_reductions(Definitions& d) {
  using namespace sparse;
  d.define("_sparse_sum", [](const Tensor& self) { return sum_all(self, {}); });
  d.define("_sparse_sum.dtype",
           [](const Tensor& self, DType dtype) { return sum_all(self, dtype); });
  d.define("_sparse_sum.dim", sum_along);
  d.define("_sparse_sum.dim_dtype", [](const Tensor& self, Ints dims, DType dtype) {
    return sum_along(to(wrap(summands(self, dtype)), dtype), dims);
  });
  d.define("_sparse_sum_backward", sum_gradient);
  d.define("_sparse_csr_sum.dim_dtype", reduce_csr<false>);
  d.define("_sparse_csr_prod.dim_dtype", reduce_csr<true>);
  d.define("native_norm", whole_norm);
  d.define("native_norm.ScalarOpt_dim_dtype", norm_of_entries);
}

}  // namespace tenon
