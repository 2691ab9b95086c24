// Fake quantization on a grid that follows a moving average of the values' range. The two switches
// are tensors, and are read on the device, so a recording follows them.
#include <limits>

#include "../pointwise/slopes.h"
#include "scale_limits.h"

namespace tenon {
namespace {

// An infinite average is one that has seen nothing yet.
void follow(const Tensor& average, const Tensor& latest, const Tensor& on, double rate) {
  Launch(average.sizes())
      .input(average)
      .input(latest)
      .input(on)
      .parameter(rate)
      .output(average)
      .map("moving_average", [](Trace& t) {
        const Expr old = t.input(0);
        const Expr moved = fma(t.input(1, old.type()) - old, t.parameter(0, old.type()), old);
        t.output(0, where(t.input(2) != 0, where(isinf(old), t.input(1), moved), old));
      });
}

// The range is widened to hold 0, which is a level. A symmetric one has it in the middle.
void choose_grid(Trace& t) {
  const Expr low = minimum(t.input(0), 0);
  const Expr high = maximum(t.input(1), 0);
  const Expr lowest = t.parameter(0, low.type());
  const Expr highest = t.parameter(1, low.type());
  const Expr half = floor((highest - lowest) * 0.5);
  const Expr centred = t.parameter(2) != 0 && low < 0 && high > 0;
  const Expr width =
      where(centred, maximum(-low / (half + 1), high / half) * (2 * half + 1), high - low);
  const Expr step = width / (highest - lowest);
  const Expr scale = where(isinf(1 / step), kUnknownScale, step);
  const Expr zero_point = where(centred, (lowest + highest) * 0.5, lowest - low / scale);
  const Expr on = t.input(2) != 0;
  t.output(0, where(on, maximum(scale, kLeastScale), t.input(3)));
  t.output(1, where(on, cast(round(minimum(zero_point, highest)), DType::Int32), t.input(4)));
}

std::tuple<Tensor, Tensor> observe(const Tensor& self, const Tensor& observer_on,
                                   const Tensor& fake_quant_on, const Tensor& running_min,
                                   const Tensor& running_max, const Tensor& scale,
                                   const Tensor& zero_point, double rate, int64_t lowest,
                                   int64_t highest, int64_t axis, bool per_channel,
                                   bool symmetric) {
  require_dtype(self.dtype(), kFloats);
  require(lowest < highest, "quant_min must be below quant_max, but they are {} and {}", lowest,
          highest);
  require(observer_on.numel() == 1 && fake_quant_on.numel() == 1,
          "each switch must have one element, but they are {} and {}", observer_on, fake_quant_on);
  require<IndexError>(axis < self.dim() && (axis >= 0 || !per_channel), "{} has no axis {}", self,
                      axis);
  require<TypeError>(is_floating(running_min.dtype()) &&
                         running_max.dtype() == running_min.dtype() &&
                         scale.dtype() == DType::Float32 && zero_point.dtype() == DType::Int32,
                     "the range must be floats, the scale float32 and the zero point int32, but "
                     "they are {}, {}, {} and {}",
                     running_min, running_max, scale, zero_point);
  const int64_t channels = per_channel ? self.size(axis) : 1;
  if (per_channel && running_min.numel() == 0) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    fill_(resize_(running_min, {channels}), kInfinity);
    fill_(resize_(running_max, {channels}), -kInfinity);
    fill_(resize_(scale, {channels}), 1);
    fill_(resize_(zero_point, {channels}), 0);
  }
  const auto listed = [&](const Tensor& state) {
    require(state.numel() == channels && state.dim() <= 1,
            "the state must have {} elements, but is {}", channels, state);
    return view(state, {channels});
  };
  const auto [low, high, scales, zero_points] =
      std::array{listed(running_min), listed(running_max), listed(scale), listed(zero_point)};

