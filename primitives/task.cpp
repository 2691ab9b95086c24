// Sends a task to a plugin, to the host or to the recorder.
#include <tenon/observer.h>
#include <tenon/recorder.h>

#include <algorithm>

#include "coalesce.h"

namespace tenon {
namespace {

// A reduce still writes its per-row outputs when the rows are empty, if it has any.
bool is_empty(const Task& task) {
  bool has_empty_rows = false;
  for (int64_t axis = 0; axis < task.sizes.ssize(); ++axis) {
    if (task.sizes[axis] != 0) continue;
    if (task.primitive != TENON_REDUCE || !has_axis(task.row, axis)) return true;
    has_empty_rows = true;
  }
  const auto is_void = [](const Operand& output) { return element_count(output.sizes) == 0; };
  return has_empty_rows &&
         std::ranges::all_of(Span<Operand>(task.operands).last(task.output_count), is_void);
}

const Plan* plan_for(const Task& task) {
  return task.primitive >= TENON_SORT ? shaped_plan(task) : task.kernel->plan(task.device);
}

// A mapped weight's pages are released once it is packed, so until then it is in memory twice. A
// large one, such as a vocabulary's, is therefore several weights, each for some of the columns.
bool run_by_columns(const Plan& plan, const Task& task) {
  constexpr int64_t kPartBytes = 32 << 20;
  constexpr int64_t kUnit = 256;  // Of columns.
  const auto bytes = static_cast<int64_t>(plan.prepared.packed_bytes);
  if (bytes <= kPartBytes || task.primitive != TENON_MATMUL || !task.device.is_cpu()) return false;
  const int64_t columns = task.sizes.back();
  const int64_t parts = std::min((bytes + kPartBytes - 1) / kPartBytes, columns / kUnit);
  if (parts < 2 || task.operands[1].strides.back() == 1) return false;
  for (int64_t index = 1, begin = 0; index <= parts; ++index) {
    const int64_t end = index < parts ? columns / kUnit * index / parts * kUnit : columns;
    Task part = task;
    part.sizes.back() = end - begin;
    for (size_t i = 1; i < part.operands.size(); ++i) {
      Operand& operand = part.operands[i];
      if (operand.sizes.back() == 1) continue;
      operand.offset += begin * operand.strides.back();
      operand.sizes.back() = end - begin;
    }
    submit(part);
    begin = end;
  }
  return true;
}

void run_shaped(const Plan& plan, const Task& task) {
  if (run_by_columns(plan, task)) return;
  tenon_launch launch{.size = sizeof(tenon_launch), .parameters = task.parameters.data()};
  SmallVector<tenon_operand, 8> operands;
  for (const Operand& operand : task.operands) operands.push_back(use_operand(operand, launch));
  Storage packed;
  if (plan.prepared.packed_bytes != 0) {
    packed = packed_copy(plan, task.operands[1]);
    packed->use_on_current_stream();
    operands[1] = {packed->buffer(), 0, nullptr};
  }
  launch.operands = operands.data();
  plan.run(launch, task.device);
}

void run_strided(const Plan& plan, const Task& task) {
  Unmerged launch{task.primitive, task.sizes, task.row, task.parameters.data(),
                  task.first_output()};
  tenon_launch used{};
  for (const Operand& operand : task.operands) {
    launch.operands.emplace_back(use_operand(operand, used)).strides = operand.strides.data();
  }
  launch.stream = used.stream;
  run_coalesced(plan, task.device, launch);
}

void run_on_host(Task task) {
  const char* name = primitive_name(task.primitive);
  if (task.device.is_cpu()) fail_on_host(name);
  std::string lacking = std::string("a ") + name;
  for (const Operand& operand : task.operands) {
    const std::string dtype = " " + to_string(operand.dtype);
    if (operand.storage == nullptr || lacking.find(dtype) != std::string::npos) continue;
    lacking += (lacking.find(" for ") == std::string::npos ? " for" : " and") + dtype;
  }
  note_host_fallback(task.device, lacking);
  const ObservedWork observed({"", lacking, task.device});

  HostMirror mirror;
  for (size_t i = 0; i < task.operands.size(); ++i) {
    Operand& operand = task.operands[i];
    if (operand.storage == nullptr) continue;
    if (i < task.first_output() && operand.storage->is_constant()) {
      operand.storage = host_copy(*operand.storage);
    }
    using enum HostMirror::Writes;
    const bool whole = task.primitive != TENON_SCATTER && is_dense(operand.sizes, operand.strides);
    const auto writes = whole ? All : Some;
    mirror.add(*operand.storage, operand.dtype, operand.offset,
               extent(operand.sizes, operand.strides), i >= task.first_output() ? writes : None);
  }
  mirror.download();
  for (Operand& operand : task.operands) {
    if (operand.storage == nullptr) continue;
    const auto place = mirror.find(*operand.storage, operand.offset * item_size(operand.dtype));
    operand.storage = place.storage;
    operand.offset = place.offset / item_size(operand.dtype);
  }
  task.device = Device::cpu();
  submit(task);
  mirror.upload();
}

}  // namespace

bool is_accepted(const Task& task) {
  return task.device.is_meta() || is_empty(task) || plan_for(task) != nullptr;
}

bool is_capturable(const Task& task) {
  const Plan* plan = task.device.is_meta() || is_empty(task) ? nullptr : plan_for(task);
  return plan != nullptr && plan->prepared.capturable != 0;
}

void submit(Task& task) {
  if (task.device.is_meta() || is_empty(task)) return;
  const Span<Operand> outputs = Span<Operand>(task.operands).last(task.output_count);
  if (this_thread.recorder != nullptr) {
    for (const Operand& output : outputs) output.storage->note_write();
    this_thread.recorder->record(task);
    return;
  }
  const Plan* plan = plan_for(task);
  if (plan == nullptr) return run_on_host(task);
  for (const Operand& output : outputs) output.storage->note_write();
  if (task.random_parameter >= 0) {
    const Generator::Draw draw = task.generator.draw(task.random_counters);
    task.parameters[task.random_parameter] = draw.key;
    task.parameters[task.random_parameter + 1] = draw.first_counter;
  }
  task.primitive >= TENON_MATMUL ? run_shaped(*plan, task) : run_strided(*plan, task);
}

}  // namespace tenon
