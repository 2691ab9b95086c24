// Writing the elements that one index tensor chooses.
#include "writing.h"

namespace tenon {
namespace {

// A scatter combines a complex number's parts separately, which a product can't. So each element
// looks through the index for its own factors.
void multiply_complex(const Selection& selection, int64_t axis, const Value& factors) {
  const Tensor source = factors.is_tensor() ? factors.tensor() : Tensor();
  Launch(selection.tensor.sizes())
      .input(selection.tensor)
      .indexed_input(selection.indices[0], axis_bit(axis))
      .indexed_input(source, axis_bit(axis))
      .input(source.defined() ? Value() : factors)
      .coordinate(axis)
      .parameter(selection.tensor.size(axis))
      .output(selection.tensor)
      .map("scatter_reduce", [](Trace& t) {
        const Expr number = t.input(3, t.output_dtype(0));
        const Expr size = t.parameter(0);
        const Expr place = t.position(0);
        Loop loop(t.input_size(1, 0), {t.input(0)});
        const Expr index = t.input_at(1, {loop.index()}, true);
        const Expr mine = check_index(index, size) && index == place;
        const Expr factor = number.defined() ? number : t.input_at(2, {loop.index()}, mine);
        loop.end({where(mine, loop[0] * factor, loop[0])});
        t.output(0, loop[0]);
      });
}

Tensor write_elements(const Tensor& self, int64_t dim, const Tensor& index, const Value& source,
                      uint8_t rule) {
  const int64_t axis = wrap_dim(dim, self.dim());
  if (source.is_tensor()) require_same_dtype(self, source.tensor());
  if (index.numel() == 0) return self;
  if (rule != TENON_SCATTER_SET) {
    require_dtype(self.dtype(), rule >= TENON_SCATTER_MIN ? kOrdered : kComputable);
  }
  require_storable(source, self);
  const Selection selection = select_elements(self, dim, index);
  const Tensor part = source.is_tensor() ? used_part(source.tensor(), index) : Tensor();
  const Value values = part.defined() ? Value(part) : source;
  if (rule == TENON_SCATTER_MUL && is_complex(self.dtype())) {
    require<IndexError>(self.numel() > 0, "{} has nothing to index", self);
    multiply_complex(selection, axis, values);
  } else {
    selection.write("scatter", values, rule);
  }
  return self;
}

template <class Source, uint8_t Rule>
Tensor scatter_by(const Tensor& self, int64_t dim, const Tensor& index, const Source& source) {
  return write_elements(self, dim, index, source, Rule);
}

template <class Source>
Tensor scatter_by_name(const Tensor& self, int64_t dim, const Tensor& index, const Source& source,
                       std::string_view reduce) {
  require(reduce == "add" || reduce == "multiply", "reduce is 'add' or 'multiply', not '{}'",
          reduce);
  return write_elements(self, dim, index, source,
                        reduce == "add" ? TENON_SCATTER_ADD : TENON_SCATTER_MUL);
}

// The end of the range that the dtype has in memory, where integers wrap.
Scalar extreme_value(DType dtype, bool highest) {
  if (dtype == DType::UInt8) return highest ? UINT8_MAX : 0;
  if (dtype == DType::Int8) return highest ? INT8_MAX : INT8_MIN;
  if (dtype == DType::Int16) return highest ? INT16_MAX : INT16_MIN;
  return highest ? highest_value(compute_dtype(dtype)) : lowest_value(compute_dtype(dtype));
}

// Integers round down.
void divide_by_counts(const Tensor& self, int64_t dim, const Tensor& index, bool include_self) {
  require_dtype(self.dtype(), kNumbers);
  const Tensor counts = Tensor::allocate(self.sizes(), DType::Int64, self.device());
  launch_copy(counts, Tensor::from_number(include_self ? 1 : 0));
  write_elements(counts, dim, index, 1, TENON_SCATTER_ADD);
  Launch(self.sizes()).input(self).input(counts).output(self).map("mean", [](Trace& t) {
    const Expr sum = t.input(0);
    const Expr count = cast(maximum(t.input(1), 1), real_dtype(sum.type()));
    t.output(
        0, is_integral(sum.type()) ? sum / count - cast(sum % count < 0, sum.type()) : sum / count);
  });
}

Tensor reduce_elements(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                       std::string_view reduce, bool include_self) {
  const auto [rule, identity] = [&]() -> std::pair<uint8_t, Scalar> {
    if (reduce == "sum" || reduce == "mean") return {TENON_SCATTER_ADD, 0};
    if (reduce == "prod") return {TENON_SCATTER_MUL, 1};
    if (reduce == "amin") return {TENON_SCATTER_MIN, extreme_value(self.dtype(), true)};
    if (reduce == "amax") return {TENON_SCATTER_MAX, extreme_value(self.dtype(), false)};
    fail("reduce is 'sum', 'prod', 'mean', 'amax' or 'amin', not '{}'", reduce);
  }();
  // This takes several launches, so it works on a copy: a failure loses nothing, and the index and
  // the source stay as they are even if they share memory with `self`.
  const bool one_launch = include_self && reduce != "mean";
  const Tensor target = one_launch ? self : clone(self);
  if (!include_self) write_elements(target, dim, index, identity, TENON_SCATTER_SET);
  write_elements(target, dim, index, source, rule);
  if (reduce == "mean") divide_by_counts(target, dim, index, include_self);
  if (!one_launch) launch_copy(self, target);
  return self;
}

Tensor without_elements(const Tensor& grad, int64_t dim, const Tensor& index) {
  return scatter(grad, dim, index, 0);
}

}  // namespace

void define_scattering(Definitions& d) {
  define_forms<scatter_by<Tensor, TENON_SCATTER_SET>>(d, "scatter", ".src", R"(
    t[4,20], 1, int64[3,5]:0..20:distinct, t[4,6]
    t[9,3], -2, int32[2,3]:0..9:distinct, t[2,3]
    t[], 0, int64[]:{0}, t[]
    t[3], 0, int64[0], t[2]
    !t[4], 0, int64[1]:{4}, t[1]
    !t[4], 0, int64[1]:{-1}, t[1]
    !t[4], 0, int64[2]:{0,1}, t[1]
    !t[2,4], 1, int64[3,1]:0..4, t[3,1])")
      .derivative("self <- grad, dim, index", without_elements)
      .derivative("src <- grad, dim, index, src.sizes", elements_gradient);
  define_forms<scatter_by<Scalar, TENON_SCATTER_SET>>(d, "scatter", ".value", R"(
    t[4,5], 1, int64[3,4]:0..5, 2.5
    t[4], 0, int64[1]:{2}, 300
    !t[4], 0, int64[1]:{4}, 1)")
      .derivative("self <- grad, dim, index", without_elements);
  define_forms<scatter_by<Tensor, TENON_SCATTER_ADD>>(d, "scatter_add", "", R"(
    t[3,5], 1, int64[3,7]:0..5, t[3,8]
    t[3,37], 0, int64[4,37]:0..3, t[4,37]
    !t[4], 0, int64[1]:{4}, t[1])")
      .derivative("self <- grad", unchanged)
      .derivative("src <- grad, dim, index, src.sizes", elements_gradient);
  define_forms<scatter_by_name<Tensor>>(d, "scatter", ".reduce", R"(
    t[3,5], 1, int64[3,4]:0..5, t[3,4], reduce='add'
    t[3,5], 1, int64[2,4]:0..5, t[3,4], reduce='multiply'
    !t[4], 0, int64[1]:{4}, t[1], reduce='multiply'
    !t[4], 0, int64[1]:{0}, t[1], reduce='max')")
      .derivative("self, src <- grad, self, dim, index, src, reduce, result",
                  [](const Tensor& grad, const Tensor& self, int64_t dim, const Tensor& index,
                     const Tensor& source, std::string_view reduce, const Tensor& result) {
                    return reduction_gradients(grad, self, dim, index, source,
                                               reduce == "add" ? "sum" : "prod", true, result);
                  });
  define_forms<scatter_by_name<Scalar>>(d, "scatter", ".value_reduce", R"(
    t[3,5], 0, int64[4,5]:0..3, 2, reduce='add'
    t[3,5], 0, int64[4,5]:0..3, 2, reduce='multiply')")
      .derivative("self <- grad, dim, index, value, reduce",
                  [](const Tensor& grad, int64_t dim, const Tensor& index, const Scalar& value,
                     std::string_view reduce) {
                    return reduce == "add" ? grad
                                           : scatter(grad, dim, index, conjugated(value), reduce);
                  });
  define_forms<reduce_elements>(d, "scatter_reduce", ".two", R"(
    t[3,5], 1, int64[3,6]:0..5, t[3,6], 'sum', include_self=False
    t[3,5], 1, int64[3,4]:0..5, t[3,4], 'prod', include_self=False
    t[4]:{0,2,3,1}, 0, int64[8]:{0,0,1,1,1,2,2,3}, t[8]:{2,0,0,3,2,0,0,2}, 'prod'
    t[3,5], 1, int64[3,6]:0..5, t[3,6], 'mean'
    t[3,5], 0, int64[4,4]:0..3, t[4,5], 'mean', include_self=False
    t[3,5], 1, int64[3,6]:0..5, t[3,6]:special, 'amax'
    t[3,5], 1, int64[3,6]:0..5, t[3,6], 'amax', include_self=False
    t[3,5], 1, int64[3,6]:0..5, t[3,6], 'amin', include_self=False
    !t[4], 0, int64[1]:{0}, t[1], 'median')")
      .derivative("self, src <- grad, self, dim, index, src, reduce, include_self, result",
                  reduction_gradients);
}

}  // namespace tenon
