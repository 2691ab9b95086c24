// The entry point, and the ABI's slots for primitives.

#include "device_slots.hpp"
#include "kernel_source.hpp"
#include "plan.hpp"

namespace tenon::cuda {
namespace {

// A plan's handle. Graphs share the plan.
using SharedPlan = std::shared_ptr<Plan>;

std::unique_ptr<Plan> make_plan(Device& device, const tenon_problem& problem) {
  switch (problem.primitive) {
    case TENON_MATMUL: return make_matmul_plan(device, problem);
    case TENON_CONVOLUTION:
    case TENON_CONVOLUTION_INPUT_GRADIENT:
    case TENON_CONVOLUTION_WEIGHT_GRADIENT: return make_convolution_plan(device, problem);
    case TENON_ATTENTION: return make_attention_plan(device, problem);
    case TENON_FFT: return make_fft_plan(device, problem);
    case TENON_FACTORIZATION: return make_factorization_plan(device, problem);
    default: return make_generated_plan(device, problem);
  }
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* prepared) {
  return on_device(problem->device_index, [&](Device& device) -> tenon_status {
    std::unique_ptr<Plan> plan = make_plan(device, *problem);
    if (!plan) return TENON_DECLINED;
    prepared->scratch_bytes = plan->scratch_bytes();
    std::tie(prepared->packed_bytes, prepared->packed_format) = plan->packing();
    prepared->capturable = plan->is_capturable() ? 1 : 0;
    prepared->handle = new SharedPlan(plan.release(), [&device](Plan* released) {
      clean_up([&] {
        const Current current(device);
        delete released;
      });
    });
    return TENON_OK;
  });
}

tenon_status run(void* handle, const tenon_launch* launch) {
  return on<Queue>(launch->stream, [&](Queue& queue) {
    const SharedPlan& plan = *static_cast<SharedPlan*>(handle);
    queue.keep(plan);
    plan->run(queue, *launch);
  });
}

tenon_status pack(void* handle, const tenon_launch* launch) {
  return on<Queue>(launch->stream, [&](Queue& queue) {
    (*static_cast<SharedPlan*>(handle))->pack(queue, *launch);
  });
}

void release(void* plan) {
  if (driver_is_usable()) delete static_cast<SharedPlan*>(plan);
}

template <int32_t kind>
constexpr tenon_primitive kPrimitive{.size = sizeof(tenon_primitive),
                                     .device = kName,
                                     .primitive = kind,
                                     .computes = computes,
                                     .prepare = prepare,
                                     .run = run,
                                     .pack = pack,
                                     .release = release};

constexpr const tenon_primitive* kPrimitives[] = {&kPrimitive<TENON_MAP>,
                                                  &kPrimitive<TENON_REDUCE>,
                                                  &kPrimitive<TENON_SCAN>,
                                                  &kPrimitive<TENON_SCATTER>,
                                                  &kPrimitive<TENON_SORT>,
                                                  &kPrimitive<TENON_MATMUL>,
                                                  &kPrimitive<TENON_CONVOLUTION>,
                                                  &kPrimitive<TENON_CONVOLUTION_INPUT_GRADIENT>,
                                                  &kPrimitive<TENON_CONVOLUTION_WEIGHT_GRADIENT>,
                                                  &kPrimitive<TENON_ATTENTION>,
                                                  &kPrimitive<TENON_FFT>,
                                                  &kPrimitive<TENON_FACTORIZATION>,
                                                  nullptr};

const tenon_plugin* offer() {
  static const tenon_device* const devices[] = {&device_slots(), nullptr};
  static const tenon_plugin plugin{.size = sizeof(tenon_plugin),
                                   .abi_major = TENON_ABI_MAJOR,
                                   .abi_minor = TENON_ABI_MINOR,
                                   .name = kName,
                                   .description = "Generated kernels and NVIDIA's libraries",
                                   .devices = devices,
                                   .primitives = kPrimitives};
  return &plugin;
}

}  // namespace
}  // namespace tenon::cuda

tenon_status tenon_plugin_init(const tenon_host* host, const tenon_plugin** plugin) {
  tenon::plugin::host = host;
  return tenon::plugin::guarded([&] { *plugin = tenon::cuda::offer(); });
}
