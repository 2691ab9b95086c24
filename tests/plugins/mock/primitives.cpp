// The primitives, through the scalar evaluator. They also hold the core to the ABI's promises.
#include <array>
#include <tenon/plugin/evaluator.hpp>

#include "memory.hpp"
#include "mock.hpp"
#include "settings.hpp"
#include "stream.hpp"

namespace mock {
namespace {

using tenon::plugin::EvaluatorPlan;
using tenon::plugin::guarded;

void expect(bool kept, const char* promise) {
  if (kept) return;
  throw tenon::plugin::Failure(TENON_ERROR_PLUGIN,
                               std::string("mock: the ABI promises that ") + promise);
}

void expect_offered(tenon_dtype dtype) {
  expect(dtype == TENON_NO_DTYPE || (settings.dtypes >> dtype & 1U) != 0,
         "a primitive sees only the dtypes that it handles");
}

void inspect(const tenon_formula& formula) {
  for (const tenon_instruction& instruction :
       std::span(formula.instructions, formula.instruction_count)) {
    expect(instruction.op < TENON_OP_FIRST_LOWERED, "unclaimed instructions are lowered");
    if (instruction.type != TENON_INT64) expect_offered(instruction.type);
  }
  for (const tenon_stage* stage : std::span(formula.stages, formula.stage_count)) {
    inspect(*stage->combine);
  }
  if (formula.operand_dtypes != nullptr) {
    std::for_each_n(formula.operand_dtypes, formula.input_count + formula.store_count,
                    expect_offered);
  }
}

// One kind isn't, so that graphs have to stop for it.
bool is_capturable(int32_t primitive) { return primitive != TENON_SCAN; }

struct Plan {
  int32_t primitive;
  int32_t device_index;
  std::shared_ptr<const EvaluatorPlan> evaluator;  // Shared with the launches still queued.
};

// A launch that outlives the call that made it.
class QueuedLaunch {
 public:
  QueuedLaunch(const Plan& plan, const tenon_launch& launch)
      : plan_(plan),
        row_rank_(launch.row_rank),
        sizes_(launch.sizes, launch.sizes + launch.rank),
        operands_(launch.operands, launch.operands + plan.evaluator->operand_count()),
        parameters_(launch.parameters, launch.parameters + plan.evaluator->parameter_count()) {
    expect((launch.rank == 0) == (plan.primitive >= TENON_MATMUL), "a launch has an axis");
    const auto row = sizes_.end() - (plan.primitive == TENON_REDUCE ? row_rank_ : 0);
    expect(std::find(sizes_.begin(), row, 0) == row, "only a reduce's row is empty");
    for (const tenon_operand& operand : operands_) {
      strides_.emplace_back(operand.strides, operand.strides + launch.rank);
    }
  }

  // Handles are looked up only now, so a buffer that was freed too soon is noticed.
  void operator()() {
    std::vector<std::shared_ptr<Bytes>> buffers;
    std::vector<size_t> bounds;
    for (size_t index = 0; index < operands_.size(); ++index) {
      tenon_operand& operand = operands_[index];
      buffers.push_back(operand.buffer != nullptr
                            ? Memory::of(plan_.device_index).find(operand.buffer)
                            : std::make_shared<Bytes>());
      bounds.push_back(buffers.back()->size());
      operand.buffer = buffers.back()->data();
      operand.strides = strides_[index].data();
    }
    plan_.evaluator->run({.size = sizeof(tenon_launch),
                          .rank = static_cast<uint32_t>(sizes_.size()),
                          .row_rank = row_rank_,
                          .sizes = sizes_.data(),
                          .operands = operands_.data(),
                          .parameters = parameters_.data()},
                         bounds);
  }

 private:
  Plan plan_;
  uint32_t row_rank_;
  std::vector<int64_t> sizes_;
  std::vector<tenon_operand> operands_;
  std::vector<int64_t> parameters_;
  std::vector<std::vector<int64_t>> strides_;
};

tenon_status prepare(const tenon_problem* problem, tenon_plan* plan) {
  return guarded([&] {
    if (problem->formula != nullptr) inspect(*problem->formula);
    if (problem->primitive == TENON_SORT) expect_offered(problem->key_dtype);
    for (const tenon_layout& layout : std::span(problem->layouts, problem->layout_count)) {
      expect_offered(layout.dtype);
    }
    plan->handle = new Plan{problem->primitive, problem->device_index,
                            std::make_shared<EvaluatorPlan>(*problem)};
    plan->capturable = is_capturable(problem->primitive) ? 1 : 0;
  });
}

tenon_status run(void* plan, const tenon_launch* launch) {
  return guarded([&] {
    const Plan& prepared = *static_cast<Plan*>(plan);
    Queue& queue = is_capturable(prepared.primitive) && launch->stream != nullptr
                       ? *static_cast<Queue*>(launch->stream)
                       : Stream::from(launch->stream);
    queue.enqueue(QueuedLaunch(prepared, *launch));
    ++launch_count;
  });
}

void release(void* plan) { delete static_cast<Plan*>(plan); }

}  // namespace

const tenon_primitive* const* offered_primitives() {
  static std::array<tenon_primitive, TENON_PRIMITIVE_COUNT> primitives;
  static std::array<const tenon_primitive*, TENON_PRIMITIVE_COUNT + 1> list;
  size_t count = 0;
  for (int32_t primitive = 0; primitive < TENON_PRIMITIVE_COUNT; ++primitive) {
    if ((settings.primitives >> primitive & 1U) == 0) continue;
    primitives[primitive] = {.size = sizeof(tenon_primitive),
                             .device = kDevice.name,
                             .primitive = primitive,
                             .dtypes = settings.dtypes,
                             .prepare = prepare,
                             .run = run,
                             .release = release};
    list[count++] = &primitives[primitive];
  }
  list[count] = nullptr;
  return list.data();
}

}  // namespace mock
