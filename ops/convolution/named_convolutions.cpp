// Convolutions that are named for a rank, a layout or one of PyTorch's kernels. Each is a call of
// the general one.
#include <tenon/definitions.h>
#include <tenon/promotion.h>

#include "linear_algebra/product.h"
#include "pooling/window.h"

namespace tenon {
namespace {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

// The flags are for cuDNN.
template <class... Flags>
Tensor flagged_form(const Tensor& input, const Tensor& weight, const Tensor& bias, Ints stride,
                    Ints padding, Ints dilation, bool transposed, Ints output_padding,
                    int64_t groups, Flags... /*flags*/) {
  return convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding,
                     groups);
}

// The input may be complex, and may be one sample without a batch axis.
Tensor of_rank(int64_t rank, const Tensor& input, const Tensor& weight, const Tensor& bias,
               Ints stride, Ints padding, Ints dilation, bool transposed, Ints output_padding,
               int64_t groups) {
  require(input.dim() == rank + 1 || input.dim() == rank + 2,
          "input must have rank {} or {}, but is {}", rank + 1, rank + 2, input);
  const auto run = [&](const Tensor& x, const Tensor& w, const Tensor& b) {
    const bool is_batch = x.dim() == rank + 2;
    const Tensor result = convolution(is_batch ? x : unsqueeze(x, 0), w, b, stride, padding,
                                      dilation, transposed, output_padding, groups);
    return is_batch ? result : squeeze(result, 0);
  };
  if (!is_complex(input.dtype())) return run(input, weight, bias);
  require_factors(input, weight);
  if (bias.defined()) require_factors(input, bias);
  const Tensor x = real(input), y = imag(input), u = real(weight), v = imag(weight);
  return complex(sub(run(x, u, bias.defined() ? real(bias) : bias), run(y, v, {})),
                 add(run(x, v, bias.defined() ? imag(bias) : bias), run(y, u, {})));
}

template <int64_t Rank>
Tensor plain_form(const Tensor& input, const Tensor& weight, const Tensor& bias, Ints stride,
                  Ints padding, Ints dilation, int64_t groups) {
  return of_rank(Rank, input, weight, bias, stride, padding, dilation, false, {0}, groups);
}

template <int64_t Rank>
Tensor transposed_form(const Tensor& input, const Tensor& weight, const Tensor& bias, Ints stride,
                       Ints padding, Ints output_padding, int64_t groups, Ints dilation) {
  return of_rank(Rank, input, weight, bias, stride, padding, dilation, true, output_padding,
                 groups);
}

// 'same' makes the result as large as the input. An odd element of padding goes at the end.
Tensor with_named_padding(int64_t rank, const Tensor& input, const Tensor& weight,
                          const Tensor& bias, Ints stride, std::string_view name, Ints dilation,
                          int64_t groups) {
  require(name == "valid" || name == "same", "padding must be 'valid' or 'same', not '{}'", name);
  require(rank > 0 && weight.dim() == rank + 2, "weight {} doesn't suit input {}", weight, input);
  Window window{per_axis(weight.sizes().from(2), rank, "the kernel's size", 1),
                per_axis(stride, rank, "stride", 1), Shape(rank, 0),
                per_axis(dilation, rank, "dilation", 1)};
  Shape odd;
  for (size_t axis = rank; name == "same" && axis-- > 0;) {
    require(window.stride[axis] == 1, "padding='same' needs a stride of 1, not {}", stride);
    window.padding[axis] = (window.reach(axis) - 1) / 2;
    odd.append({0, (window.reach(axis) - 1) % 2});
  }
  return of_rank(rank, odd == Shape(odd.size(), 0) ? input : constant_pad_nd(input, odd), weight,
                 bias, stride, window.padding, dilation, false, {0}, groups);
}

template <int64_t Rank>
Tensor named_padding_form(const Tensor& input, const Tensor& weight, const Tensor& bias,
                          Ints stride, std::string_view padding, Ints dilation, int64_t groups) {
  return with_named_padding(Rank, input, weight, bias, stride, padding, dilation, groups);
}

Tensor any_rank_form(const Tensor& input, const Tensor& weight, const Tensor& bias, Ints stride,
                     std::string_view padding, Ints dilation, int64_t groups) {
  require(input.dim() == weight.dim() && !is_complex(input.dtype()),
          "input and weight must be real and have one rank, but are {} and {}", input, weight);
  return with_named_padding(input.dim() - 2, input, weight, bias, stride, padding, dilation,
                            groups);
}

// The kernels' own operators are for real numbers, and are told the kernel's size again.
void require_kernel(const Tensor& weight, Ints kernel_size, size_t rank) {
  require<TypeError>(!is_complex(weight.dtype()), "not defined for {}", weight.dtype());
  require(weight.sizes().size() == rank + 2 &&
              weight.sizes().from(2) == Ints(per_axis(kernel_size, rank, "kernel_size", 1)),
          "weight must have rank {} and end with kernel_size, {}, but is {}", rank + 2, kernel_size,
          weight);
}

template <int64_t Rank>
Tensor dilated_kernel(const Tensor& self, const Tensor& weight, Ints kernel_size,
                      const Tensor& bias, Ints stride, Ints padding, Ints dilation) {
  require_kernel(weight, kernel_size, Rank);
  require_dtype(self.dtype(), kFloats | DTypes{1 << TENON_INT64});
  return plain_form<Rank>(self, weight, bias, stride, padding, dilation, 1);
}

template <int64_t Rank>
Tensor plain_kernel(const Tensor& self, const Tensor& weight, Ints kernel_size, const Tensor& bias,
                    Ints stride, Ints padding) {
  require_kernel(weight, kernel_size, Rank);
  const int64_t groups =
      Rank == 3 && self.dim() == 5 && weight.size(1) > 0 ? self.size(1) / weight.size(1) : 1;
  return convolution(self, weight, bias, stride, padding, {1}, false, {0}, groups);
}

template <int64_t Rank>
Tensor depthwise_kernel(const Tensor& self, const Tensor& weight, Ints kernel_size,
                        const Tensor& bias, Ints stride, Ints padding, Ints dilation) {
  require_kernel(weight, kernel_size, Rank);
  return plain_form<Rank>(self, weight, bias, stride, padding, dilation, self.size(-1 - Rank));
}

template <int64_t Rank>
Tensor transposed_kernel(const Tensor& self, const Tensor& weight, Ints kernel_size,
                         const Tensor& bias, Ints stride, Ints padding, Ints output_padding,
                         Ints dilation) {
  require_kernel(weight, kernel_size, Rank);
  return transposed_form<Rank>(self, weight, bias, stride, padding, output_padding, 1, dilation);
}

ThreeTensors plain_kernel_backward(const Tensor& grad_output, const Tensor& self,
                                   const Tensor& weight, Ints kernel_size, Ints stride,
                                   Ints padding, Span<bool> output_mask) {
  require_kernel(weight, kernel_size, 2);
  return convolution_backward(grad_output, self, weight, {}, stride, padding, {1}, false, {0}, 1,
                              output_mask);
}

ThreeTensors plain_kernel_backward_into(const Tensor& grad_output, const Tensor& self,
                                        const Tensor& weight, Ints kernel_size, Ints stride,
                                        Ints padding, const Tensor& grad_input,
                                        const Tensor& grad_weight, const Tensor& grad_bias) {
  require_kernel(weight, kernel_size, 2);
  return convolution_backward_out(grad_input, grad_weight, grad_bias, grad_output, self, weight, {},
                                  stride, padding, {1}, false, {0}, 1, {true, true, true});
}

// Sequences are [time, batch, channels], and the weight is [window, channels, filters].
Tensor time_last(const Tensor& sequence) { return permute(sequence, {1, 2, 0}); }
Tensor time_first(const Tensor& batch) { return contiguous(permute(batch, {2, 0, 1})); }

Tensor over_time(const Tensor& self, const Tensor& weight, const Tensor& bias, int64_t pad) {
  return time_first(conv1d(time_last(self), permute(weight, {2, 1, 0}), bias, {1}, pad));
}

ThreeTensors over_time_backward(const Tensor& grad, const Tensor& input, const Tensor& weight,
                                const Tensor& /*bias*/, int64_t pad) {
  const auto [of_input, of_weight, of_bias] =
      convolution_backward(time_last(grad), time_last(input), permute(weight, {2, 1, 0}), {}, {1},
                           pad, {1}, false, {0}, 1, {true, true, true});
  return {empty_like(input).copy_(permute(of_input, {2, 0, 1})),
          contiguous(permute(of_weight, {2, 1, 0})), of_bias};
}

}  // namespace

