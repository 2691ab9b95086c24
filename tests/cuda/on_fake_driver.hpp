// The plugin, through its ABI, on the stand-ins.
#pragma once

#include "../cpu/product_runner.hpp"
#include "../plugin_api/program_builder.hpp"
#include "fake/fake.hpp"

namespace tenon::cuda {

using conformance::Builder;
using fake_cuda::state;
using testing::GuardedArray;
using testing::last_error;
using testing::matches;
using testing::Product;
using Sizes = std::vector<int64_t>;

inline const tenon_device& device() { return *testing::plugin_under_test().devices[0]; }

// Each test has a stream on each device, and must leave no object behind.
class Cuda : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const int index : {0, 1}) {
      ASSERT_EQ(device().create_stream(index, &streams[index]), TENON_OK);
    }
  }

  void TearDown() override {
    for (void* stream : streams) {
      device().synchronize(stream);
      device().destroy_stream(stream);
    }
    EXPECT_EQ(state().live_objects, 0);
    state() = {};
  }

  // Prepares a problem, and runs it once if there is a launch: on the graph, if there is one.
  tenon_status run(tenon_problem problem, std::optional<tenon_launch> launch = {}) {
    const tenon_primitive& primitive = testing::primitive_under_test(problem.primitive);
    tenon_plan plan{.size = sizeof plan};
    tenon_status status = primitive.prepare(&problem, &plan);
    if (status != TENON_OK) return status;
    is_capturable = plan.capturable != 0;
    if (launch) {
      launch->stream = graph != nullptr ? graph : streams[problem.device_index];
      launch->scratch = scratch_.emplace_back(plan.scratch_bytes).data();
      std::vector<tenon_operand> operands;
      if (plan.packed_bytes != 0) {
        operands.assign(launch->operands, launch->operands + problem.layout_count);
        const tenon_operand weights[] = {operands[1],
                                         {scratch_.emplace_back(plan.packed_bytes).data()}};
        const tenon_launch packing{.operands = weights, .stream = streams[problem.device_index]};
        EXPECT_EQ(primitive.pack(plan.handle, &packing), TENON_OK);
        operands[1] = weights[1];
        launch->operands = operands.data();
      }
      status = primitive.run(plan.handle, &*launch);
    }
    primitive.release(plan.handle);
    return status;
  }

  tenon_status run(int32_t primitive, const plugin::Program& program, int index,
                   std::optional<tenon_launch> launch = {}) {
    const plugin::FormulaView formula(program);
    return run({.primitive = primitive, .device_index = index, .formula = formula.get()}, launch);
  }

  // The fake's device addresses are the host's. With `through_graph`, the plan is gone before the
  // graph is launched.
  std::pair<tenon_status, GuardedArray> run(const Product& product, bool through_graph = false) {
    tenon_status status = TENON_OK;
    GuardedArray result = product.with_problem([&](const tenon_problem& problem) {
      return product.with_launch([&](const tenon_launch& launch, auto&) {
        if (through_graph) device().begin_graph(streams[0], &graph);
        status = run(problem, launch);
        if (!through_graph) return;
        EXPECT_EQ(device().finish_graph(graph), TENON_OK) << last_error;
        EXPECT_EQ(device().launch_graph(graph), TENON_OK) << last_error;
        device().destroy_graph(std::exchange(graph, nullptr));
      });
    });
    return {status, std::move(result)};
  }

  void* streams[2] = {};
  void* graph = nullptr;
  bool is_capturable = false;  // The last plan.

 private:
  std::vector<std::vector<char>> scratch_;
};

}  // namespace tenon::cuda
