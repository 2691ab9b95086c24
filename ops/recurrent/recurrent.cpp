// Recurrent layers. A step is one product and one map, since the inputs' share of the gates is
// computed for all steps at once.
#include <tenon/pointwise.h>
#include <tenon/thread_state.h>

#include <utility>

#include "gated_cells.h"
#include "packing.h"

namespace tenon {
namespace {

using State = RecurrentState;

struct Cell {
  int64_t gates;
  size_t states;
  // From the input's and the hidden state's shares of the gates, and the state's last tensor.
  State (*step)(const Tensor& from_input, const Tensor& from_hidden, const Tensor& last);
};

constexpr Cell kLstm{4, 2, next_lstm_state};
constexpr Cell kGru{3, 1, next_gru_state};
constexpr Cell kTanh{1, 1, [](const Tensor& a, const Tensor& b, const Tensor& /*hidden*/) {
                       return State{tanh(add(a, b))};
                     }};
constexpr Cell kRelu{1, 1, [](const Tensor& a, const Tensor& b, const Tensor& /*hidden*/) {
                       return State{relu(add(a, b))};
                     }};

// One direction of one layer. The biases and the projection may be undefined.
struct Weights {
  Tensor input;
  Tensor hidden;
  Tensor input_bias{};
  Tensor hidden_bias{};
  Tensor projection{};
};

void require_matching(const Cell& cell, const Tensor& input, int64_t batch, const State& state,
                      const Weights& weights) {
  require_dtype(input.dtype(), kFloats);
  require(state.size() == cell.states, "hx must have {} tensors, but has {}", cell.states,
          state.size());
  for (const Tensor& part : state) {
    require(part.dim() == 2 && part.size(0) == batch && part.dtype() == input.dtype(),
            "the state {} doesn't match a batch of {} {} rows", part, batch, input.dtype());
  }
  const auto require_sizes = [](const Tensor& weight, Ints sizes) {
    require(!weight.defined() || weight.sizes() == sizes,
            "a parameter must have sizes {}, but is {}", sizes, weight);
  };
  const int64_t width = state.back().size(1);
  const int64_t rows = checked_multiply(cell.gates, width);
  require_sizes(weights.input, {rows, input.size(-1)});
  require_sizes(weights.hidden, {rows, weights.projection.defined() ? state[0].size(1) : width});
  require_sizes(weights.input_bias, {rows});
  require_sizes(weights.hidden_bias, {rows});
  require_sizes(weights.projection, {state[0].size(1), width});
}

// The factor is the transposed hidden weights.
State advance(const Cell& cell, const Tensor& from_input, const State& state, const Tensor& factor,
              const Weights& weights) {
  const Tensor from_hidden = weights.hidden_bias.defined()
                                 ? addmm(weights.hidden_bias, state[0], factor)
                                 : mm(state[0], factor);
  State next = cell.step(from_input, from_hidden, state.back());
  if (weights.projection.defined()) next[0] = linear(next[0], weights.projection);
  return next;
}

State run_cell(const Cell& cell, const Tensor& input, const State& state, const Weights& weights) {
  require(input.dim() == 2, "the input must be [batch, features], but is {}", input);
  require_matching(cell, input, input.size(0), state, weights);
  return advance(cell, linear(input, weights.input, weights.input_bias), state, t(weights.hidden),
                 weights);
}

// A constant is packed once, and any other factor anew in every product.
Tensor for_many_products(const Tensor& factor) {
  if (factor.storage()->is_constant()) return factor;
  Tensor copy = clone(factor, MemoryFormat::Contiguous);
  if (this_thread.recorder == nullptr) copy.storage()->make_constant();
  return copy;
}

// The input is packed. Gives the hidden state after each step, packed too, and leaves the last
// state in `state`. A sequence keeps its state through the steps that it isn't part of.
Tensor run_direction(const Cell& cell, const Tensor& input, Ints batch_sizes, State& state,
                     Weights weights, bool backwards) {
  const int64_t batch = batch_sizes[0];
  require_matching(cell, input, batch, state, weights);
  constexpr size_t kStepsToRepay = 8;
  Tensor factor = t(weights.hidden);
  if (batch_sizes.size() >= kStepsToRepay) factor = for_many_products(factor);
  // Only a GRU does more than add the two shares.
  if (&cell != &kGru && weights.hidden_bias.defined()) {
    weights.input_bias = add(weights.input_bias, std::exchange(weights.hidden_bias, {}));
  }
  std::vector<Tensor> steps =
      split_with_sizes(linear(input, weights.input, weights.input_bias), batch_sizes);
  for (size_t done = 0; done < steps.size(); ++done) {
    Tensor& step = steps[backwards ? steps.size() - 1 - done : done];
    const int64_t count = step.size(0);
    State active = state;
    for (Tensor& part : active) part = count < batch ? narrow(part, 0, 0, count) : part;
    active = advance(cell, step, active, factor, weights);
    step = active[0];
    for (size_t n = 0; n < state.size(); ++n) {
      state[n] =
          count < batch ? cat({active[n], narrow(state[n], 0, count, batch - count)}) : active[n];
    }
  }
  return cat(steps);
}

struct Layers {
  Tensors parameters;
  bool has_biases;
  int64_t count;
  double dropout_p;
  bool train;
  bool bidirectional;

