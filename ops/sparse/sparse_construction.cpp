// Sparse tensors from their parts. They share the given tensors' memory unless those are converted.
#include "entries.h"
#include "indexing/selection.h"
#include "validation.h"

namespace tenon {
namespace sparse {
namespace {

using Check = void (*)(const Parts&);
using Flag = std::optional<bool>;

void require_layout(const TensorOptions& options, Layout layout) {
  require(options.layout.value_or(layout) == layout, "it makes the {} layout, not {}", layout,
          options.layout.value_or(layout));
}

Layout compressed_layout(const TensorOptions& options) {
  const Layout layout = options.layout.value_or(Layout::Strided);
  require(is_compressed(layout), "the layout must be a compressed one, not {}", layout);
  return layout;
}

int64_t size_to_hold(const Tensor& indices) {
  return indices.numel() == 0 ? 0
                              : checked_add(std::max<int64_t>(max(indices).item<int64_t>(), 0), 1);
}

Shape inferred_sizes(const Parts& parts) {
  check_ranks(parts);
  const Ints value_sizes = parts.values.sizes();
  Shape sizes(value_sizes.first(parts.batch_dim()));
  if (parts.is_coo()) {
    require(parts.sparse_dim() <= TENON_MAX_RANK, "the indices {} have too many rows",
            parts.indices);
    for (const Tensor& row : unbind(parts.indices)) sizes.push_back(size_to_hold(row));
    return joined(sizes, value_sizes.from(1));
  }
  std::array grid{parts.offsets.size(-1) - 1, size_to_hold(parts.indices)};
  if (compressed_axis(parts.layout) == 1) std::swap(grid[0], grid[1]);
  for (size_t i = 0; i < 2; ++i)
    sizes.push_back(checked_multiply(grid[i], parts.format().block[i]));
  return joined(sizes, value_sizes.from(parts.batch_dim() + (has_blocks(parts.layout) ? 3 : 1)));
}

Tensor assemble(Parts parts, OptionalInts sizes, const TensorOptions& options, Check check) {
  require_layout(options, parts.layout);
  parts.values = to(strided(parts.values), value_options(options));
  for (Tensor* part : {&parts.offsets, &parts.indices}) {
    if (part->defined() && options.device) *part = strided(*part).to(*options.device);
  }
  parts.sizes = sizes ? Shape(*sizes) : inferred_sizes(parts);
  check(parts);
  parts.coalesced = parts.coalesced || !parts.is_coo() || parts.count() < 2;
  return wrap(std::move(parts));
}

Tensor make_coo(const Tensor& indices, const Tensor& values, OptionalInts sizes,
                const TensorOptions& options, Flag is_coalesced, Check check) {
  require_index(strided(indices));
  return assemble({.sizes = {},
                   .indices = to(indices, DType::Int64),
                   .values = with_an_axis(strided(values)),
                   .coalesced = is_coalesced == true},
                  sizes, options, check);
}

template <Check CheckParts>
Tensor make_sized_coo(const Tensor& indices, const Tensor& values, Ints sizes,
                      const TensorOptions& options, Flag is_coalesced) {
  return make_coo(indices, values, sizes, options, is_coalesced, CheckParts);
}

Tensor make_empty_coo(int64_t sparse_dim, int64_t dense_dim, Ints sizes,
                      const TensorOptions& options) {
  require_layout(options, Layout::SparseCoo);
  return wrap(empty_coo(sizes, sparse_dim, dense_dim, options));
}

Tensor make_coo_with_dims(int64_t sparse_dim, int64_t dense_dim, Ints sizes, const Tensor& indices,
                          const Tensor& values, const TensorOptions& options, Flag is_coalesced) {
  require(indices.dim() == 2 && indices.size(0) == sparse_dim && values.dim() - 1 == dense_dim,
          "the indices {} and the values {} don't have {} sparse and {} dense axes", indices,
          values, sparse_dim, dense_dim);
  return make_coo(indices, values, sizes, options, is_coalesced, check_shapes);
}

// `Which` is Strided where the options give the layout.
template <Layout Which>
Tensor make_compressed(const Tensor& offsets, const Tensor& indices, const Tensor& values,
                       OptionalInts sizes, const TensorOptions& options, Check check) {
  const Layout layout = Which == Layout::Strided ? compressed_layout(options) : Which;
  return assemble({layout, {}, offsets, indices, values}, sizes, options, check);
}

template <Layout Which>
void define_compressed(Definitions& d, const std::string& name, const std::string& overload) {
  using In = const Tensor&;
  const std::string function = "sparse_" + name + "_tensor";
  d.define(function + overload, [](In offsets, In indices, In values,
                                   const TensorOptions& options) {
     return make_compressed<Which>(offsets, indices, values, {}, options, check_fully);
   }).data_dependent();
  d.define(function + overload + "_size", [](In offsets, In indices, In values, Ints sizes,
                                             const TensorOptions& options) {
     return make_compressed<Which>(offsets, indices, values, sizes, options, check_fully);
   }).data_dependent();
  d.define("_" + function + "_unsafe", [](In offsets, In indices, In values, Ints sizes,
                                          const TensorOptions& options) {
     return make_compressed<Which>(offsets, indices, values, sizes, options, check_shapes);
   }).data_dependent();
}

// For the caller to fill in, through the parts.
Tensor make_unfilled(int64_t count, int64_t dense_dim, Ints sizes, Ints block, DType index_dtype,
                     const TensorOptions& options) {
  const Layout layout = compressed_layout(options);
  require(dense_dim >= 0 && dense_dim <= sizes.ssize() - 2,
          "{} doesn't have two sparse axes and {} dense ones", sizes, dense_dim);
  require(has_blocks(layout) ? block.size() == 2 && block[0] > 0 && block[1] > 0 : block.empty(),
          "the {} layout can't have blocks of {}", layout, block);
  const Ints batch = sizes.first(sizes.size() - 2 - dense_dim);
  const size_t axis = compressed_axis(layout);
  const int64_t lines = sizes[batch.size() + axis] / (block.empty() ? 1 : block[axis]);
  const TensorOptions of_indices{.dtype = index_dtype, .device = options.device};
  const Shape listed = joined(batch, {count});
  return assemble(
      {layout,
       {},
       zeros(joined(batch, {checked_add(lines, 1)}), of_indices),
       zeros(listed, of_indices),
       zeros(joined(joined(listed, block), sizes.last(dense_dim)), value_options(options))},
      sizes, options, check_shapes);
}

// Row i of `diagonals` holds, at each column, the element of the diagonal `offsets[i]`.
Tensor from_diagonals(const Tensor& diagonals, const Tensor& offsets, Ints sizes,
                      std::optional<Layout> wanted) {
  const Layout layout = wanted.value_or(Layout::SparseCoo);
  require(layout == Layout::SparseCoo || (is_compressed(layout) && !has_blocks(layout)),
          "the layout must be sparse_coo, sparse_csr or sparse_csc, not {}", layout);
  require(sizes.size() == 2 && element_count(sizes) >= 0, "the shape must be a matrix's, not {}",
          sizes);
  require_int64_index(offsets);
  const Tensor rows = strided(diagonals).dim() == 1 ? unsqueeze(diagonals, 0) : diagonals;
  const Tensor shifts = with_an_axis(strided(offsets));
  require(rows.dim() == 2 && shifts.dim() == 1 && shifts.size(0) == rows.size(0),
          "the diagonals {} must have a row for each of the offsets {}", diagonals, offsets);
  require(Groups(shifts).count() == shifts.size(0), "an offset appears twice");

  const Tensor columns = arange(std::min(rows.size(1), sizes[1]), shifts.options());
  const Tensor places = columns - unsqueeze(shifts, 1);
  const std::vector<Tensor> inside = where((places >= 0) & (places < sizes[0]));
  return wrap(in_format({.sizes = sizes,
                         .indices = stack({index(places, inside), inside[1]}),
                         .values = index(rows, inside),
                         .coalesced = rows.size(0) < 2 || inside[0].size(0) < 2},
                        {layout}));
}

}  // namespace
}  // namespace sparse

void define_sparse_construction(Definitions& d) {
  using namespace sparse;
  d.define("sparse_coo_tensor.size", [](Ints sizes, const TensorOptions& options) {
     return make_empty_coo(sizes.ssize(), 0, sizes, options);
   }).data_dependent();
  d.define("sparse_coo_tensor.indices", [](const Tensor& indices, const Tensor& values,
                                           const TensorOptions& options, Flag is_coalesced) {
     return make_coo(indices, values, {}, options, is_coalesced, check_fully);
   }).data_dependent();
  d.define("sparse_coo_tensor.indices_size", make_sized_coo<check_fully>).data_dependent();
  d.define("_sparse_coo_tensor_unsafe", make_sized_coo<check_shapes>).data_dependent();
  d.define("_sparse_coo_tensor_with_dims", make_empty_coo).data_dependent();
  d.define("_sparse_coo_tensor_with_dims_and_tensors", make_coo_with_dims).data_dependent();

  define_compressed<Layout::Strided>(d, "compressed", ".comp_plain_value");
  define_compressed<Layout::SparseCsr>(d, "csr", ".crow_col_value");
  define_compressed<Layout::SparseCsc>(d, "csc", ".ccol_row_value");
  define_compressed<Layout::SparseBsr>(d, "bsr", ".crow_col_value");
  define_compressed<Layout::SparseBsc>(d, "bsc", ".ccol_row_value");
  d.define("_sparse_compressed_tensor_with_dims", make_unfilled).data_dependent();
  d.define("_spdiags", from_diagonals).data_dependent();
}

}  // namespace tenon
