// A primitive that a plugin has prepared.
#pragma once

#include <tenon/device_graph.h>
#include <tenon/plugin_slot.h>
#include <tenon/providers.h>
#include <tenon/task.h>

namespace tenon {

struct Plan {
  Plan(const PrimitiveProvider& by, const tenon_plan& made) : provider(by), prepared(made) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan();

  // Fills in the rest of the launch.
  void run(tenon_launch& launch, Device device) const {
    launch.threads = thread_count();
    Storage scratch;
    if (this_thread.capture != nullptr) [[unlikely]] {
      this_thread.capture->redirect(launch, prepared, device);
    } else if (prepared.scratch_bytes != 0) {
      scratch = StorageBody::allocate(static_cast<int64_t>(prepared.scratch_bytes), device);
      launch.scratch = scratch->buffer();
    }
    if (this_thread.usage != nullptr) [[unlikely]] {
      return run_observed(launch, device);
    }
    check_status(call_slot(provider.api.run, prepared.handle, &launch));
  }

  const PrimitiveProvider& provider;
  tenon_plan prepared;

 private:
  void run_observed(const tenon_launch& launch, Device device) const;
};

// Asks one plugin, with the program lowered for it. Null if it declines, or lacks a dtype.
std::unique_ptr<Plan> prepare(const PrimitiveProvider& provider, Device device,
                              tenon_problem problem, const Program* program);
// Asks each plugin on the device in turn. Null if all decline.
std::unique_ptr<Plan> prepare(Device device, tenon_problem problem, const Program* program);

// For a sort, a product or a routine. It is valid until this thread's next call, and null if all
// decline.
const Plan* shaped_plan(const Task& task);

// The same with no task, for contiguous matrices of one dtype, where b isn't a constant.
const Plan* dense_matmul_plan(const Tensor& a, const Tensor& b, const Tensor& result);

// The packed copy of a constant operand that the plan asks for. It lasts as long as the constant.
Storage packed_copy(const Plan& plan, const Operand& constant);
// The same for work that falls back to the host.
StorageBody* host_copy(StorageBody& constant);

// The tensor itself, unless its keys keep a primitive from reading it as it is.
Tensor plain_input(const Tensor& tensor);
// `launch_copy`, where either side is a lazy conjugate or negative.
void launch_signed_copy(const Tensor& to, const Tensor& from);
Tensor separate_copy(const Tensor& tensor);
void require_same_device(Device device, const Tensor& tensor);
// An operand with the tensor's own axes.
void set_whole(Operand& operand, const Tensor& tensor);

// Notes that the operand is used on the current stream, which it puts in the launch.
inline tenon_operand use_operand(const Operand& operand, tenon_launch& launch) {
  if (operand.storage == nullptr) return {nullptr, operand.offset, nullptr};
  launch.stream = operand.storage->use_on_current_stream();
  return {operand.storage->buffer(), operand.offset * item_size(operand.dtype), nullptr};
}

}  // namespace tenon