  // These two give the output, and then the last state, in tensors of [layers * directions, batch,
  // width].
  std::vector<Tensor> run_padded(const Cell& cell, const Tensor& input, Tensors initial,
                                 bool batch_first) const {
    require(input.dim() == 3 && input.size(batch_first ? 1 : 0) > 0,
            "the input must have rank 3 and at least one step, but is {}", input);
    const Tensor sequence = batch_first ? transpose(input, 0, 1) : input;
    std::vector<Tensor> results = run(cell, flatten(sequence, 0, 1),
                                      std::vector(sequence.size(0), sequence.size(1)), initial);
    results[0] = unflatten(results[0], 0, sequence.sizes().first(2));
    if (batch_first) results[0] = transpose(results[0], 0, 1);
    return results;
  }

  std::vector<Tensor> run(const Cell& cell, Tensor sequence, Ints batch_sizes,
                          Tensors initial) const {
    require(sequence.dim() == 2, "packed data must be a matrix, but is {}", sequence);
    require(count > 0, "num_layers must be positive, but is {}", count);
    require(initial.size() == cell.states, "hx must have {} tensors, but has {}", cell.states,
            initial.size());
    const int64_t directions = bidirectional ? 2 : 1;
    const int64_t runs = checked_multiply(count, directions);
    for (const Tensor& part : initial) {
      require(part.dim() == 3 && part.size(0) == runs, "hx must be [{}, batch, width], but is {}",
              runs, part);
    }
    const bool projects = initial[0].size(2) != initial.back().size(2);
    const int64_t each = (has_biases ? 4 : 2) + (projects ? 1 : 0);
    require(parameters.ssize() == checked_multiply(runs, each),
            "there must be {} parameters for each of {} layers and directions, but there are {}",
            each, runs, parameters.size());

    std::vector<std::vector<Tensor>> last_states(cell.states);
    for (int64_t layer = 0; layer < count; ++layer) {
      if (layer > 0 && train) sequence = dropout(sequence, dropout_p, true);
      std::vector<Tensor> outputs;
      for (int64_t direction = 0; direction < directions; ++direction) {
        const int64_t index = layer * directions + direction;
        State state;
        for (const Tensor& part : initial) state.push_back(select(part, 0, index));
        const Weights weights = named(parameters.from(index * each).first(each), projects);
        outputs.push_back(
            run_direction(cell, sequence, batch_sizes, state, weights, direction == 1));
        for (size_t n = 0; n < state.size(); ++n) last_states[n].push_back(state[n]);
      }
      sequence = bidirectional ? cat(outputs, 1) : outputs[0];
    }
    std::vector<Tensor> results{sequence};
    for (const std::vector<Tensor>& parts : last_states) results.push_back(stack(parts));
    return results;
  }

