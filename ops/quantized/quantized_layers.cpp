// Layers on quantized tensors, and layers with int8 weights.
#include <tenon/definitions.h>
#include <tenon/syntax.h>

#include "codes.h"

namespace tenon {
namespace {

using namespace quantized;
using In = const Tensor&;
using Number = const Scalar&;

// `max_pool1d` takes no integers.
Tensor pool_rows(In codes, Ints window, Ints stride, Ints padding, Ints dilation, bool ceil_mode) {
  const auto as_pair = [](int64_t first, Ints second) {
    require(second.size() == 1, "each setting must be one number, not {}", second);
    return Shape{first, second[0]};
  };
  return squeeze(max_pool2d(unsqueeze(codes, -2), as_pair(1, window),
                            as_pair(1, stride.empty() ? window : stride), as_pair(0, padding),
                            as_pair(1, dilation), ceil_mode),
                 -2);
}

// The largest code stands for the largest value.
template <Tensor (*Pool)(In, Ints, Ints, Ints, Ints, bool)>
Tensor pool_codes(In self, Ints window, Ints stride, Ints padding, Ints dilation, bool ceil_mode) {
  const auto [codes, grid] = uniform_parts_of(self);
  return wrap(Pool(codes, window, stride, padding, dilation, ceil_mode), grid);
}

Tensor normalize(In input, In weight, In bias, In mean, In variance, double eps, double scale,
                 int64_t zero_point) {
  const Tensor values = batch_norm(decode(uniform_parts_of(input)), weight, bias, mean, variance,
                                   false, 0, eps, false);
  return quantize_per_tensor(values, scale, zero_point, input.dtype());
}

// The second result is the sum of each row's steps from the zero point.
std::tuple<Tensor, Tensor, double, int64_t> quantize_weight(In weight) {
  require(weight.dim() == 2, "the weight must be a matrix, but is {}", weight);
  const Grid grid = covering(weight, code_range(DType::Int8));
  const Tensor codes = contiguous(encode(weight, grid, DType::Int8));
  return {codes, sum(codes, Ints{1}, false, DType::Int32) - grid.zero_point * weight.size(1),
          static_cast<float>(grid.scale), grid.zero_point};
}

// The input is rounded to eight bits too. FBGEMM's packed copy of the weight, and the sums of its
// rows, say nothing that the weight doesn't.
Tensor int8_linear(In input, In weight, In /*packed*/, In /*row_sums*/, Number scale,
                   Number zero_point, In bias) {
  require<TypeError>(weight.dtype() == DType::Int8, "the weight must be int8, but is {}", weight);
  return linear(dequantize(quantize_per_tensor_dynamic(input, DType::UInt8, false)),
                decode({weight, {scale.real(), zero_point.integer()}}), bias);
}

Tensor hidden_in(In hx) { return hx; }
Tensor hidden_in(Tensors hx) {
  require(hx.size() == 2, "hx must have 2 tensors, but has {}", hx.size());
  return hx[0];
}

// `Step` gets the input's and the hidden state's shares of the gates, and the state.
template <class State, auto Step>
auto int8_cell(In input, State hx, In w_ih, In w_hh, In b_ih, In b_hh, In /*packed_ih*/,
               In /*packed_hh*/, In /*sums_ih*/, In /*sums_hh*/, Number scale_ih, Number scale_hh,
               Number zero_ih, Number zero_hh) {
  return Step(int8_linear(input, w_ih, {}, {}, scale_ih, zero_ih, b_ih),
              int8_linear(hidden_in(hx), w_hh, {}, {}, scale_hh, zero_hh, b_hh), hx);
}

std::tuple<Tensor, Tensor> lstm_step(In a, In b, Tensors hx) {
  const auto [hidden, memory, workspace] = _thnn_fused_lstm_cell(a, b, hx[1]);
  return {hidden, memory};
}
Tensor gru_step(In a, In b, In hx) { return std::get<0>(_thnn_fused_gru_cell(a, b, hx)); }
Tensor relu_step(In a, In b, In /*hx*/) { return relu(a + b); }
Tensor tanh_step(In a, In b, In /*hx*/) { return tanh(a + b); }

}  // namespace

void define_quantized_layers(Definitions& d) {
  const auto define = [&](const char* name, auto function) {
    return d.define(name, function).data_dependent();
  };
  define("quantized_max_pool1d", pool_codes<pool_rows>);
  define("quantized_max_pool2d", pool_codes<max_pool2d>);
  define("quantized_max_pool3d", pool_codes<max_pool3d>);
  define("quantized_batch_norm", normalize);
  define("quantized_lstm_cell", int8_cell<Tensors, lstm_step>);
  define("quantized_gru_cell", int8_cell<In, gru_step>);
  define("quantized_rnn_relu_cell", int8_cell<In, relu_step>);
  define("quantized_rnn_tanh_cell", int8_cell<In, tanh_step>);

  define("fbgemm_linear_quantize_weight", quantize_weight).samples("float32[3,5]");
  for (const char* name :
       {"fbgemm_linear_int8_weight", "fbgemm_linear_int8_weight_fp32_activation"}) {
    define(name, int8_linear)
        .samples("float32[2,3,5], int8[4,5]:-50..50, uint8[0], int32[4], 0.01, 3, float32[4]");
  }
}

}  // namespace tenon
