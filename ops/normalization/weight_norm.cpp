// A weight that is stored as a direction, v, and a length, g.
#include <tenon/definitions.h>
#include <tenon/promotion.h>
#include <tenon/syntax.h>

#include "widened.h"

namespace tenon {
namespace {

// A dimension of -1 means that none is left out.
Tensor norms_of_slices(const Tensor& v, int64_t order, int64_t dim) {
  if (dim == -1) return linalg_vector_norm(v, order);
  const int64_t kept = wrap_dim(dim, v.dim());
  Shape others;
  for (int64_t axis = 0; axis < v.dim(); ++axis) {
    if (axis != kept) others.push_back(axis);
  }
  if (others.empty()) return linalg_vector_norm(unsqueeze(v, -1), order, Ints{-1});
  return linalg_vector_norm(v, order, Ints(others), true);
}

Tensor weight_of(const Tensor& v, const Tensor& g, int64_t dim) {
  const Tensor wide = contiguous(widened(v));
  return to(mul(wide, div(g, norms_of_slices(wide, 2, dim))), promote(v.dtype(), g.dtype()));
}

void require_outer_dim(const Tensor& v, int64_t dim) {
  require_dtype(v.dtype(), kFloats);
  require(v.dim() > 0 && (dim == 0 || dim == v.dim() - 1),
          "dim must be the first or last of {}, but is {}", v, dim);
}

// One value for each slice, as it broadcasts to v.
Tensor per_slice(const Tensor& values, const Tensor& v, int64_t dim) {
  Shape sizes;
  sizes.resize(v.dim(), 1);
  sizes[dim] = v.size(dim);
  return reshape(values, sizes);
}

std::tuple<Tensor, Tensor> weight_and_norms(const Tensor& v, const Tensor& g, int64_t dim) {
  require_outer_dim(v, dim);
  const Tensor wide = contiguous(widened(v));
  const Tensor norms = norms_of_slices(wide, 2, dim);
  return {to(wide * (per_slice(g, v, dim) / norms), v.dtype()), reshape(detach(norms), g.sizes())};
}

std::tuple<Tensor, Tensor> weight_gradients(const Tensor& grad, const Tensor& v, const Tensor& g,
                                            const Tensor& saved_norms, int64_t dim) {
  require_outer_dim(v, dim);
  require(grad.sizes() == v.sizes(), "grad_w is {}, but saved_v is {}", grad, v);
  const Tensor norms = per_slice(saved_norms, v, dim);
  const Tensor direction = widened(v) / norms;
  const Tensor along = sum_to_size(grad * direction, norms.sizes());
  return {contiguous(to((grad - direction * along) * (per_slice(g, v, dim) / norms), v.dtype())),
          to(reshape(along, g.sizes()), g.dtype())};
}

}  // namespace

void define_weight_norm(Definitions& d) {
  d.define("norm_except_dim", norms_of_slices).samples(R"(
    t[3,4,5]
    t[3,4,5], 1, 2
    t[3,4,5], 2, -1
    t[3])");
  d.define("_weight_norm", weight_of).samples(R"(
    float32[3,4,5], float32[3,1,1]
    t[3,4,5], t[1,4,1], 1
    bfloat16[3,4,5], bfloat16[1,1,5], 2
    t[3,4], t[], -1)");
  d.define("_weight_norm_interface", weight_and_norms).samples(R"(
    t[3,4,5], t[3,1,1]
    t[3,4,5], t[1,1,5], 2
    !t[3,4,5], t[1,4,1], 1)");
  for (const char* name :
       {"_weight_norm_interface_backward", "_weight_norm_differentiable_backward"}) {
    d.define(name, weight_gradients).samples(R"(
      float32[3,4,5], float32[3,4,5], float32[3,1,1], float32[3,1,1]:5..9, 0
      float64[3,5], float64[3,5], float64[1,5], float64[1,5]:5..9, 1
      !t[3,4,5], t[3,4,5], t[1,4,1], t[1,4,1], 1)");
  }
}

}  // namespace tenon
