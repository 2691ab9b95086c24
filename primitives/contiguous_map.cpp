#include <tenon/contiguous_map.h>

#include "plan.h"

namespace tenon {
namespace {

constexpr size_t kMostInputs = 4;
constexpr int64_t kUnitStride = 1;

bool is_plain(const tenon_tensor& tensor) {
  return tensor.keys == 0 && !tensor.is_number && tensor.device.is_cpu() &&
         tensor.dtype <= DType::Float64 && !tensor.storage->is_placeholder();
}

}  // namespace

bool map_contiguous(const char* tag, Formula formula, Span<Value> inputs, int64_t option,
                    const Tensor& result) {
  const tenon_tensor& out = *result.handle();
  const int64_t count = out.numel;
  if (inputs.size() > kMostInputs || count == 0 || !is_plain(out) ||
      this_thread.recorder != nullptr) {
    return false;
  }
  // With a number as the only input, the order of the result's elements doesn't matter.
  if (!out.contiguous &&
      (inputs.size() != 1 || inputs[0].is_tensor() || !is_dense(out.sizes, out.strides))) {
    return false;
  }
  const int64_t out_size = item_size(out.dtype);
  const tenon_operand output{out.storage->buffer(), out.offset * out_size, &kUnitStride};
  const int64_t out_begin = reinterpret_cast<intptr_t>(output.buffer) + output.offset;

  SmallVector<Slot, kMostInputs + 2> signature;
  std::array<tenon_operand, kMostInputs + 1> operands;
  std::array<int64_t, kMostInputs> parameters;
  tenon_operand* operand = operands.data();
  int64_t* parameter = parameters.data();
  for (const Value& input : inputs) {
    if (input.kind == TENON_VALUE_INT) {
      signature.emplace_back(Slot::NumberInput, DType::Int64);
      *parameter++ = input.integer();
    } else if (input.kind == TENON_VALUE_FLOAT) {
      signature.emplace_back(Slot::NumberInput, DType::Float64);
      *parameter++ = plugin::bits_from_real(input.real());
    } else {
      if (!input.is_tensor()) return false;
      const tenon_tensor& in = *input.tensor().handle();
      if (in.numel != count || !in.contiguous || !is_plain(in)) return false;
      const int64_t size = item_size(in.dtype);
      *operand = {in.storage->buffer(), in.offset * size, &kUnitStride};
      const int64_t gap = reinterpret_cast<intptr_t>(operand->buffer) + operand->offset - out_begin;
      const bool overlaps = gap < count * out_size && -gap < count * size;
      if (overlaps && (gap != 0 || size != out_size)) return false;
      signature.emplace_back(Slot::Input, in.dtype);
      ++operand;
    }
  }
  *operand = output;
  signature.emplace_back(Slot::Option, DType::Bool, option);
  signature.emplace_back(Slot::Output, out.dtype);
  const Plan* plan = Kernel::traced(TENON_MAP, tag, formula, signature).plan(out.device);
  if (plan == nullptr) return false;

  tenon_launch launch{.size = sizeof(tenon_launch),
                      .rank = 1,
                      .sizes = &count,
                      .operands = operands.data(),
                      .parameters = parameters.data()};
  out.storage->note_write();
  plan->run(launch, out.device);
  return true;
}

}  // namespace tenon
