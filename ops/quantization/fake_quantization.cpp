// Rounding to a grid of levels and back, for training that foresees quantization. The gradient
// passes straight through, except where a value was clamped.
#include "../pointwise/slopes.h"

namespace tenon {
namespace {

using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;

// The tensors broadcast against the values. Level k stands for (k - zero_point) * scale.
struct Grid {
  Tensor scale;
  Tensor zero_point;
  int64_t lowest;
  int64_t highest;
};

// PyTorch's kernels differ in where they round. Only those for channels scale back in float64.
enum Kind : uint8_t { kWholeTensor, kChannels, kFractionalZeroPoints };

// Takes inputs 0 to 2, and parameters 0 and 1.
Launch& on_grid(Launch&& launch, const Tensor& self, const Grid& grid) {
  require_dtype(self.dtype(), kFloats);
  require(grid.lowest <= grid.highest, "quant_min can't be above quant_max, but they are {} and {}",
          grid.lowest, grid.highest);
  return launch.input(self)
      .input(grid.scale)
      .input(grid.zero_point)
      .parameter(grid.lowest)
      .parameter(grid.highest);
}

struct Rounding {
  Expr scale;
  Expr steps;  // From the zero point to the clamped level.
  Expr inside;
};

// Scales are float32, whatever the values are. The order of rounding and shifting decides ties.
Rounding round_to_grid(const Trace& t, const Expr& zero_point, bool shifts_first) {
  const Expr scale = t.input(1, DType::Float32);
  const Expr scaled = t.input(0) * (1 / scale);
  const Expr level = shifts_first ? round(scaled + zero_point) : round(scaled) + zero_point;
  const Expr lowest = t.parameter(0, level.type());
  const Expr clamped = minimum(where(level > lowest, level, lowest), t.parameter(1, level.type()));
  return {scale, clamped - zero_point, clamped == level};
}

void quantized_values(Trace& t) {
  const Expr zero_point = t.input(2, DType::Float32);
  check(
      zero_point >= t.parameter(0, DType::Float32) && zero_point <= t.parameter(1, DType::Float32),
      TENON_ERROR_VALUE, "zero_point must be from quant_min to quant_max");
  const auto [scale, steps, inside] =
      round_to_grid(t, zero_point, t.option(0) == kFractionalZeroPoints);
  const Expr enabled = t.input(3).defined() ? t.input(3) != 0 : constant(true, DType::Bool);
  t.output(
      0, where(enabled, (t.option(0) == kWholeTensor ? cast(steps, DType::Float32) : steps) * scale,
               t.input(0)));
  t.output(1, inside || !enabled);
}

// Where `enabled` is 0, the values pass unchanged.
Pair quantize(Results& results, const Tensor& self, const Grid& grid, Kind kind,
              const Tensor& enabled = {}) {
  const Shape strides = strides_as(self);
  Tensor output = results.make(0, self.sizes(), strides, self.dtype(), self.device());
  Tensor mask = results.make(1, self.sizes(), strides, DType::Bool, self.device());
  on_grid(Launch(self.sizes()), self, grid)
      .input(enabled)
      .option(kind)
      .output(output)
      .output(mask)
      .map("fake_quantize", quantized_values);
  return {output, mask};
}

Tensor only_element(const Tensor& tensor) {
  require(tensor.numel() == 1, "there must be one value for the whole tensor, not {}", tensor);
  return reshape(tensor, Ints{});
}

Tensor along_axis(const Tensor& values, const Tensor& self, int64_t axis) {
  require<IndexError>(axis >= 0 && axis < self.dim(), "{} has no axis {}", self, axis);
  require(values.dim() == 1 && values.size(0) == self.size(axis),
          "there must be one value for each of {} channels, not {}", self.size(axis), values);
  Shape sizes(self.dim(), 1);
  sizes[axis] = values.size(0);
  return reshape(values, sizes);
}

Pair per_tensor(Results& results, const Tensor& self, double scale, int64_t zero_point,
                int64_t lowest, int64_t highest) {
  require(zero_point >= lowest && zero_point <= highest,
          "zero_point must be from {} to {}, but is {}", lowest, highest, zero_point);
  return quantize(results, self,
                  {Tensor::from_number(scale), Tensor::from_number(zero_point), lowest, highest},
                  kWholeTensor);
}

Pair per_tensor_if(Results& results, const Tensor& self, const Tensor& scale,
                   const Tensor& zero_point, const Tensor& enabled, int64_t lowest,
                   int64_t highest) {
  return quantize(results, self, {only_element(scale), only_element(zero_point), lowest, highest},
                  kWholeTensor, only_element(enabled));
}

Pair per_channel(Results& results, const Tensor& self, const Tensor& scale,
                 const Tensor& zero_point, int64_t axis, int64_t lowest, int64_t highest) {
  require<TypeError>(scale.dtype() == DType::Float32 || scale.dtype() == DType::BFloat16,
                     "scale must be float32 or bfloat16, but is {}", scale);
  const bool is_fraction =
      zero_point.dtype() == DType::Float32 || zero_point.dtype() == DType::Float16;
  require<TypeError>(is_fraction || zero_point.dtype() == DType::Int32,
                     "zero_point must be int32, float32 or float16, but is {}", zero_point);
  return quantize(
      results, self,
      {along_axis(scale, self, axis), along_axis(zero_point, self, axis), lowest, highest},
      is_fraction ? kFractionalZeroPoints : kChannels);
}

Tensor pass_unclamped(const Tensor& grad, const Tensor& mask) {
  require(mask.dtype() == DType::Bool && mask.numel() == grad.numel(),
          "mask must have a bool for each element of {}, but is {}", grad, mask);
  return grad * mask;
}

void define_fixed_grids(Definitions& d) {
  constexpr const char* kPerTensor = R"(
    t[3,37]:special, 0.3, 1, -5, 6
    t[4]:{0.25,0.75,1.25,2}, 0.5, 1, 0, 255
    !t[3], 0.5, 9, 0, 5
    !t[3], 0.5, 0, 5, 0)";
  constexpr const char* kPerChannel = R"(
    t[2,3,7], float32[3]:0.1..1, int32[3]:-2..3, 1, -5, 6
    t[2,7], float32[2]:0.1..1, float32[2], 0, -5, 6
    !t[2,3], float32[2]:1..2, int32[2], 1, -5, 6
    !t[1], float32[1]:1..2, int32[1]:{9}, 0, -5, 6)";
  constexpr const char* kThroughMask = "self <- grad, result1";
  d.define("fake_quantize_per_tensor_affine_cachemask", per_tensor)
      .samples(kPerTensor)
      .derivative(kThroughMask, pass_unclamped);
  d.define("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams", per_tensor_if)
      .samples(
          "t[3,7], float32[1]:0.1..1, int32[1], int64[1]:{1}, -5, 6\n t[7], float32[]:1..2, "
          "int32[], int64[1]:{0}, -5, 6")
      .derivative(kThroughMask, pass_unclamped)
      .no_derivative("scale, zero_point, fake_quant_enabled");
  d.define("fake_quantize_per_channel_affine_cachemask", per_channel)
      .samples(kPerChannel)
      .derivative(kThroughMask, pass_unclamped)
      .no_derivative("scale, zero_point");
  for (const char* name : {"fake_quantize_per_tensor_affine_cachemask_backward",
                           "fake_quantize_per_channel_affine_cachemask_backward"}) {
    d.define(name, pass_unclamped).samples("t[3,7], bool[3,7]\n !t[3], int64[3]");
  }
  d.define("fake_quantize_per_tensor_affine", [](const Tensor& self, double scale,
                                                 int64_t zero_point, int64_t lowest,
                                                 int64_t highest) {
     return std::get<0>(
         fake_quantize_per_tensor_affine_cachemask(self, scale, zero_point, lowest, highest));
   }).samples(kPerTensor);
  d.define("fake_quantize_per_tensor_affine.tensor_qparams", [](const Tensor& self,
                                                                const Tensor& scale,
                                                                const Tensor& zero_point,
                                                                int64_t lowest, int64_t highest) {
     return std::get<0>(_fake_quantize_per_tensor_affine_cachemask_tensor_qparams(
         self, scale, zero_point, scalar_tensor(1, {.device = self.device()}), lowest, highest));
   }).samples("t[3,7], float32[1]:0.1..1, int32[1], -5, 6");
  d.define("fake_quantize_per_channel_affine", [](const Tensor& self, const Tensor& scale,
                                                  const Tensor& zero_point, int64_t axis,
                                                  int64_t lowest, int64_t highest) {
     return std::get<0>(fake_quantize_per_channel_affine_cachemask(self, scale, zero_point, axis,
                                                                   lowest, highest));
   }).samples(kPerChannel);
}

