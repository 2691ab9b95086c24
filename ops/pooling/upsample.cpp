// Resampling to a new size, by the nearest element or by interpolation, and its gradient.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include <algorithm>

#include "lanes.h"
#include "resampling.h"
#include "window.h"

namespace tenon {
namespace {

struct Method {
  Filter filter;
  bool align_corners = false;
};

// How much an axis was meant to be enlarged, before its size was rounded.
using Scale = std::optional<double>;
using Scales = SmallVector<Scale, 3>;

// Where the size stays or doubles, some of PyTorch's kernels for kNearest ignore the scale.
Resamplings plan_axes(Ints from, Ints to, Method method, const Scales& scales, bool has_shortcuts) {
  const auto [filter, align_corners] = method;
  Resamplings axes;
  for (size_t axis = 2; axis < from.size(); ++axis) {
    const bool is_same = to[axis] == from[axis];
    const bool by_sizes = filter == kNearest
                              ? has_shortcuts && (is_same || to[axis] - from[axis] == from[axis])
                              : is_same && filter != kCubic && filter != kNearestExact;
    const auto old_size = static_cast<double>(from[axis]);
    const auto new_size = static_cast<double>(to[axis]);
    const double scale = by_sizes ? 0 : scales[axis - 2].value_or(0);
    double step = scale > 0 ? 1 / scale : old_size / new_size;
    if (align_corners) step = new_size > 1 ? (old_size - 1) / (new_size - 1) : 0;
    axes.push_back({filter, align_corners, from[axis], to[axis], step});
  }
  return axes;
}

// PyTorch's forward pass has the shortcuts for many channels-last channels, and for small images.
bool has_shortcuts(const Tensor& self, Ints sizes) {
  if (self.dim() == 3) return false;
  if (self.dim() == 4 && sizes[2] <= 128 - sizes[3]) return true;
  return self.size(1) > 3 && self.is_contiguous(self.dim() == 4 ? MemoryFormat::ChannelsLast
                                                                : MemoryFormat::ChannelsLast3d);
}

void take_nearest(const Tensor& result, const Tensor& self, const Resamplings& axes) {
  // AVX2 converts 32-bit integers to floats and back several times faster.
  const bool is_short = std::ranges::all_of(axes, [](const Resampling& axis) {
    const auto to = static_cast<double>(axis.to);
    return std::max({static_cast<double>(axis.from), to, to * axis.step}) < 0x1p30;
  });
  Launch launch(result.sizes());
  launch.indexed_input(self, last_axes(self, axes.size()))
      .option(axes.ssize())
      .option(axes[0].filter)
      .option(is_short);
  for (int64_t n = 0; n < axes.ssize(); ++n) launch.coordinate(2 + n).parameter(axes[n].step);
  launch.output(result).map("upsample", [](Trace& t) {
    const DType type = t.option(2) != 0 ? DType::Int32 : DType::Int64;
    Exprs indices;
    for (int axis = 0; axis < t.option(0); ++axis) {
      const Expr index =
          nearest_index(t.option(1), cast(t.position(axis), type),
                        t.parameter(axis, DType::Float32), cast(t.input_size(0, axis), type));
      indices.push_back(cast(index, DType::Int64));
    }
    t.output(0, t.input_at(0, indices, true));
  });
}

Shape resampled_sizes(Ints input_size, Ints output_size, size_t rank) {
  require(input_size.size() == rank + 2 && output_size.size() == rank,
          "the input must have {} sizes and the output {}, but they are {} and {}", rank + 2, rank,
          input_size, output_size);
  per_axis(input_size.last(rank), rank, "the input's size", 1);
  Shape sizes(input_size.first(2));
  sizes.append(per_axis(output_size, rank, "output_size", 1));
  return sizes;
}

Tensor resample(Results& results, const Tensor& self, Ints output_size, Method method,
                const Scales& scales) {
  const size_t rank = scales.size();
  const bool is_nearest = method.filter <= kNearestExact;
  require_dtype(self.dtype(),
                is_nearest || rank == 2 ? kFloats | DTypes{1 << TENON_UINT8} : kFloats);
  const Shape sizes = resampled_sizes(self.sizes(), output_size, rank);
  require_images(self, rank);
  Tensor result = make_images(results, self, sizes, rank);
  const Resamplings axes =
      plan_axes(self.sizes(), sizes, method, scales, has_shortcuts(self, sizes));
  if (is_nearest) {
    write_along(self, result, [&](const Tensor& target) { take_nearest(target, self, axes); });
  } else {
    resample_in_turn(result, self, axes, false);
  }
  return result;
}

Tensor resample_back(Results& results, const Tensor& grad_output, Ints output_size, Ints input_size,
                     Method method, const Scales& scales) {
  require_dtype(grad_output.dtype(), kFloats);
  const Shape sizes = resampled_sizes(input_size, output_size, scales.size());
  require_gradient(grad_output, sizes, grad_output);
  // Only some of PyTorch's gradients keep the memory format.
  const bool is_contiguous = method.filter == kCubic || method.filter >= kSmoothCubic ||
                             (method.filter <= kNearestExact && scales.size() == 3);
  Tensor result = is_contiguous
                      ? results.make(0, input_size, grad_output.dtype(), grad_output.device())
                      : make_images(results, grad_output, input_size, scales.size());
  resample_in_turn(result, grad_output, plan_axes(input_size, sizes, method, scales, true), true);
  return result;
}

// The size and scales that a `.vec` form stands for.
std::pair<Shape, Scales> by_either(const Tensor& input, size_t rank, OptionalInts output_size,
                                   OptionalSpan<double> factors) {
  require(output_size.has_value() != factors.has_value(),
          "give either output_size or scale_factors");
  if (!factors) return {Shape(output_size.value_or(Ints())), Scales(rank)};
  require(factors->size() == rank && input.sizes().size() == rank + 2,
          "the input must have rank {} and scale_factors {} values, but they have {} and {}",
          rank + 2, rank, input.dim(), factors->size());
  Shape sizes;
  Scales scales;
  for (const double factor : *factors) {
    sizes.push_back(Scalar(factor * static_cast<double>(input.size(2 + sizes.ssize()))).integer());
    scales.push_back(factor);
  }
  return {sizes, scales};
}

struct Samples {
  const char* forward;
  const char* by_either;
  const char* backward;
};

// An operator, its `.vec` form and its gradient. `Align` is bool if they take align_corners, and
// there is a number in `Axis` for each scale. Resampling is linear, so each of the two directions
// is the other's derivative.
template <Filter Kind, auto Forward, auto Backward, class... Align, size_t... Axis>
void define_axes(Definitions& d, const std::string& name, const Samples& samples,
                 std::tuple<Align...> /*align*/, std::index_sequence<Axis...> /*axes*/) {
  static const std::string options =
      std::string(sizeof...(Align) > 0 ? ", align_corners" : "") +
      std::array{", scales", ", scales_h, scales_w",
                 ", scales_d, scales_h, scales_w"}[sizeof...(Axis) - 1];
  static const std::string forward_rule = "self <- grad, output_size, self.sizes" + options;
  static const std::string backward_rule = "grad_output <- grad, output_size" + options;
  d.define(name,
           [](Results& results, const Tensor& self, Ints size, Align... align,
              decltype(void(Axis), Scale())... scales) {
             return resample(results, self, size, {Kind, align...}, {scales...});
           })
      .derivative(forward_rule.c_str(), Backward)
      .samples(samples.forward);
  d.define(name + ".vec", [](const Tensor& input, OptionalInts size, Align... align,
                             OptionalSpan<double> factors) {
     const auto [sizes, scales] = by_either(input, sizeof...(Axis), size, factors);
     return Forward(input, sizes, align..., scales[Axis]...);
   }).samples(samples.by_either);
  d.define(name + "_backward",
           [](Results& results, const Tensor& grad_output, Ints size, Ints input_size,
              Align... align, decltype(void(Axis), Scale())... scales) {
             return resample_back(results, grad_output, size, input_size, {Kind, align...},
                                  {scales...});
           })
      .derivative(backward_rule.c_str(), Forward)
      .samples(samples.backward);
}

// Choose the forward operator among the overloads of its name, by its scales.
template <Filter Kind, class... Scales>
struct Family {
  using Axes = std::index_sequence_for<Scales...>;

