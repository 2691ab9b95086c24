#include "scan.h"

#include <tenon/generated/functions.h>

namespace tenon::pt2 {
namespace {

int64_t common_length(Span<Boxed> sequences) {
  for (const Value& sequence : sequences) {
    require<TypeError>(sequence.is_tensor() && sequence.tensor().dim() > 0,
                       "it loops over tensors' first axes, but is given {}", sequence);
    require(sequence.tensor().size(0) == sequences[0].tensor().size(0),
            "it loops over {} and {}, whose lengths differ", sequences[0].tensor(),
            sequence.tensor());
  }
  return sequences[0].tensor().size(0);
}

// One step's slices. They are copies: a recording is for one offset, so the body would never be
// replayed on views.
class Slices {
 public:
  Slices(Span<Boxed> sequences, int64_t index) : sequences_(sequences), index_(index) {
    for (const Value& sequence : sequences) {
      const Tensor& whole = sequence.tensor();
      copies_.push_back(whole.size(0) == 0 ? new_ones(whole, whole.sizes().from(1))
                                           : clone(select(whole, 0, index)));
      versions_.push_back(copies_.back().version());
    }
  }

  void append_to(std::vector<Boxed>& values) const {
    for (const Tensor& copy : copies_) values.emplace_back(copy);
  }

  // Passes on what the body wrote to them.
  void write_back() const {
    for (size_t i = 0; i < copies_.size(); ++i) {
      const Tensor& whole = sequences_[i].tensor();
      if (copies_[i].version() == versions_[i] || whole.size(0) == 0) continue;
      select(whole, 0, index_).copy_(copies_[i]);
    }
  }

 private:
  Span<Boxed> sequences_;
  int64_t index_;
  SmallVector<Tensor, 4> copies_;
  SmallVector<uint32_t, 4> versions_;
};

}  // namespace

std::vector<Boxed> run_scan(const Node& node, const Plan& body, Frame& frame) {
  const bool is_prefix = node.kind == Node::Kind::PrefixScan;
  const size_t first_sequence = is_prefix ? 0 : node.state_count;
  const std::vector<Boxed> operands = frame.read(Span<Operand>(node.operands));
  const Span<Boxed> sequences = Span<Boxed>(operands).from(first_sequence);
  const int64_t length = common_length(sequences);

  // A prefix scan's state is its last slice of results, and starts as the first of the operands.
  std::vector<Boxed> state(operands.data(), sequences.begin());
  std::vector<std::vector<Tensor>> slices(node.outputs.size() - first_sequence);
  // With no slices, one step on ones shows the results' shapes.
  for (int64_t step = 0; step < std::max<int64_t>(length, 1); ++step) {
    const Slices given(sequences, step);
    given.append_to(state);
    if (!is_prefix || step > 0) {
      frame.write(Span<Operand>(node.carried), std::move(state));
      state = body.run(frame);
      given.write_back();
    }
    for (size_t i = 0; i < slices.size(); ++i) {
      const Value& slice = state[first_sequence + i];
      require<TypeError>(slice.is_tensor() || slice.is_none(), "its graph gives {}", slice);
      if (slice.is_tensor()) slices[i].push_back(slice.tensor());
    }
    state.resize(node.state_count);
  }
  frame.write(Span<Operand>(node.carried), std::vector<Boxed>(node.carried.size()));

  state.resize(first_sequence);
  for (size_t i = 0; i < first_sequence && length == 0; ++i) {
    state[i] = map_tensors(operands[i], [](const Tensor& tensor) { return tensor.clone(); });
  }
  for (const std::vector<Tensor>& result : slices) {
    state.push_back(result.empty() ? Boxed() : Boxed(narrow(stack(result), 0, 0, length)));
  }
  return state;
}

}  // namespace tenon::pt2