// A learned zero point is a float, which stands for the nearest level.
Tensor nearest_level(const Tensor& zero_point, int64_t lowest, int64_t highest) {
  return clamp(round(zero_point), lowest, highest).to(DType::Int32);
}

// Each element's part in the three gradients, as in Esser et al., "Learned step size quantization".
void learned_gradient_terms(Trace& t) {
  const auto [scale, steps, inside] = round_to_grid(t, t.input(2, DType::Float32), true);
  const Expr grad = t.input(3);
  const Expr weighted = grad * t.parameter(2, grad.type());
  t.output(0, where(inside, grad, 0));
  t.output(1, weighted * where(inside, (steps * scale - t.input(0)) * (1 / scale), steps));
  t.output(2, where(inside, 0, -weighted * scale));
}

Triple learned_gradients(const Tensor& grad, const Tensor& self, Grid grid, double factor) {
  require(grad.sizes() == self.sizes(), "self is {}, but grad is {}", self, grad);
  grid.zero_point = nearest_level(grid.zero_point, grid.lowest, grid.highest);
  const Tensor to_self = empty_like(self, {.dtype = compute_dtype(self.dtype())});
  const Tensor to_scale = empty_like(to_self);
  const Tensor to_zero_point = empty_like(to_scale);
  on_grid(Launch(self.sizes()), self, grid)
      .input(grad)
      .parameter(factor)
      .output(to_self)
      .output(to_scale)
      .output(to_zero_point)
      .map("fake_quantize_backward", learned_gradient_terms);
  const auto total = [&](const Tensor& terms) {
    return flatten(sum_to_size(terms, grid.scale.sizes()));
  };
  return {to_self, total(to_scale), total(to_zero_point)};
}

