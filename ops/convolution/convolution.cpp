// The general convolution, over one to three axes, plain or transposed, and its gradients.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include <algorithm>

#include "linear_algebra/product.h"
#include "passes.h"

namespace tenon {
namespace {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

Convolution checked(const Tensor& input, const Tensor& weight, const Tensor& bias, Ints stride,
                    Ints padding, Ints dilation, bool transposed, int64_t groups) {
  require(weight.dim() >= 3 && weight.dim() <= 5 && input.dim() == weight.dim(),
          "input and weight must have one rank, from 3 to 5, but are {} and {}", input, weight);
  require_factors(input, weight);
  require_dtype(input.dtype(), kReals);
  require(groups > 0 && weight.size(0) >= groups && weight.size(0) % groups == 0,
          "the first axis of weight, {}, can't be split into {} groups", weight, groups);
  const int64_t all_groups = checked_multiply(weight.size(1), groups);
  const int64_t channels = transposed ? weight.size(0) : all_groups;
  require(input.size(1) == channels, "weight {} with groups={} needs {} channels, but input is {}",
          weight, groups, channels, input);
  if (bias.defined()) {
    const int64_t filters = transposed ? all_groups : weight.size(0);
    require(bias.sizes() == Ints(filters) && bias.dtype() == input.dtype(),
            "bias must be {}[{}], but is {}", input.dtype(), filters, bias);
  }
  require(input.numel() > 0 || input.size(0) == 0 || channels == 0,
          "only the batch or the channels may be empty, but input is {}", input);
  const size_t rank = weight.sizes().size() - 2;
  return {input,
          weight,
          bias,
          {per_axis(weight.sizes().from(2), rank, "the kernel's size", 1),
           per_axis(stride, rank, "stride", 1), per_axis(padding, rank, "padding", 0),
           per_axis(dilation, rank, "dilation", 1)},
          groups};
}

// Only for the problems that PyTorch gives to oneDNN does it have channels-last volumes, or empty
// images as results.
bool is_tuned_in_pytorch(const Convolution& convolution) {
  const auto& [input, weight, bias, window, groups] = convolution;
  if (input.dtype() != DType::Float32) return input.dtype() == DType::BFloat16;
  constexpr int64_t kSmallInput = 20480;
  const bool is_wide = window.rank() > 1 && std::ranges::min(Ints(window.size).last(2)) > 3;
  return groups > 1 || input.size(0) > 1 || is_wide ||
         element_count(input.sizes().first(window.rank() > 1 ? 4 : 3)) > kSmallInput;
}

Shape result_sizes(const Convolution& convolution, bool transposed, Ints output_padding) {
  const auto& [input, weight, bias, window, groups] = convolution;
  Shape sizes{input.size(0), transposed ? weight.size(1) * groups : weight.size(0)};
  if (!transposed) {
    sizes.append(window.places(input));
    return sizes;
  }
  const Shape extra = per_axis(output_padding, window.rank(), "output_padding", 0);
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    require(extra[axis] < std::max(window.stride[axis], window.dilation[axis]),
            "output_padding is {}, but must be below the stride or the dilation", output_padding);
    const int64_t last_start = checked_multiply(input.sizes()[2 + axis] - 1, window.stride[axis]);
    sizes.push_back(checked_add(checked_add(last_start, window.reach(axis)), extra[axis]) -
                    checked_multiply(window.padding[axis], 2));
    const bool may_be_empty = input.numel() == 0 || is_tuned_in_pytorch(convolution);
    require(sizes.back() >= (may_be_empty ? 0 : 1), "padding {} leaves nothing of the result",
            window.padding);
  }
  return sizes;
}

// Channels-last if the input or the weight is.
Tensor make_result(Results& results, int index, const Convolution& convolution, Ints sizes) {
  const Tensor& input = convolution.input;
  MemoryFormat format = input.suggested_memory_format();
  if (format == MemoryFormat::Contiguous) format = convolution.weight.suggested_memory_format();
  if (format == MemoryFormat::ChannelsLast3d && !is_tuned_in_pytorch(convolution)) {
    format = MemoryFormat::Contiguous;
  }
  return results.make(index, sizes, strides_for(sizes, format), input.dtype(), input.device());
}

Tensor forward(Results& results, const Tensor& input, const Tensor& weight, const Tensor& bias,
               Ints stride, Ints padding, Ints dilation, bool transposed, Ints output_padding,
               int64_t groups) {
  const Convolution convolution =
      checked(input, weight, bias, stride, padding, dilation, transposed, groups);
  Tensor result =
      make_result(results, 0, convolution, result_sizes(convolution, transposed, output_padding));
  (transposed ? convolve_transposed : convolve)(convolution, result);
  return result;
}

void require_three(Span<bool> output_mask) {
  require(output_mask.size() == 3, "output_mask must have 3 values, but has {}",
          output_mask.size());
}

ThreeTensors backward(Results& results, const Tensor& grad_output, const Tensor& input,
                      const Tensor& weight, OptionalInts /*bias_sizes*/, Ints stride, Ints padding,
                      Ints dilation, bool transposed, Ints output_padding, int64_t groups,
                      Span<bool> output_mask) {
  require_three(output_mask);
  require_dtype(input.dtype(), kFloats);
  const Convolution convolution =
      checked(input, weight, {}, stride, padding, dilation, transposed, groups);
  require_gradient(grad_output, result_sizes(convolution, transposed, output_padding), input);
  const Convolution reversed{grad_output, weight, {}, convolution.window, groups};
  Tensor of_input, of_weight, of_bias;
  if (output_mask[0]) {
    of_input = make_result(results, 0, convolution, input.sizes());
    (transposed ? convolve : convolve_transposed)(reversed, of_input);
  }
  if (output_mask[1] && input.numel() == 0) {
    of_weight = zeros_like(weight);
  } else if (output_mask[1]) {
    of_weight = make_result(results, 1, convolution, weight.sizes());
    write_weight_gradient(transposed ? reversed : convolution, transposed ? input : grad_output,
                          of_weight);
  }
  if (output_mask[2]) {
    Shape others{0};
    for (int64_t axis = 2; axis < input.dim(); ++axis) others.push_back(axis);
    of_bias = sum(grad_output, others);
  }
  return {of_input, of_weight, of_bias};
}

// A convolution is linear in its input and in its weight, so each gradient here is one more pass,
// with a gradient in the place of one of them.
ThreeTensors double_backward(const Tensor& for_input, const Tensor& for_weight,
                             const Tensor& for_bias, const Tensor& grad_output,
                             const Tensor& weight, const Tensor& input, Ints stride, Ints padding,
                             Ints dilation, bool transposed, Ints output_padding, int64_t groups,
                             Span<bool> output_mask) {
  require_three(output_mask);
  Tensor of_grad_output, of_input, of_weight;
  const auto add_term = [&](const Tensor& term) {
    of_grad_output = of_grad_output.defined() ? add(of_grad_output, term) : term;
  };
  const auto pass = [&](const Tensor& x, const Tensor& w) {
    return convolution(x, w, {}, stride, padding, dilation, transposed, output_padding, groups);
  };
  const auto gradients = [&](const Tensor& x, const Tensor& w, Span<bool> mask) {
    return convolution_backward(grad_output, x, w, {}, stride, padding, dilation, transposed,
                                output_padding, groups, mask);
  };
  if (output_mask[0]) {
    if (for_input.defined()) add_term(pass(for_input, weight));
    if (for_weight.defined()) add_term(pass(input, for_weight));
    if (for_bias.defined()) {
      add_term(expand(along_channels(for_bias, grad_output.dim()), grad_output.sizes()));
    }
  }
  if (output_mask[1] && for_weight.defined()) {
    of_input = std::get<0>(gradients(input, for_weight, {true, false, false}));
  }
  if (output_mask[2] && for_input.defined()) {
    of_weight = std::get<1>(gradients(for_input, weight, {false, true, false}));
  }
  return {of_grad_output, of_input, of_weight};
}

}  // namespace

