// Dropout of elements and of whole channels.
#include "../pointwise/slopes.h"
#include "draws.h"

namespace tenon {
namespace {

double survivor_scale(double p) { return p < 1 ? 1 / (1 - p) : 0; }

void launch_dropout(const Tensor& input, double p, const Generator& generator, const Tensor& output,
                    const Tensor& mask) {
  const int64_t threshold = chance_threshold(p);
  require_dtype(input.dtype(), kFloats | kComplexes);
  with_random_bits(Launch(input.sizes()), generator, input.numel())
      .input(input)
      .parameter(threshold)
      .parameter(survivor_scale(p))
      .output(output)
      .output(mask)
      .map("dropout", [](Trace& t) {
        const Expr x = t.input(0);
        const Expr kept = !happens(element_bits(t), t.parameter(0));
        t.output(0, x * where(kept, t.parameter(1, real_dtype(x.type())), 0));
        t.output(1, kept);
      });
}

std::tuple<Tensor, Tensor> make_results(Results& results, const Tensor& input, DType mask_dtype) {
  const Shape strides = strides_as(input);
  return {results.make(0, input.sizes(), strides, input.dtype(), input.device()),
          results.make(1, input.sizes(), strides, mask_dtype, input.device())};
}

std::tuple<Tensor, Tensor> drop_elements(Results& results, const Tensor& input, double p,
                                         std::optional<bool> train) {
  const auto [output, mask] = make_results(results, input, DType::Bool);
  if (!train.value_or(true)) return {copy_(output, input), fill_(mask, true)};
  launch_dropout(input, p, {}, output, mask);
  return {output, mask};
}

// Here p is the chance of being kept.
std::tuple<Tensor, Tensor> keep_elements(Results& results, const Tensor& self, double p,
                                         const Generator& generator) {
  require(p >= 0 && p <= 1, "a probability must be from 0 to 1, but p is {}", p);
  const auto [output, mask] = make_results(results, self, DType::UInt8);
  launch_dropout(self, 1 - p, generator, output, mask);
  return {output, mask};
}

// Multiplies by noise of these sizes, which broadcast.
Tensor scale_by_noise(const Tensor& input, double p, Ints sizes) {
  const int64_t threshold = chance_threshold(p);
  if (p < 1) require_dtype(input.dtype(), kFloats);
  const Tensor noise = Tensor::allocate(sizes, input.dtype(), input.device());
  with_random_bits(Launch(sizes), {}, noise.numel())
      .parameter(threshold)
      .parameter(survivor_scale(p))
      .output(noise)
      .map("dropout", [](Trace& t) {
        const Expr scale = t.parameter(1, t.output_dtype(0));
        t.output(0,
                 where(happens(element_bits(t), t.parameter(0)), constant(0, scale.type()), scale));
      });
  return mul(input, noise);
}

bool changes_nothing(const Tensor& input, double p, bool train) {
  return chance_threshold(p) == 0 || !train || input.numel() == 0;
}

Tensor apply_dropout(const Tensor& input, double p, bool train) {
  if (changes_nothing(input, p, train)) return input;
  if (p == 1) return scale_by_noise(input, p, {});
  require_dtype(input.dtype(), kFloats);
  return std::get<0>(native_dropout(input, p, true));
}

Shape channel_sizes(const Tensor& input) {
  require(input.dim() >= 2, "input needs axes for the batch and the channels, but is {}", input);
  Shape sizes(input.sizes().first(2));
  sizes.resize(input.dim(), 1);
  return sizes;
}

Tensor drop_channels(const Tensor& input, double p, bool train) {
  if (changes_nothing(input, p, train)) return input;
  return scale_by_noise(input, p, p == 1 ? Shape() : channel_sizes(input));
}

// A dropped value becomes SELU's lower limit, and then all are moved to keep a mean of 0 and a
// variance of 1.
template <bool kWholeChannels>
Tensor drop_to_limit(const Tensor& input, double p, bool train) {
  if (changes_nothing(input, p, train)) return input;
  if (p == 1) return scale_by_noise(input, p, {});
  require_dtype(input.dtype(), kFloats);
  constexpr double kLimit = -1.7580993408473766;
  const double scale = 1 / std::sqrt((1 - p) * (1 + p * kLimit * kLimit));
  const Shape sizes = kWholeChannels ? channel_sizes(input) : Shape(input.sizes());
  const Tensor kept =
      bernoulli_(empty(sizes, {.dtype = DType::Bool, .device = input.device()}), 1 - p);
  const Tensor limits = (~kept).to(input.dtype());
  return (add(input * kept, limits, kLimit) - p * kLimit) * scale;
}

}  // namespace

void define_dropout(Definitions& d) {
  constexpr const char* kSamples = R"(
    t[2,3,4], 0.5, False
    t[2,3,4], 0.0, True
    t[2,3,4], 1.0, True
    ~t[2,3,4,5]:channels_last, 0.25, True
    !t[2,3], 1.5, False)";
  d.define("dropout", apply_dropout).random().returns_input().samples(kSamples);
  d.define("feature_dropout", drop_channels).random().returns_input().samples(kSamples);
  d.define("alpha_dropout", drop_to_limit<false>).random().returns_input().samples(kSamples);
  d.define("feature_alpha_dropout", drop_to_limit<true>).random().returns_input().samples(kSamples);
  d.define("_fused_dropout", keep_elements)
      .random()
      .samples("t[3,4], 1.0\n !t[3], 1.5")
      .derivative("self <- grad, result1, p", [](const Tensor& grad, const Tensor& mask, double p) {
        return native_dropout_backward(grad, mask, survivor_scale(1 - p));
      });
  d.define("_masked_scale", [](const Tensor& self, const Tensor& mask, double scale) {
     require_dtype(self.dtype(), kFloats);
     require<TypeError>(mask.dtype() == DType::UInt8, "mask must be uint8, but is {}", mask);
     return native_dropout_backward(self, mask, scale);
   }).samples("t[3,4], uint8[3,4]:0..2, 1.25");
  d.define("native_dropout", drop_elements)
      .random()
      .samples(R"(
    t[3,4], 0.5, False
    t[3,4], 0.0, True
    t[3,4], 1.0, True
    ~t[3,4]:transposed, 0.25, None
    !t[3], 1.5, True)")
      .derivative("input <- grad, result1, p, train", [](const Tensor& grad, const Tensor& mask,
                                                         double p, std::optional<bool> train) {
        return train.value_or(true) ? native_dropout_backward(grad, mask, survivor_scale(p)) : grad;
      });
  define_on_values(d, "native_dropout_backward",
                   [](Results& results, Span<Value> arguments) {
                     return pointwise(results, "native_dropout_backward", {}, arguments,
                                      [](Expr gradient, Expr mask, Expr scale) {
                                        return gradient * mask * scale;
                                      });
                   })
      .samples("t[3,37], bool[3,37], 1.25")
      .derivative("grad_output <- grad, mask, scale",
                  [](const Tensor& grad, const Tensor& mask, double scale) {
                    return native_dropout_backward(grad, mask, scale);
                  });
}

}  // namespace tenon
