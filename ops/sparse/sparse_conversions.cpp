// From one layout to another.
#include <tenon/promotion.h>
#include "entries.h"

namespace tenon {
namespace sparse {
namespace {

using Count = std::optional<int64_t>;

// A slice along the dense axes is kept if any of it isn't zero.
Parts nonzero_entries(const Tensor& dense, int64_t sparse_dim) {
  Tensor is_kept = dense;
  if (sparse_dim < dense.dim()) is_kept = any(flatten(to(dense, DType::Bool), sparse_dim), -1);
  Parts entries{.sizes = dense.sizes(),
                .indices = contiguous(t(nonzero(is_kept))),
                .values = {},
                .coalesced = true};
  entries.values = elements_at(dense, entries);
  return entries;
}

Tensor change_layout(const Tensor& self, std::optional<Layout> wanted, OptionalInts block,
                     Count dense_dim) {
  Format format{wanted.value_or(Layout::SparseCoo)};
  require(format.layout == Layout::SparseCoo || is_compressed(format.layout),
          "the layout must be a sparse one, not {}", format.layout);
  require(!block || (has_blocks(format.layout) && block->size() == 2),
          "the {} layout can't have blocks of {}", format.layout, block.value_or(Ints()));
  require(block || !has_blocks(format.layout) || has_blocks(layout_of(self)),
          "the {} layout needs a blocksize", format.layout);
  if (block) format.block = {block->front(), block->back()};

  if (!is_sparse(self)) {
    const int64_t dense = dense_dim.value_or(0);
    require(dense >= 0 && dense <= self.dim(), "{} can't have {} dense axes", self, dense);
    return wrap(in_format(nonzero_entries(self, self.dim() - dense), format));
  }
  const Parts parts = parts_of(self);
  require(dense_dim.value_or(parts.dense_dim()) == parts.dense_dim(),
          "a sparse tensor's number of dense axes can't be changed from {}", parts.dense_dim());
  if (!block && has_blocks(format.layout)) format.block = parts.format().block;
  if (format.layout == parts.layout && format.block == parts.format().block) return self;
  format.index_dtype = parts.indices.dtype();
  Parts result = in_format(parts, format);
  if (result.is_coo()) result.values = clone(result.values);
  return wrap(result);
}

Tensor convert_to_coo(const Tensor& self, int64_t sparse_dim) {
  require(sparse_dim <= self.dim() && (sparse_dim > 0 || sparse_dim == self.dim()),
          "{} can't have {} sparse axes", self, sparse_dim);
  return change_layout(self, {}, {}, self.dim() - sparse_dim);
}

template <Layout Which>
Tensor convert_to_lines(const Tensor& self, Count dense_dim) {
  return change_layout(self, Which, {}, dense_dim);
}

template <Layout Which>
Tensor convert_to_blocks(const Tensor& self, Ints block, Count dense_dim) {
  return change_layout(self, Which, block, dense_dim);
}

Tensor densify(const Tensor& self, std::optional<DType> dtype, std::optional<bool> /*masked*/) {
  const Tensor dense =
      is_sparse(self) ? add_entries(zeros(self.sizes(), self.options()), entries_of(parts_of(self)))
                      : self;
  return to(dense, dtype.value_or(self.dtype()));
}

Tensor densify_gradient(const Tensor& grad, const Tensor& input, std::optional<bool> masked) {
  if (!is_sparse(input)) return to_dense(grad, input.dtype());
  const Parts parts = parts_of(input);
  if (masked != false) return sparse_mask(grad, wrap(coalesced(parts)));
  require(strided(grad).sizes() == input.sizes(), "sizes differ: grad is {}, input is {}", grad,
          input);
  return wrap(in_format(nonzero_entries(grad, grad.dim() - parts.dense_dim()),
                        {parts.layout, parts.format().block}));
}

Tensor coalesce_if_needed(const Tensor& self) {
  const Parts parts = parts_of(self, Layout::SparseCoo);
  return parts.coalesced ? self : wrap(coalesced(parts));
}

DType index_dtype(bool out_int32) { return out_int32 ? DType::Int32 : DType::Int64; }

Tensor compress_indices(const Tensor& self, int64_t size, bool out_int32) {
  require_dtype(strided(self).dtype(), kIntegers);
  require(self.dim() <= 1 && size >= 0, "{} must be a vector, and the size {} not negative", self,
          size);
  return to(offsets_of(flatten(self), size), index_dtype(out_int32));
}

Tensor expand_indices(const Tensor& offsets, const Tensor& indices, bool out_int32,
                      bool transposed) {
  require_dtype(strided(offsets).dtype(), kIntegers);
  require_dtype(strided(indices).dtype(), kIntegers);
  require(offsets.dim() > 0 && offsets.dim() == indices.dim() && offsets.size(-1) > 0,
          "crow_indices {} and col_indices {} must be vectors, or equal batches", offsets, indices);
  const Parts pattern{transposed ? Layout::SparseCsc : Layout::SparseCsr,
                      joined(offsets.sizes().first(offsets.dim() - 1), {0, 0}), offsets, indices,
                      indices};
  return to(entries_of(pattern).indices, index_dtype(out_int32));
}

}  // namespace
}  // namespace sparse

void define_sparse_conversions(Definitions& d) {
  using namespace sparse;
  using enum Layout;
  for (const std::string prefix : {"", "_"}) {
    const auto define = [&](const char* name, auto function) {
      d.define(prefix + name, function).data_dependent().returns_input();
    };
    define("to_sparse", change_layout);
    define("to_sparse.sparse_dim", convert_to_coo);
    define("to_sparse_csr", convert_to_lines<SparseCsr>);
    define("to_sparse_csc", convert_to_lines<SparseCsc>);
    define("to_sparse_bsr", convert_to_blocks<SparseBsr>);
    define("to_sparse_bsc", convert_to_blocks<SparseBsc>);
    define("coalesce", coalesce_if_needed);
    d.define(prefix + "to_dense", densify).returns_input();
  }
  d.define("to_dense_backward", densify_gradient).returns_input();
  d.define("_convert_indices_from_coo_to_csr", compress_indices);
  d.define("_convert_indices_from_csr_to_coo", expand_indices);
}

}  // namespace tenon
