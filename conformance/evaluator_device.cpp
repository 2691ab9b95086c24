// What operators on `cpu` are compared with, since `cpu` would always agree with itself.
#include <tenon/device_state.h>

#include <tenon/plugin/evaluator.hpp>

#include "registry/registry.h"
#include "subject.h"

namespace tenon::conformance {
namespace {

using plugin::EvaluatorPlan;

constexpr const char* kName = "scalar_evaluator";

template <int32_t kKind>
constexpr tenon_primitive kPrimitive{
    .size = sizeof(tenon_primitive),
    .device = kName,
    .primitive = kKind,
    .computes = [](uint16_t, tenon_dtype) { return 1; },
    .prepare =
        [](const tenon_problem* problem, tenon_plan* plan) {
          return plugin::guarded([&] { plan->handle = new EvaluatorPlan(*problem); });
        },
    .run =
        [](void* plan, const tenon_launch* launch) {
          return plugin::guarded([&] { static_cast<EvaluatorPlan*>(plan)->run(*launch); });
        },
    .release = [](void* plan) { delete static_cast<EvaluatorPlan*>(plan); }};

constexpr const tenon_primitive* kPrimitives[] = {&kPrimitive<TENON_MAP>,
                                                  &kPrimitive<TENON_REDUCE>,
                                                  &kPrimitive<TENON_SCAN>,
                                                  &kPrimitive<TENON_SCATTER>,
                                                  &kPrimitive<TENON_SORT>,
                                                  &kPrimitive<TENON_MATMUL>,
                                                  nullptr};

Device add_device() {
  plugin::host = &kHost;
  static tenon_device memory = kHostMemory;
  memory.name = kName;
  static const tenon_device* const devices[] = {&memory, nullptr};
  static const tenon_plugin offer{.size = sizeof(tenon_plugin),
                                  .abi_major = TENON_ABI_MAJOR,
                                  .abi_minor = TENON_ABI_MINOR,
                                  .name = kName,
                                  .devices = devices,
                                  .primitives = kPrimitives};
  open_host_plugins();
  register_plugin(offer.name, checked_parts(offer));
  return {kName};
}

}  // namespace

Device evaluator_device() {
  static const Device device = add_device();
  return device;
}

}  // namespace tenon::conformance
