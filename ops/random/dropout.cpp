// Dropout of elements and of whole channels.
#include "../pointwise/slopes.h"
#include "draws.h"

namespace tenon {
namespace {

double survivor_scale(double p) { return p < 1 ? 1 / (1 - p) : 0; }

std::tuple<Tensor, Tensor> drop_elements(Results& results, const Tensor& input, double p,
                                         std::optional<bool> train) {
  const bool drops = train.value_or(true);
  const int64_t threshold = chance_threshold(drops ? p : 0);
  if (drops) require_dtype(input.dtype(), kFloats | kComplexes);
  const Shape strides = strides_as(input);
  Tensor output = results.make(0, input.sizes(), strides, input.dtype(), input.device());
  Tensor mask = results.make(1, input.sizes(), strides, DType::Bool, input.device());
  if (!drops) return {copy_(output, input), fill_(mask, true)};
  with_random_bits(Launch(input.sizes()), {}, input.numel())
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

Tensor drop_channels(const Tensor& input, double p, bool train) {
  if (changes_nothing(input, p, train)) return input;
  if (p == 1) return scale_by_noise(input, p, {});
  require(input.dim() >= 2, "input needs axes for the batch and the channels, but is {}", input);
  Shape sizes(input.sizes().first(2));
  sizes.resize(input.dim(), 1);
  return scale_by_noise(input, p, sizes);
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
