// Convolution and its gradients through cuDNN, for dense float operands and with no epilogue.
#include <tenon/plugin/program.hpp>

#include "convolution_shape.hpp"
#include "dnn_graph.hpp"

namespace tenon::cuda {
namespace {

// One of the three operations, and its attributes for a, b and the result.
struct Direction {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Name window, alpha, beta;
  std::array<Descriptor::Name, 3> operands;
};

// In the order of the primitives.
constexpr std::array<Direction, 3> kDirections{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW}},
}};

// cuDNN takes the groups from the numbers of channels.
Descriptor describe_window(const DenseConvolution& shape, tenon_dtype dtype) {
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, dnn_type(plugin::value_type(dtype)))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(shape.stride))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, shape.stride)
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, shape.padding)
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, shape.padding)
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, shape.dilation)
      .finalize();
}

}  // namespace

std::unique_ptr<Plan> make_convolution_plan(Device& device, const tenon_problem& problem) {
  const tenon_dtype dtype = problem.layouts[0].dtype;
  if (problem.formula != nullptr || !plugin::is_float(dtype)) return nullptr;
  const std::optional<DenseConvolution> shape = as_dense_convolution(problem);
  if (!shape) return nullptr;

  return make_dnn_plan(device, dtype, [&](DnnGraph& graph) {
    const Direction& direction = kDirections.at(problem.primitive - TENON_CONVOLUTION);
    Descriptor operation(direction.operation);
    operation.set(direction.window, describe_window(*shape, dtype));
    if (dtype == TENON_FLOAT64) {
      operation.set(direction.alpha, 1.0).set(direction.beta, 0.0);
    } else {
      operation.set(direction.alpha, 1.0F).set(direction.beta, 0.0F);
    }
    for (size_t i = 0; i < direction.operands.size(); ++i) {
      const DenseArray& array = shape->operands[i];
      operation.set(direction.operands[i],
                    graph.operand(problem.layouts[i].dtype, array.sizes, array.strides).descriptor);
    }
    graph.add(operation);
  });
}

}  // namespace tenon::cuda
