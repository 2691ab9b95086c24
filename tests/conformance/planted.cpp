// The mock device under the name `planted`, with the one fault that TENON_PLANTED_FAULT names.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/program.hpp>

#include "../plugins/mock/memory.hpp"
#include "../plugins/mock/mock.hpp"
#include "../plugins/mock/settings.hpp"
#include "../plugins/mock/stream.hpp"

namespace planted {
namespace {

using mock::Memory;
using mock::Stream;
using tenon::plugin::dtype_size;
using tenon::plugin::guarded;
using tenon::plugin::Program;

constexpr int32_t kNone = TENON_NO_VALUE;
constexpr size_t kScratchBytes = 64;

std::string fault;
const tenon_primitive* sound;  // The mock's primitives all have the same functions.

int32_t append(Program& program, const tenon_instruction& instruction) {
  program.code.push_back(instruction);
  return static_cast<int32_t>(program.code.size()) - 1;
}

// Keeps only the bits that a float16 has.
void truncate_result(Program& combine) {
  int32_t& result = combine.stores[0].value;
  if (combine.code[result].type != TENON_FLOAT32) return;
  const int32_t mask =
      append(combine, {TENON_OP_CONST, TENON_INT32, 0, kNone, kNone, kNone, -8192});
  result = append(combine, {TENON_OP_BITCAST, TENON_INT32, 0, result, kNone, kNone});
  result = append(combine, {TENON_OP_AND, TENON_INT32, 0, result, mask, kNone});
  result = append(combine, {TENON_OP_BITCAST, TENON_FLOAT32, 0, result, kNone, kNone});
}

// Turns a stored MAX into a < b ? b : a.
void lose_nan(Program& program) {
  int32_t& result = program.stores[0].value;
  const tenon_instruction maximum = program.code[result];
  if (maximum.op != TENON_OP_MAX) return;
  const int32_t less = append(program, {TENON_OP_LT, TENON_BOOL, 0, maximum.a, maximum.b, kNone});
  result = append(program, {TENON_OP_SELECT, maximum.type, 0, less, maximum.b, maximum.a});
}

void spoil(Program& program, int32_t primitive) {
  if (fault == "loses_nan") lose_nan(program);
  if (fault == "ignores_mask") program.stores[0].mask = kNone;
  if (fault == "drops_epilogue" && primitive == TENON_MATMUL) program.stores[0].value = 0;
  for (Program::Stage& stage : program.stages) {
    if (fault == "accumulates_in_half") truncate_result(stage.combine);
    for (tenon_instruction& instruction : stage.combine.code) {
      if (fault == "swaps_scan_order" && instruction.op == TENON_OP_ARGUMENT) {
        instruction.imm =
            (instruction.imm + std::ssize(stage.values)) % (2 * std::ssize(stage.values));
      }
    }
  }
  for (tenon_instruction& instruction : program.code) {
    if (fault == "ignores_checks" && instruction.op == TENON_OP_CHECK) {
      instruction = {TENON_OP_CONST, TENON_BOOL, 0, kNone, kNone, kNone};
    }
    if (fault == "stops_at_a_failed_check" && instruction.op == TENON_OP_CHECK) {
      program.stores[0].mask = instruction.a;
    }
    if (fault == "rounds_down" && instruction.op == TENON_OP_ROUND) instruction.op = TENON_OP_FLOOR;
  }
}

struct Plan {
  void* sound_plan;
  int32_t primitive;
  tenon_dtype dtype;  // Of the last operand, or a sort's keys.
  size_t operand_count;
};

tenon_status prepare(const tenon_problem* original, tenon_plan* plan) {
  return guarded([&] {
    tenon_problem problem = *original;
    Program program = problem.formula ? tenon::plugin::copy_formula(*problem.formula) : Program();
    if (problem.formula != nullptr) spoil(program, problem.primitive);
    const tenon::plugin::FormulaView formula(program);
    if (problem.formula != nullptr) problem.formula = formula.get();
    const tenon_status status = sound->prepare(&problem, plan);
    if (status != TENON_OK) return status;
    const std::vector<tenon_dtype>& dtypes = program.operand_dtypes;
    plan->handle = new Plan{plan->handle, problem.primitive,
                            dtypes.empty() ? problem.key_dtype : dtypes.back(), dtypes.size()};
    if (fault == "overruns_scratch") plan->scratch_bytes = kScratchBytes;
    return status;
  });
}

// Queues a change to a buffer. `change` gets the address of the byte at `offset`.
void enqueue_change(void* stream, void* buffer, int64_t offset,
                    const std::function<void(std::byte*)>& change) {
  Stream::from(stream).enqueue(
      [=] { change(Memory::of(0).find(buffer, offset + 1)->data() + offset); });
}

// In the first row, swaps the places of the first two equal keys.
void enqueue_unsettling(const Plan& plan, const tenon_launch& launch) {
  const tenon_operand keys = launch.operands[1];
  const tenon_operand places = launch.operands[2];
  const int size = dtype_size(plan.dtype);
  const int64_t key_step = keys.strides[launch.rank - 1] * size;
  const int64_t place_step = places.strides[launch.rank - 1] * dtype_size(TENON_INT64);
  enqueue_change(launch.stream, places.buffer, places.offset,
                 [=, count = launch.parameters[0]](std::byte* place) {
                   const std::byte* key = Memory::of(0).find(keys.buffer)->data() + keys.offset;
                   for (int64_t index = 1; index < count;
                        ++index, key += key_step, place += place_step) {
                     if (std::memcmp(key, key + key_step, size) != 0) continue;
                     std::swap_ranges(place, place + sizeof(int64_t), place + place_step);
                     return;
                   }
                 });
}

tenon_status run_map(const Plan& plan, tenon_launch launch) {
  std::vector operands(launch.operands, launch.operands + plan.operand_count);
  std::vector sizes(launch.sizes, launch.sizes + launch.rank);
  std::vector<int64_t> dense(launch.rank, 1);
  for (size_t axis = launch.rank - 1; axis > 0; --axis) dense[axis - 1] = dense[axis] * sizes[axis];
  if (fault == "ignores_strides") operands[0].strides = dense.data();
  if (fault == "ignores_offset") operands[0].offset = 0;
  if (fault == "writes_past_the_end" && launch.rank == 1) ++sizes[0];
  launch.operands = operands.data();
  launch.sizes = sizes.data();
  return sound->run(plan.sound_plan, &launch);
}

tenon_status run(void* handle, const tenon_launch* launch) {
  return guarded([&] {
    const Plan& plan = *static_cast<Plan*>(handle);
    if (plan.primitive == TENON_SORT) {
      if (fault == "crashes") std::raise(SIGSEGV);
      if (fault == "exits") _exit(0);
      while (fault == "hangs") pause();
    }
    const tenon_status status =
        plan.primitive == TENON_MAP ? run_map(plan, *launch) : sound->run(plan.sound_plan, launch);
    if (fault == "unstable_sort" && plan.primitive == TENON_SORT) enqueue_unsettling(plan, *launch);
    if (fault == "overruns_scratch") {
      enqueue_change(launch->stream, launch->scratch, kScratchBytes,
                     [](std::byte* byte) { *byte = {}; });
    }
    return status;
  });
}

void release(void* handle) {
  const std::unique_ptr<Plan> plan(static_cast<Plan*>(handle));
  sound->release(plan->sound_plan);
}

// Its event is on a stream that has nothing to do.
tenon_status record_early(void* /*stream*/, void** event) {
  Stream idle;
  return mock::kDevice.record_event(&idle, event);
}

tenon_status upload_at_start(int32_t index, void* stream, void* buffer, size_t /*offset*/,
                             const void* host, size_t bytes) {
  return mock::kDevice.upload(index, stream, buffer, 0, host, bytes);
}

tenon_status upload_later(int32_t /*index*/, void* stream, void* buffer, size_t offset,
                          const void* host, size_t bytes) {
  return guarded([&] {
    enqueue_change(stream, buffer, static_cast<int64_t>(offset),
                   [=](std::byte* to) { std::memcpy(to, host, bytes); });
  });
}

tenon_status allocate_with_wrong_status(int32_t index, size_t bytes, void** buffer) {
  return mock::kDevice.allocate(index, bytes, buffer) == TENON_OK ? TENON_OK : TENON_ERROR_DEVICE;
}

tenon_device make_device() {
  tenon_device device = mock::kDevice;
  device.name = "planted";
  device.count = 1;
  if (fault == "signals_early") device.record_event = record_early;
  if (fault == "never_waits") device.synchronize = [](void*) -> tenon_status { return TENON_OK; };
  if (fault == "uploads_at_the_start") device.upload = upload_at_start;
  if (fault == "keeps_host_pointer") device.upload = upload_later;
  if (fault == "hides_out_of_memory") device.allocate = allocate_with_wrong_status;
  return device;
}

const tenon_primitive* const* make_primitives() {
  static std::array<tenon_primitive, TENON_PRIMITIVE_COUNT> primitives;
  static std::array<const tenon_primitive*, TENON_PRIMITIVE_COUNT + 1> list;
  const tenon_primitive* const* offered = mock::offered_primitives();
  sound = offered[0];
  for (size_t index = 0; offered[index] != nullptr; ++index) {
    tenon_primitive& primitive = primitives[index] = *offered[index];
    primitive.device = "planted";
    primitive.prepare = prepare;
    primitive.run = run;
    primitive.release = release;
    list[index] = &primitive;
  }
  return list.data();
}

constexpr tenon_kernel kIdleKernel{sizeof(tenon_kernel), "planted", "aten::neg", 0,
                                   [](const tenon_call*) -> tenon_status { return TENON_OK; }};
constexpr const tenon_kernel* kKernels[] = {&kIdleKernel, nullptr};

}  // namespace
}  // namespace planted

tenon_status tenon_plugin_init(const tenon_host* host, const tenon_plugin** plugin) {
  using namespace planted;
  tenon::plugin::host = host;
  return guarded([&] {
    const char* chosen = std::getenv("TENON_PLANTED_FAULT");
    fault = chosen != nullptr ? chosen : "";
    if (fault == "crashes_on_load") std::raise(SIGSEGV);
    mock::settings = mock::settings_from_environment();
    static const tenon_device device = make_device();
    static const tenon_device* const devices[] = {&device, nullptr};
    static const tenon_plugin offer{.size = sizeof(tenon_plugin),
                                    .abi_major = TENON_ABI_MAJOR,
                                    .abi_minor = TENON_ABI_MINOR,
                                    .name = "planted",
                                    .devices = devices,
                                    .primitives = make_primitives(),
                                    .kernels = fault == "idle_kernel" ? kKernels : nullptr};
    *plugin = &offer;
  });
}
