// A gated cell's next state, from the input's and the hidden state's shares of the gates. The gates
// themselves are stored only for a gradient.
#pragma once

#include <tenon/tensor.h>

namespace tenon {

// The hidden state, and then an LSTM's memory. Each is [batch, width].
using RecurrentState = SmallVector<Tensor, 2>;

RecurrentState next_lstm_state(const Tensor& from_input, const Tensor& from_hidden,
                               const Tensor& memory);
RecurrentState next_gru_state(const Tensor& from_input, const Tensor& from_hidden,
                              const Tensor& hidden);

}  // namespace tenon