  const Tensor rows = reshape(per_channel ? transpose(self, 0, axis) : self, {channels, -1});
  const auto [least, most] = aminmax(rows, 1);
  follow(low, least, reshape(observer_on, Ints{}), rate);
  follow(high, most, reshape(observer_on, Ints{}), rate);
  const Tensor on = reshape(fake_quant_on, Ints{});
  Launch({channels})
      .input(low)
      .input(high)
      .input(on)
      .input(scales)
      .input(zero_points)
      .parameter(lowest)
      .parameter(highest)
      .parameter(symmetric ? 1 : 0)
      .output(scales)
      .output(zero_points)
      .map("choose_grid", choose_grid);
  // While it is off, the zero points may be anything.
  const Tensor usable = clamp(zero_points, lowest, highest);
  if (!per_channel)
    return _fake_quantize_per_tensor_affine_cachemask_tensor_qparams(self, scales, usable, on,
                                                                     lowest, highest);
  const auto [output, mask] =
      fake_quantize_per_channel_affine_cachemask(self, scales, usable, axis, lowest, highest);
  return {where(on != 0, output, self), mask | (on == 0)};
}

auto observe_copies(const Tensor& self, const Tensor& observer_on, const Tensor& fake_quant_on,
                    const Tensor& running_min, const Tensor& running_max, const Tensor& scale,
                    const Tensor& zero_point, double rate, int64_t lowest, int64_t highest,
                    int64_t axis, bool per_channel, bool symmetric) {
  const auto copy = [](const Tensor& state) { return clone(detach(state)); };
  const std::tuple state{copy(running_min), copy(running_max), copy(scale), copy(zero_point)};
  const auto& [low, high, scales, zero_points] = state;
  return std::tuple_cat(_fused_moving_avg_obs_fq_helper(self, observer_on, fake_quant_on, low, high,
                                                        scales, zero_points, rate, lowest, highest,
                                                        axis, per_channel, symmetric),
                        state);
}

Tensor observe_values(const Tensor& self, const Tensor& observer_on, const Tensor& fake_quant_on,
                      const Tensor& running_min, const Tensor& running_max, const Tensor& scale,
                      const Tensor& zero_point, double rate, int64_t lowest, int64_t highest,
                      int64_t axis, bool per_channel, bool symmetric) {
  if (self.numel() == 0) return clone(self);
  return std::get<0>(_fused_moving_avg_obs_fq_helper(self, observer_on, fake_quant_on, running_min,
                                                     running_max, scale, zero_point, rate, lowest,
                                                     highest, axis, per_channel, symmetric));
}

}  // namespace

void define_observers(Definitions& d) {
  constexpr const char* kSamples =
      "float32[3,7], int64[1]:{1}, int64[1]:{1}, float32[1]:{inf}, float32[1]:{-inf}, "
      "float32[1]:{1}, int32[1]:{0}, 0.25, 0, 255, 0\n"
      "float32[3,7], int64[1]:{1}, int64[1]:{1}, float32[3]:-2..0, float32[3]:1..2, "
      "float32[3]:1..2, int32[3]:0..1, 0.25, -8, 7, 0, True, True\n"
      "float32[2,3,4], int64[1]:{1}, int64[1]:{1}, float32[0], float32[0], float32[1], int32[1], "
      "0.25, 0, 15, 0, True\n"
      "float32[7]:-0.0001..0.0002, int64[1]:{1}, int64[1]:{1}, float32[1]:{inf}, "
      "float32[1]:{-inf}, float32[1], int32[1], 0.25, 0, 255, 0\n"
      "float32[7], int64[1]:{0}, int64[1]:{1}, float32[1]:{inf}, float32[1]:{-inf}, float32[1], "
      "int32[1], 0.25, 0, 15, 0\n"
      "float32[7], int64[1]:{1}, int64[1]:{0}, float32[1]:{-1}, float32[1]:{1}, float32[1], "
      "int32[1], 0.25, 0, 15, 0";
  d.define("_fused_moving_avg_obs_fq_helper", observe)
      .samples(kSamples)
      .derivative("self <- grad, result1",
                  [](const Tensor& grad, const Tensor& mask) { return grad * mask; })
      .no_derivative("observer_on, fake_quant_on, running_min, running_max, scale, zero_point");
  d.define("_fused_moving_avg_obs_fq_helper_functional", observe_copies).samples(kSamples);
  d.define("fused_moving_avg_obs_fake_quant", observe_values).samples(kSamples);
}

}  // namespace tenon
