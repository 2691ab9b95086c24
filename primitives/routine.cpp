// The primitives that stand for a library's routine, and take whole tensors.
#include <tenon/recorder.h>

#include "plan.h"

namespace tenon {
namespace {

Task task_for(const Routine& routine, Tensors tensors, size_t output_count) {
  Task task;
  task.primitive = routine.primitive;
  task.device = tensors.back().device();
  task.variant = routine.variant;
  task.scale = routine.scale;
  task.output_count = output_count;
  for (const Tensor& tensor : tensors) {
    require_same_device(task.device, tensor);
    set_whole(task.add_operand(), tensor);
  }
  return task;
}

}  // namespace

bool launch_routine(const Routine& routine, Tensors inputs, Tensors outputs) {
  SmallVector<Tensor, 6> tensors;
  for (const Tensor& input : inputs) tensors.push_back(plain_input(input));
  for (const Tensor& output : outputs) tensors.push_back(output);
  Task task = task_for(routine, tensors, outputs.size());
  if (routine.primitive != TENON_FACTORIZATION && !is_accepted(task)) return false;
  if (this_thread.recorder == nullptr || task.device.is_meta()) {
    submit(task);
    return true;
  }
  OpaqueWork work{.tensors = {tensors.begin(), tensors.end()},
                  .written = std::vector<bool>(inputs.size(), false)};
  work.written.resize(tensors.size(), true);
  work.capturable = is_capturable(task);
  work.run = [routine, output_count = outputs.size()](Tensors placed) {
    Task replayed = task_for(routine, placed, output_count);
    submit(replayed);
  };
  this_thread.recorder->record(std::move(work));
  return true;
}

}  // namespace tenon
