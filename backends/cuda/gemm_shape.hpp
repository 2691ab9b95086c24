// A matmul as BLAS sees it: batches of column-major matrices. Nothing here calls a library.
#pragma once

#include <optional>
#include <tenon/plugin/matmul_shape.hpp>

namespace tenon::cuda {

// As it lies in memory. Strides count elements.
struct GemmMatrix {
  size_t operand;
  bool is_transposed;  // The product uses its transpose.
  int64_t rows;
  int64_t columns;
  int64_t column_stride;
  int64_t batch_stride;
};

// result = left times right, `batch` times in each call.
struct GemmShape {
  GemmMatrix left, right, result;
  plugin::MatmulAxis batch;
  // Its batch axes are the ones that remain, and each of their elements takes a call.
  plugin::MatmulShape calls;

  // Whether this operand is a dense vector that has an element for each row of the result.
  bool is_bias(size_t operand) const;
  // Whether it has the result's strides.
  bool is_like_result(size_t operand) const;
};

// Empty if BLAS can't express the strides or sizes, or would take many calls.
std::optional<GemmShape> as_gemm(const tenon_problem& problem);

// An epilogue that BLAS computes exactly: the sum of the product, a bias and a matrix, by their
// operands' numbers. It isn't documented to keep NaN under relu, and its GELU is approximate.
struct Addends {
  std::optional<size_t> bias;
  std::optional<size_t> matrix;
};

// Empty for any other epilogue.
std::optional<Addends> as_addends(const tenon_formula& epilogue, const GemmShape& shape);

}  // namespace tenon::cuda