void define_learned_grids(Definitions& d) {
  d.define("_fake_quantize_learnable_per_tensor_affine",
           [](const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t lowest,
              int64_t highest, double /*factor*/) {
             return fake_quantize_per_tensor_affine(
                 self, scale, nearest_level(zero_point, lowest, highest), lowest, highest);
           })
      .samples("t[3,7], float32[1]:0.1..1, float32[1], -2, 6")
      .derivative(
          "self, scale, zero_point <- grad, self, scale, zero_point, quant_min, quant_max, "
          "grad_factor",
          [](const Tensor& grad, const Tensor& self, const Tensor& scale, const Tensor& zero_point,
             int64_t lowest, int64_t highest, double factor) {
            return _fake_quantize_learnable_per_tensor_affine_backward(
                grad, self, scale, zero_point, lowest, highest, factor);
          });
  d.define("_fake_quantize_learnable_per_channel_affine",
           [](const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t axis,
              int64_t lowest, int64_t highest, double /*factor*/) {
             return fake_quantize_per_channel_affine(
                 self, scale, nearest_level(zero_point, lowest, highest), axis, lowest, highest);
           })
      .samples("t[3,7], float32[3]:0.1..1, float32[3], 0, -2, 6")
      .derivative(
          "self, scale, zero_point <- grad, self, scale, zero_point, axis, quant_min, quant_max, "
          "grad_factor",
          [](const Tensor& grad, const Tensor& self, const Tensor& scale, const Tensor& zero_point,
             int64_t axis, int64_t lowest, int64_t highest, double factor) {
            return _fake_quantize_learnable_per_channel_affine_backward(
                grad, self, scale, zero_point, axis, lowest, highest, factor);
          });
  d.define("_fake_quantize_learnable_per_tensor_affine_backward",
           [](const Tensor& grad, const Tensor& self, const Tensor& scale, const Tensor& zero_point,
              int64_t lowest, int64_t highest, double factor) {
             return learned_gradients(
                 grad, self, {only_element(scale), only_element(zero_point), lowest, highest},
                 factor);
           })
      .samples(R"(
    t[3,7], t[3,7], float32[1]:0.1..1, float32[1], -2, 6, 0.5
    float32[4], float32[4]:{0.25,0.75,2.25,-0.75}, float32[1]:{0.5}, float32[1]:{1}, 0, 5)");
  d.define("_fake_quantize_learnable_per_channel_affine_backward",
           [](const Tensor& grad, const Tensor& self, const Tensor& scale, const Tensor& zero_point,
              int64_t axis, int64_t lowest, int64_t highest, double factor) {
             return learned_gradients(grad, self,
                                      {along_axis(scale, self, axis),
                                       along_axis(zero_point, self, axis), lowest, highest},
                                      factor);
           })
      .samples(R"(
    t[3,7], t[3,7], float32[7]:0.1..1, float32[7], 1, -2, 6, 0.5
    float32[1,4], float32[1,4]:{0.25,0.75,2.25,-0.75}, float32[1]:{0.5}, float32[1]:{1}, 0, 0, 5)");
}

}  // namespace

void define_fake_quantization(Definitions& d) {
  define_fixed_grids(d);
  define_learned_grids(d);
}

}  // namespace tenon
