// Products that rearrange their factors, or take several, and leave the work to simpler ones.
#include <tenon/definitions.h>

#include <algorithm>
#include <limits>

#include "product.h"

namespace tenon {
namespace {

// The sum over the batch is part of one longer inner sum.
Tensor add_batch(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                 const Scalar& alpha) {
  require(a.dim() == 3 && b.dim() == 3 && a.size(0) == b.size(0) && a.size(2) == b.size(1),
          "the factors must be [batch, m, k] and [batch, k, n], but are {} and {}", a, b);
  return addmm(self, flatten(transpose(a, 0, 1), 1), flatten(b, 0, 1), beta, alpha);
}

Tensor inner_product(const Tensor& a, const Tensor& b) {
  require<TypeError>(a.dtype() == b.dtype() || a.dim() == 0 || b.dim() == 0,
                     "the factors must have one dtype, but are {} and {}", a, b);
  if (a.dim() == 0 || b.dim() == 0) return mul(a, b);
  require(a.size(-1) == b.size(-1), "the last sizes differ: the factors are {} and {}", a, b);
  return tensordot(a, b, {-1}, {-1});
}

Tensor kronecker_product(const Tensor& a, const Tensor& b) {
  const auto size_at = [](const Tensor& x, int64_t axis) {
    return -axis <= x.dim() ? x.size(axis) : 1;
  };
  Shape outer, inner, sizes;
  for (int64_t axis = -std::max(a.dim(), b.dim()); axis < 0; ++axis) {
    outer.append({size_at(a, axis), 1});
    inner.append({1, size_at(b, axis)});
    sizes.push_back(checked_multiply(size_at(a, axis), size_at(b, axis)));
  }
  return reshape(mul(view(a, outer), view(b, inner)), sizes);
}

// Multiplies matrices in the order that takes the fewest operations.
class Chain {
 public:
  explicit Chain(Tensors matrices) : matrices_(matrices), best_(count() * count()) {
    for (const Tensor& matrix : matrices) require_rank(matrix, 2, "each factor");
    const auto size = [&](size_t i, int axis) {
      return static_cast<double>(matrices[i].size(axis));
    };
    for (size_t length = 2; length <= count(); ++length) {
      for (size_t first = 0, last = length - 1; last < count(); ++first, ++last) {
        best(first, last).cost = std::numeric_limits<double>::infinity();
        for (size_t cut = first; cut < last; ++cut) {
          const double cost = best(first, cut).cost + best(cut + 1, last).cost +
                              size(first, 0) * size(cut, 1) * size(last, 1);
          if (cost < best(first, last).cost) best(first, last) = {cost, cut};
        }
      }
    }
  }

  Tensor product() { return product(0, count() - 1); }

 private:
  struct Split {
    double cost = 0;
    size_t cut = 0;  // The last factor of the left part.
  };

  size_t count() const { return matrices_.size(); }
  Split& best(size_t first, size_t last) { return best_[first * count() + last]; }
  Tensor product(size_t first, size_t last) {
    if (first == last) return matrices_[first];
    const size_t cut = best(first, last).cut;
    return mm(product(first, cut), product(cut + 1, last));
  }

