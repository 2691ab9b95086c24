// A graph of cuDNN's operations over a launch's operands, and the plan that runs it.
#pragma once

#include "dnn.hpp"
#include "plan.hpp"

namespace tenon::cuda {

using Sizes = std::vector<int64_t>;

cudnnDataType_t dnn_type(tenon_dtype dtype);

class DnnGraph {
 public:
  struct Array {
    Descriptor descriptor;
    Sizes sizes;
  };

  // The launch's next operand. The last is the only output, and is dense.
  Array operand(tenon_dtype dtype, const Sizes& sizes, const Sizes& strides);
  Array scalar(float value);
  // One that is never in memory.
  Array intermediate(cudnnDataType_t type, const Sizes& sizes);
  void add(Descriptor& operation) { operations_.push_back(operation.finalize()); }

  // With the engine that cuDNN expects to be fastest, among those that are exact for the dtype.
  // Null if there is none.
  std::unique_ptr<Plan> plan(Device& device, tenon_dtype dtype) const;

  // What a run gives cuDNN, in the order of `ids`: the operands, then the scalars.
  struct Arguments {
    std::vector<int64_t> ids;
    std::vector<size_t> operand_bytes;
    std::vector<float> scalars;
  };

 private:
  Descriptor describe(cudnnDataType_t type, const Sizes& sizes, const Sizes& strides,
                      int64_t alignment);

  std::vector<Descriptor> operations_;
  Arguments arguments_;
  int64_t last_id_ = 0;
};

// Gives null if cuDNN refuses any part of the graph that `build` makes.
template <class Build>
std::unique_ptr<Plan> make_dnn_plan(Device& device, tenon_dtype dtype, const Build& build) {
  try {
    DnnGraph graph;
    build(graph);
    return graph.plan(device, dtype);
  } catch (const Unsupported& refusal) {
    plugin::host->log(TENON_LOG_DEBUG, refusal.what());
    return nullptr;
  }
}

}  // namespace tenon::cuda
