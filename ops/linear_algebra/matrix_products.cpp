// Products with a matrix, or a batch of them. `product_derivatives.cpp` has their derivatives.
#include <tenon/pointwise.h>

#include "product.h"

namespace tenon {
namespace {

void require_inner_sizes(const Tensor& a, const Tensor& b) {
  require(a.sizes().back() == b.sizes()[b.dim() > 1 ? b.dim() - 2 : 0],
          "inner sizes differ: the first factor is {}, the second is {}", a, b);
}

// The dtype that was asked for the result, which may be wider than half-precision factors'.
using Widening = std::optional<DType>;

DType result_dtype(const Tensor& factor, Widening asked) {
  const DType own = factor.dtype();
  require<TypeError>(!asked || asked == own || (is_half(own) && asked == DType::Float32),
                     "a product of {} can't be {}", own, asked.value_or(own));
  return asked.value_or(own);
}

void require_terms(const ProductTerms& terms, Ints sizes, DType dtype, Widening asked) {
  const Tensor& addend = terms.addend;
  if (!addend.defined()) return;
  require<TypeError>(addend.dtype() == dtype || addend.dtype() == asked,
                     "{} can't be added to a product of {}", addend, dtype);
  require(broadcast_sizes(sizes, addend.sizes()) == sizes,
          "{} doesn't broadcast to the product's sizes, {}", addend, sizes);
  require<TypeError>(dtype != DType::Bool || sizes.size() < 2 || element_count(sizes) == 0,
                     "not defined for bool");
  require<TypeError>(is_complex(dtype) || (terms.alpha.imag() == 0 && terms.beta.imag() == 0),
                     "alpha and beta must be real for {}", dtype);
}

Tensor with_unit_axis(const Tensor& tensor, int64_t axis) {
  Shape sizes(tensor.sizes());
  Shape strides(tensor.strides());
  sizes.insert(axis, 1);
  strides.insert(axis, 1);
  return tensor.view_with(sizes, strides, tensor.storage_offset());
}

// A view with all axes but the last as its rows; undefined if the strides don't allow one.
Tensor as_matrix(const Tensor& tensor) {
  if (tensor.dim() == 2) return tensor;
  int64_t rows = 1;
  int64_t row_stride = tensor.sizes().back() * tensor.strides().back();
  for (int64_t axis = tensor.dim() - 2; axis >= 0; --axis) {
    if (tensor.sizes()[axis] == 1) continue;
    if (rows == 1) row_stride = tensor.strides()[axis];
    if (tensor.strides()[axis] != rows * row_stride) return {};
    rows *= tensor.sizes()[axis];
  }
  return tensor.view_with({rows, tensor.sizes().back()}, {row_stride, tensor.strides().back()},
                          tensor.storage_offset());
}

// Factors of any rank but 0, as in `matmul`. A vector's axis is left out of the result.
Tensor general_product(Results& results, const Tensor& a, const Tensor& b, ProductTerms terms,
                       Widening asked) {
  require(a.dim() > 0 && b.dim() > 0, "the factors need an axis each, but are {} and {}", a, b);
  require_factors(a, b);
  require_inner_sizes(a, b);
  const auto batch_of = [](const Tensor& factor) {
    return factor.sizes().first(std::max<int64_t>(factor.dim() - 2, 0));
  };
  Shape sizes = broadcast_sizes(batch_of(a), batch_of(b));
  const int64_t row_axis = sizes.ssize();
  if (a.dim() > 1) sizes.push_back(a.size(-2));
  if (b.dim() > 1) sizes.push_back(b.size(-1));
  require_terms(terms, sizes, a.dtype(), asked);
  Tensor result = results.make(0, sizes, result_dtype(a, asked), a.device());
  // Threads can share a reduction, but not the one element of a product.
  if (sizes.empty() && a.numel() > 0 && !terms.addend.defined() && !asked) {
    return dot_out(result, a, b);
  }

  Tensor target = result;
  Tensor left = a;
  Tensor right = b;
  if (a.dim() == 1) {
    left = with_unit_axis(a, 0);
    target = with_unit_axis(target, row_axis);
  }
  if (b.dim() == 1) {
    right = with_unit_axis(b, 1);
    target = with_unit_axis(target, target.dim());
    if (terms.addend.defined()) terms.addend = with_unit_axis(terms.addend, terms.addend.dim());
  }
  // As one product of two matrices, a weight is packed once for all shapes of the input.
  if (right.dim() == 2 && left.dim() > 2 && (!terms.addend.defined() || terms.addend.dim() <= 1)) {
    if (Tensor rows = as_matrix(left); rows.defined()) {
      target = target.view_contiguous({rows.size(0), right.size(1)});
      left = std::move(rows);
    }
  }
  write_product(target, left, right, terms);
  return result;
}

Tensor matrix_product(Results& results, const Tensor& a, const Tensor& b, const ProductTerms& terms,
                      Widening asked) {
  require_rank(a, 2, "the first factor");
  require_rank(b, 2, "the second factor");
  require_factors(a, b);
  require_inner_sizes(a, b);
  const std::array sizes{a.sizes()[0], b.sizes()[1]};
  require_terms(terms, sizes, a.dtype(), asked);
  Tensor result = results.make(0, sizes, result_dtype(a, asked), a.device());
  write_product(result, a, b, terms);
  return result;
}

Tensor batched_product(Results& results, const Tensor& a, const Tensor& b,
                       const ProductTerms& terms, Widening asked) {
  require_rank(a, 3, "the first factor");
  require_rank(b, 3, "the second factor");
  require(a.size(0) == b.size(0), "batch sizes differ: the factors are {} and {}", a, b);
  return general_product(results, a, b, terms, asked);
}

Tensor vector_product(Results& results, const Tensor& a, const Tensor& b, const ProductTerms& terms,
                      Widening asked) {
  require_rank(a, 2, "the matrix");
  require_rank(b, 1, "the vector");
  return general_product(results, a, b, terms, asked);
}

Tensor linear_layer(Results& results, const Tensor& input, const Tensor& weight,
                    const Tensor& bias) {
  require(weight.dim() == 1 || weight.dim() == 2, "weight must have rank 1 or 2, but is {}",
          weight);
  require(input.dim() > 0 && input.sizes().back() == weight.sizes().back(),
          "the last sizes differ: input is {}, weight is {}", input, weight);
  return general_product(results, input, weight.dim() == 2 ? transposed_matrices(weight) : weight,
                         {bias}, {});
}

template <auto Product>
Tensor plain(Results& results, const Tensor& a, const Tensor& b) {
  return Product(results, a, b, {}, {});
}

template <auto Product>
Tensor added_to(Results& results, const Tensor& self, const Tensor& a, const Tensor& b,
                const Scalar& beta, const Scalar& alpha) {
  return Product(results, a, b, {self, beta, alpha}, {});
}

template <auto Product>
Tensor plain_as(Results& results, const Tensor& a, const Tensor& b, DType dtype) {
  return Product(results, a, b, {}, dtype);
}

template <auto Product>
Tensor added_as(Results& results, const Tensor& self, const Tensor& a, const Tensor& b, DType dtype,
                const Scalar& beta, const Scalar& alpha) {
  return Product(results, a, b, {self, beta, alpha}, dtype);
}

}  // namespace

void define_matrix_products(Definitions& d) {
  d.define("mm", plain<matrix_product>).samples(R"(
    t[4,4], t[4,4]
    t[5,37], t[37,19]:transposed
    t[0,3], t[3,2]
    t[3,0], t[0,2]
    !t[3,4], t[5,6]
    !t[2,3,4], t[4,2]
    !float32[3,4], float64[4,2])");
  d.define("addmm", added_to<matrix_product>).samples(R"(
    t[19], t[5,7], t[7,19]
    t[3,2], t[3,4], t[4,2], beta=2, alpha=3
    t[3,1], t[3,4], t[4,2], alpha=2
    t[3,2]:special, t[3,4], t[4,2], beta=0
    t[3,2], t[3,0], t[0,2], beta=2
    float32[3,2], float32[3,4]:special, float32[4,2], beta=0.5, alpha=0
    !t[3], t[3,4], t[4,2]
    !t[2,3,2], t[3,4], t[4,2])");
  d.define("bmm", plain<batched_product>).samples(R"(
    t[2,3,4], t[2,4,5]
    t[3,17,9]:transposed, t[3,9,18]:transposed
    float32[0,3,4], float32[0,4,5]
    t[2,3,0], t[2,0,5]
    !t[1,3,4], t[2,4,5])");
  d.define("baddbmm", added_to<batched_product>).samples(R"(
    t[2,3,5], t[2,3,4], t[2,4,5]
    t[3,1], t[2,3,4], t[2,4,5], beta=2, alpha=3
    t[2,3,5]:special, t[2,3,4], t[2,4,5], beta=0, alpha=2
    !t[4], t[2,3,4], t[2,4,5])");
  d.define("mv", plain<vector_product>).samples(R"(
    t[5,19], t[19]
    t[3,0], t[0]
    !t[3,4], t[3])");
  d.define("addmv", added_to<vector_product>).samples(R"(
    t[5], t[5,7], t[7]
    t[], t[5,7], t[7], beta=2, alpha=3
    !t[7], t[5,7], t[7])");
  d.define("matmul", plain<general_product>).samples(R"(
    t[5], t[5]
    t[5], t[5,3]
    t[3,5], t[5]
    t[3,5], t[5,4]
    t[2,3,5], t[5]
    t[5], t[2,5,3]
    t[2,3,5], t[5,4]
    t[2,3,5]:transposed, t[5,4]
    t[2,1,3,5], t[4,5,2]
    float32[2,0,5], float32[5,4]
    float32[2,3,0], float32[0,4]
    !t[], t[3]
    !t[2,3,5], t[3,5,4])");
  d.alias("linalg_matmul", "matmul");
  d.define("linear", linear_layer).samples(R"(
    t[3,7], t[19,7], t[19]
    t[2,3,7], t[5,7], t[5]
    t[2,3,7]:transposed, t[5,7]
    t[7], t[5,7], t[5]
    t[3,7], t[7]
    !t[3,7], t[7,5])");
  d.define("mm.dtype", plain_as<matrix_product>).samples(R"(
    t[3,4], t[4,2], t
    bfloat16[3,37], bfloat16[37,2], 'float32'
    !float32[3,4], float32[4,2], 'float16')");
  d.define("bmm.dtype", plain_as<batched_product>)
      .samples("float16[2,3,4], float16[2,4,5], 'float32'\n t[2,3,4], t[2,4,2], t");
  d.define("addmm.dtype", added_as<matrix_product>).samples(R"(
    float32[2], float16[3,4], float16[4,2], 'float32', alpha=2
    t[3,2], t[3,4], t[4,2], t)");
  d.define("baddbmm.dtype", added_as<batched_product>).samples(R"(
    bfloat16[2], bfloat16[2,3,4], bfloat16[2,4,2], 'float32', beta=2
    t[3,2], t[2,3,4], t[2,4,2], t)");
}

}  // namespace tenon
