// Convolution and its gradients through cuDNN, for float operands and with no epilogue.
#include <list>
#include <numeric>

#include "convolution_shape.hpp"
#include "copy_plan.hpp"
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

// Copies between an operand and its dense form.
class Relayout {
 public:
  Relayout(Device& device, const tenon_layout& layout, const DenseArray& dense)
      : plan_(make_copy_plan(device, layout.dtype, false)),
        bytes_(dense.count * plugin::dtype_size(layout.dtype)) {
    std::vector<size_t> axes(layout.rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::sort(axes, std::greater(), [&](size_t axis) { return dense.strides[axis]; });
    for (const size_t axis : axes) {
      if (layout.sizes[axis] == 1) continue;
      sizes_.push_back(layout.sizes[axis]);
      given_.push_back(layout.strides[axis]);
      dense_.push_back(dense.strides[axis]);
    }
  }

  size_t bytes() const { return bytes_; }

  void copy(Queue& queue, tenon_operand from, tenon_operand to, bool to_dense) const {
    from.strides = (to_dense ? given_ : dense_).data();
    to.strides = (to_dense ? dense_ : given_).data();
    const tenon_operand operands[] = {from, to};
    plan_->run(queue, {.size = sizeof(tenon_launch),
                       .rank = static_cast<uint32_t>(sizes_.size()),
                       .sizes = sizes_.data(),
                       .operands = operands});
  }

 private:
  std::unique_ptr<Plan> plan_;
  size_t bytes_;
  Sizes sizes_, given_, dense_;
};

// cuDNN's fast engines want one format for all three operands, so any other is copied: a constant
// once, and the rest through scratch.
class ConvolutionPlan final : public Plan {
 public:
  ConvolutionPlan(Device& device, const tenon_problem& problem, const DenseConvolution& shape,
                  std::unique_ptr<Plan> dense)
      : dense_(std::move(dense)), format_(shape.is_channels_last ? 1 : 0) {
    for (size_t i = 0; i < relayouts_.size(); ++i) {
      if (shape.operands[i].is_as_given) continue;
      relayouts_[i] = std::make_unique<Relayout>(device, problem.layouts[i], shape.operands[i]);
    }
    if (problem.b_is_constant != 0) packer_ = std::move(relayouts_[1]);
  }

  size_t scratch_bytes() const override { return dense_->scratch_bytes(); }
  std::pair<size_t, uint64_t> packing() const override {
    return {packer_ ? packer_->bytes() : 0, format_};
  }

  void pack(Queue& queue, const tenon_launch& launch) override {
    packer_->copy(queue, launch.operands[0], launch.operands[1], true);
  }

  void run(Queue& queue, const tenon_launch& launch) override {
    std::array operands{launch.operands[0], launch.operands[1], launch.operands[kResult]};
    std::list<Scratch> copies;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!relayouts_[i]) continue;
      operands[i] = {handle_of(copies.emplace_back(queue, relayouts_[i]->bytes()).address())};
      if (i != kResult) relayouts_[i]->copy(queue, launch.operands[i], operands[i], true);
    }
    dense_->run(queue, {.operands = operands.data(), .scratch = launch.scratch});
    if (const auto& result = relayouts_[kResult]) {
      result->copy(queue, operands[kResult], launch.operands[kResult], false);
    }
  }

 private:
  static constexpr size_t kResult = 2;

  std::unique_ptr<Plan> dense_;
  uint64_t format_;
  std::array<std::unique_ptr<Relayout>, 3> relayouts_;
  std::unique_ptr<Relayout> packer_;
};

}  // namespace

std::unique_ptr<Plan> make_convolution_plan(Device& device, const tenon_problem& problem) {
  const tenon_dtype dtype = problem.layouts[0].dtype;
  if (problem.formula != nullptr || !plugin::is_float(dtype)) return nullptr;
  const std::optional<DenseConvolution> shape = as_dense_convolution(problem);
  if (!shape) return nullptr;

  std::unique_ptr<Plan> dense = make_dnn_plan(device, dtype, [&](DnnGraph& graph) {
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
  if (!dense) return nullptr;
  return std::make_unique<ConvolutionPlan>(device, problem, *shape, std::move(dense));
}

}  // namespace tenon::cuda
