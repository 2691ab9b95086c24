// Copying, converting, clearing and asking about sparse tensors.
#include "entries.h"
#include "overrides.h"

namespace tenon::sparse {
namespace {

using Order = std::optional<MemoryFormat>;

void require_no_order(Order order) {
  require(!order || order == MemoryFormat::Preserve || order == MemoryFormat::Contiguous,
          "a sparse tensor can't be in {}", order.value_or(MemoryFormat::Preserve));
}

void require_own_layout(const Tensor& self, const TensorOptions& options) {
  const Layout own = layout_of(self);
  require<NotImplementedError>(options.layout.value_or(own) == own,
                               "it can't change the layout from {}; use to_dense or to_sparse",
                               own);
}

Tensor copy_to(const Tensor& self, const TensorOptions& options, bool /*non_blocking*/,
               Order order) {
  require_own_layout(self, options);
  require_no_order(order);
  const TensorOptions wanted = value_options(options);
  return wrap(parts_of(self).copied(wanted.dtype.value_or(self.dtype()),
                                    wanted.device.value_or(self.device())));
}

// As in PyTorch, a COO tensor takes its source's sizes.
Tensor copy_into(const Tensor& self, const Tensor& src, bool /*non_blocking*/) {
  require(layout_of(self) == Layout::SparseCoo || self.sizes() == src.sizes(),
          "{} can't be copied to {}", src, self);
  if (!self.is_same(src)) overwrite(self, src);
  return self;
}

Tensor new_like(const Tensor& self, Ints sizes, const TensorOptions& options) {
  return zeros(sizes,
               {options.dtype.value_or(self.dtype()), options.layout.value_or(layout_of(self)),
                options.device.value_or(self.device()), options.pin_memory});
}

Tensor no_entries(const Tensor& self, const TensorOptions& options, Order order) {
  require_no_order(order);
  if (options.layout.value_or(layout_of(self)) != layout_of(self)) {
    return new_like(self, self.sizes(), options);
  }
  return wrap(parts_of(self).cleared(options));
}

// As in PyTorch, a compressed tensor keeps its pattern.
Tensor uninitialised(const Tensor& self, const TensorOptions& options, Order order) {
  const Parts parts = parts_of(self);
  if (parts.is_coo() || options.layout.value_or(parts.layout) != parts.layout) {
    return no_entries(self, options, order);
  }
  require_no_order(order);
  return wrap(parts.with(new_empty(parts.values, parts.values.sizes(), value_options(options))));
}

}  // namespace

void override_copies(Overrides& o) {
  o.define("_to_copy", copy_to);
  o.define("clone",
           [](const Tensor& self, Order order) { return copy_to(self, {}, false, order); });
  o.define("copy_", copy_into);

  o.define("zeros_like", no_entries);
  o.define("empty_like", uninitialised);
  o.define("new_zeros", new_like);
  o.define("new_empty", new_like);
  o.define("zero_", [](const Tensor& self) {
    replace(self, parts_of(self).cleared({}));
    return self;
  });

  for (const char* name : {"_shape_as_tensor", "is_same_size", "to.other", "type_as"})
    o.allow(name);
}

}  // namespace tenon::sparse
