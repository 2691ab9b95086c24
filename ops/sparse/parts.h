// What a sparse tensor is made of.
//
// It is a shell around strided parts. A user can write to those, so nothing here may rely
// on valid indices to stay inside memory.
#pragma once

#include <tenon/tensor_layout.h>

namespace tenon::sparse {

constexpr bool is_compressed(Layout layout) {
  return layout >= Layout::SparseCsr && layout <= Layout::SparseBsc;
}
constexpr bool has_blocks(Layout layout) {
  return layout == Layout::SparseBsr || layout == Layout::SparseBsc;
}
// 0 if rows are compressed, and 1 if columns are.
constexpr size_t compressed_axis(Layout layout) {
  return layout == Layout::SparseCsc || layout == Layout::SparseBsc ? 1 : 0;
}

inline constexpr const char* kBadOffsets =
    "the compressed indices must ascend from 0 to the number of entries";

// A layout with its settings. Only the layout matters for COO.
struct Format {
  Layout layout = Layout::SparseCoo;
  std::array<int64_t, 2> block{1, 1};
  DType index_dtype = DType::Int64;
};

// The sizes are those of the batch axes, the sparse axes and the dense axes, in that order. A line
// is a row, or a column, of elements or of blocks.
//
//            COO                   Compressed
//   offsets  undefined             [batch..., lines + 1]
//   indices  [sparse_dim, count]   [batch..., count]
//   values   [count, dense...]     [batch..., count, block..., dense...]
struct Parts {
  bool is_coo() const { return layout == Layout::SparseCoo; }
  int64_t count() const { return indices.size(-1); }
  int64_t batch_dim() const { return is_coo() ? 0 : offsets.dim() - 1; }
  int64_t sparse_dim() const { return is_coo() ? indices.size(0) : 2; }
  int64_t dense_dim() const { return sizes.ssize() - batch_dim() - sparse_dim(); }
  // Of the batch and sparse axes.
  Ints indexed_sizes() const { return Ints(sizes).first(batch_dim() + sparse_dim()); }
  Ints dense_sizes() const { return Ints(sizes).last(dense_dim()); }
  Format format() const;

  // A copy of the pattern, with values that are in this order but may be flattened.
  Parts with(const Tensor& new_values) const;
  // The same format and sizes, with no entries.
  Parts cleared(const TensorOptions& options) const;
  Parts copied(DType dtype, Device device) const;

  Layout layout = Layout::SparseCoo;
  Shape sizes;
  Tensor offsets{};
  Tensor indices;
  Tensor values;
  // No place has two entries, and they are in the layout's order. Only COO can do without that.
  bool coalesced = false;
};

// These are errors for a tensor in any other layout.
Parts parts_of(const Tensor& tensor);
Parts parts_of(const Tensor& tensor, Layout layout);
Tensor strided(const Tensor& tensor);

// It shares the parts' memory.
Tensor wrap(Parts parts);
// Changes a sparse tensor as all its handles see it. The dtype and device stay.
void replace(const Tensor& self, Parts parts);
// Gives `to` a copy of the sizes and entries of `from`. An error unless they have one layout.
void overwrite(const Tensor& to, const Tensor& from);

// The dtype and device that the options ask for, or else the defaults'.
TensorOptions value_options(const TensorOptions& options, const TensorOptions& defaults = {});
// With no entries.
Parts empty_coo(Ints sizes, int64_t sparse_dim, int64_t dense_dim, const TensorOptions& options);
// The same, in the options' layout and with no dense axes.
Tensor all_zeros(Ints sizes, const TensorOptions& options);

inline Shape joined(Ints first, Ints second) {
  Shape sizes(first);
  sizes.append(second);
  return sizes;
}

}  // namespace tenon::sparse
