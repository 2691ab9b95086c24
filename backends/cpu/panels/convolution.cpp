// A convolution as a product whose rows are the result's places. A row is read from a channels-last
// image, in a segment for each line of the window. An image that needs padding, or has another
// layout, is first copied to scratch.
#include <optional>
#include <tenon/plugin/guard.hpp>
#include <utility>
#include <variant>

#include "panels/depthwise.hpp"
#include "panels/groups.hpp"
#include "panels/primitives.hpp"
#include "panels/product.hpp"
#include "panels/winograd.hpp"

namespace tenon::cpu::panels {
namespace {

constexpr int64_t kLeastFilters = 8;          // Fewer leave most lanes idle.
constexpr int64_t kLeastFiltersInGroup = 48;  // oneDNN is faster on fewer, and on bfloat16.

class Convolution {
 public:
  explicit Convolution(const tenon_problem& problem)
      : dtype_(problem.layouts[0].dtype),
        geometry_(problem),
        source_(Source::of_lines(dtype_, geometry_.input, geometry_.padding)) {}

  // False to decline.
  bool prepare(const tenon_problem& problem, tenon_plan& plan) {
    LeftFactor left = left_factor();
    if (geometry_.places[kChannels] < kLeastFilters || !Source::takes(geometry_.input) ||
        !Product::takes(dtype_, left) ||
        (dtype_ != TENON_FLOAT32 && geometry_.input.sizes[kChannels] % 2 != 0)) {
      return false;
    }
    const int64_t depth = left.segment_length * std::ssize(left.segments);
    product_.emplace(problem, product_shape(problem, depth), std::move(left), 1, true);
    product_->ask_for_packing(plan, TENON_CONVOLUTION);
    plan.scratch_bytes = product_->scratch_bytes() + source_.scratch_bytes();
    if (Winograd::takes(dtype_, geometry_)) {
      winograd_.emplace(geometry_, problem.threads, product_->packing(), product_->destination());
      plan.scratch_bytes = std::max(plan.scratch_bytes, winograd_->scratch_bytes());
    }
    return true;
  }

  void run(const tenon_launch& launch) const {
    if (winograd_ && winograd_->run(launch)) return;
    std::byte* spare = static_cast<std::byte*>(launch.scratch) + product_->scratch_bytes();
    product_->run(launch, source_.read(launch, spare), launch.scratch);
  }

  void pack(const tenon_launch& launch) const {
    const auto& [sizes, strides] = geometry_.weights;
    const int64_t size = element_size(dtype_);
    int64_t row = 0;
    each_tap(sizes, strides, [&](int64_t offset) {
      const Block<const void> tap{start_of(launch.operands[0]) + offset * size, sizes[kChannels],
                                  sizes[kBatch], strides[kChannels], strides[kBatch]};
      pack_rows(product_->packing(), dtype_, tap, row, floats_of(launch.operands[1]),
                launch.threads);
      row += tap.rows * size / kWordBytes;
    });
  }

 private:
  LeftFactor left_factor() const {
    const auto& [input, weights, places, stride, padding, dilation] = geometry_;
    Axes steps = source_.strides();
    LeftFactor left{.segment_length = input.sizes[kChannels], .step = 1};
    for (size_t axis = kBatch; axis <= kWidth; ++axis) {
      left.rows.push_back({places[axis], steps[axis] * stride[axis]});
      steps[axis] *= dilation[axis];
    }
    Axes window = weights.sizes;
    if (dilation[kWidth] == 1) left.segment_length *= std::exchange(window[kWidth], 1);
    each_tap(window, steps, [&](int64_t offset) { left.segments.push_back(offset); });
    return left;
  }

  tenon_dtype dtype_;
  Geometry geometry_;
  Source source_;
  std::optional<Product> product_;
  std::optional<Winograd> winograd_;
};

class Grouped {
 public:
  explicit Grouped(const tenon_problem& problem) : groups_(problem), one_(groups_.problem()) {}

  bool prepare(const tenon_problem& problem, tenon_plan& plan) {
    const tenon_layout& weights = problem.layouts[1];
    if (weights.dtype != TENON_FLOAT32 ||
        weights.sizes[0] / problem.groups < kLeastFiltersInGroup ||
        !one_.prepare(groups_.problem(), plan)) {
      return false;
    }
    groups_.widen(plan);
    return true;
  }

  void run(const tenon_launch& launch) const {
    groups_.run(launch, [&](const tenon_launch& part) { one_.run(part); });
  }
  void pack(const tenon_launch& launch) const {
    groups_.pack(launch, [&](const tenon_launch& part) { one_.pack(part); });
  }

 private:
  Groups groups_;
  Convolution one_;
};

using Plan = std::variant<Convolution, Grouped, Depthwise>;

template <class Method>
tenon_status prepare_as(const tenon_problem& problem, tenon_plan& out) {
  auto plan = std::make_unique<Plan>(std::in_place_type<Method>, problem);
  if (!std::get<Method>(*plan).prepare(problem, out)) return TENON_DECLINED;
  out.handle = plan.release();
  return TENON_OK;
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* out) {
  return plugin::guarded([&]() -> tenon_status {
    if (problem->b_is_constant == 0) return TENON_DECLINED;
    if (Depthwise::takes(*problem)) {
      out->handle = new Plan(std::in_place_type<Depthwise>, *problem, *out);
      return TENON_OK;
    }
    return (problem->groups == 1 ? prepare_as<Convolution> : prepare_as<Grouped>)(*problem, *out);
  });
}

template <class Work>
tenon_status with_plan(void* plan, const Work& work) {
  return plugin::guarded([&] { std::visit(work, *static_cast<const Plan*>(plan)); });
}

}  // namespace

constexpr tenon_primitive convolution_primitive = {
    .size = sizeof(tenon_primitive),
    .device = "cpu",
    .primitive = TENON_CONVOLUTION,
    .computes = computes_in_epilogue,
    .prepare = prepare,
    .run =
        [](void* plan, const tenon_launch* launch) {
          return with_plan(plan, [&](const auto& method) { method.run(*launch); });
        },
    .pack =
        [](void* plan, const tenon_launch* launch) {
          return with_plan(plan, [&](const auto& method) { method.pack(*launch); });
        },
    .release = [](void* plan) { delete static_cast<Plan*>(plan); },
};

}  // namespace tenon::cpu::panels
