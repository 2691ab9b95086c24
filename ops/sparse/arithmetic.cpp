// Pointwise operators on sparse tensors: those that leave a zero where the operands have none.
#include <tenon/promotion.h>

#include "entries.h"
#include "overrides.h"
#include "shapes.h"

namespace tenon::sparse {
namespace {

// The operator itself, on the values. Unless it is linear, entries at one place are added first.
template <bool Linear>
void on_values(const Operator& op, const Value* arguments, Results& results) {
  const Tensor& self = arguments[0].tensor();
  const Parts parts = Linear ? addends_of(self) : coalesced(parts_of(self));
  SmallVector<Value, 4> given(op.all_of(arguments));
  given[0] = parts.values;
  Boxed values;
  dispatch(op, given.data(), &values);
  const bool in_place = op.effects.writes != 0;
  if (in_place) replace(self, parts);
  results.values()->put_tensor(in_place ? self : wrap(parts.with(values.tensor())));
}

bool is_lone_number(const Value& value) {
  return !value.is_tensor() || (value.tensor().dim() == 0 && !is_sparse(value.tensor()));
}

template <bool Linear>
void divide(const Operator& op, const Value* arguments, Results& results) {
  require<NotImplementedError>(is_lone_number(arguments[1]),
                               "a sparse tensor can't be a divisor, and its own must have rank 0");
  on_values<Linear>(op, arguments, results);
}

void power(const Operator& op, const Value* arguments, Results& results) {
  const Scalar exponent = arguments[1].scalar();
  require<NotImplementedError>(
      exponent.real() > 0, "a power of {} would change the zeros; use to_dense first", exponent);
  on_values<false>(op, arguments, results);
}

Parts broadcast_if_needed(const Tensor& tensor, Ints sizes) {
  Parts parts = addends_of(tensor);
  if (tensor.sizes() == sizes) return parts;
  require<NotImplementedError>(parts.is_coo(), "a {} {} can't be broadcast to {}", parts.layout,
                               tensor, sizes);
  return broadcast_entries(parts, sizes);
}

// Then the values pair up as they are, with no search or sort.
bool same_pattern(const Parts& a, const Parts& b) {
  return a.layout == b.layout && a.coalesced && b.coalesced && Ints(a.sizes) == Ints(b.sizes) &&
         a.values.sizes() == b.values.sizes() && a.values.device() == b.values.device() &&
         equal(a.indices, b.indices) && (a.is_coo() || equal(a.offsets, b.offsets));
}

Tensor multiply_patterns(const Tensor& self, const Tensor& other, Ints sizes) {
  const Parts own = broadcast_if_needed(self, sizes);
  const Parts given = broadcast_if_needed(other, sizes);
  if (same_pattern(own, given)) return wrap(own.with(own.values * given.values));
  const Parts left = coalesced(entries_of(own));
  const Parts right = coalesced(entries_of(given));
  require_alike(left, right);
  const Tensor places = places_of(right, keys_of(left));
  const Tensor shared = where(places < right.count())[0];
  Parts both = chosen_entries(left, shared);
  both.values = both.values * index_select(right.values, 0, index_select(places, 0, shared));
  both.coalesced = true;
  return wrap(in_format(both, own.format()));
}

Tensor multiply_elements(const Tensor& self, const Tensor& other) {
  if (!is_sparse(self)) return multiply_elements(other, self);
  const Shape sizes = broadcast_sizes(self.sizes(), other.sizes());
  if (is_sparse(other)) return multiply_patterns(self, other, sizes);
  const Parts parts = broadcast_if_needed(self, sizes);
  if (other.dim() == 0) return wrap(parts.with(parts.values * other));
  const Parts entries = entries_of(parts);
  return wrap(parts.with(entries.values * elements_at(expand(other, sizes), entries)));
}

// With a number, the values are written where they are, so that views of them see it.
void multiply_in_place(const Operator& op, const Value* arguments, Results& results) {
  if (is_lone_number(arguments[1])) return on_values<true>(op, arguments, results);
  op.definition(op, arguments, results);
}

using Combine = Tensor (*)(const Tensor&, const Tensor&, const Scalar&);

// What `Add` would add to a tensor of this dtype.
template <Combine Add>
Parts terms_of(const Tensor& other, DType dtype, const Scalar& alpha) {
  Parts entries = entries_of(addends_of(other));
  entries.values =
      Add(zeros_like(entries.values, {.dtype = dtype}), to(entries.values, dtype), alpha);
  return entries;
}

// It touches only the elements that have entries.
template <Combine Add>
Tensor add_to_strided(const Tensor& self, const Tensor& other, const Scalar& alpha) {
  require(self.sizes() == other.sizes(), "a sparse {} can't be added to {}", other, self);
  const DType dtype = promote(self.dtype(), other.dtype());
  require<TypeError>(can_cast_dtype(dtype, self.dtype()),
                     "the result is {}, which can't be written to a tensor of {}", dtype,
                     self.dtype());
  return add_entries(self, terms_of<Add>(other, wide_dtype(dtype), alpha));
}

template <Combine Add>
Tensor combine(const Tensor& self, const Tensor& other, const Scalar& alpha) {
  const DType dtype = promote(self.dtype(), other.dtype());
  require<NotImplementedError>(
      is_sparse(other),
      "adding a number or a strided tensor to a {} one would fill it; use to_dense",
      layout_of(self));
  if (!is_sparse(self)) {
    require<NotImplementedError>(self.sizes() == other.sizes(),
                                 "a sparse {} can be added only to a tensor of its shape, not {}",
                                 other, self);
    return add_to_strided<Add>(_to_copy(self, {.dtype = dtype}, false, MemoryFormat::Contiguous),
                               other, alpha);
  }
  const Parts own = addends_of(self);
  if (const Parts given = parts_of(other); same_pattern(own, given)) {
    return wrap(own.with(Add(own.values, given.values, alpha)));
  }
  Parts left = entries_of(own);
  const Parts right = terms_of<Add>(other, wide_dtype(dtype), alpha);
  require_alike(left, right);
  left.values = to(left.values, right.values.dtype());
  Parts result = in_format(coalesced(concatenated({left, right})), own.format());
  result.values = to(result.values, dtype);
  return wrap(result);
}

template <Combine Add>
void override_sum(Overrides& o, const std::string& name) {
  o.define(name + ".Tensor", combine<Add>);
  o.define(name + "_.Tensor", [](const Tensor& self, const Tensor& other, const Scalar& alpha) {
    if (!is_sparse(self)) return add_to_strided<Add>(self, other, alpha);
    const Tensor result = combine<Add>(self, other, alpha);
    require<TypeError>(can_cast_dtype(result.dtype(), self.dtype()),
                       "the result is {}, which can't be written to a tensor of {}", result.dtype(),
                       self.dtype());
    overwrite(self, result);
    return self;
  });
}

}  // namespace

void override_arithmetic(Overrides& o) {
  for (const std::string name :
       {"abs",   "asin",  "asinh", "atan",  "atanh",      "ceil",    "deg2rad", "erf",   "erfinv",
        "expm1", "floor", "frac",  "log1p", "nan_to_num", "rad2deg", "relu",    "round", "sgn",
        "sign",  "sin",   "sinh",  "sqrt",  "square",     "tan",     "tanh",    "trunc"}) {
    o.define_boxed(name, on_values<false>);
    o.define_boxed(name + "_", on_values<false>);
  }
  for (const char* name : {"angle", "isinf", "isnan", "isneginf", "isposinf", "signbit"}) {
    o.define_boxed(name, on_values<false>);
  }
  for (const char* name : {"neg", "neg_", "conj_physical", "conj_physical_", "_conj_physical",
                           "mul.Scalar", "mul_.Scalar"}) {
    o.define_boxed(name, on_values<true>);
  }
  o.define("conj", [](const Tensor& self) {
    return is_complex(self.dtype()) ? conj_physical(self) : self;
  });
  for (const std::string name : {"div.Tensor", "div.Scalar", "div_.Tensor", "div_.Scalar"}) {
    o.define_boxed(name, divide<true>);
    o.define_boxed(name + "_mode", divide<false>);
  }
  for (const char* name : {"floor_divide", "floor_divide_.Tensor"})
    o.define_boxed(name, divide<false>);
  for (const char* name : {"pow.Tensor_Scalar", "pow_.Scalar"}) o.define_boxed(name, power);
  o.define("mul.Tensor", multiply_elements);
  o.define_boxed("mul_.Tensor", multiply_in_place);
  override_sum<add>(o, "add");
  override_sum<sub>(o, "sub");
}

}  // namespace tenon::sparse
