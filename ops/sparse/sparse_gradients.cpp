// Gradients of tables and of gathers, with an entry for each element that was read.
#include "entries.h"
#include "indexing/embedding_bag.h"
#include "indexing/selection.h"

namespace tenon {
namespace sparse {
namespace {

Tensor embedding_gradient(const Tensor& grad, const Tensor& indices, int64_t count,
                          int64_t padding_index, bool by_frequency) {
  require<NotImplementedError>(!by_frequency, "a sparse gradient can't be scaled by frequency");
  require_index(indices);
  require(grad.dim() > 0, "grad needs an axis, but is {}", grad);
  const Parts all{.sizes = {count, grad.size(-1)},
                  .indices = reshape(strided(indices), {1, indices.numel()}),
                  .values = reshape(strided(grad), {indices.numel(), grad.size(-1)})};
  const Parts kept = chosen_entries(all, where(all.indices[0] != padding_index)[0]);
  return sparse_coo_tensor(kept.indices, kept.values, kept.sizes);
}

Tensor bag_gradient(const Tensor& grad, const Tensor& indices, const Tensor& /*offsets*/,
                    const Tensor& bags, const Tensor& bag_sizes, int64_t count, bool by_frequency,
                    int64_t mode, const Tensor& sample_weights, int64_t padding_index) {
  require(mode == kBagSum || (mode == kBagMean && !sample_weights.defined()),
          "a sparse gradient needs mode 0 (sum), or 1 (mean) with no per_sample_weights, not {}",
          mode);
  require(strided(grad).dim() == 2, "grad must be a matrix, not {}", grad);
  const Tensor shares =
      mode == kBagMean ? grad / unsqueeze(clamp_min(narrow(bag_sizes, 0, 0, grad.size(0)), 1), 1)
                       : grad;
  // An index after the last bag gets the row of zeros.
  Tensor rows = index_select(constant_pad_nd(shares, {0, 0, 0, 1}), 0, bags);
  if (sample_weights.defined()) rows = rows * unsqueeze(sample_weights, 1);
  return embedding_gradient(rows, indices, count, padding_index, by_frequency);
}

Tensor gather_gradient(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& grad) {
  const int64_t axis = wrap_dim(dim, self.dim());
  require_index(index);
  require(strided(index).sizes() == strided(grad).sizes() &&
              std::max<int64_t>(index.dim(), 1) == std::max<int64_t>(self.dim(), 1),
          "index {} and grad {} must have one shape, with the rank of self, {}", index, grad, self);
  const Tensor places = arange(grad.numel(), {.dtype = DType::Int64, .device = grad.device()});
  const Tensor indices = indices_at(places, with_an_axis(grad).sizes().first(self.dim()));
  if (self.dim() > 0) indices[axis].copy_(flatten(index));
  return sparse_coo_tensor(indices, clone(flatten(grad)), self.sizes());
}

}  // namespace
}  // namespace sparse

void define_sparse_gradients(Definitions& d) {
  d.define("embedding_sparse_backward", sparse::embedding_gradient).data_dependent();
  d.define("_embedding_bag_sparse_backward", sparse::bag_gradient).data_dependent();
  d.define("_gather_sparse_backward", sparse::gather_gradient).data_dependent();
}

}  // namespace tenon