  template <Tensor (*Forward)(const Tensor&, Ints, Scales...), auto Backward>
  static void nearest(Definitions& d, const std::string& name, const Samples& samples) {
    define_axes<Kind, Forward, Backward>(d, name, samples, std::tuple(), Axes());
  }
  template <Tensor (*Forward)(const Tensor&, Ints, bool, Scales...), auto Backward>
  static void interpolating(Definitions& d, const std::string& name, const Samples& samples) {
    define_axes<Kind, Forward, Backward>(d, name, samples, std::tuple(false), Axes());
  }
};
template <Filter Kind>
using Lines = Family<Kind, Scale>;
template <Filter Kind>
using Images = Family<Kind, Scale, Scale>;
template <Filter Kind>
using Volumes = Family<Kind, Scale, Scale, Scale>;

constexpr Samples kNearestLines{"t[2,3,4], [8], 2.2", "t[2,3,7], None, [0.6]",
                                "t[2,3,9], [9], [2,3,4], 2.3"};
constexpr Samples kNearestImages{R"(
    t[2,3,4,5], [8,10]
    t[2,19,7,5]:channels_last, [3,11]
    t[1,2,4,4], [4,9], 1.2, 2.3
    t[1,2,4,4], [4,4], 1.2, 1.2
    t[1,2,4,4], [8,8], 2.2, 2.2
    float32[1,1,1,65], [2,130], 2.0, 2.01
    t[0,2,4,4], [3,3]
    !t[3,4,5], [8,10]
    !t[1,3,4,5], [0,10])",
                                 R"(
    t[2,3,4,5], [7,3], None
    t[2,3,4,5], None, [2.0,1.7]
    !t[2,3,4,5], None, None
    !t[2,3,4,5], [8,10], [2.0,2.0])",
                                 R"(
    t[2,3,8,3]:channels_last, [8,3], [2,3,4,5]
    !t[2,3,8,4], [8,3], [2,3,4,5])"};
