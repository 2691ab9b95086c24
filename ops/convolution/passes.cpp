#include "passes.h"

#include <tenon/generated/functions.h>

#include <algorithm>

#include "columns.h"

namespace tenon {
namespace {

// Whether the window takes just these places in the images, as the primitives require. A
// transposed convolution's output_padding can leave room for more.
bool takes_places(const Window& window, const Tensor& images, const Tensor& places) {
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t room = images.sizes()[2 + axis] + 2 * window.padding[axis] - window.reach(axis);
    if (room < 0 || room / window.stride[axis] + 1 != places.sizes()[2 + axis]) return false;
  }
  return true;
}

// Libraries decline a tensor that repeats its elements, as the gradient of a sum does.
Tensor written_out(const Tensor& x) {
  return repeats_elements(x.sizes(), x.strides()) ? contiguous(x) : x;
}

bool run_primitive(int primitive, const Convolution& convolution, const Tensor& b,
                   const Tensor& bias, const Tensor& result) {
  ConvolutionGeometry geometry{.groups = convolution.groups, .primitive = primitive};
  std::ranges::copy(convolution.window.stride, geometry.stride.begin());
  std::ranges::copy(convolution.window.padding, geometry.padding.begin());
  std::ranges::copy(convolution.window.dilation, geometry.dilation.begin());
  Launch launch(result.sizes());
  Formula epilogue = nullptr;
  if (bias.defined()) {
    launch.input(along_channels(bias, result.dim()));
    epilogue = [](Trace& t) { t.output(0, t.product() + t.input(0)); };
  }
  return launch.output(result).convolution(written_out(convolution.input), written_out(b), geometry,
                                           "convolution", epilogue);
}

}  // namespace

void convolve(const Convolution& convolution, const Tensor& result) {
  const auto& [input, weight, bias, window, groups] = convolution;
  if (!takes_places(window, input, result) ||
      !run_primitive(TENON_CONVOLUTION, convolution, weight, bias, result)) {
    convolve_by_columns(convolution, result);
  }
}

void convolve_transposed(const Convolution& convolution, const Tensor& result) {
  const auto& [input, weight, bias, window, groups] = convolution;
  if (!takes_places(window, result, input) ||
      !run_primitive(TENON_CONVOLUTION_INPUT_GRADIENT, convolution, weight, bias, result)) {
    convolve_transposed_by_columns(convolution, result);
  }
}

void write_weight_gradient(const Convolution& convolution, const Tensor& grad_output,
                           const Tensor& result) {
  if (!takes_places(convolution.window, convolution.input, grad_output) ||
      !run_primitive(TENON_CONVOLUTION_WEIGHT_GRADIENT, convolution, grad_output, {}, result)) {
    write_weight_gradient_by_columns(convolution, grad_output, result);
  }
}

}  // namespace tenon
