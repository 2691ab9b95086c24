#include "gemm_shape.hpp"

namespace tenon::cuda {
namespace {

using plugin::MatmulAxis;

constexpr int64_t kMostCalls = 256;
constexpr int64_t kLargestBatch = UINT16_MAX;

std::optional<GemmMatrix> column_major(size_t operand, const MatmulAxis& down,
                                       const MatmulAxis& across, const MatmulAxis& batch) {
  const int64_t column_stride = across.size == 1 ? down.size : across.strides[operand];
  if (down.size != 1 && down.strides[operand] != 1) return std::nullopt;
  if (column_stride < down.size || std::max(column_stride, across.size) > INT32_MAX) {
    return std::nullopt;
  }
  return GemmMatrix{operand, false, down.size, across.size, column_stride, batch.strides[operand]};
}

std::optional<GemmMatrix> either_way(size_t operand, const MatmulAxis& first,
                                     const MatmulAxis& second, const MatmulAxis& batch) {
  if (const auto plain = column_major(operand, first, second, batch)) return plain;
  std::optional<GemmMatrix> transposed = column_major(operand, second, first, batch);
  if (transposed) transposed->is_transposed = true;
  return transposed;
}

// Removes the longest batch axis, and returns it.
MatmulAxis take_batch(plugin::MatmulShape& shape) {
  if (shape.batch.empty()) return {1, std::vector<int64_t>(shape.k.strides.size())};
  const auto longest = std::ranges::max_element(shape.batch, {}, &MatmulAxis::size);
  MatmulAxis axis = *longest;
  shape.batch.erase(longest);
  return axis;
}

}  // namespace

bool GemmShape::is_bias(size_t operand) const {
  const MatmulAxis& down = left.operand == 0 ? calls.m : calls.n;
  const MatmulAxis& across = left.operand == 0 ? calls.n : calls.m;
  return batch.size == 1 && (down.size == 1 || down.strides[operand] == 1) &&
         across.strides[operand] == 0;
}

bool GemmShape::is_like_result(size_t operand) const {
  const auto agrees = [&](const MatmulAxis& axis) {
    return axis.strides[operand] == axis.result();
  };
  return agrees(calls.m) && agrees(calls.n) && agrees(batch);
}

std::optional<GemmShape> as_gemm(const tenon_problem& problem) {
  plugin::MatmulShape shape(problem);
  const MatmulAxis batch = take_batch(shape);
  if (batch.size > kLargestBatch || shape.batch_count() > kMostCalls) return std::nullopt;
  // A row-major result is the column-major product of b and a, each transposed.
  for (const size_t first : {1, 0}) {
    const MatmulAxis& down = first == 0 ? shape.m : shape.n;
    const MatmulAxis& across = first == 0 ? shape.n : shape.m;
    const auto left = either_way(first, down, shape.k, batch);
    const auto right = either_way(1 - first, shape.k, across, batch);
    const auto result = column_major(problem.layout_count - 1, down, across, batch);
    if (left && right && result) return GemmShape{*left, *right, *result, batch, shape};
  }
  return std::nullopt;
}

std::optional<Addends> as_addends(const tenon_formula& epilogue, const GemmShape& shape) {
  constexpr size_t kFirstInput = 2;
  Addends addends;
  int products = 0;
  std::vector<int32_t> terms{epilogue.stores[0].value};
  while (!terms.empty()) {
    const tenon_instruction& term = epilogue.instructions[terms.back()];
    terms.pop_back();
    if (term.op == TENON_OP_ADD) {
      terms.insert(terms.end(), {term.a, term.b});
    } else if (term.op == TENON_OP_LOAD &&
               epilogue.operand_dtypes[term.imm] == epilogue.operand_dtypes[epilogue.input_count]) {
      const size_t operand = kFirstInput + term.imm;
      if (!addends.bias && shape.is_bias(operand)) {
        addends.bias = operand;
      } else if (!addends.matrix && shape.is_like_result(operand)) {
        addends.matrix = operand;
      } else {
        return std::nullopt;
      }
    } else if (term.op != TENON_OP_ARGUMENT || ++products > 1) {
      return std::nullopt;
    }
  }
  return products == 1 ? std::optional(addends) : std::nullopt;
}

}  // namespace tenon::cuda
