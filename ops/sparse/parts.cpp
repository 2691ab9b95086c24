#include "parts.h"

#include <tenon/generated/functions.h>

#include "layouts/shell.h"

namespace tenon::sparse {

Format Parts::format() const {
  Format format{.layout = layout, .index_dtype = indices.dtype()};
  if (has_blocks(layout))
    format.block = {values.size(batch_dim() + 1), values.size(batch_dim() + 2)};
  return format;
}

Parts Parts::with(const Tensor& new_values) const {
  Parts result = *this;
  for (Tensor* part : {&result.offsets, &result.indices}) {
    if (!part->defined()) continue;
    *part = _to_copy(*part, {.device = new_values.device()}, false, MemoryFormat::Contiguous);
  }
  result.values = reshape(new_values, values.sizes());
  return result;
}

Parts Parts::cleared(const TensorOptions& options) const {
  const TensorOptions of_values = value_options(options, values.options());
  const TensorOptions of_indices{.dtype = indices.dtype(), .device = of_values.device};
  Shape index_sizes(indices.sizes());
  Shape value_sizes(values.sizes());
  index_sizes.back() = value_sizes[batch_dim()] = 0;
  return {layout,
          sizes,
          is_coo() ? Tensor() : zeros(offsets.sizes(), of_indices),
          empty(index_sizes, of_indices),
          empty(value_sizes, of_values),
          true};
}

Parts Parts::copied(DType dtype, Device device) const {
  return with(
      _to_copy(values, {.dtype = dtype, .device = device}, false, MemoryFormat::Contiguous));
}

Parts parts_of(const Tensor& tensor) {
  require<TypeError>(is_sparse(tensor), "{} must be sparse, but is {}", tensor, layout_of(tensor));
  require_not_recording(tensor);
  return *static_cast<const Parts*>(shell_parts(tensor));
}

Parts parts_of(const Tensor& tensor, Layout layout) {
  require<TypeError>(layout_of(tensor) == layout, "{} must be {}, but is {}", tensor, layout,
                     layout_of(tensor));
  return parts_of(tensor);
}

Tensor strided(const Tensor& tensor) {
  require<TypeError>(!is_sparse(tensor), "{} must be strided, but is {}", tensor,
                     layout_of(tensor));
  return tensor;
}

Tensor wrap(Parts parts) {
  element_count(parts.indexed_sizes());
  for (Tensor* part : {&parts.offsets, &parts.indices, &parts.values}) {
    if (part->defined()) *part = own_part(*part);
  }
  const auto held = std::make_shared<Parts>(std::move(parts));
  return make_shell(DispatchKey::Sparse, held->sizes, element_count(held->sizes), held->values,
                    held);
}

void replace(const Tensor& self, Parts parts) { take_parts(self, wrap(std::move(parts))); }

void overwrite(const Tensor& to, const Tensor& from) {
  require<TypeError>(layout_of(to) == layout_of(from),
                     "a {} {} can't be written to a {} tensor; use to_dense or to_sparse first",
                     layout_of(from), from, layout_of(to));
  replace(to, parts_of(from).copied(to.dtype(), to.device()));
}

TensorOptions value_options(const TensorOptions& options, const TensorOptions& defaults) {
  require<NotImplementedError>(options.pin_memory != true, "a sparse tensor can't be pinned");
  return {.dtype = options.dtype ? options.dtype : defaults.dtype,
          .device = options.device ? options.device : defaults.device};
}

Parts empty_coo(Ints sizes, int64_t sparse_dim, int64_t dense_dim, const TensorOptions& options) {
  require(sparse_dim >= 0 && dense_dim >= 0 && sparse_dim == sizes.ssize() - dense_dim,
          "sparse_dim {} and dense_dim {} don't add up to the rank of {}", sparse_dim, dense_dim,
          sizes);
  return {.sizes = sizes,
          .indices = empty({sparse_dim, 0}, {.dtype = DType::Int64, .device = options.device}),
          .values = empty(joined({0}, sizes.from(sparse_dim)), value_options(options)),
          .coalesced = true};
}

Tensor all_zeros(Ints sizes, const TensorOptions& options) {
  const Layout layout = options.layout.value_or(Layout::SparseCoo);
  if (layout == Layout::SparseCoo) return wrap(empty_coo(sizes, sizes.ssize(), 0, options));
  require<NotImplementedError>(is_compressed(layout) && !has_blocks(layout),
                               "it can't make the {} layout from sizes alone", layout);
  require(sizes.size() >= 2, "the {} layout needs two axes, but the sizes are {}", layout, sizes);
  element_count(sizes);
  const Ints batch = sizes.first(sizes.size() - 2);
  const int64_t lines = sizes[batch.size() + compressed_axis(layout)];
  const TensorOptions of_indices{.dtype = DType::Int64, .device = options.device};
  return wrap({layout, sizes, zeros(joined(batch, {checked_add(lines, 1)}), of_indices),
               empty(joined(batch, {0}), of_indices),
               empty(joined(batch, {0}), value_options(options)), true});
}

}  // namespace tenon::sparse
