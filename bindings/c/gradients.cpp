#include <tenon/autograd.h>

#include <algorithm>

#include "boundary.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

BackwardOptions options_of(tenon_tensor* const* grad_outputs, size_t count, int32_t flags) {
  require((flags & ~(TENON_RETAIN_GRAPH | TENON_CREATE_GRAPH | TENON_ALLOW_UNUSED)) == 0,
          "the flags {} have unknown bits", flags);
  BackwardOptions options{.retain_graph = (flags & (TENON_RETAIN_GRAPH | TENON_CREATE_GRAPH)) != 0,
                          .create_graph = (flags & TENON_CREATE_GRAPH) != 0,
                          .allow_unused = (flags & TENON_ALLOW_UNUSED) != 0};
  for (size_t i = 0; grad_outputs != nullptr && i < count; ++i) {
    options.grad_outputs.push_back(shared(grad_outputs[i]));
  }
  return options;
}

}  // namespace

bool tenon_grad_enabled() { return grad_enabled(); }

void tenon_set_grad_enabled(bool enabled) { set_grad_enabled(enabled); }

tenon_status tenon_backward(tenon_tensor* const* outputs, tenon_tensor* const* grad_outputs,
                            size_t count, int32_t flags, tenon_error** error) {
  return guarded(nullptr, error, [&] {
    const Tensors roots = given_tensors(outputs, count, "outputs");
    backward(roots, options_of(grad_outputs, count, flags));
  });
}

tenon_status tenon_grad(tenon_tensor* const* outputs, tenon_tensor* const* grad_outputs,
                        size_t count, tenon_tensor* const* inputs, size_t input_count,
                        int32_t flags, tenon_tensor** gradients, tenon_error** error) {
  return guarded(nullptr, error, [&] {
    given_list(gradients, input_count, "gradients");
    std::fill_n(gradients, input_count, nullptr);
    const Tensors roots = given_tensors(outputs, count, "outputs");
    std::vector<Tensor> found = grad(roots, given_tensors(inputs, input_count, "inputs"),
                                     options_of(grad_outputs, count, flags));
    std::ranges::transform(found, gradients, &Tensor::release);
  });
}

tenon_status tenon_tensor_grad(tenon_tensor* tensor, tenon_tensor** gradient, tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_tensor*& kept = cleared(gradient, "gradient");
    kept = grad_of(given_tensor(tensor)).release();
  });
}

tenon_status tenon_tensor_set_grad(tenon_tensor* tensor, tenon_tensor* gradient,
                                   tenon_error** error) {
  return guarded(__func__, error, [&] { set_grad(given_tensor(tensor), shared(gradient)); });
}
