// From tensors to a matmul or a convolution, and its epilogue.
#include <algorithm>

#include "plan.h"

namespace tenon {

bool Launch::product(int primitive, const Tensor& a, const Tensor& b,
                     const ConvolutionGeometry& geometry, const char* tag, Formula epilogue) {
  if ((keys_ | a.keys() | b.keys()) != 0) [[unlikely]] {
    settle_keys();
    const Tensor plain_a = plain_input(a);
    const Tensor plain_b = plain_input(b);
    if (!plain_a.is_same(a) || !plain_b.is_same(b)) {
      return product(primitive, plain_a, plain_b, geometry, tag, epilogue);
    }
  }
  const Device device = settle_device();
  const Tensor& result = outputs_[0].tensor();
  require_same_device(device, a);
  require_same_device(device, b);
  if (may_overlap(a, result) || may_overlap(b, result)) {
    return product(primitive, separate_copy(a), separate_copy(b), geometry, tag, epilogue);
  }
  require<TypeError>(
      a.dtype() == b.dtype() && a.dtype() != DType::Bool && a.dtype() <= DType::Float64,
      "no product is defined for {} and {}", a.dtype(), b.dtype());
  separate_inputs(false);
  const bool no_terms = a.numel() == 0 || b.numel() == 0;

  // A recording fuses epilogues itself, where it can see further.
  if (!no_terms && (epilogue == nullptr || this_thread.recorder == nullptr)) {
    Task task;
    task.primitive = primitive;
    task.device = device;
    task.geometry = geometry;
    if (epilogue != nullptr) task.kernel = &Kernel::traced(primitive, tag, epilogue, signature_);
    set_whole(task.add_operand(), a);
    set_whole(task.add_operand(), b);
    fill(task);
    std::ranges::copy(result.strides(), task.operands.back().strides.begin());
    if ((primitive == TENON_MATMUL && epilogue == nullptr) || is_accepted(task)) {
      submit(task);
      return true;
    }
    if (epilogue == nullptr) return false;
  }

  // The product alone, unrounded, and then the epilogue as a map.
  const bool in_place =
      epilogue == nullptr || (!is_half(a.dtype()) && this_thread.recorder == nullptr);
  const Tensor plain =
      in_place
          ? result
          : Tensor::allocate(sizes_, strides_in_order(sizes_, axes_by_stride(result.strides())),
                             is_half(a.dtype()) ? DType::Float32 : a.dtype(), device);
  if (no_terms) {
    Launch(sizes_).output(plain).map("zero", [](Trace& t) { t.output(0, 0); });
  } else if (!Launch(sizes_).output(plain).product(primitive, a, b, geometry, tag, nullptr)) {
    return false;
  }
  if (epilogue != nullptr) add(Slot::Product, plain).map(tag, epilogue);
  return true;
}

// A plain product of contiguous matrices needs no Task either.
bool Launch::run_dense_matmul(const Tensor& a, const Tensor& b) {
  const Tensor& result = outputs_[0].tensor();
  const Device device = result.device();
  const DType dtype = result.dtype();
  if (sizes_.size() != 2 || this_thread.recorder != nullptr || device.is_meta() ||
      dtype == DType::Bool || dtype > DType::Float64 || b.storage()->is_constant() ||
      may_overlap(a, result) || may_overlap(b, result)) {
    return false;
  }
  const std::array matrices{&a, &b, &result};
  for (const Tensor* matrix : matrices) {
    if (!matrix->is_contiguous() || matrix->numel() == 0 || matrix->dtype() != dtype ||
        matrix->device() != device || (matrix->keys() & ~this_thread.keys_off) != 0) {
      return false;
    }
  }
  const Plan* plan = dense_matmul_plan(a, b, result);
  if (plan == nullptr) return false;

  result.storage()->note_write();
  std::array<tenon_operand, matrices.size()> operands;
  tenon_launch launch{.size = sizeof(tenon_launch), .operands = operands.data()};
  for (size_t i = 0; i < matrices.size(); ++i) {
    StorageBody& storage = *matrices[i]->storage();
    launch.stream = storage.use_on_current_stream();
    operands[i] = {storage.buffer(), matrices[i]->storage_offset() * item_size(dtype), nullptr};
  }
  plan->run(launch, device);
  return true;
}

void Launch::matmul(const Tensor& a, const Tensor& b, const char* tag, Formula epilogue) {
  if (epilogue == nullptr && run_dense_matmul(a, b)) return;
  product(TENON_MATMUL, a, b, {}, tag, epilogue);
}

bool Launch::convolution(const Tensor& a, const Tensor& b, const ConvolutionGeometry& geometry,
                         const char* tag, Formula epilogue) {
  return product(geometry.primitive, a, b, geometry, tag, epilogue);
}

}  // namespace tenon
