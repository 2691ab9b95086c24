// The primitives, one element at a time, on buffers that are host addresses. This is the readable
// definition of what they compute, and enough for a first backend. It computes every instruction,
// the lowered ones too.
#pragma once

#include <tenon/plugin/evaluator/attention.hpp>
#include <tenon/plugin/evaluator/formulas.hpp>
#include <tenon/plugin/evaluator/matmul.hpp>
#include <tenon/plugin/evaluator/sort.hpp>

#include <optional>

namespace tenon::plugin {

// Runs a map, reduce, scan or scatter. If a CHECK fails, it still runs to its end and then throws
// that `Failure`, so a backend may queue it.
inline void evaluate(int32_t primitive, const Program& program, const tenon_launch& launch,
                     evaluator::Bounds bounds = {}) {
  evaluator::Element element(launch, bounds);
  switch (primitive) {
    case TENON_MAP:
    case TENON_SCATTER: evaluator::map(program, element); break;
    case TENON_REDUCE: evaluator::reduce(program, element); break;
    case TENON_SCAN: evaluator::scan(program, element); break;
    default:
      throw Failure(TENON_ERROR_NOT_IMPLEMENTED,
                    "the evaluator has no formula primitive " + std::to_string(primitive));
  }
  element.report_failure();
}

inline void evaluate_sort(tenon_dtype key_dtype, bool descending, const tenon_launch& launch,
                          evaluator::Bounds bounds = {}) {
  evaluator::Element element(launch, bounds);
  evaluator::sort(key_dtype, descending, element);
}

// A plan for one of the first six primitives, or attention: `prepare` makes one, and `run` runs it.
class EvaluatorPlan {
 public:
  explicit EvaluatorPlan(const tenon_problem& problem)
      : primitive_(problem.primitive),
        key_dtype_(problem.key_dtype),
        descending_(problem.descending != 0) {
    if (primitive_ == TENON_MATMUL) {
      matmul_.emplace(problem);
      operand_count_ = problem.layout_count;
    } else if (primitive_ == TENON_ATTENTION) {
      attention_.emplace(problem);
      operand_count_ = problem.layout_count;
    } else if (primitive_ == TENON_SORT) {
      operand_count_ = 3;
      parameter_count_ = 1;
    } else if (problem.formula != nullptr) {
      program_ = copy_formula(*problem.formula);
      operand_count_ = program_.operand_dtypes.size();
    }
    if (problem.formula != nullptr) parameter_count_ = problem.formula->parameter_count;
  }

  // The lengths of a launch's arrays, for a backend that copies it to run later.
  size_t operand_count() const { return operand_count_; }
  size_t parameter_count() const { return parameter_count_; }

  void run(const tenon_launch& launch, evaluator::Bounds bounds = {}) const {
    if (matmul_) return matmul_->run(launch, bounds);
    if (attention_) return attention_->run(launch, bounds);
    if (primitive_ == TENON_SORT) return evaluate_sort(key_dtype_, descending_, launch, bounds);
    evaluate(primitive_, program_, launch, bounds);
  }

 private:
  int32_t primitive_;
  tenon_dtype key_dtype_;
  bool descending_;
  size_t operand_count_ = 0;
  size_t parameter_count_ = 0;
  Program program_;
  std::optional<evaluator::Matmul> matmul_;
  std::optional<evaluator::Attention> attention_;
};

}  // namespace tenon::plugin
