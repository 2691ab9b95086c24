// The rules that a sparse tensor's parts must follow.
#include "entries.h"
#include "indexing/selection.h"
#include "validation.h"

namespace tenon {
namespace sparse {
namespace {

bool holds(const Tensor& condition) { return all(condition).item<bool>(); }

void check_range(const Tensor& indices, int64_t size) {
  if (indices.numel() == 0) return;
  const auto [least, most] = aminmax(indices);
  for (const int64_t index : {least.item<int64_t>(), most.item<int64_t>()}) {
    require<IndexError>(index >= 0 && index < size, "index {} is out of range for a size of {}",
                        index, size);
  }
}

void check_index_pair(const Tensor& offsets, const Tensor& indices) {
  require_index(strided(offsets));
  require<TypeError>(strided(indices).dtype() == offsets.dtype(),
                     "the compressed indices are {}, but the plain ones are {}", offsets, indices);
  require(offsets.dim() > 0 && offsets.dim() == indices.dim() &&
              offsets.sizes().first(offsets.dim() - 1) == indices.sizes().first(offsets.dim() - 1),
          "the compressed indices {} and the plain ones {} must be vectors, or equal batches",
          offsets, indices);
  require(offsets.size(-1) > 0, "the compressed indices can't be empty");
}

void check_lines(const Tensor& offsets, const Tensor& indices, int64_t line_length) {
  const int64_t count = indices.size(-1);
  require(holds(select(offsets, -1, 0) == 0) && holds(select(offsets, -1, -1) == count) &&
              holds(slice(offsets, -1, 1) >= slice(offsets, -1, 0, -1)),
          "the compressed indices must ascend from 0 to the number of entries, {}", count);
  check_range(indices, line_length);
  if (indices.numel() < 2) return;
  require(holds((diff(flatten(indices)) > 0) | (diff(lines_of(offsets, count)) > 0)),
          "the plain indices must be sorted and distinct within each row or column");
}

void check_compressed_shapes(const Parts& parts) {
  const int64_t batch_dim = parts.batch_dim();
  const int64_t entry_dim = batch_dim + (has_blocks(parts.layout) ? 3 : 1);
  const Ints sizes = parts.sizes;
  const Ints value_sizes = parts.values.sizes();
  require(sizes.ssize() >= batch_dim + 2 &&
              sizes.first(batch_dim) == value_sizes.first(batch_dim) &&
              sizes.from(batch_dim + 2) == value_sizes.from(entry_dim),
          "the values {} don't have the batch and dense axes of {}", parts.values, sizes);
  const Format format = parts.format();
  const Ints matrix = parts.indexed_sizes().last(2);
  require(matrix[0] % format.block[0] == 0 && matrix[1] % format.block[1] == 0,
          "blocks of {} don't divide a matrix of {}", Ints(format.block), matrix);
  const size_t axis = compressed_axis(parts.layout);
  const int64_t lines = matrix[axis] / format.block[axis];
  require(parts.offsets.size(-1) - 1 == lines,
          "the compressed indices are {}, but must have one more than the {} {}", parts.offsets,
          lines, axis == 0 ? "rows" : "columns");
}

void check_compressed(const Tensor& offsets, const Tensor& indices, const Tensor& values,
                      Ints sizes, Layout layout, std::optional<bool> /*check_pinning*/) {
  require(is_compressed(layout), "the layout must be a compressed one, not {}", layout);
  check_fully({layout, sizes, offsets, indices, values});
}

template <Layout Which>
void check_in_layout(const Tensor& offsets, const Tensor& indices, const Tensor& values, Ints sizes,
                     std::optional<bool> check_pinning) {
  check_compressed(offsets, indices, values, sizes, Which, check_pinning);
}

void check_compressed_indices(bool /*is_crow*/, const Tensor& offsets, const Tensor& indices,
                              int64_t lines, int64_t line_length, int64_t count) {
  check_index_pair(offsets, indices);
  require(offsets.size(-1) - 1 == lines && indices.size(-1) == count,
          "the indices {} and {} aren't those of {} lines with {} entries", offsets, indices, lines,
          count);
  check_lines(offsets, indices, line_length);
}

}  // namespace

void check_ranks(const Parts& parts) {
  const Tensor indices = strided(parts.indices);
  const Tensor values = strided(parts.values);
  for (const Tensor& part : {indices, parts.offsets}) {
    if (!part.defined()) continue;
    require<DeviceError>(part.device() == values.device(),
                         "the indices are on {}, but the values are on {}", part.device(),
                         values.device());
  }
  if (parts.is_coo()) {
    require_int64_index(indices);
    require(indices.dim() == 2, "the indices must be [sparse_dim, count], not {}", indices);
  } else {
    check_index_pair(parts.offsets, indices);
  }
  const int64_t listed = parts.batch_dim() + 1;
  require(values.dim() >= listed + (has_blocks(parts.layout) ? 2 : 0) &&
              values.sizes().first(listed) == indices.sizes().last(listed),
          "the values {} must have {} for each of the indices {}", values,
          has_blocks(parts.layout) ? "a block" : "an entry", indices);
  const Format format = parts.format();
  require(format.block[0] > 0 && format.block[1] > 0, "the blocks of {} are empty", values);
}

void check_shapes(const Parts& parts) {
  check_ranks(parts);
  element_count(parts.sizes);
  if (!parts.is_coo()) return check_compressed_shapes(parts);
  require(parts.dense_dim() >= 0 && parts.dense_sizes() == parts.values.sizes().from(1),
          "the indices {} and the values {} don't make a tensor of {}", parts.indices, parts.values,
          parts.sizes);
}

void check_fully(const Parts& parts) {
  check_shapes(parts);
  if (parts.values.device().is_meta()) return;
  if (!parts.is_coo()) {
    const size_t axis = 1 - compressed_axis(parts.layout);
    return check_lines(parts.offsets, parts.indices,
                       parts.indexed_sizes().last(2)[axis] / parts.format().block[axis]);
  }
  for (int64_t axis = 0; axis < parts.sparse_dim(); ++axis) {
    check_range(parts.indices[axis], parts.sizes[axis]);
  }
  require(!parts.coalesced || parts.count() < 2 || holds(diff(keys_of(parts)) > 0),
          "is_coalesced is set, but the indices aren't sorted and distinct");
}

}  // namespace sparse

void define_sparse_validation(Definitions& d) {
  using namespace sparse;
  using enum Layout;
  d.define("_validate_sparse_coo_tensor_args", [](const Tensor& indices, const Tensor& values,
                                                  Ints sizes, std::optional<bool> is_coalesced,
                                                  std::optional<bool> /*check_pinning*/) {
     check_fully({SparseCoo, sizes, {}, indices, values, is_coalesced == true});
   }).data_dependent();
  d.define("_validate_sparse_compressed_tensor_args", check_compressed).data_dependent();
  d.define("_validate_sparse_csr_tensor_args", check_in_layout<SparseCsr>).data_dependent();
  d.define("_validate_sparse_csc_tensor_args", check_in_layout<SparseCsc>).data_dependent();
  d.define("_validate_sparse_bsr_tensor_args", check_in_layout<SparseBsr>).data_dependent();
  d.define("_validate_sparse_bsc_tensor_args", check_in_layout<SparseBsc>).data_dependent();
  d.define("_validate_compressed_sparse_indices", check_compressed_indices).data_dependent();
}

}  // namespace tenon
