// What an LSTM's or a GRU's step does after its two products, and the gradients of that.
#include "gated_cells.h"

#include <tenon/definitions.h>
#include <tenon/promotion.h>
#include <tenon/syntax.h>
#include <tenon/wants_gradient.h>

#include "views/axes.h"

namespace tenon {
namespace {

using Two = std::tuple<Tensor, Tensor>;
using Three = std::tuple<Tensor, Tensor, Tensor>;
// For the input's gates, the hidden state's gates, the state, and the two biases.
using Five = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor>;

// A tensor that is this many [batch, width] parts side by side. It may be undefined.
struct Parts {
  const Tensor& tensor;
  int64_t count = 1;
};

using PartList = SmallVector<Tensor, 8>;

PartList split_up(Span<Parts> all, int64_t width) {
  PartList parts;
  for (const auto& [tensor, count] : all) {
    for (int64_t n = 0; n < count; ++n) {
      parts.push_back(tensor.defined() && count > 1
                          ? narrowed(tensor, tensor.dim() - 1, n * width, width)
                          : tensor);
    }
  }
  return parts;
}

// The parts along a new first axis.
Tensor stacked(const Parts& parts, int64_t width) {
  ViewLayout layout(parts.tensor);
  layout.sizes.back() = width;
  layout.sizes.insert(0, parts.count);
  layout.strides.insert(0, width * layout.strides.back());
  return layout.of(parts.tensor);
}

// The function maps the inputs' parts to the outputs'. It is written for Exprs and Tensors alike,
// so that it can be one map, or calls that differentiate.
template <class Function>
void compute(const char* tag, const Tensor& state, Span<Parts> inputs, Span<Parts> outputs,
             Function function) {
  const int64_t width = state.size(1);
  const PartList to = split_up(outputs, width);
  if (std::ranges::any_of(inputs, [](const Parts& x) { return wants_gradient({x.tensor}); })) {
    const PartList from = split_up(inputs, width);
    const std::vector<Tensor> values = function(std::vector(from.begin(), from.end()));
    for (size_t i = 0; i < to.size(); ++i) to[i].copy_(values[i]);
    return;
  }
  Launch launch(state.sizes());
  launch.option(inputs.ssize());
  for (const Parts& parts : inputs) {
    launch.option(parts.count);
    if (parts.tensor.defined() && parts.count > 1) {
      launch.indexed_input(stacked(parts, width), axis_bit(0));
    } else {
      launch.input(parts.tensor);
    }
  }
  for (const Tensor& part : to) launch.output(part);
  launch.map(tag, [](Trace& t) {
    std::vector<Expr> parts;
    for (int i = 0; i < t.option(0); ++i) {
      const int64_t count = t.option(1 + i);
      for (int64_t n = 0; n < count; ++n) {
        parts.push_back(count > 1 ? t.input_at(i, {n}, true) : t.input(i));
      }
    }
    int output = 0;
    for (const Expr& value : Function()(parts)) t.output(output++, value);
  });
}

template <class T>
T plus(const T& a, const T& b) {
  return !a.defined() ? b : b.defined() ? a + b : a;
}

// Checks a step's tensors against its state. A bias has no axis for the batch.
void require_beside(const Tensor& state, Span<Parts> all, Span<Parts> biases = {}) {
  require_dtype(state.dtype(), kFloats);
  require(state.dim() == 2, "the state must be [batch, width], but is {}", state);
  for (const Span<Parts>* list : {&all, &biases}) {
    for (const auto& [tensor, count] : *list) {
      const Shape sizes{state.size(0), count * state.size(1)};
      const Ints wanted = Ints(sizes).from(list == &biases ? 1 : 0);
      require(!tensor.defined() || (tensor.sizes() == wanted && tensor.dtype() == state.dtype()),
              "beside a state of {}, {} must have its dtype and sizes {}", state, tensor, wanted);
    }
  }
}

Tensor parts_like(const Tensor& state, int64_t count) {
  return Tensor::allocate({state.size(0), count * state.size(1)}, state.dtype(), state.device());
}

// The workspace is the four gates: input, forget, candidate and output.
template <bool KeepsGates = true>
Three lstm_step(const Tensor& from_input, const Tensor& from_hidden, const Tensor& memory,
                const Tensor& input_bias, const Tensor& hidden_bias) {
  require_beside(memory, {{from_input, 4}, {from_hidden, 4}}, {{input_bias, 4}, {hidden_bias, 4}});
  const Three results{parts_like(memory, 1), parts_like(memory, 1),
                      KeepsGates ? parts_like(memory, 4) : Tensor()};
  const auto& [hidden, next, workspace] = results;
  compute("lstm", memory,
          {{from_input, 4}, {from_hidden, 4}, {input_bias, 4}, {hidden_bias, 4}, {memory}},
          {{hidden}, {next}, {workspace, 4}}, []<class T>(const std::vector<T>& x) {
            const auto gate = [&](int n) {
              return plus(plus(x[n] + x[4 + n], x[8 + n]), x[12 + n]);
            };
            const T added = sigmoid(gate(0));
            const T kept = sigmoid(gate(1));
            const T candidate = tanh(gate(2));
            const T shown = sigmoid(gate(3));
            const T next = kept * x[16] + added * candidate;
            return std::vector<T>{shown * tanh(next), next, added, kept, candidate, shown};
          });
  return results;
}

// For the gates, the memory and a bias.
Three lstm_gradients(const Tensor& hidden_grad, const Tensor& next_grad, const Tensor& memory,
                     const Tensor& next, const Tensor& workspace, bool has_bias) {
  require_beside(memory, {{hidden_grad}, {next_grad}, {next}, {workspace, 4}});
  if (!hidden_grad.defined() && !next_grad.defined()) return {};
  const Tensor to_gates = parts_like(memory, 4);
  const Tensor to_memory = parts_like(memory, 1);
  compute("lstm_backward", memory,
          {{workspace, 4},
           {memory},
           {next},
           {hidden_grad.defined() ? hidden_grad : zeros_like(memory)},
           {next_grad}},
          {{to_gates, 4}, {to_memory}}, []<class T>(const std::vector<T>& x) {
            const T& added = x[0];
            const T& kept = x[1];
            const T& candidate = x[2];
            const T& shown = x[3];
            const T squashed = tanh(x[5]);
            const T grad = plus(x[6] * shown * (1 - squashed * squashed), x[7]);
            return std::vector<T>{grad * candidate * added * (1 - added),
                                  grad * x[4] * kept * (1 - kept),
                                  grad * added * (1 - candidate * candidate),
                                  x[6] * squashed * shown * (1 - shown), grad * kept};
          });
  return {to_gates, to_memory, has_bias ? sum(to_gates, Ints{0}) : Tensor()};
}

Five all_lstm_gradients(const Tensor& hidden_grad, const Tensor& next_grad, const Tensor& memory,
                        const Tensor& next, const Tensor& workspace, bool has_bias) {
  const auto [to_gates, to_memory, to_bias] = _thnn_fused_lstm_cell_backward_impl(
      hidden_grad, next_grad, memory, next, workspace, has_bias);
  return {to_gates, to_gates, to_memory, to_bias, to_bias};
}

// The workspace is made again, this time with a history.
Five lstm_gradients_from_inputs(const Tensor& hidden_grad, const Tensor& next_grad,
                                const Tensor& from_input, const Tensor& from_hidden,
                                const Tensor& input_bias, const Tensor& hidden_bias,
                                const Tensor& memory, const Tensor& next) {
  const Tensor workspace =
      std::get<2>(lstm_step(from_input, from_hidden, memory, input_bias, hidden_bias));
  return all_lstm_gradients(hidden_grad, next_grad, memory, next, workspace,
                            input_bias.defined() || hidden_bias.defined());
}

Five lstm_derivative(const Tensor& hidden_grad, const Tensor& next_grad, const Tensor& from_input,
                     const Tensor& from_hidden, const Tensor& input_bias, const Tensor& hidden_bias,
                     const Tensor& memory, const Tensor& next, const Tensor& workspace) {
  if (wants_gradient({from_input, from_hidden, input_bias, hidden_bias})) {
    return _thnn_differentiable_lstm_cell_backward(hidden_grad, next_grad, from_input, from_hidden,
                                                   input_bias, hidden_bias, memory, next);
  }
  return _thnn_fused_lstm_cell_backward(hidden_grad, next_grad, memory, next, workspace,
                                        input_bias.defined() || hidden_bias.defined());
}

// The workspace is the reset and update gates, the candidate, the state, and the state's share of
// the candidate.
template <bool KeepsGates = true>
Two gru_step(const Tensor& from_input, const Tensor& from_hidden, const Tensor& state,
             const Tensor& input_bias, const Tensor& hidden_bias) {
  require_beside(state, {{from_input, 3}, {from_hidden, 3}}, {{input_bias, 3}, {hidden_bias, 3}});
  const Two results{parts_like(state, 1), KeepsGates ? parts_like(state, 5) : Tensor()};
  const auto& [next, workspace] = results;
  compute("gru", state,
          {{from_input, 3}, {from_hidden, 3}, {input_bias, 3}, {hidden_bias, 3}, {state}},
          {{next}, {workspace, 5}}, []<class T>(const std::vector<T>& x) {
            const auto share = [&](int n) { return plus(x[n], x[6 + n]); };
            const T reset = sigmoid(share(0) + share(3));
            const T kept = sigmoid(share(1) + share(4));
            const T candidate = tanh(share(2) + reset * share(5));
            return std::vector<T>{
                candidate + kept * (x[12] - candidate), reset, kept, candidate, x[12], share(5)};
          });
  return results;
}

Five gru_gradients(const Tensor& grad, const Tensor& workspace, bool has_bias) {
  require_beside(grad, {{workspace, 5}});
  const Tensor to_input = parts_like(grad, 3);
  const Tensor to_hidden = parts_like(grad, 3);
  const Tensor to_state = parts_like(grad, 1);
  compute("gru_backward", grad, {{workspace, 5}, {grad}},
          {{to_input, 3}, {to_hidden, 3}, {to_state}}, []<class T>(const std::vector<T>& x) {
            const T& reset = x[0];
            const T& kept = x[1];
            const T& candidate = x[2];
            const T to_candidate = x[5] * (1 - kept) * (1 - candidate * candidate);
            const T to_reset = to_candidate * x[4] * reset * (1 - reset);
            const T to_kept = x[5] * (x[3] - candidate) * kept * (1 - kept);
            return std::vector<T>{to_reset,   to_kept, to_candidate,
                                  to_reset,   to_kept, to_candidate * reset,
                                  x[5] * kept};
          });
  return {to_input, to_hidden, to_state, has_bias ? sum(to_input, Ints{0}) : Tensor(),
          has_bias ? sum(to_hidden, Ints{0}) : Tensor()};
}

Five gru_gradients_from_inputs(const Tensor& grad, const Tensor& from_input,
                               const Tensor& from_hidden, const Tensor& state,
                               const Tensor& input_bias, const Tensor& hidden_bias) {
  const Tensor workspace =
      std::get<1>(gru_step(from_input, from_hidden, state, input_bias, hidden_bias));
  return gru_gradients(grad, workspace, input_bias.defined() || hidden_bias.defined());
}

Five gru_derivative(const Tensor& grad, const Tensor& from_input, const Tensor& from_hidden,
                    const Tensor& state, const Tensor& input_bias, const Tensor& hidden_bias,
                    const Tensor& workspace) {
  if (wants_gradient({from_input, from_hidden, state, input_bias, hidden_bias})) {
    return _thnn_differentiable_gru_cell_backward(grad, from_input, from_hidden, state, input_bias,
                                                  hidden_bias);
  }
  return _thnn_fused_gru_cell_backward(grad, workspace,
                                       input_bias.defined() || hidden_bias.defined());
}

}  // namespace

RecurrentState next_lstm_state(const Tensor& from_input, const Tensor& from_hidden,
                               const Tensor& memory) {
  const auto [hidden, next, gates] =
      wants_gradient({from_input, from_hidden, memory})
          ? _thnn_fused_lstm_cell(from_input, from_hidden, memory)
          : lstm_step<false>(from_input, from_hidden, memory, {}, {});
  return {hidden, next};
}

RecurrentState next_gru_state(const Tensor& from_input, const Tensor& from_hidden,
                              const Tensor& hidden) {
  return {std::get<0>(wants_gradient({from_input, from_hidden, hidden})
                          ? _thnn_fused_gru_cell(from_input, from_hidden, hidden)
                          : gru_step<false>(from_input, from_hidden, hidden, {}, {}))};
}

void define_gated_cells(Definitions& d) {
  d.define("_thnn_fused_lstm_cell", lstm_step<>)
      .derivative(
          "input_gates, hidden_gates, cx, input_bias, hidden_bias <- grad?, grad1?, input_gates, "
          "hidden_gates, input_bias, hidden_bias, cx, result1, result2",
          lstm_derivative)
      .samples(R"(
    float64[2,12], float64[2,12], float64[2,3], float64[12], float64[12]
    float32[2,12], float32[2,12], float32[2,3]
    !float32[2,12], float32[2,9], float32[2,3])");
  constexpr const char* kLstmSamples = R"(
    float64[2,3], float64[2,3], float64[2,3], float64[2,3], float64[2,12]:0..1, True)";
  d.define("_thnn_fused_lstm_cell_backward_impl", lstm_gradients).samples(kLstmSamples);
  d.define("_thnn_fused_lstm_cell_backward", all_lstm_gradients).samples(kLstmSamples);
  d.define("_thnn_differentiable_lstm_cell_backward", lstm_gradients_from_inputs).samples(R"(
    float64[2,3], float64[2,3], float64[2,12], float64[2,12], float64[12], float64[12], float64[2,3], float64[2,3]
    None, float32[2,3], float32[2,12], float32[2,12], None, None, float32[2,3], float32[2,3])");
  d.define("_thnn_fused_gru_cell", gru_step<>)
      .derivative(
          "input_gates, hidden_gates, hx, input_bias, hidden_bias <- grad, input_gates, "
          "hidden_gates, hx, input_bias, hidden_bias, result1",
          gru_derivative)
      .samples(R"(
    float64[2,9], float64[2,9], float64[2,3], float64[9], float64[9]
    float32[2,9], float32[2,9], float32[2,3]
    !float32[2,9], float32[2,12], float32[2,3])");
  d.define("_thnn_fused_gru_cell_backward", gru_gradients)
      .samples("float64[2,3], float64[2,15]:0..1, True");
  d.define("_thnn_differentiable_gru_cell_backward", gru_gradients_from_inputs).samples(R"(
    float64[2,3], float64[2,9], float64[2,9], float64[2,3], float64[9], float64[9]
    float32[2,3], float32[2,9], float32[2,9], float32[2,3], None, None)");
}

}  // namespace tenon