  Weights named(Tensors own, bool projects) const {
    return {own[0], own[1], has_biases ? own[2] : Tensor(), has_biases ? own[3] : Tensor(),
            projects ? own.back() : Tensor()};
  }
};

template <const Cell& Kind>
Tensor plain_cell(const Tensor& input, const Tensor& hx, const Tensor& w_ih, const Tensor& w_hh,
                  const Tensor& b_ih, const Tensor& b_hh) {
  return run_cell(Kind, input, {hx}, {w_ih, w_hh, b_ih, b_hh})[0];
}

std::tuple<Tensor, Tensor> cell_with_memory(const Tensor& input, Tensors hx, const Tensor& w_ih,
                                            const Tensor& w_hh, const Tensor& b_ih,
                                            const Tensor& b_hh) {
  const State next = run_cell(kLstm, input, State(hx), {w_ih, w_hh, b_ih, b_hh});
  return {next[0], next[1]};
}

template <const Cell& Kind>
std::tuple<Tensor, Tensor> plain_layers(const Tensor& input, const Tensor& hx, Tensors params,
                                        bool has_biases, int64_t num_layers, double dropout_p,
                                        bool train, bool bidirectional, bool batch_first) {
  const Layers layers{params, has_biases, num_layers, dropout_p, train, bidirectional};
  const std::vector<Tensor> results = layers.run_padded(Kind, input, {hx}, batch_first);
  return {results[0], results[1]};
}

std::tuple<Tensor, Tensor, Tensor> layers_with_memory(const Tensor& input, Tensors hx,
                                                      Tensors params, bool has_biases,
                                                      int64_t num_layers, double dropout_p,
                                                      bool train, bool bidirectional,
                                                      bool batch_first) {
  const Layers layers{params, has_biases, num_layers, dropout_p, train, bidirectional};
  const std::vector<Tensor> results = layers.run_padded(kLstm, input, hx, batch_first);
  return {results[0], results[1], results[2]};
}

template <const Cell& Kind>
std::tuple<Tensor, Tensor> plain_packed(const Tensor& data, const Tensor& batch_sizes,
                                        const Tensor& hx, Tensors params, bool has_biases,
                                        int64_t num_layers, double dropout_p, bool train,
                                        bool bidirectional) {
  const Layers layers{params, has_biases, num_layers, dropout_p, train, bidirectional};
  const std::vector<Tensor> results =
      layers.run(Kind, data, read_batch_sizes(batch_sizes, data), {hx});
  return {results[0], results[1]};
}

std::tuple<Tensor, Tensor, Tensor> packed_with_memory(const Tensor& data, const Tensor& batch_sizes,
                                                      Tensors hx, Tensors params, bool has_biases,
                                                      int64_t num_layers, double dropout_p,
                                                      bool train, bool bidirectional) {
  const Layers layers{params, has_biases, num_layers, dropout_p, train, bidirectional};
  const std::vector<Tensor> results =
      layers.run(kLstm, data, read_batch_sizes(batch_sizes, data), hx);
  return {results[0], results[1], results[2]};
}

}  // namespace

void define_recurrent(Definitions& d) {
  d.define("lstm_cell", cell_with_memory).samples(R"(
    float32[2,5], [float32[2,3], float32[2,3]], float32[12,5], float32[12,3], float32[12], float32[12]
    float64[2,5], [float64[2,3], float64[2,3]], float64[12,5], float64[12,3]
    !t[2,5], [t[2,3]], t[12,5], t[12,3]
    !t[2,5], [t[1,3], t[1,3]], t[12,5], t[12,3])");
  d.define("gru_cell", plain_cell<kGru>).samples(R"(
    float32[2,5], float32[2,3], float32[9,5], float32[9,3], float32[9], float32[9]
    !t[2,5], t[2,3], t[9,4], t[9,3])");
  constexpr const char* kCellSamples = R"(
    float32[2,5], float32[2,3], float32[3,5], float32[3,3], float32[3], float32[3]
    !t[2,5], t[4,3], t[3,5], t[3,3])";
  d.define("rnn_tanh_cell", plain_cell<kTanh>).samples(kCellSamples);
  d.define("rnn_relu_cell", plain_cell<kRelu>).samples(kCellSamples);

  d.define("lstm.input", layers_with_memory).random().samples(R"(
    float64[9,2,5], [float64[1,2,3], float64[1,2,3]], [float64[12,5], float64[12,3]], False, 1, 0.0, False, False, False
    !t[4,2,5], [t[1,2,3], t[1,2,3]], [t[12,5]], False, 1, 0.0, False, False, False)");
  d.define("gru.input", plain_layers<kGru>).random().samples(R"(
    float64[2,4,5], float64[1,2,3], [float64[9,5], float64[9,3]], False, 1, 0.0, False, False, True
    !t[0,2,5], t[1,2,3], [t[9,5], t[9,3]], False, 1, 0.0, False, False, False)");
  constexpr const char* kLayerSamples = R"(
    float64[4,2,5], float64[1,2,3], [float64[3,5], float64[3,3]], False, 1, 0.0, False, False, False
    !t[4,2,5], t[1,2,3], [t[3,5], t[3,3]], False, 2, 0.0, False, False, False)";
  d.define("rnn_tanh.input", plain_layers<kTanh>).random().samples(kLayerSamples);
  d.define("rnn_relu.input", plain_layers<kRelu>).random().samples(kLayerSamples);

  d.define("lstm.data", packed_with_memory).random().data_dependent().samples(R"(
    float64[6,5], int64[3]:{3,2,1}, [float64[2,3,2], float64[2,3,2]], [float64[8,5], float64[8,2], float64[8,5], float64[8,2]], False, 1, 0.0, False, True)");
  d.define("gru.data", plain_packed<kGru>).random().data_dependent().samples(R"(
    float64[5,4], int64[3]:{2,2,1}, float64[2,2,3], [float64[9,4], float64[9,3], float64[9,3], float64[9,3]], False, 2, 0.0, False, False
    !float64[4,4], int64[3]:{2,2,1}, float64[1,2,3], [float64[9,4], float64[9,3]], False, 1, 0.0, False, False)");
  constexpr const char* kPackedSamples = R"(
    float64[5,4], int64[3]:{3,1,1}, float64[1,3,2], [float64[2,4], float64[2,2], float64[2], float64[2]], True, 1, 0.0, False, False)";
  d.define("rnn_tanh.data", plain_packed<kTanh>).random().data_dependent().samples(kPackedSamples);
  d.define("rnn_relu.data", plain_packed<kRelu>).random().data_dependent().samples(kPackedSamples);
}

}  // namespace tenon