void define_convolution(Definitions& d) {
  d.define("convolution", forward)
      .derivative(
          "input, weight, bias <- grad, input, weight, stride, padding, dilation, "
          "transposed, output_padding, groups, needs",
          [](const Tensor& grad, const Tensor& input, const Tensor& weight, Ints stride,
             Ints padding, Ints dilation, bool transposed, Ints output_padding, int64_t groups,
             Span<bool> needs) {
            return convolution_backward(grad, input, weight, grad.sizes().from(1).first(1), stride,
                                        padding, dilation, transposed, output_padding, groups,
                                        needs);
          })
      .samples(R"(
    t[2,3,7,8], t[4,3,3,2], t[4], [1,1], [1,0], [1,1], False, [0,0], 1
    t[2,4,7,8]:channels_last, t[6,2,3,3], None, [2,1], [1,1], [1,1], False, [0,0], 2
    t[2,3,9], t[4,3,3], t[4], [2], [1], [1], False, [0], 1
    float32[2,4,4,5], float32[4,3,3,2], float32[6], [2,3], [1,0], [2,1], True, [1,2], 2
    float64[2,2,4], float64[2,3,2], float64[3], [1], [1], [3], True, [2], 1
    float32[2,2,2,1], float32[2,3,2,2], None, [1,1], [0,1], [1,1], True, [0,0], 1
    !float64[2,2,2,1], float64[2,3,2,2], None, [1,1], [0,1], [1,1], True, [0,0], 1
    !t[3,7,8], t[4,3,3,2], None, [1,1], [0,0], [1,1], False, [0,0], 1)");
  d.define("convolution_backward", backward)
      .derivative(
          "grad_output, input, weight <- grad?, grad1?, grad2?, grad_output, weight, "
          "input, stride, padding, dilation, transposed, output_padding, groups, needs",
          _convolution_double_backward)
      .samples(R"(
    t[2,4,4,3]:-1..1, t[2,3,4,4], t[4,3,3,2], [4], [1,1], [1,0], [1,1], False, [0,0], 1, [True,True,True]
    t[2,6,2,3]:-1..1, t[2,4,4,3]:channels_last, t[6,2,3,3], [6], [2,1], [1,1], [1,1], False, [0,0], 2, [True,True,True]
    float32[2,4,3], float32[2,3,6], float32[4,3,3], None, [2], [1], [1], False, [0], 1, [True,False,False]
    float32[2,2,6,5], float32[2,4,2,2], float32[4,1,3,2], [2], [2,2], [1,0], [2,1], True, [1,1], 2, [True,True,True]
    float64[2,3,7], float64[2,2,4], float64[2,3,2], [3], [1], [1], [3], True, [2], 1, [True,True,True]
    float64[1,2,2,2,2], float64[1,2,3,3,3], float64[2,2,2,2,2], None, [1], [0], [1], False, [0], 1, [False,True,False]
    float32[0,2,3], float32[0,3,4], float32[2,3,2], [2], [1], [0], [1], False, [0], 1, [True,True,True]
    !float64[2,4,4], float64[2,3,6], float64[4,3,3], None, [2], [1], [1], False, [0], 1, [True,True,False])");
  d.define("_convolution_double_backward", double_backward).samples(R"(
    float64[2,3,4,4], float64[2,3,2,2], float64[2], float64[2,2,2,2], float64[2,3,2,2], float64[2,3,4,4], [2,2], [0,0], [1,1], False, [0,0], 1, [True,True,True])");
}

}  // namespace tenon
