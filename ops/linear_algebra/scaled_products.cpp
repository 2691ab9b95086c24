// Products of float8 matrices, with a scale for each factor, or for each row and each column.
#include <tenon/definitions.h>
#include <tenon/syntax.h>

#include <algorithm>

#include "product.h"

namespace tenon {
namespace {

void require_operands(const Tensor& a, const Tensor& b, const Tensor& a_scale,
                      const Tensor& b_scale) {
  require<TypeError>(is_float8(a.dtype()) && is_float8(b.dtype()),
                     "the factors must be float8, but are {} and {}", a, b);
  require<TypeError>(a_scale.dtype() == DType::Float32 && b_scale.dtype() == DType::Float32,
                     "the scales must be float32, but are {} and {}", a_scale, b_scale);
}

// As in PyTorch, `scale_result` has no effect.
Tensor multiply_scaled(const Tensor& a, const Tensor& b, const Tensor& a_scale,
                       const Tensor& b_scale, const Tensor& bias, const Tensor& /*scale_result*/,
                       std::optional<DType> out_dtype, bool /*use_fast_accum*/) {
  require_operands(a, b, a_scale, b_scale);
  // Every float8 value is a bfloat16 one.
  const Tensor product = mm(to(a, DType::BFloat16), to(b, DType::BFloat16), DType::Float32);
  const bool is_single = a_scale.numel() == 1 && b_scale.numel() == 1;
  require(
      is_single || (a_scale.sizes() == Ints{a.size(0), 1} && b_scale.sizes() == Ints{1, b.size(1)}),
      "the scales must be single, or [{}, 1] and [1, {}], but are {} and {}", a.size(0), b.size(1),
      a_scale, b_scale);
  require(!bias.defined() || bias.numel() == b.size(1), "bias must have {} elements", b.size(1));
  const Tensor scaled = product * reshape(a_scale, {a_scale.numel(), 1}) * flatten(b_scale);
  return to(bias.defined() ? scaled + flatten(bias) : scaled, out_dtype.value_or(a.dtype()));
}

// A scale for each row and column of each group. A factor of rank 2 has its scales in one list.
Tensor multiply_scaled_groups(const Tensor& a, const Tensor& b, const Tensor& a_scale,
                              const Tensor& b_scale, const Tensor& offs, const Tensor& bias,
                              const Tensor& /*scale_result*/, std::optional<DType> out_dtype,
                              bool /*use_fast_accum*/) {
  require_operands(a, b, a_scale, b_scale);
  require(a.dim() >= 2 && b.dim() >= 2, "the factors must have rank 2 or 3, but are {} and {}", a,
          b);
  const Tensor left = to(a, DType::Float32);
  const Tensor right = to(b, DType::Float32);
  const DType dtype = out_dtype.value_or(DType::BFloat16);
  if (a.dim() == 2 && b.dim() == 2) {
    const Tensor product = _grouped_mm(left, right, offs, bias);
    const int64_t groups = product.size(0);
    return to(product * reshape(a_scale, {groups, a.size(0), 1}) *
                  reshape(b_scale, {groups, 1, b.size(1)}),
              dtype);
  }
  const auto scaled_rows = [](const Tensor& x, const Tensor& scales) {
    require(scales.sizes() == x.sizes().first(x.dim() - 1), "the sizes {} don't fit the scales, {}",
            x.sizes().first(x.dim() - 1), scales);
    return x * unsqueeze(scales, -1);
  };
  const Tensor columns = transposed_matrices(scaled_rows(transposed_matrices(right), b_scale));
  return to(_grouped_mm(scaled_rows(left, a_scale), columns, offs, bias), dtype);
}

// The second versions name each factor's kind of scaling, and its scales' layout.
const Tensor& only_scale(Tensors scales, Ints recipe, Ints swizzle, Ints contraction) {
  constexpr int64_t kByTensor = 0;
  constexpr int64_t kByRow = 1;
  require<NotImplementedError>(
      scales.size() == 1 && (recipe == Ints{kByTensor} || recipe == Ints{kByRow}) &&
          std::ranges::count(swizzle, 0) == swizzle.ssize(),
      "scaling by blocks is not implemented, but the recipe is {} and the swizzle {}", recipe,
      swizzle);
  require(recipe[0] == kByRow || scales[0].numel() == 1, "a whole factor has one scale, not {}",
          scales[0]);
  require<NotImplementedError>(
      contraction.empty() || contraction == Ints{1, 0} || contraction == Ints{-1, -2},
      "only the inner dimensions can be contracted, not {}", contraction);
  return scales[0];
}

}  // namespace

void define_scaled_products(Definitions& d) {
  d.define("_scaled_mm", multiply_scaled).samples(R"(
    float8_e4m3fn[3,16], float8_e4m3fn[16,5]:transposed, float32[], float32[], out_dtype='float32'
    float8_e5m2[3,4], float8_e4m3fn[4,5], float32[3,1], float32[1,5], float32[5], None, 'float32'
    float8_e4m3fn[3,4], float8_e4m3fn[4,5], float32[1], float32[1]
    !float8_e4m3fn[3,4], float8_e4m3fn[4,5], float32[3,1], float32[1]
    !float32[3,4], float8_e4m3fn[4,5], float32[], float32[])");
  d.define("_scaled_mm_v2",
           [](const Tensor& a, const Tensor& b, Tensors a_scales, Ints a_recipe, Ints a_swizzle,
              Tensors b_scales, Ints b_recipe, Ints b_swizzle, const Tensor& bias,
              std::optional<DType> out_dtype, Ints contraction, bool fast) {
             return _scaled_mm(a, b, only_scale(a_scales, a_recipe, a_swizzle, contraction),
                               only_scale(b_scales, b_recipe, b_swizzle, contraction), bias, {},
                               out_dtype, fast);
           })
      .samples(
          "float8_e4m3fn[3,4], float8_e4m3fn[4,5], [float32[3,1]], [1], [0], [float32[1,5]], [1], "
          "[0], None, 'float32'");
  d.define("_scaled_grouped_mm", multiply_scaled_groups).data_dependent().samples(R"(
    float8_e4m3fn[5,4], float8_e4m3fn[2,4,3], float32[5], float32[2,3], int32[2]:{2,5}
    float8_e4m3fn[3,4], float8_e4m3fn[4,2], float32[6], float32[4], int32[2]:{1,4}
    !float8_e4m3fn[2,5,4], float8_e4m3fn[2,4,3], float32[5], float32[2,3])");
  d.define("_scaled_grouped_mm_v2",
           [](const Tensor& a, const Tensor& b, Tensors a_scales, Ints a_recipe, Ints a_swizzle,
              Tensors b_scales, Ints b_recipe, Ints b_swizzle, const Tensor& offs,
              const Tensor& bias, std::optional<DType> out_dtype, Ints contraction, bool fast) {
             return _scaled_grouped_mm(a, b, only_scale(a_scales, a_recipe, a_swizzle, contraction),
                                       only_scale(b_scales, b_recipe, b_swizzle, contraction), offs,
                                       bias, {}, out_dtype, fast);
           })
      .data_dependent()
      .samples(
          "float8_e4m3fn[2,3,4], float8_e4m3fn[2,4,5], [float32[2,3]], [1], [0], [float32[2,5]], "
          "[1], [0]");
}

}  // namespace tenon
