// Softmax over the entries alone: an element with no entry counts as minus infinity.
#include <tenon/promotion.h>

#include "entries.h"
#include "views/axes.h"

namespace tenon {
namespace sparse {
namespace {

// The values that differ only in their place along one axis. Results broadcast to the values.
class Pools {
 public:
  Pools(const Parts& entries, int64_t axis) : value_axis_(axis - entries.sparse_dim() + 1) {
    if (value_axis_ > 0) return;
    const Tensor others = clone(entries.indices);
    zero_(others[axis]);
    groups_.emplace(keys_of(others, entries.indexed_sizes()));
  }

  Tensor total(const Tensor& x) const {
    if (!groups_) return sum(x, Ints{value_axis_}, true);
    return index_select(groups_->sums(x), 0, groups_->numbers);
  }
  Tensor largest(const Tensor& x) const {
    if (x.numel() == 0) return x;
    if (!groups_) return amax(x, {value_axis_}, true);
    const Tensor found = new_zeros(x, joined({groups_->count()}, x.sizes().from(1)));
    index_reduce_(found, 0, groups_->numbers, x, "amax", false);
    return index_select(found, 0, groups_->numbers);
  }

 private:
  int64_t value_axis_;
  std::optional<Groups> groups_;
};

Parts float_entries(const Tensor& tensor) {
  require_dtype(tensor.dtype(), kFloats);
  return coalesced(parts_of(tensor, Layout::SparseCoo));
}

template <bool Log>
Tensor normalise(const Tensor& self, int64_t dim, bool half_to_float) {
  const Parts entries = float_entries(self);
  const Pools pools(entries, axis_of(self, dim));
  const Tensor x = unhalved(entries.values);
  const Tensor shifted = x - pools.largest(x);
  const Tensor weights = exp(shifted);
  const Tensor result = Log ? shifted - log(pools.total(weights)) : weights / pools.total(weights);
  return wrap(entries.with(half_to_float ? result : to(result, self.dtype())));
}

template <bool Log>
Tensor gradient(const Tensor& grad, const Tensor& output, int64_t dim, const Tensor& /*self*/) {
  const Parts entries = float_entries(output);
  const Parts given = float_entries(grad);
  require_alike(entries, given);
  const Pools pools(entries, axis_of(output, dim));
  const Tensor y = unhalved(entries.values);
  const Tensor g = unhalved(values_at(given, keys_of(entries)));
  const Tensor result = Log ? g - exp(y) * pools.total(g) : y * (g - pools.total(g * y));
  return wrap(entries.with(to(result, output.dtype())));
}

template <bool Log>
void define_kind(Definitions& d, const std::string& name) {
  d.define(name, normalise<Log>);
  d.define(name + ".int", [](const Tensor& self, int64_t dim, std::optional<DType> dtype) {
    return normalise<Log>(to(self, dtype.value_or(self.dtype())), dim, false);
  });
  d.define(name + "_backward_data", gradient<Log>);
}

}  // namespace
}  // namespace sparse

void define_sparse_softmax(Definitions& d) {
  sparse::define_kind<false>(d, "_sparse_softmax");
  sparse::define_kind<true>(d, "_sparse_log_softmax");
}

}  // namespace tenon
