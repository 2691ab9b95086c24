// The entry point. This plugin adds to the `cpu` device, and leaves what it declines to that one.
#include <tenon/plugin.h>

#include <algorithm>
#include <memory>
#include <span>
#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/program.hpp>

#include "epilogue.hpp"
#include "plan.hpp"

namespace tenon::onednn {
namespace {

constexpr uint32_t kDtypes = 1U << TENON_FLOAT32 | 1U << TENON_BFLOAT16;

// oneDNN's generated code has 32-bit displacements.
constexpr int64_t kMostBytes = INT32_MAX;

bool is_supported(const tenon_layout& layout) {
  int64_t span = 1;
  for (uint32_t axis = 0; axis < layout.rank; ++axis) {
    if (layout.sizes[axis] == 0) return false;
    span += (layout.sizes[axis] - 1) * layout.strides[axis];
  }
  return (layout.dtype == TENON_FLOAT32 || layout.dtype == TENON_BFLOAT16) &&
         span <= kMostBytes / plugin::dtype_size(layout.dtype);
}

template <bool (*kFill)(const tenon_problem&, Plan&)>
tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&]() -> tenon_status {
    if (!std::ranges::all_of(std::span(problem->layouts, problem->layout_count), is_supported)) {
      return TENON_DECLINED;
    }
    const ThreadScope scope(problem->threads);
    auto plan = std::make_unique<Plan>();
    try {
      if (!kFill(*problem, *plan)) return TENON_DECLINED;
    } catch (const dnnl::error& error) {
      if (error.status == dnnl_unimplemented) return TENON_DECLINED;
      throw;
    }
    plan->describe(*out);
    out->handle = plan.release();
    return TENON_OK;
  });
}

tenon_status run(void* plan, const tenon_launch* launch) {
  return plugin::guarded([&] {
    const ThreadScope scope(launch->threads);
    static_cast<const Plan*>(plan)->steps.run(*launch);
  });
}

tenon_status pack(void* plan, const tenon_launch* launch) {
  return plugin::guarded([&] {
    const ThreadScope scope(launch->threads);
    static_cast<const Plan*>(plan)->pack(*launch);
  });
}

// The cpu plugin fuses any epilogue into the few kinds of convolution that it takes, so it goes
// first.
template <int32_t kKind, bool (*kFill)(const tenon_problem&, Plan&)>
constexpr tenon_primitive kPrimitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = kKind,
    .priority = kKind == TENON_CONVOLUTION ? -10 : 10,
    .dtypes = kDtypes,
    .computes = translates,
    .prepare = prepare<kFill>,
    .run = run,
    .pack = pack,
    .release = [](void* plan) { delete static_cast<Plan*>(plan); },
};

constexpr const tenon_primitive* kPrimitives[] = {
    &kPrimitive<TENON_MATMUL, plan_matmul>,
    &kPrimitive<TENON_CONVOLUTION, plan_convolution>,
    &kPrimitive<TENON_CONVOLUTION_INPUT_GRADIENT, plan_input_gradient>,
    &kPrimitive<TENON_CONVOLUTION_WEIGHT_GRADIENT, plan_weight_gradient>,
    nullptr,
};

constexpr tenon_plugin kPlugin = {
    .size = sizeof(tenon_plugin),
    .abi_major = TENON_ABI_MAJOR,
    .abi_minor = TENON_ABI_MINOR,
    .name = "onednn",
    .description = "Convolutions and bfloat16 matmul on the host, through oneDNN",
    .primitives = kPrimitives,
};

}  // namespace
}  // namespace tenon::onednn

tenon_status tenon_plugin_init(const tenon_host* host, const tenon_plugin** plugin) {
  tenon::plugin::host = host;
  *plugin = &tenon::onednn::kPlugin;
  return TENON_OK;
}