void define_named_convolutions(Definitions& d) {
  d.define("_convolution", flagged_form<bool, bool, bool, bool>).samples(R"(
    t[2,3,5,5], t[4,3,3,3], t[4], [1,1], [1,1], [1,1], False, [0,0], 1, False, False, True, True)");
  d.define("_convolution.deprecated", flagged_form<bool, bool, bool>).samples(R"(
    t[2,3,5,5], t[4,3,3,3], t[4], [1,1], [1,1], [1,1], False, [0,0], 1, False, False, True)");

  d.define("conv1d", plain_form<1>).samples(R"(
    t[2,4,11], t[6,2,3], t[6], [2], [1], [1], 2
    float32[3,11], float32[4,3,3], dilation=[2])");
  d.define("conv2d", plain_form<2>).samples(R"(
    t[2,3,7,8], t[4,3,3,3], t[4], [2,2], [1,1]
    t[2,3,5,5], t[4,3,1,1]
    t[2,3,5,6], t[4,3,2,2]:channels_last
    t[2,4,5,6], t[4,1,3,3], t[4], groups=4
    t[3,5,6], t[2,3,3,3]
    float32[2,3,9,9], float32[4,3,3,3], dilation=[2,3]
    float32[0,3,5,6], float32[2,3,3,3]
    !t[2,3,5,6], t[4,2,3,3]
    !t[2,3,2,6], t[4,3,3,3]
    !t[2,3,5,6], t[4,3,3,3], t[3]
    !t[2,3,5,6], t[4,3,3,3], stride=[0,1]
    !t[2,3,5,6], t[4,3,3,3], padding=[-1,1])");
  d.define("conv3d", plain_form<3>).samples(R"(
    t[2,2,4,5,6], t[3,2,2,3,2], t[3], [1,2,2], [1,1,0]
    float64[2,2,3,3,3]:channels_last, float64[3,2,2,2,2]
    float32[1,2,3,3,3]:channels_last, float32[3,2,2,2,2]
    float32[2,2,3,3,3]:channels_last, float32[3,2,2,2,2]
    float32[4,4,5,6], float32[2,2,2,2,2], dilation=[2,1,2], groups=2)");

  d.define("conv1d.padding", named_padding_form<1>).samples(R"(
    t[2,3,9], t[4,3,4], t[4], [1], 'same'
    t[3,9], t[4,3,4], None, [2], 'valid')");
  d.define("conv2d.padding", named_padding_form<2>).samples(R"(
    t[2,3,5,6], t[4,3,3,3], t[4], [1,1], 'same'
    float32[2,3,5,6], float32[4,3,2,3], None, [1,1], 'same', [3,2]
    !t[2,3,5,6], t[4,3,3,3], None, [2,2], 'same'
    !t[2,3,5,6], t[4,3,3,3], None, [1,1], 'full')");
  d.define("conv3d.padding", named_padding_form<3>).samples(R"(
    t[1,2,3,4,5], t[3,2,2,3,2], t[3], [1,1,1], 'same')");

  d.define("conv_transpose1d", transposed_form<1>).samples(R"(
    float32[2,4,5], float32[4,3,3], float32[6], [2], [1], [1], 2
    int64[4,5], int64[4,3,3], dilation=[2])");
  d.define("conv_transpose2d.input", transposed_form<2>).samples(R"(
    float32[2,3,4,5], float32[3,2,4,4], float32[2], [2,2], [1,1]
    bfloat16[2,3,4,5]:channels_last, bfloat16[3,2,2,2], None, [3,3]
    complex64[2,3,4,5], complex64[3,2,2,3], complex64[2]
    float64[3,4,5], float64[3,2,3,2], None, [2,1], [0,1], [1,1], 1, [2,3]
    !t[2,3,4,5], t[3,2,3,3], output_padding=[1,1]
    !t[2,3,4,5], t[2,3,3,3])");
  d.define("conv_transpose3d.input", transposed_form<3>).samples(R"(
    float32[2,2,3,3,4], float32[2,3,2,3,2], float32[3], [2,1,2], [0,1,0], [1,0,0])");
  d.define("_convolution_mode", any_rank_form).samples(R"(
    t[2,3,6], t[4,3,2], t[4], [1], 'same', [1], 1
    !t[2,3], t[4,3], None, [1], 'valid', [1], 1)");

  for (const char* name : {"thnn_conv2d", "_slow_conv2d_forward"}) {
    d.define(name, plain_kernel<2>).samples(R"(
      t[2,3,4,5], t[2,3,2,3], [2,3], t[2], [2,1], [1,0]
      !t[2,3,4,5], t[2,2,2,3], [2,3], None, [1,1], [0,0])");
  }
  for (const char* name : {"slow_conv3d", "slow_conv3d_forward"}) {
    d.define(name, plain_kernel<3>)
        .samples("t[2,2,3,3,4], t[2,2,2,1,3], [2,1,3], t[2], [1,2,1], [1,0,0]");
  }
  d.define("slow_conv_dilated2d", dilated_kernel<2>).samples(R"(
    t[2,3,4,5], t[2,3,2,2], [2,2], t[2], [1,1], [1,0], [2,2]
    !t[2,3,4,5], t[2,3,2,2], [3,2])");
  d.define("slow_conv_dilated3d", dilated_kernel<3>)
      .samples("t[2,3,3,4], t[2,2,2,1,2], [2,1,2], t[2], dilation=[2,1,2]");
  d.define("slow_conv_transpose2d", transposed_kernel<2>)
      .samples("float32[2,3,2,3], float32[3,2,3,2], [3,2], float32[2], [2,1], [1,0], [1,0], [1,2]");
  d.define("slow_conv_transpose3d", transposed_kernel<3>)
      .samples("float32[2,2,2,3], float32[2,3,2,1,2], [2,1,2], float32[3], [2,1,1]");
  d.define("_conv_depthwise2d", depthwise_kernel<2>)
      .samples("float32[2,3,4,5], float32[6,1,2,3], [2,3], float32[6], [2,1], [1,0], [1,2]");
  d.define("conv_depthwise3d", depthwise_kernel<3>)
      .samples("float32[1,2,3,3,4], float32[2,1,2,1,3], [2,1,3], None, [1,1,1], [0,0,1], [1,1,1]");
  d.define("_slow_conv2d_backward.output_mask", plain_kernel_backward).samples(R"(
    t[2,2,3,3]:-1..1, t[2,3,4,5], t[2,3,2,3], [2,3], [2,1], [1,0], [True,True,True])");
  d.define("_slow_conv2d_backward.grad_input", plain_kernel_backward_into).samples(R"(
    t[2,2,3,3]:-1..1, t[2,3,4,5], t[2,3,2,3], [2,3], [2,1], [1,0], grad_input=t[2,3,4,5], grad_weight=t[2,3,2,3], grad_bias=t[2])");
  d.define("conv_tbc", over_time).samples(R"(
    t[5,2,3], t[2,3,4], t[4], 1
    !t[5,2,3], t[2,2,4], t[4])");
  d.define("conv_tbc_backward", over_time_backward)
      .samples("float32[6,2,4], float32[5,2,3], float32[2,3,4], float32[4], 1");
}

}  // namespace tenon
