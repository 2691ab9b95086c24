// Writing the slices that one index tensor chooses.
#include "creation/filler.h"
#include "writing.h"

namespace tenon {
namespace {

Selection select_slices_for(const Tensor& self, int64_t dim, const Tensor& index,
                            const Tensor& source) {
  Selection selection = select_slices(self, dim, index);
  require_same_dtype(self, source);
  require(with_an_axis(source).sizes() == selection.sizes,
          "the source is {}, but the index chooses sizes {} from {}", source, selection.sizes,
          self);
  return selection;
}

Tensor copy_slices(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
  require_int64_index(index);
  select_slices_for(self, dim, index, source).write("index_copy", source, TENON_SCATTER_SET);
  return self;
}

Tensor add_slices(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                  const Scalar& alpha) {
  require_dtype(self.dtype(), kComputable);
  require_fits(alpha, self.dtype());
  select_slices_for(self, dim, index, source).write("index_add", source, TENON_SCATTER_ADD, alpha);
  return self;
}

template <class Filler>
Tensor fill_slices(const Tensor& self, int64_t dim, const Tensor& index, const Filler& filler) {
  const Value value(filler);
  require_int64_index(index);
  require_storable(value, self);
  if (value.is_tensor()) require_filler(value, self.dtype());
  Selection selection = select_slices(self, dim, index);
  selection.negatives = Negatives::FromTheEnd;
  selection.write("index_fill", value, TENON_SCATTER_SET);
  return self;
}

Tensor reduce_slices(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                     std::string_view reduce, bool include_self) {
  require(reduce == "prod" || reduce == "mean" || reduce == "amax" || reduce == "amin",
          "reduce is 'prod', 'mean', 'amax' or 'amin', not '{}'", reduce);
  const Selection selection = select_slices_for(self, dim, index, source);
  return scatter_reduce_(self, dim, expand(selection.indices[0], selection.sizes), source, reduce,
                         include_self);
}

Tensor without_slices(const Tensor& grad, int64_t dim, const Tensor& index) {
  return index_fill(grad, dim, index, 0);
}

}  // namespace

void define_slice_writing(Definitions& d) {
  define_forms<copy_slices>(d, "index_copy", "", R"(
    t[6,37], 0, int64[3]:0..6:distinct, t[3,37]
    t[2,6,3], -2, int64[]:0..6, t[2,1,3]
    t[], 0, int64[1]:{0}, t[]
    t[3,2], 0, int64[0], t[0,2]
    !t[4], 0, int64[1]:{4}, t[1]
    !t[4], 0, int64[1]:{-1}, t[1]
    !t[4], 0, int32[1]:{0}, t[1]
    !t[4,2], 0, int64[2]:{0,1}, t[2,1])")
      .derivative("self <- grad, dim, index", without_slices)
      .derivative("source <- grad, dim, index, source.sizes", slices_gradient);
  define_forms<add_slices>(d, "index_add", "", R"(
    t[4,37], 0, int64[6]:0..4, t[6,37]
    t[2,4,3], 1, int32[5]:0..4, t[2,5,3], alpha=2
    t[], 0, int64[1]:{0}, t[]
    t[4,3]:transposed, 0, int64[6]:0..4, t[6,3]:transposed
    !t[4], 0, int64[1]:{4}, t[1]
    !t[4,2], 0, int64[2]:{0,1}, t[3,2])")
      .derivative("self <- grad", unchanged)
      .derivative("source <- grad, dim, index, source.sizes, alpha",
                  [](const Tensor& grad, int64_t dim, const Tensor& index, Ints sizes,
                     const Scalar& alpha) {
                    const Tensor chosen = slices_gradient(grad, dim, index, sizes);
                    return alpha.equals(1) ? chosen : mul(chosen, conjugated(alpha));
                  });
  d.define("index_fill_.int_Scalar", fill_slices<Scalar>)
      .samples(R"(
    t[4,5], 1, int64[3]:-5..5, 2.5
    t[], 0, int64[]:{0}, 1
    t[3], 0, int64[1]:{1}, 2+1j
    !t[4], 0, int64[1]:{4}, 1)")
      .derivative("self <- grad, dim, index", without_slices);
  d.define("index_fill_.int_Tensor", fill_slices<Tensor>)
      .samples(R"(
    t[4,5], 0, int64[2]:-4..4, t[]
    t[4,5], 0, int64[2]:-4..4, int64[]:0..4
    !t[4], 0, int64[1]:{0}, t[1])")
      .derivative("self <- grad, dim, index", without_slices)
      .derivative(
          "value <- grad, dim, index", [](const Tensor& grad, int64_t dim, const Tensor& index) {
            return where(index_fill_(zeros_like(grad, {.dtype = DType::Bool}), dim, index, true),
                         grad, 0);
          });
  define_forms<reduce_slices>(d, "index_reduce", "", R"(
    t[4,3], 0, int64[5]:0..4, t[5,3], 'prod'
    t[2,4], -1, int32[5]:0..3, t[2,5], 'mean', include_self=False
    t[4,3], 0, int64[5]:0..4, t[5,3], 'amax'
    t[], 0, int64[1]:{0}, t[], 'amin', include_self=False
    !t[4], 0, int64[1]:{4}, t[1], 'prod'
    !t[4,2], 0, int64[1]:{0}, t[1,1], 'prod'
    !t[4], 0, int64[1]:{0}, t[1], 'sum')");
}

}  // namespace tenon
