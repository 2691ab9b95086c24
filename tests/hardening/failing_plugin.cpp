// The mock plugin, with slots that fail when the program says so. It also packs its constants and
// wants scratch memory, so that those can fail too.
#include <array>
#include <memory>
#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/program.hpp>

#include "../plugins/mock/mock.hpp"
#include "../plugins/mock/settings.hpp"
#include "injection.h"

namespace {

using tenon::plugin::guarded;
using tenon::plugin::host;
using tenon::testing::Cause;

tenon_status fail_if_told(Cause cause = Cause::PluginCall) {
  if (!tenon_test_fails(cause, nullptr)) return TENON_OK;
  return host->fail(cause == Cause::DeviceMemory ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_DEVICE,
                    tenon::testing::kPlanted);
}

template <auto kSlot, int kObjectsMade = 0, Cause kCause = Cause::PluginCall>
constexpr auto kFallible = [](auto... arguments) -> tenon_status {
  tenon_status status = fail_if_told(kCause);
  if (status == TENON_OK) status = (mock::kDevice.*kSlot)(arguments...);
  if (status == TENON_OK) tenon_test_count_objects(kObjectsMade);
  return status;
};

template <auto kSlot>
constexpr auto kDestroying = [](auto... arguments) -> void {
  (mock::kDevice.*kSlot)(arguments...);
  tenon_test_count_objects(-1);
};

// It waits even when it fails, as the ABI says.
tenon_status synchronize(void* stream) {
  const tenon_status status = mock::kDevice.synchronize(stream);
  return status != TENON_OK ? status : fail_if_told();
}

tenon_device make_device() {
  using D = tenon_device;
  D device = mock::kDevice;
  device.allocate = kFallible<&D::allocate, 1, Cause::DeviceMemory>;
  device.deallocate = kDestroying<&D::deallocate>;
  device.upload = kFallible<&D::upload>;
  device.download = kFallible<&D::download>;
  device.create_stream = kFallible<&D::create_stream, 1>;
  device.destroy_stream = kDestroying<&D::destroy_stream>;
  device.synchronize = synchronize;
  device.record_event = kFallible<&D::record_event, 1>;
  device.wait_event = kFallible<&D::wait_event>;
  device.destroy_event = kDestroying<&D::destroy_event>;
  device.copy = kFallible<&D::copy>;
  device.allocate_pinned = kFallible<&D::allocate_pinned, 1, Cause::DeviceMemory>;
  device.deallocate_pinned = kDestroying<&D::deallocate_pinned>;
  device.queue_upload = kFallible<&D::queue_upload>;
  device.queue_download = kFallible<&D::queue_download>;
  device.query_event = kFallible<&D::query_event>;
  device.record_timed_event = kFallible<&D::record_timed_event, 1>;
  device.seconds_between = kFallible<&D::seconds_between>;
  device.begin_graph = kFallible<&D::begin_graph, 1>;
  device.finish_graph = kFallible<&D::finish_graph>;
  device.launch_graph = kFallible<&D::launch_graph>;
  device.destroy_graph = kDestroying<&D::destroy_graph>;
  return device;
}

const tenon_primitive* sound;  // The mock's primitives all have the same functions.

struct Plan {
  void* sound_plan = nullptr;
  int32_t device_index;
  size_t packed_bytes = 0;  // The packed format is a plain copy.
};

size_t bytes_of(const tenon_layout& layout) {
  int64_t last = 0;
  for (uint32_t axis = 0; axis < layout.rank; ++axis) {
    last += (layout.sizes[axis] - 1) * layout.strides[axis];
  }
  return (last + 1) * tenon::plugin::dtype_size(layout.dtype);
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* prepared) {
  return guarded([&] {
    auto plan = std::make_unique<Plan>(nullptr, problem->device_index);
    tenon_status status = fail_if_told();
    if (status == TENON_OK) status = sound->prepare(problem, prepared);
    if (status != TENON_OK) return status;
    if (problem->b_is_constant != 0) plan->packed_bytes = bytes_of(problem->layouts[1]);
    prepared->packed_bytes = plan->packed_bytes;
    prepared->scratch_bytes = problem->primitive == TENON_MATMUL ? 64 : 0;
    plan->sound_plan = prepared->handle;
    prepared->handle = plan.release();
    tenon_test_count_objects(1);
    return status;
  });
}

tenon_status run(void* plan, const tenon_launch* launch) {
  const tenon_status status = fail_if_told();
  return status != TENON_OK ? status : sound->run(static_cast<Plan*>(plan)->sound_plan, launch);
}

tenon_status pack(void* handle, const tenon_launch* launch) {
  const Plan& plan = *static_cast<Plan*>(handle);
  const tenon_operand& from = launch->operands[0];
  return kFallible<&tenon_device::copy>(plan.device_index, launch->stream,
                                        launch->operands[1].buffer, size_t{0}, from.buffer,
                                        static_cast<size_t>(from.offset), plan.packed_bytes);
}

void release(void* handle) {
  const std::unique_ptr<Plan> plan(static_cast<Plan*>(handle));
  sound->release(plan->sound_plan);
  tenon_test_count_objects(-1);
}

const tenon_primitive* const* make_primitives() {
  static std::array<tenon_primitive, TENON_PRIMITIVE_COUNT> primitives;
  static std::array<const tenon_primitive*, TENON_PRIMITIVE_COUNT + 1> list;
  const tenon_primitive* const* offered = mock::offered_primitives();
  sound = offered[0];
  for (size_t index = 0; offered[index] != nullptr; ++index) {
    tenon_primitive& primitive = primitives[index] = *offered[index];
    primitive.prepare = prepare;
    primitive.run = run;
    primitive.pack = pack;
    primitive.release = release;
    list[index] = &primitive;
  }
  return list.data();
}

template <size_t kIndex>
const tenon_kernel* fallible_kernel() {
  static tenon_kernel kernel = *mock::kKernels[kIndex];
  kernel.run = [](const tenon_call* call) {
    const tenon_status status = fail_if_told();
    return status != TENON_OK ? status : mock::kKernels[kIndex]->run(call);
  };
  return &kernel;
}

}  // namespace

tenon_status tenon_plugin_init(const tenon_host* given, const tenon_plugin** plugin) {
  host = given;
  return guarded([&] {
    mock::settings = mock::settings_from_environment();
    static const tenon_device device = make_device();
    static const tenon_device* const devices[] = {&device, nullptr};
    static const tenon_kernel* const kernels[] = {fallible_kernel<0>(), fallible_kernel<1>(),
                                                  mock::kKernels[2], mock::kKernels[3], nullptr};
    static const tenon_plugin offer{.size = sizeof(tenon_plugin),
                                    .abi_major = TENON_ABI_MAJOR,
                                    .abi_minor = TENON_ABI_MINOR,
                                    .name = "mock",
                                    .devices = devices,
                                    .primitives = make_primitives(),
                                    .schemas = mock::kSchemas,
                                    .kernels = kernels,
                                    .layers = mock::kLayers};
    *plugin = &offer;
    return fail_if_told();
  });
}
