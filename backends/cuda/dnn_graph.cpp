#include "dnn_graph.hpp"

#include <list>
#include <tenon/plugin/program.hpp>

namespace tenon::cuda {
namespace {

constexpr int64_t kAlignment = 16;
constexpr int64_t kMostEngines = 32;
constexpr int64_t kMostWorkspace = int64_t{1} << 30;

// FFT and Winograd round more, and spread a NaN beyond its windows. For float32, tensor cores mean
// TF32.
bool is_exact(const Descriptor& configuration, tenon_dtype dtype) {
  const Descriptor engine =
      configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  const auto notes = engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                             CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::all_of(notes, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && dtype != TENON_FLOAT32);
  });
}

// Best first.
std::vector<Descriptor> configurations_for(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  try {
    return Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode)
        .finalize()
        .get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostEngines);
  } catch (const Unsupported&) {
    return {};
  }
}

class DnnPlan final : public Plan {
 public:
  DnnPlan(DnnSession& session, const Descriptor& configuration, DnnGraph::Arguments arguments)
      : session_(session),
        plan_(Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                  .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, session.handle)
                  .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
                  .finalize()),
        workspace_bytes_(plan_.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1).at(0)),
        arguments_(std::move(arguments)) {}

  size_t scratch_bytes() const override { return workspace_bytes_; }

  void run(Queue& queue, const tenon_launch& launch) override {
    std::list<AlignedOperand> operands;
    std::vector<void*> addresses;
    for (const size_t bytes : arguments_.operand_bytes) {
      if (!operands.empty()) operands.back().fetch();
      addresses.push_back(
          operands.emplace_back(queue, launch.operands[addresses.size()], bytes).address());
    }
    for (float& scalar : arguments_.scalars) addresses.push_back(&scalar);
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, arguments_.ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, launch.scratch)
        .finalize();

    // A handle's own streams may join a capture, and are then no use to other threads.
    queue.keep(session_.mutex);
    const std::scoped_lock lock(session_.mutex);
    dnn().cudnnSetStream(session_.handle, queue.handle());
    dnn().cudnnBackendExecute(session_.handle, plan_.handle(), pack.handle());
    operands.back().put_back();
  }

 private:
  DnnSession& session_;
  Descriptor plan_;
  size_t workspace_bytes_;
  DnnGraph::Arguments arguments_;
};

}  // namespace

cudnnDataType_t dnn_type(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_FLOAT16: return CUDNN_DATA_HALF;
    case TENON_BFLOAT16: return CUDNN_DATA_BFLOAT16;
    case TENON_FLOAT32: return CUDNN_DATA_FLOAT;
    default: return CUDNN_DATA_DOUBLE;
  }
}

Descriptor DnnGraph::describe(cudnnDataType_t type, const Sizes& sizes, const Sizes& strides,
                              int64_t alignment) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, ++last_id_)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment);
}

DnnGraph::Array DnnGraph::operand(tenon_dtype dtype, const Sizes& sizes, const Sizes& strides) {
  const Descriptor array = describe(dnn_type(dtype), sizes, strides, kAlignment).finalize();
  int64_t extent = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) extent += (sizes[axis] - 1) * strides[axis];
  arguments_.ids.insert(arguments_.ids.begin() + std::ssize(arguments_.operand_bytes), last_id_);
  arguments_.operand_bytes.push_back(extent * plugin::dtype_size(dtype));
  return {array, sizes};
}

DnnGraph::Array DnnGraph::scalar(float value) {
  const Sizes ones(4, 1);
  const Descriptor array = describe(CUDNN_DATA_FLOAT, ones, ones, sizeof value)
                               .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, true)
                               .finalize();
  arguments_.ids.push_back(last_id_);
  arguments_.scalars.push_back(value);
  return {array, ones};
}

DnnGraph::Array DnnGraph::intermediate(cudnnDataType_t type, const Sizes& sizes) {
  Sizes strides(sizes.size());
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
  return {
      describe(type, sizes, strides, kAlignment).set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, true).finalize(),
      sizes};
}

std::unique_ptr<Plan> DnnGraph::plan(Device& device, tenon_dtype dtype) const {
  auto& session = per_device<DnnSession>(device);
  const std::scoped_lock lock(session.mutex);
  dnn().cudnnSetStream(session.handle, nullptr);  // The last one may be gone.
  const Descriptor graph = Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, session.handle)
                               .finalize();
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : configurations_for(graph, mode)) {
      // Only making a plan shows whether an engine takes the graph, and refusals vary in status.
      try {
        if (!is_exact(configuration, dtype)) continue;
        auto plan = std::make_unique<DnnPlan>(session, configuration, arguments_);
        if (plan->scratch_bytes() <= kMostWorkspace) return plan;
      } catch (const Failure& refusal) {
        if (refusal.status() == TENON_ERROR_OUT_OF_MEMORY) throw;
        plugin::host->log(TENON_LOG_DEBUG, refusal.what());
      }
    }
  }
  return nullptr;
}

}  // namespace tenon::cuda
