// Grids of places to sample, each of which is theta times (x, y, 1), or times (x, y, z, 1).
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "views/axes.h"

namespace tenon {
namespace {

int64_t spatial_rank(Ints size) {
  require(size.size() == 4 || size.size() == 5, "size must have 4 or 5 values, but is {}", size);
  return size.ssize() - 2;
}

// The nth coordinate, where x is the first, laid along its axis of a grid.
Tensor coordinates(const Tensor& like, Ints size, int64_t n, bool align_corners) {
  const int64_t count = size[size.size() - 1 - n];
  const double edge = count <= 1 ? 0 : 1 - (align_corners ? 0 : 1 / static_cast<double>(count));
  return with_trailing_axes(linspace(-edge, edge, count, like.options()), n + 1);
}

Tensor transformed_grid(const Tensor& theta, Ints size, bool align_corners) {
  require_dtype(theta.dtype(), kFloats);
  const int64_t rank = spatial_rank(size);
  require(theta.sizes() == Ints{size[0], rank, rank + 1},
          "theta must be [batch, 2, 3] for 4 sizes or [batch, 3, 4] for 5, but is {} for {}", theta,
          size);
  Shape matrices(size.size(), 1);
  matrices[0] = size[0];
  matrices.back() = rank;
  matrices.push_back(rank + 1);
  const Tensor columns = reshape(to(theta, compute_dtype(theta.dtype())), matrices);
  Tensor grid = select(columns, -1, rank);
  for (int64_t n = 0; n < rank; ++n) {
    grid = addcmul(grid, coordinates(columns, size, n, align_corners), select(columns, -1, n));
  }
  return contiguous(to(grid, theta.dtype()));
}

Tensor gradient_of_theta(const Tensor& grad, Ints size, bool align_corners) {
  require_dtype(grad.dtype(), kFloats);
  const int64_t rank = spatial_rank(size);
  Shape sizes(size);
  sizes.erase(1);
  sizes.push_back(rank);
  require(grad.sizes() == sizes, "grad must have sizes {}, but is {}", sizes, grad);
  const Tensor wide = to(grad, compute_dtype(grad.dtype()));
  const Shape places = rank == 2 ? Shape{1, 2} : Shape{1, 2, 3};
  std::vector<Tensor> columns;
  for (int64_t n = 0; n <= rank; ++n) {
    columns.push_back(
        sum(n < rank ? mul(wide, coordinates(wide, size, n, align_corners)) : wide, places));
  }
  return transpose(to(stack(columns, 1), grad.dtype()), 1, 2);
}

}  // namespace

void define_affine_grid(Definitions& d) {
  d.define("affine_grid_generator", transformed_grid).samples(R"(
    float32[2,2,3], [2,3,4,5], False
    float64[2,2,3], [2,3,1,5], True
    float32[1,3,4], [1,2,3,4,5], True
    !t[2,2,3], [2,3,4], False)");
  d.define("affine_grid_generator_backward", gradient_of_theta).samples(R"(
    float32[2,4,5,2], [2,3,4,5], False
    float64[1,3,1,2,3], [1,2,3,1,2], True
    !t[2,4,5,3], [2,3,4,5], False)");
}

}  // namespace tenon
