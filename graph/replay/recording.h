// A function's optimised graph for one signature. Any number of threads may replay it at once.
#pragma once

#include <tenon/compile.h>

#include "graph.h"

namespace tenon::graph {

class Recording {
 public:
  // Does none of the function's work.
  Recording(const CompiledFunction::Function& function, Span<Value> arguments);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // The arguments have the recorded signature. Returns nothing, having done nothing, if the graph
  // wouldn't give what the function gives.
  std::optional<std::vector<Boxed>> replay(Span<Value> arguments) const;

  int64_t recorded_nodes = 0;
  int64_t replayed_nodes = 0;
  int64_t workspace_bytes = 0;
  int64_t folded_bytes = 0;

 private:
  using Bound = decltype(Memory::bound);

  void optimise();
  bool writes_to_an_alias(const Bound& bound) const;

  Graph graph_;
  std::vector<Tensor> stand_ins_;  // For the arguments' tensors, in order.
  boost::unordered_flat_map<const tenon_tensor*, size_t> stand_in_numbers_;
  std::vector<Boxed> results_;
  std::vector<const Buffer*> external_;  // Arguments and captured storages.
  bool runnable_ = true;
  std::optional<Device> capturing_device_;
};

// The arguments' tensors, in order. Numbers that stand for tensors count as values.
template <class Visit>
void each_tensor(Span<Value> arguments, const Visit& visit) {
  for (const Value& argument : arguments) {
    for (const Tensor& tensor : argument.tensors()) {
      if (tensor.defined() && !tensor.is_number()) visit(tensor);
    }
  }
}

}  // namespace tenon::graph
