#include <algorithm>
#include <tenon/plugin/matmul_shape.hpp>

#include "epilogue.hpp"
#include "plan.hpp"

namespace tenon::onednn {
namespace {

using plugin::MatmulAxis;
using plugin::MatmulShape;

// In multiply-adds. Below this, the cpu plugin is faster.
constexpr int64_t kLeastWorkPerMatrix = 1 << 14;

// oneDNN picks the weights' format by the number of rows. Asking always about the same number lets
// one packed copy serve every call.
constexpr int64_t kTypicalRows = 256;

// The cpu plugin takes float32, and has bfloat16 kernels for a linear layer, but none for AMX.
bool is_worthwhile(const tenon_problem& problem, const MatmulShape& shape) {
  if (problem.layouts[0].dtype != TENON_BFLOAT16 ||
      shape.m.size * shape.n.size < kLeastWorkPerMatrix / shape.k.size) {
    return false;
  }
  const bool is_linear_layer = problem.b_is_constant != 0 && shape.batch.empty() &&
                               shape.k.a() == 1 && shape.k.size % 2 == 0;
  const auto amx = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_amx);
  return !is_linear_layer || (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & amx) == amx;
}

// Batch axes along which a or b repeats get size 1, which is how oneDNN broadcasts.
View operand_view(const tenon_problem& problem, const MatmulShape& shape, size_t operand) {
  View view{problem.layouts[operand].dtype, {}, {}};
  for (const MatmulAxis& axis : shape.batch) {
    view.sizes.push_back(operand < 2 && axis.strides[operand] == 0 ? 1 : axis.size);
    view.strides.push_back(axis.strides[operand]);
  }
  for (const MatmulAxis* axis :
       {operand == 1 ? &shape.k : &shape.m, operand == 0 ? &shape.k : &shape.n}) {
    view.sizes.push_back(axis->size);
    view.strides.push_back(axis->strides[operand]);
  }
  return view;
}

bool has_unit_stride(const View& view, size_t axis_from_end) {
  const size_t axis = view.sizes.size() - 1 - axis_from_end;
  return view.sizes[axis] == 1 || view.strides[axis] == 1;
}

bool is_plain_matrix(const View& view) {
  return !view.may_overlap() && (has_unit_stride(view, 0) || has_unit_stride(view, 1));
}

Descriptor packed_format(const View& b) {
  const auto typical = [&](int64_t columns) {
    Sizes sizes = b.sizes;
    sizes.rbegin()[1] = kTypicalRows;
    sizes.back() = columns;
    return dense_view(b.dtype, sizes, sizes.size() - 1).descriptor();
  };
  return dnnl::matmul::primitive_desc(engine(), typical(b.sizes.rbegin()[1]), b.any_format(),
                                      typical(b.sizes.back()), step_attributes())
      .weights_desc();
}

}  // namespace

bool plan_matmul(const tenon_problem& problem, Plan& plan) {
  const MatmulShape shape(problem);
  if (!is_worthwhile(problem, shape) || shape.batch.size() + 2 > DNNL_MAX_NDIMS) return false;
  const auto repeats_both = [](const MatmulAxis& axis) { return axis.a() == 0 && axis.b() == 0; };
  if (std::ranges::any_of(shape.batch, repeats_both)) return false;

  std::vector<View> views;
  views.reserve(problem.layout_count);
  for (size_t operand = 0; operand < problem.layout_count; ++operand) {
    views.push_back(operand_view(problem, shape, operand));
  }
  const View& a = views[0];
  const View& b = views[1];
  const View& result = views.back();
  if (!is_plain_matrix(a) || !is_plain_matrix(b) || result.may_overlap() ||
      !has_unit_stride(result, 0)) {
    return false;
  }
  std::optional<Epilogue> epilogue =
      translate_epilogue(problem.formula, std::span(views).subspan(2, views.size() - 3), result,
                         result.sizes.size() - 1);
  if (!epilogue) return false;

  const Descriptor weights = problem.b_is_constant != 0 ? packed_format(b) : b.descriptor();
  const dnnl::matmul::primitive_desc step(
      engine(), a.descriptor(), weights, epilogue->bias ? epilogue->bias->descriptor : Descriptor(),
      result.descriptor(), epilogue->attributes);
  if (!is_fused_kernel(step)) return false;

  std::vector<Argument> arguments = std::move(epilogue->arguments);
  if (epilogue->bias) arguments.push_back({DNNL_ARG_BIAS, *epilogue->bias});
  arguments.push_back({DNNL_ARG_SRC, {Place::kOperand, 0, a.descriptor()}});
  arguments.push_back({DNNL_ARG_WEIGHTS, plan.weights(problem, b.descriptor(), weights)});
  arguments.push_back(
      {DNNL_ARG_DST, {Place::kOperand, problem.layout_count - 1, result.descriptor()}});
  plan.steps.add(step, std::move(arguments));
  return true;
}

}  // namespace tenon::onednn
