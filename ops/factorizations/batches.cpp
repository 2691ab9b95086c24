#include "batches.h"

#include <tenon/lazy_signs.h>
#include <tenon/thread_state.h>

#include <algorithm>
#include <limits>

namespace tenon {
namespace {

Shape column_major_strides(Ints sizes) {
  Shape turned(sizes);
  std::swap(turned.back(), turned[turned.size() - 2]);
  Shape strides = contiguous_strides(turned);
  std::swap(strides.back(), strides[strides.size() - 2]);
  return strides;
}

Tensor allocate_matrices(Ints sizes, DType dtype, Device device) {
  return Tensor::allocate(sizes, column_major_strides(sizes), dtype, device);
}

// With one batch axis.
Tensor flattened(const Tensor& operand, Ints batch) {
  Shape sizes{element_count(batch)};
  sizes.append(operand.sizes().from(batch.size()));
  const Shape strides = sizes.size() == 3 ? column_major_strides(sizes) : contiguous_strides(sizes);
  return operand.view_with(sizes, strides, operand.storage_offset());
}

// In Fault's order.
constexpr std::array kFaults{
    "the matrix is singular", "the matrix is not positive-definite",
    "the algorithm failed to converge: the matrix is ill-conditioned, or isn't finite"};

}  // namespace

void require_matrices(const Tensor& a) {
  require(a.dim() >= 2, "expected a matrix or a batch of them, but got {}", a);
  const DType part = real_dtype(a.dtype());
  require<TypeError>(part == DType::Float32 || part == DType::Float64,
                     "the dtype must be float32, float64, complex64 or complex128, but got {}", a);
}

void require_square(const Tensor& a) {
  require_matrices(a);
  require(a.size(-2) == a.size(-1), "expected square matrices, but got {}", a);
}

Shape system_batch(const Tensor& a, const Tensor& b, bool left) {
  require_square(a);
  require_matrices(b);
  require<TypeError>(a.dtype() == b.dtype(), "A and B must have one dtype, but are {} and {}", a,
                     b);
  require(b.size(left ? -2 : -1) == a.size(-1), "the sizes don't fit {}: A is {}, B is {}",
          left ? "AX = B" : "XA = B", a, b);
  return broadcast_sizes(batch_of(a), batch_of(b));
}

bool is_vectors(const Tensor& a, const Tensor& b) {
  return b.dim() == 1 || (a.dim() > 0 && b.sizes() == a.sizes().first(a.dim() - 1));
}

Shape in_batch(Ints batch, Ints item) {
  Shape sizes(batch);
  sizes.append(item);
  return sizes;
}

Tensor new_matrices(const Tensor& a, int64_t rows, int64_t columns, std::optional<DType> dtype) {
  return allocate_matrices(in_batch(batch_of(a), {rows, columns}), dtype.value_or(a.dtype()),
                           a.device());
}

Tensor new_vectors(const Tensor& a, int64_t count, DType dtype) {
  return Tensor::allocate(in_batch(batch_of(a), {count}), dtype, a.device());
}

Tensor new_info(const Tensor& a) { return Tensor::allocate(batch_of(a), DType::Int32, a.device()); }

Tensor left_out(const Tensor& a, std::optional<DType> dtype) {
  return Tensor::allocate({0}, dtype.value_or(a.dtype()), a.device());
}

Tensor column_major(const Tensor& a, Ints batch) {
  const Shape sizes = in_batch(batch, a.sizes().last(2));
  if (a.sizes() == sizes && signs_of(a) == 0 &&
      same_strides(sizes, a.strides(), column_major_strides(sizes))) {
    return a;
  }
  Tensor copy = allocate_matrices(sizes, a.dtype(), a.device());
  launch_copy(copy, a);
  return copy;
}

Tensor triangle_of(const Tensor& a, bool upper) {
  Tensor result = new_matrices(a, a.size(-2), a.size(-1));
  Launch(a.sizes())
      .input(a)
      .coordinate(upper ? -2 : -1)
      .coordinate(upper ? -1 : -2)
      .output(result)
      .map("triangle",
           [](Trace& t) { t.output(0, where(t.position(0) <= t.position(1), t.input(0), 0)); });
  return result;
}

void factorize(int32_t variant, Tensors inputs, Tensors outputs) {
  const auto is_empty = [](const Tensor& operand) { return operand.numel() == 0; };
  if (std::ranges::any_of(inputs, is_empty) || std::ranges::any_of(outputs, is_empty)) {
    for (const Tensor& output : outputs) zero_(output);
    return;
  }
  const Ints batch = batch_of(inputs[0]);
  SmallVector<Tensor, 5> flat;
  for (const Tensor& input : inputs) {
    const bool is_matrices = input.dim() == batch.ssize() + 2;
    flat.push_back(flattened(is_matrices ? column_major(input) : contiguous(input), batch));
  }
  for (const Tensor& output : outputs) flat.push_back(flattened(output, batch));
  launch_routine({TENON_FACTORIZATION, variant}, Tensors(flat).first(inputs.size()),
                 Tensors(flat).last(outputs.size()));
}

void require_success(const Tensor& info, Fault fault) {
  if (!has_values(info)) {
    const Tensor passed = Tensor::allocate(info.sizes(), DType::Bool, info.device());
    Launch(info.sizes())
        .input(info)
        .option(static_cast<int64_t>(fault))
        .output(passed)
        .map("assert", [](Trace& t) {
          check(t.input(0) == 0, TENON_ERROR_VALUE, kFaults.at(t.option(0)));
          t.output(0, true);
        });
    return;
  }
  const std::vector<int32_t> codes = info.to_vector<int32_t>();
  for (size_t i = 0; i < codes.size(); ++i) {
    require(codes[i] == 0, "{} (info is {} for matrix {} of {})",
            kFaults.at(static_cast<size_t>(fault)), codes[i], i, codes.size());
  }
}

bool has_values(const Tensor& tensor) {
  return !tensor.device().is_meta() && this_thread.recorder == nullptr;
}

double epsilon_of(DType dtype) {
  return real_dtype(dtype) == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                             : std::numeric_limits<float>::epsilon();
}

Tensor identity_like(const Tensor& a) {
  return expand(eye(a.size(-2), a.size(-1), a.options()), a.sizes());
}

Tensor coefficient_gradient(const Tensor& b_gradient, const Tensor& x, bool left) {
  return left ? matmul(-b_gradient, adjoint_of(x)) : matmul(adjoint_of(x), -b_gradient);
}

void require_phase_free(const Tensor& overlaps) {
  if (!is_complex(overlaps.dtype()) || !has_values(overlaps)) return;
  // Rounding alone leaves a small imaginary part.
  constexpr double kNoise = 1e-2;
  const Tensor values = detach(overlaps);
  require(!any(abs(imag(values)) > kNoise * (abs(real(values)) + 1)).item<bool>(),
          "the loss depends on the phase of a complex vector, which is arbitrary");
}

}  // namespace tenon
