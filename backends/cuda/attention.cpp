// Attention through cuDNN, which has a fused kernel for exactly this graph.
#include <cmath>
#include <optional>

#include "dnn_graph.hpp"

namespace tenon::cuda {
namespace {

using Array = DnnGraph::Array;

constexpr uint32_t kRank = 4;
constexpr int64_t kVector = 8;  // Elements in 16 bytes.
constexpr int64_t kWidestHead = 128;
constexpr size_t kOldestVersion = 91002;  // Older ones have faults here, or want no infinity.
// cuDNN compiles a kernel for each shape, which isn't repaid by less work than this.
constexpr int64_t kLeastQueries = 64;
constexpr int64_t kLeastScores = int64_t{1} << 18;

struct Strided {
  // An axis of size 1 gets a stride that is valid.
  explicit Strided(const tenon_layout& layout)
      : sizes(layout.sizes, layout.sizes + kRank), strides(layout.strides, layout.strides + kRank) {
    for (size_t axis = 0; axis < kRank; ++axis) extent += (sizes[axis] - 1) * strides[axis];
    for (size_t axis = 0; axis < kRank; ++axis) {
      if (sizes[axis] == 1) strides[axis] = extent;
    }
  }

  // The kernel moves whole vectors, and cuDNN doesn't check that they are aligned.
  bool is_in_vectors() const {
    const auto is_aligned = [](int64_t stride) { return stride > 0 && stride % kVector == 0; };
    return strides[3] == 1 && sizes[3] % kVector == 0 && sizes[3] <= kWidestHead &&
           std::all_of(strides.begin(), strides.end() - 1, is_aligned) && extent <= INT32_MAX;
  }
  int64_t rows() const { return sizes[0] * sizes[1] * sizes[2]; }

  Sizes sizes, strides;
  int64_t extent = 1;
};

// Arrays between operations are float32 unless they say otherwise.
class Operations {
 public:
  explicit Operations(DnnGraph& graph) : graph_(graph) {}

  Array multiply(const Array& a, const Array& b, Array result) {
    graph_.add(Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                   .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor)
                   .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor)
                   .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor)
                   .set(CUDNN_ATTR_OPERATION_MATMUL_DESC,
                        Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                            .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT)
                            .finalize()));
    return result;
  }

  Array pointwise(cudnnPointwiseMode_t mode, const std::vector<Array>& inputs,
                  cudnnDataType_t type = CUDNN_DATA_FLOAT, std::optional<int64_t> axis = {}) {
    constexpr std::array kInputs{CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                 CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                 CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, type == CUDNN_DATA_BOOLEAN ? type : CUDNN_DATA_FLOAT);
    if (axis) function.set(CUDNN_ATTR_POINTWISE_AXIS, *axis);
    Array result = graph_.intermediate(type, inputs[0].sizes);
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor);
    for (size_t i = 0; i < inputs.size(); ++i) operation.set(kInputs.at(i), inputs[i].descriptor);
    graph_.add(operation);
    return result;
  }

  Array of_rows(cudnnReduceTensorOp_t combine, const Array& x) {
    Array result = graph_.intermediate(CUDNN_DATA_FLOAT, {x.sizes[0], x.sizes[1], x.sizes[2], 1});
    graph_.add(Descriptor(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                   .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor)
                   .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor)
                   .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
                        Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                            .set(CUDNN_ATTR_REDUCTION_OPERATOR, combine)
                            .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT)
                            .finalize()));
    return result;
  }

  Array hide_later_keys(const Array& scores) {
    const Array query = pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 2);
    const Array key = pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores}, CUDNN_DATA_INT32, 3);
    const Array is_seen = pointwise(CUDNN_POINTWISE_CMP_GE, {query, key}, CUDNN_DATA_BOOLEAN);
    return pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph_.scalar(-INFINITY), is_seen});
  }

  Array softmax(const Array& scores, cudnnDataType_t type) {
    const Array largest = of_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
    const Array weights =
        pointwise(CUDNN_POINTWISE_EXP, {pointwise(CUDNN_POINTWISE_SUB, {scores, largest})});
    const Array total = of_rows(CUDNN_REDUCE_TENSOR_ADD, weights);
    // Nothing reads the rows' logarithms, but cuDNN's pattern has them.
    pointwise(CUDNN_POINTWISE_ADD, {largest, pointwise(CUDNN_POINTWISE_LOG, {total})});
    return pointwise(CUDNN_POINTWISE_DIV, {weights, total}, type);
  }

 private:
  DnnGraph& graph_;
};

}  // namespace

// A mask is declined: it can hide a whole row, and cuDNN doesn't say that this gives zeros.
std::unique_ptr<Plan> make_attention_plan(Device& device, const tenon_problem& problem) {
  const tenon_dtype dtype = problem.layouts[0].dtype;
  const auto scale = static_cast<float>(problem.scale);
  const bool is_causal = problem.variant == TENON_ATTEND_CAUSALLY;
  if ((!is_causal && problem.variant != TENON_ATTEND_TO_ALL) || problem.layout_count != 4 ||
      (dtype != TENON_FLOAT16 && dtype != TENON_BFLOAT16) || !std::isnormal(scale) || scale < 0 ||
      device.hardware().architecture < 80) {
    return nullptr;
  }
  const std::vector<Strided> arrays(problem.layouts, problem.layouts + problem.layout_count);
  const Strided& queries = arrays[0];
  const Strided& result = arrays[3];
  const int64_t keys = arrays[1].sizes[2];
  if (!std::ranges::all_of(arrays, &Strided::is_in_vectors) ||
      result.extent != result.rows() * result.sizes[3] || keys == 1 ||
      queries.sizes[2] < kLeastQueries || queries.rows() * keys < kLeastScores ||
      dnn().cudnnGetVersion.unchecked() < kOldestVersion) {
    return nullptr;
  }

  return make_dnn_plan(device, dtype, [&](DnnGraph& graph) {
    const auto operand = [&](const Strided& x) { return graph.operand(dtype, x.sizes, x.strides); };
    Strided transposed_keys = arrays[1];
    std::swap(transposed_keys.sizes[2], transposed_keys.sizes[3]);
    std::swap(transposed_keys.strides[2], transposed_keys.strides[3]);
    const std::array operands{operand(queries), operand(transposed_keys), operand(arrays[2]),
                              operand(result)};
    Operations add(graph);
    Array scores = graph.intermediate(CUDNN_DATA_FLOAT,
                                      {queries.sizes[0], queries.sizes[1], queries.sizes[2], keys});
    scores = add.multiply(operands[0], operands[1], scores);
    scores = add.pointwise(CUDNN_POINTWISE_MUL, {scores, graph.scalar(scale)});
    if (is_causal) scores = add.hide_later_keys(scores);
    add.multiply(add.softmax(scores, dnn_type(dtype)), operands[2], operands[3]);
  });
}

}  // namespace tenon::cuda
