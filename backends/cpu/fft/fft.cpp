// Threads share out the rows.
#include "fft/fft.hpp"

#include <tenon/plugin/variants.h>

#include <tenon/plugin/guard.hpp>
#include <tenon/plugin/parallel.hpp>

#include "fft/transform.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kPointsPerThread = 16384;  // Fewer don't repay waking a thread.

struct Plan {
  int64_t rows;
  int64_t n;
  int64_t parts;  // Each has its own scratch space.
  bool is_real;
  bool inverse;
  bool is_double;
  double scale;
};

template <class T>
size_t scratch_bytes(const Plan& plan) {
  return plan.parts * fft::transform_for<T>(plan.n, plan.is_real)->scratch_size * sizeof(T);
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&] {
    const int32_t variant = problem->variant;
    const bool inverse = variant == TENON_FFT_INVERSE || variant == TENON_FFT_REAL_INVERSE;
    const tenon_layout& signal = problem->layouts[inverse ? 1 : 0];
    const int64_t rows = signal.sizes[0];
    const int64_t n = signal.sizes[1];
    const Plan plan{
        .rows = rows,
        .n = n,
        .parts = std::max<int64_t>(
            1, std::min({int64_t{problem->threads}, rows, rows * n / kPointsPerThread})),
        .is_real = variant == TENON_FFT_REAL_FORWARD || variant == TENON_FFT_REAL_INVERSE,
        .inverse = inverse,
        .is_double = signal.dtype == TENON_FLOAT64 || signal.dtype == TENON_COMPLEX128,
        .scale = problem->scale};
    out->scratch_bytes = plan.is_double ? scratch_bytes<double>(plan) : scratch_bytes<float>(plan);
    out->handle = new Plan(plan);
  });
}

template <class T>
void transform_rows(const Plan& plan, const tenon_launch& launch) {
  const auto transform = fft::transform_for<T>(plan.n, plan.is_real);
  const auto start_of = [&](int i) {
    return reinterpret_cast<T*>(static_cast<std::byte*>(launch.operands[i].buffer) +
                                launch.operands[i].offset);
  };
  int64_t in_stride = plan.is_real ? plan.n : 2 * plan.n;
  int64_t out_stride = plan.is_real ? plan.n / 2 * 2 + 2 : 2 * plan.n;
  if (plan.inverse) std::swap(in_stride, out_stride);
  plugin::parallel_for(launch.threads, plan.parts, 1, [&](int64_t first_part, int64_t end_part) {
    T* scratch = static_cast<T*>(launch.scratch) + first_part * transform->scratch_size;
    const int64_t end = plan.rows * end_part / plan.parts;
    for (int64_t row = plan.rows * first_part / plan.parts; row < end; row += transform->group) {
      transform->run({start_of(0) + row * in_stride, in_stride, start_of(1) + row * out_stride,
                      out_stride, std::min(transform->group, end - row)},
                     plan.inverse, static_cast<T>(plan.scale), scratch);
    }
  });
}

tenon_status run(void* handle, const tenon_launch* launch) {
  return plugin::guarded([&] {
    const Plan& plan = *static_cast<const Plan*>(handle);
    plan.is_double ? transform_rows<double>(plan, *launch) : transform_rows<float>(plan, *launch);
  });
}

}  // namespace

const tenon_primitive fft_primitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = TENON_FFT,
    .prepare = prepare,
    .run = run,
    .release = [](void* handle) { delete static_cast<Plan*>(handle); },
};

}  // namespace tenon::cpu