constexpr Samples kNearestVolumes{"t[2,2,3,4,5], [5,8,3]", "t[1,2,3,4,5], None, [2.0,0.5,1.5]",
                                  "t[1,2,5,4,2]:channels_last, [5,4,2], [1,2,3,2,3]"};
constexpr Samples kInterpolatedImages{R"(
    t[2,3,4,5], [8,11], False
    t[2,5,17,9]:channels_last, [3,4], False
    t[2,3,7,5], [3,11], True
    t[1,2,4,4], [4,9], False, 1.2, 2.3
    float64[1,2,4,4], [4,4], False, 1.2, 1.2
    float32[1,2,1,4], [3,1], True
    !t[3,4,5], [8,10], False)",
                                      R"(
    float32[2,3,4,5], [7,3], True, None
    float32[2,3,9,5], None, False, [0.4,1.7]
    !t[2,3,4,5], None, False, [2.0])",
                                      R"(
    t[2,3,8,3], [8,3], [2,3,4,7], False
    float32[2,3,5,2]:channels_last, [5,2], [2,3,1,5], True
    float64[1,2,9,12], [9,12], [1,2,4,3], False, 2.3, 1.5)"};

}  // namespace

void define_upsample(Definitions& d) {
  Lines<kNearest>::nearest<upsample_nearest1d, upsample_nearest1d_backward>(d, "upsample_nearest1d",
                                                                            kNearestLines);
  Images<kNearest>::nearest<upsample_nearest2d, upsample_nearest2d_backward>(
      d, "upsample_nearest2d", kNearestImages);
  Volumes<kNearest>::nearest<upsample_nearest3d, upsample_nearest3d_backward>(
      d, "upsample_nearest3d", kNearestVolumes);
  Lines<kNearestExact>::nearest<_upsample_nearest_exact1d, _upsample_nearest_exact1d_backward>(
      d, "_upsample_nearest_exact1d", kNearestLines);
  Images<kNearestExact>::nearest<_upsample_nearest_exact2d, _upsample_nearest_exact2d_backward>(
      d, "_upsample_nearest_exact2d", kNearestImages);
  Volumes<kNearestExact>::nearest<_upsample_nearest_exact3d, _upsample_nearest_exact3d_backward>(
      d, "_upsample_nearest_exact3d", kNearestVolumes);

  Lines<kLinear>::interpolating<upsample_linear1d, upsample_linear1d_backward>(
      d, "upsample_linear1d",
      {"t[2,3,4], [9], True", "t[2,3,7], None, False, [1.5]", "t[2,3,9], [9], [2,3,4], True"});
  Images<kLinear>::interpolating<upsample_bilinear2d, upsample_bilinear2d_backward>(
      d, "upsample_bilinear2d", kInterpolatedImages);
  Volumes<kLinear>::interpolating<upsample_trilinear3d, upsample_trilinear3d_backward>(
      d, "upsample_trilinear3d",
      {"t[2,2,3,4,5], [5,8,3], False", "t[1,2,3,4,5], [2,5,7], True, None",
       "t[1,2,5,4,2]:channels_last, [5,4,2], [1,2,3,2,3], False"});
  Images<kCubic>::interpolating<upsample_bicubic2d, upsample_bicubic2d_backward>(
      d, "upsample_bicubic2d", kInterpolatedImages);
  Images<kSmoothLinear>::interpolating<_upsample_bilinear2d_aa, _upsample_bilinear2d_aa_backward>(
      d, "_upsample_bilinear2d_aa", kInterpolatedImages);
  Images<kSmoothCubic>::interpolating<_upsample_bicubic2d_aa, _upsample_bicubic2d_aa_backward>(
      d, "_upsample_bicubic2d_aa", kInterpolatedImages);
  Images<kSmoothLanczos>::interpolating<_upsample_lanczos2d_aa, _upsample_lanczos2d_aa_backward>(
      d, "_upsample_lanczos2d_aa", kInterpolatedImages);
}

}  // namespace tenon
