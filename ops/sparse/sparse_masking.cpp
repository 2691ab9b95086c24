// One tensor's elements at the places where another has entries.
#include "entries.h"

namespace tenon {
namespace sparse {
namespace {

Tensor mask_elements(const Tensor& self, const Tensor& mask) {
  const Parts pattern = parts_of(mask);
  const Parts places = entries_of(pattern);
  if (!is_sparse(self)) {
    require(self.sizes() == mask.sizes(), "sizes differ: self is {}, mask is {}", self, mask);
    return wrap(pattern.with(elements_at(self, places)));
  }
  const Parts entries = distinct_entries(self);
  require_alike(entries, places);
  return wrap(pattern.with(values_at(entries, keys_of(places))));
}

// Each of self's entries becomes zero where the mask has none.
Tensor project(const Tensor& self, const Tensor& mask, bool once_for_each_match) {
  const Parts entries = parts_of(self, Layout::SparseCoo);
  const Parts places = parts_of(mask, Layout::SparseCoo);
  require_alike(entries, places);
  const Parts uses = coalesced({.sizes = places.indexed_sizes(),
                                .indices = places.indices,
                                .values = new_ones(places.indices, {places.count()}),
                                .coalesced = places.coalesced});
  const Tensor counts = reshape(values_at(uses, keys_of(entries)),
                                joined({entries.count()}, Shape(entries.dense_dim(), 1)));
  const Tensor kept = masked_fill(entries.values, counts == 0, 0);
  return wrap(entries.with(once_for_each_match ? kept * to(counts, self.dtype()) : kept));
}

}  // namespace
}  // namespace sparse

void define_sparse_masking(Definitions& d) {
  d.define("sparse_mask", sparse::mask_elements);
  d.define("_sparse_mask_projection", sparse::project);
}

}  // namespace tenon