  Tensors matrices_;
  std::vector<Split> best_;
};

// The first may be a row, and the last a column, given as vectors.
Tensor multiply_all(Tensors factors) {
  require(factors.size() >= 2, "it takes two factors or more, but got {}", factors.size());
  std::vector<Tensor> matrices(factors.begin(), factors.end());
  const bool from_row = factors.front().dim() == 1;
  const bool to_column = factors.back().dim() == 1;
  if (from_row) matrices.front() = unsqueeze(factors.front(), 0);
  if (to_column) matrices.back() = unsqueeze(factors.back(), 1);
  Tensor product = Chain(matrices).product();
  if (to_column) product = squeeze(product, 1);
  return from_row ? squeeze(product, 0) : product;
}

Tensor multiply_matrices(Tensors matrices) {
  require(!matrices.empty(), "the list of matrices is empty");
  const Tensor product = Chain(matrices).product();
  return matrices.size() == 1 ? clone(product) : product;
}

// Each factor lacks the listed axes of one common space.
Tensor triple_product(const Tensor& a, const Tensor& b, const Tensor& c, Ints a_lacks, Ints b_lacks,
                      Ints c_lacks, Ints summed, int64_t unrolled) {
  const int64_t rank = a.dim() + a_lacks.ssize();
  require(rank <= 26, "the factors have {} axes in all, and the most is 26", rank);
  require(unrolled >= 0 && unrolled < rank, "unroll_dim is {}, but the rank is {}", unrolled, rank);
  const auto letters_but = [&](Ints axes) {
    std::string letters;
    for (int64_t axis = 0; axis < rank; ++axis) letters += static_cast<char>('a' + axis);
    for (const int64_t axis : axes) {
      require(std::erase(letters, static_cast<char>('a' + wrap_dim(axis, rank))) == 1,
              "{} has a dimension twice", axes);
    }
    return letters;
  };
  const auto whole = [&](const Tensor& x, Ints lacks) {
    const std::string own = letters_but(lacks);
    require(std::ssize(own) == x.dim(), "{} with the axes {} doesn't have rank {}", x, lacks, rank);
    Shape sizes(rank, 1);
    for (int64_t axis = 0; axis < x.dim(); ++axis) sizes[own[axis] - 'a'] = x.size(axis);
    return view(x, sizes);
  };
  const std::string all = letters_but({});
  return contiguous(einsum(all + "," + all + "," + all + "->" + letters_but(summed),
                           {whole(a, a_lacks), whole(b, b_lacks), whole(c, c_lacks)}));
}

Tensor bilinear_layer(const Tensor& x, const Tensor& y, const Tensor& weight, const Tensor& bias) {
  require_rank(weight, 3, "weight");
  require_factors(x, weight);
  require_factors(y, weight);
  require(x.dim() > 0 && x.dim() == y.dim() &&
              x.sizes().first(x.dim() - 1) == y.sizes().first(x.dim() - 1) &&
              x.size(-1) == weight.size(1) && y.size(-1) == weight.size(2),
          "the sizes don't fit: the inputs are {} and {}, weight is {}", x, y, weight);
  require(!bias.defined() || (bias.dim() > 0 && bias.size(0) == weight.size(0)),
          "bias must have a value for each output of {}", weight);
  const Tensor halfway = unflatten(linear(y, flatten(weight, 0, 1)), -1, weight.sizes().first(2));
  const Tensor result = squeeze(matmul(halfway, unsqueeze(x, -1)), -1);
  return bias.defined() ? add(result, bias) : result;
}

Tensor combine_linearly(const Tensor& input, const Tensor& coefficients) {
  require_rank(coefficients, 2, "coefficients");
  require(input.dim() > 0 && input.numel() > 0, "input must have elements along an axis, but is {}",
          input);
  const bool widens = coefficients.dtype() == real_dtype(input.dtype());
  return tensordot(widens ? to(coefficients, input.dtype()) : coefficients, input, {1}, {0});
}

}  // namespace

void define_compound_products(Definitions& d) {
  d.define("addbmm", add_batch).samples(R"(
    t[3,5], t[2,3,4], t[2,4,5]
    t[5], t[2,3,4], t[2,4,5], beta=2, alpha=3
    float32[3,5]:special, float32[0,3,4], float32[0,4,5], beta=0
    !t[3,5], t[2,3,4], t[4,2,5])");
  // Unlike other in-place operators, it grows a `self` that broadcasts, as PyTorch's does.
  d.define("addbmm_", [](const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& beta,
                         const Scalar& alpha) {
     const Tensor result = addbmm(self, a, b, beta, alpha);
     return copy_(self.sizes() == result.sizes() ? self : resize_(self, result.sizes()), result);
   }).samples("t[3,5], t[2,3,4], t[2,4,5], beta=2\n int32[5], int32[2,3,4], int32[2,4,5]");
  d.define("_addmm_activation", [](const Tensor& self, const Tensor& a, const Tensor& b,
                                   const Scalar& beta, const Scalar& alpha, bool use_gelu) {
     const Tensor product = addmm(self, a, b, beta, alpha);
     return use_gelu ? gelu(product) : relu(product);
   }).samples("t[5], t[3,4], t[4,5]\n t[3,5], t[3,4], t[4,5], alpha=2, use_gelu=True");
  d.define("inner", inner_product).samples("t[2,3], t[4,2,3]\n t[3], t[]\n !t[2,1], t[4,3]");
  d.define("kron", kronecker_product).samples("t[2,3], t[3,2]\n t[2], int16[2,1,3]\n t[], t[0]");
  d.define("linalg_multi_dot", multiply_all).samples(R"(
    [t[2,5], t[5,1], t[1,4], t[4,3]]
    [t[3], t[3,4], t[4]]
    ![t[3,3]]
    ![t[2,3], t[3], t[3,2]]
    ![t[2,3], t[4,2]])");
  d.define("chain_matmul", multiply_matrices)
      .samples("[t[2,3], t[3,4], t[4,2]]\n [t[2,3]]\n ![t[3], t[3,2]]");
  d.define("_trilinear", triple_product).samples(R"(
    t[5,3], t[2,3,4], t[5,4], [1,3], [0], [1,2], [2,3]
    !t[5,3], t[2,3,4], t[5,4], [1,3], [0], [1,2], [2,4])");
  d.define("bilinear", bilinear_layer).samples(R"(
    t[2,2,3], t[2,2,4], t[5,3,4], t[5]
    t[3], t[4], t[2,3,4]
    !t[2,3], t[1,4], t[5,3,4])");
  d.define("_compute_linear_combination", combine_linearly).samples(R"(
    float64[3,2,4], float64[2,3]
    complex64[3,4], float32[2,3]
    int32[3], int32[2,3]
    !float32[0,4], float32[2,0])");
}

}  // namespace tenon
