#include "panels/matmul.hpp"

#include <algorithm>

#include "thin_product.hpp"

namespace tenon::cpu::panels {
namespace {

constexpr int64_t kLeastWork = 1 << 12;  // Multiply-adds in one matrix.
constexpr int64_t kLeastColumns = 4;     // Fewer leave most lanes idle.

// Whether the transposed product has fewer elements to transpose. The right factor and the result
// are wanted row-major.
bool is_better_transposed(const plugin::MatmulShape& shape) {
  const auto& [batch, m, n, k] = shape;
  const auto cost = [&](const plugin::MatmulAxis& columns, size_t right) {
    return (columns.strides[right] != 1 ? k.size * columns.size : 0) +
           (columns.result() != 1 ? m.size * n.size : 0);
  };
  return m.size >= kLeastColumns && (n.size < kLeastColumns || 3 * cost(m, 0) < 2 * cost(n, 1));
}

// Its rows may lie anywhere, so batch axes become more rows wherever the other operands allow.
LeftFactor take_left_factor(plugin::MatmulShape& shape, size_t operand) {
  LeftFactor left{
      .segments = {0}, .segment_length = shape.k.size, .step = shape.k.strides[operand]};
  for (const plugin::MatmulAxis& axis : shape.batch) {
    left.rows.push_back({axis.size, axis.strides[operand]});
  }
  left.rows.push_back({shape.m.size, shape.m.strides[operand]});
  for (; !shape.batch.empty(); shape.batch.pop_back()) {
    plugin::MatmulAxis& axis = shape.batch.back();
    axis.strides[operand] = shape.m.strides[operand] * shape.m.size;
    if (axis.strides[1 - operand] != 0 || !shape.m.absorb(axis)) break;
  }
  return left;
}

}  // namespace

std::unique_ptr<Matmul> Matmul::prepare(const tenon_problem& problem, tenon_plan& plan) {
  plugin::MatmulShape shape(problem);
  const tenon_dtype dtype = problem.layouts[0].dtype;
  const bool shared = std::ranges::all_of(shape.batch, [](auto& axis) { return axis.b() == 0; });
  const bool packed = problem.b_is_constant != 0 && shared && shape.n.size >= kLeastColumns;
  if (!packed && dtype != TENON_FLOAT32) return nullptr;
  if (!packed &&
      is_thin(dtype, shape.m.size, shape.n.size, shape.k.size, shape.k.a(), shape.k.b())) {
    return nullptr;
  }
  const bool swapped = !packed && (shape.batch.empty() || !shared) && is_better_transposed(shape);
  if (swapped) std::swap(shape.m, shape.n);
  const size_t operand = swapped ? 1 : 0;
  LeftFactor left = take_left_factor(shape, operand);
  if (shape.n.size < kLeastColumns || shape.m.size * shape.n.size < kLeastWork / shape.k.size ||
      (!packed && shape.m.size == 1) || !Product::takes(dtype, left)) {
    return nullptr;
  }

  auto matmul = std::make_unique<Matmul>(problem, shape, std::move(left), 1 - operand, packed);
  plan.scratch_bytes = matmul->product_.scratch_bytes();
  if (packed) matmul->product_.ask_for_packing(plan, TENON_MATMUL);
  return matmul;
}

Matmul::Matmul(const tenon_problem& problem, const plugin::MatmulShape& shape, LeftFactor left,
               size_t right, bool packed)
    : product_(problem, shape, std::move(left), right, packed),
      left_(1 - right),
      dtype_(problem.layouts[0].dtype),
      weights_{nullptr, shape.k.size, shape.n.size, shape.k.b(), shape.n.b()} {}

void Matmul::run(const tenon_launch& launch) const {
  product_.run(launch, start_of(launch.operands[left_]), launch.scratch);
}

void Matmul::pack(const tenon_launch& launch) const {
  Block<const void> weights = weights_;
  weights.data = start_of(launch.operands[0]);
  pack_rows(product_.packing(), dtype_, weights, 0, static_cast<float*>(launch.operands[1].buffer),
            launch.threads);
}

}  // namespace tenon::cpu::panels
