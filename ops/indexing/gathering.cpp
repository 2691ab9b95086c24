// Reading the elements that one index tensor chooses.
#include "selection.h"

namespace tenon {
namespace {

Tensor look_up_rows(Results& results, const Tensor& weight, const Tensor& indices,
                    int64_t /*padding_idx*/, bool /*scale_grad_by_freq*/, bool /*sparse*/) {
  require(weight.dim() == 2, "the weight must be a matrix, not {}", weight);
  require_index(indices);
  Shape sizes(indices.sizes());
  sizes.push_back(weight.size(1));
  Tensor result = results.make(0, sizes, weight.dtype(), weight.device());
  Selection{sizes, weight, axis_bit(0), {with_trailing_axes(indices, 1)}}.read("embedding", result);
  return result;
}

Tensor gather_slices(Results& results, const Tensor& self, int64_t dim, const Tensor& index) {
  const Selection selection = select_slices(self, dim, index);
  require(self.dim() > 0 || index.numel() == 1, "{} takes one index, not {}", self, index);
  Tensor result =
      results.make(0, self.dim() > 0 ? Ints(selection.sizes) : Ints(), self.dtype(), self.device());
  selection.read("index_select", result);
  return result;
}

Tensor gather_elements(Results& results, const Tensor& self, int64_t dim, const Tensor& index,
                       bool /*sparse_grad*/) {
  wrap_dim(dim, self.dim());
  if (index.numel() == 0) return results.make(0, index.sizes(), self.dtype(), self.device());
  const Selection selection = select_elements(self, dim, index);
  Tensor result = results.make(0, index.sizes(), self.dtype(), self.device());
  selection.read("gather", result);
  return result;
}

Tensor take_along(Results& results, const Tensor& self, const Tensor& indices,
                  std::optional<int64_t> dim) {
  require_int64_index(indices);
  if (!dim) return gather(reshape(self, {-1}), 0, reshape(indices, {-1}));
  require(self.dim() == indices.dim(), "ranks differ: self is {}, the indices are {}", self,
          indices);
  const int64_t axis = axis_of(self, *dim);
  Shape others(self.sizes());
  others[axis] = 1;
  const Shape sizes = broadcast_sizes(others, indices.sizes());
  Tensor result = results.make(0, sizes, self.dtype(), self.device());
  Selection{sizes, self, axis_bit(axis), {indices}, Negatives::FromTheEnd}.read("take_along_dim",
                                                                                result);
  return result;
}

Tensor add_slices_to_zeros(const Tensor& grad, Ints sizes, int64_t dim, const Tensor& index) {
  return index_add_(new_zeros(grad, sizes), dim, index, grad);
}

Tensor add_elements_to_zeros(const Tensor& grad, Ints sizes, int64_t dim, const Tensor& index) {
  return scatter_add_(new_zeros(grad, sizes), dim, index, grad);
}

Tensor take_along_gradient(const Tensor& grad, Ints sizes, const Tensor& indices,
                           std::optional<int64_t> dim) {
  if (!dim) return put_(new_zeros(grad, sizes), indices, grad, true);
  const int64_t axis = wrap_dim(*dim, grad.dim());
  Shape broadcast(grad.sizes());
  broadcast[axis] = sizes[axis];
  return add_elements_to_zeros(grad, broadcast, axis,
                               expand(remainder(indices, sizes[axis]), grad.sizes()));
}

}  // namespace

void define_gathering(Definitions& d) {
  d.define("embedding", look_up_rows).samples(R"(
    t[10,37], int64[2,3]:0..10
    t[10,4], int32[5]:0..10, 2
    t[10,4], int64[]:0..10
    t[10,4], int64[0]
    !t[10,4], int64[2]:{0,10}
    !t[10,4], int64[2]:{0,-1}
    !t[10,4], int16[2]:0..10
    !t[10], int64[2]:0..10)");
  d.define("index_select", gather_slices)
      .samples(R"(
    t[5,37], 0, int64[7]:0..5
    t[2,5,3], -2, int32[4]:0..5
    t[3,5], 1, int64[]:0..5
    t[3,5], 1, int64[0]
    t[], 0, int64[1]:{0}
    !t[5], 0, int64[1]:{5}
    !t[5], 0, int64[1]:{-1}
    !t[0,3], 0, int64[1]:{0}
    !t[5], 0, int64[2,2]:0..5)")
      .derivative("self <- grad, self.sizes, dim, index", add_slices_to_zeros);
  d.define("gather", gather_elements)
      .samples(R"(
    t[4,5], 1, int64[4,37]:0..5
    t[4,5,3], 0, int64[6,2,1]:0..4
    t[5], -1, int32[]:0..5
    t[], 0, int64[3]:{0,0,0}
    t[4,5], 0, int64[0]
    !t[4,5], 1, int64[5,2]:0..5
    !t[4,5], 1, int64[2]:0..5
    !t[5], 0, int64[1]:{-1}
    !t[5], 0, int64[1]:{4611686018427387904})")
      .derivative("self <- grad, self.sizes, dim, index", add_elements_to_zeros);
  d.define("take_along_dim", take_along)
      .samples(R"(
    t[4,5], int64[4,2]:0..5, 1
    t[4,5], int64[4,2]:-5..5, 1
    t[1,5,3], int64[2,6,1]:0..5, -2
    t[4,5], int64[2,3]:0..20
    !t[4,5], int64[3,2]:0..5, 1
    !t[4,5], int64[2]:0..5, 1)")
      .derivative("self <- grad, self.sizes, indices, dim", take_along_gradient);
  d.define("index_select_backward", add_slices_to_zeros)
      .samples(
          "t[2,5], [2,3], 1, int64[5]:0..3\n t[], [], 0, int64[1]:{0}\n !t[1], [2], 0, "
          "int64[1]:{2}");
  d.define("gather_backward", [](const Tensor& grad, const Tensor& self, int64_t dim,
                                 const Tensor& index, bool sparse) {
     if (sparse) return _gather_sparse_backward(self, dim, index, grad);
     return add_elements_to_zeros(grad, self.sizes(), dim, index);
   }).samples("t[2,5], t[3,3], 1, int64[2,5]:0..3, False\n !t[1], t[2], 0, int64[1]:{2}, False");
}

}  // namespace tenon
