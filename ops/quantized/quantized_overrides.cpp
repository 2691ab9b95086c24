// What operators of other families do with quantized operands.
#include <tenon/definitions.h>

#include "codes.h"
#include "layouts/overrides.h"

namespace tenon::quantized {
namespace {

using In = const Tensor&;
using Order = std::optional<MemoryFormat>;

// For an operator that only moves elements.
void on_codes(const Operator& op, const Value* arguments, Results& results) {
  const Parts parts = uniform_parts_of(arguments[0].tensor());
  SmallVector<Value, 8> values(op.all_of(arguments));
  values[0] = parts.codes;
  Boxed codes;
  dispatch(op, values.data(), &codes);
  *results.values() = map_tensors(codes, [&](In part) { return wrap(part, parts.grid); });
}

Tensor copy_to(In self, const TensorOptions& options, bool non_blocking, Order order) {
  require<TypeError>(options.dtype.value_or(self.dtype()) == self.dtype(),
                     "a quantized tensor can't change its dtype; use dequantize or int_repr");
  auto [codes, grid] = parts_of(self);
  codes = _to_copy(codes, options, non_blocking, order);
  if (grid.is_per_channel()) {
    grid = per_channel(grid.scales, grid.zero_points, grid.axis, codes.device());
  }
  return wrap(codes, grid);
}

bool same_grid(const Grid& a, const Grid& b) {
  if (a.is_per_channel() != b.is_per_channel()) return false;
  if (!a.is_per_channel()) return a.scale == b.scale && a.zero_point == b.zero_point;
  return a.axis == b.axis && a.scales.dtype() == b.scales.dtype() &&
         equal(a.scales.to(b.scales.device()), b.scales) &&
         equal(a.zero_points.to(b.scales.device()), b.zero_points);
}

// Views share the codes, so the grid can't change.
Tensor copy_into(In self, In source, bool non_blocking) {
  require<TypeError>(is_quantized(self), "{} is quantized; use dequantize first", source);
  const auto [codes, grid] = parts_of(self);
  if (is_quantized(source)) {
    const Parts from = parts_of(source);
    require(self.dtype() == source.dtype() && same_grid(grid, from.grid) &&
                (!grid.is_per_channel() || self.dim() == source.dim()),
            "{} and {} are on different grids; use dequantize first", self, source);
    codes.copy_(from.codes, non_blocking);
  } else {
    codes.copy_(encode(expand(source.to(self.device()), self.sizes()), grid, self.dtype()));
  }
  return self;
}

Overrides table() {
  Overrides o("quantized");
  o.define("_to_copy", copy_to);
  o.define("clone", [](In self, Order order) { return copy_to(self, {}, false, order); });
  o.define("copy_", copy_into);
  o.define("contiguous", [](In self, MemoryFormat format) {
    return parts_of(self).codes.is_contiguous(format) ? self : copy_to(self, {}, false, format);
  });
  o.define("equal", [](In self, In other) {
    const auto [a, b] = std::pair(parts_of(self), parts_of(other));
    return self.dtype() == other.dtype() && same_grid(a.grid, b.grid) && equal(a.codes, b.codes);
  });
  o.define("max_pool1d", quantized_max_pool1d);
  o.define("max_pool2d", quantized_max_pool2d);
  o.define("max_pool3d", quantized_max_pool3d);
  o.define("relu", [](In self) {
    const auto [codes, grid] = uniform_parts_of(self);
    return wrap(clamp_min(codes, grid.zero_point), grid);
  });
  for (const char* name : {"expand", "flatten.using_ints", "narrow", "permute", "reshape",
                           "select.int", "slice.Tensor", "squeeze", "squeeze.dim", "t",
                           "transpose.int", "unbind.int", "unsqueeze", "view"}) {
    o.define_boxed(name, on_codes);
  }
  return o;
}

}  // namespace

void handle_call(const Operator& op, const Value* arguments, Results& results) {
  static const auto* const overrides = new Overrides(table());
  overrides->handle(op, arguments, results);
}

}  // namespace tenon::quantized
