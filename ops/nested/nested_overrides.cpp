// What operators of other families do with nested operands.
#include <tenon/definitions.h>

#include <algorithm>

#include "layouts/overrides.h"
#include "members.h"

namespace tenon::nested {
namespace {

using In = const Tensor&;
using Order = std::optional<MemoryFormat>;

void require_same_sizes(In a, In b) {
  require(a.dim() == b.dim() && std::ranges::equal(
                                    parts_of(a).members, parts_of(b).members, {},
                                    [](const Member& x) { return Ints(x.sizes); },
                                    [](const Member& x) { return Ints(x.sizes); }),
          "the members of {} and {} must have the same sizes", a, b);
}

// The values, with the members' last axis as theirs.
Tensor rows_of(const Parts& parts) {
  require(parts.rank > 0 && parts.is_regular(parts.rank - 1),
          "the members must agree in their last size");
  if (parts.jagged) return parts.values;
  int64_t rows = 0;
  for (const Member& one : parts.members)
    rows += element_count(Ints(one.sizes).first(parts.rank - 1));
  return view(parts.values, {rows, parts.padded_sizes().back()});
}

Tensor with_rows(Parts parts, In rows) {
  if (!parts.jagged) {
    std::vector<Shape> sizes;
    for (const Member& one : parts.members) sizes.emplace_back(one.sizes).back() = rows.size(-1);
    parts.members = packed_members(sizes);
  }
  return wrap(with_values(parts, rows));
}

// One call on all the values. A dense operand has rank 0, or lies along the last axis.
void on_elements(const Operator& op, const Value* arguments, Results& results) {
  Tensor model;
  bool by_rows = false;
  for (const Value& argument : op.all_of(arguments)) {
    for (In tensor : argument.tensors()) {
      if (is_nested(tensor) && !model.defined()) model = tensor;
      if (is_nested(tensor)) continue;
      require(tensor.dim() <= 1, "a dense operand must have rank 0 or 1, but is {}", tensor);
      by_rows = by_rows || tensor.dim() == 1;
    }
  }
  const Parts parts = packed(parts_of(model));
  SmallVector<Boxed, 4> operands;
  for (const Value& argument : op.all_of(arguments)) {
    operands.push_back(map_tensors(argument, [&](In tensor) {
      if (!is_nested(tensor)) return tensor;
      if (tensor.is_same(model)) return by_rows ? rows_of(parts) : parts.values;
      require_same_sizes(model, tensor);
      const Parts own = packed(parts_of(tensor));
      require(own.jagged.has_value() == parts.jagged.has_value() &&
                  (!own.jagged || (own.jagged->runs == parts.jagged->runs &&
                                   own.jagged->ragged_idx == parts.jagged->ragged_idx &&
                                   own.values.sizes() == parts.values.sizes())),
              "if one operand is jagged, both must be, with the same offsets");
      return by_rows ? rows_of(own) : own.values;
    }));
  }
  Boxed result;
  dispatch(op, as_values(operands).data(), &result);
  results.values()->put_tensor(by_rows ? with_rows(parts, result.tensor())
                                       : wrap(with_values(parts, result.tensor())));
}

template <class Function>
Tensor on_rows(In self, const Function& function) {
  const Parts parts = packed(parts_of(self));
  return with_rows(parts, function(rows_of(parts)));
}

template <Tensor (*Normalize)(In, int64_t, std::optional<DType>)>
Tensor normalize(In self, int64_t dim, std::optional<DType> dtype) {
  const int64_t axis = wrap_dim(dim, self.dim()) - 1;
  require(axis >= 0, "dim must be an axis of the members, not the one that lists them");
  const Parts& parts = parts_of(self);
  if (axis == parts.rank - 1 && parts.is_regular(axis)) {
    return on_rows(self, [&](In rows) { return Normalize(rows, -1, dtype); });
  }
  Tensor result = _to_copy(self, {.dtype = dtype});
  for (int64_t i = 0; i < parts.count(); ++i) {
    parts_of(result).member(i).copy_(Normalize(parts.member(i), axis, dtype));
  }
  return result;
}

Tensor copy_to(In self, const TensorOptions& options, bool non_blocking, Order order) {
  require(!order || order == MemoryFormat::Preserve || order == MemoryFormat::Contiguous,
          "a nested tensor has no other memory format");
  require<NotImplementedError>(options.layout.value_or(layout_of(self)) == layout_of(self),
                               "it can't change a nested tensor's layout");
  const Parts parts = packed(parts_of(self));
  return wrap(with_values(
      parts, _to_copy(parts.values, {options.dtype, {}, options.device, options.pin_memory},
                      non_blocking, order)));
}

Tensor copy_into(In self, In source, bool non_blocking) {
  require_same_sizes(self, source);
  const Parts& to = parts_of(self);
  const bool overlap = to.values.storage().get() == parts_of(source).values.storage().get();
  const Tensor apart = overlap ? clone(source) : source;
  const Parts& from = parts_of(apart);
  if (!to.jagged && !from.jagged && to.is_packed() && from.is_packed()) {
    to.values.copy_(from.values, non_blocking);
  } else {
    for (int64_t i = 0; i < to.count(); ++i) to.member(i).copy_(from.member(i), non_blocking);
  }
  return self;
}

const Parts& along_members(In self, int64_t dim) {
  require<NotImplementedError>(wrap_dim(dim, self.dim()) == 0,
                               "dim must be 0, which lists a nested tensor's members, not {}", dim);
  return parts_of(self);
}

int64_t regular_size(In self, int64_t dim) {
  const int64_t axis = wrap_dim(dim, self.dim());
  require(axis == 0 || parts_of(self).is_regular(axis - 1), "axis {} of {} is ragged", axis, self);
  return self.size(axis);
}

Overrides table() {
  Overrides o("nested");
  o.define("_to_copy", copy_to);
  o.define("clone", [](In self, Order order) { return copy_to(self, {}, false, order); });
  o.define("copy_", copy_into);
  for (const char* name : {"to.other", "type_as"}) o.allow(name);
  o.define("values", [](In self) { return _nested_get_values(self); });
  o.define("size.int", regular_size);
  o.define("sym_size.int", regular_size);
  o.define("unbind.int", [](In self, int64_t dim) {
    const Parts& parts = along_members(self, dim);
    std::vector<Tensor> members(parts.members.size());
    for (int64_t i = 0; i < parts.count(); ++i) members[i] = parts.member(i);
    return members;
  });
  o.define("select.int", [](In self, int64_t dim, int64_t index) {
    const Parts& parts = along_members(self, dim);
    require<IndexError>(index >= -parts.count() && index < parts.count(), "{} has no member {}",
                        self, index);
    return parts.member(wrap_dim(index, parts.count()));
  });

  for (const char* name : {"abs", "add.Tensor", "cos", "div.Tensor", "exp", "gelu", "mul.Tensor",
                           "neg", "relu", "sigmoid", "silu", "sin", "sqrt", "sub.Tensor", "tanh"}) {
    o.define_boxed(name, on_elements);
  }
  o.define("softmax.int", normalize<softmax>);
  o.define("log_softmax.int", normalize<log_softmax>);
  o.define("linear", [](In input, In weight, In bias) {
    require(weight.dim() == 2 && !is_nested(weight) && !is_nested(bias),
            "the weight must be a dense matrix, and the bias dense");
    return on_rows(input, [&](In rows) { return linear(rows, weight, bias); });
  });
  o.define("layer_norm", [](In input, Ints sizes, In weight, In bias, double eps, bool /*cudnn*/) {
    require<NotImplementedError>(sizes.size() == 1,
                                 "it normalizes only a nested tensor's last axis");
    return on_rows(input, [&](In rows) { return layer_norm(rows, sizes, weight, bias, eps); });
  });
  return o;
}

}  // namespace

void handle_call(const Operator& op, const Value* arguments, Results& results) {
  static const auto* const overrides = new Overrides(table());
  overrides->handle(op, arguments, results);
}

}  // namespace tenon::nested
