// TENON_ATTENTION.
#pragma once

#include <tenon/plugin/variants.h>

#include <array>
#include <cmath>
#include <limits>
#include <tenon/plugin/evaluator/element.hpp>
#include <tenon/plugin/evaluator/value.hpp>

namespace tenon::plugin::evaluator {

// All that a run needs of a problem, copied.
class Attention {
 public:
  explicit Attention(const tenon_problem& problem)
      : is_causal_(problem.variant == TENON_ATTEND_CAUSALLY), scale_(problem.scale) {
    for (const tenon_layout& layout : std::span(problem.layouts, problem.layout_count)) {
      Operand& operand = operands_.emplace_back(Operand{layout.dtype});
      std::copy_n(layout.sizes, 4, operand.sizes.begin());
      std::copy_n(layout.strides, 4, operand.strides.begin());
    }
  }

  void run(const tenon_launch& launch, Bounds bounds = {}) const {
    const Element origin(launch, bounds);
    const Place& sizes = operands_.back().sizes;
    for (int64_t sample = 0; sample < sizes[0]; ++sample) {
      for (int64_t head = 0; head < sizes[1]; ++head) {
        for (int64_t row = 0; row < sizes[2]; ++row) write_row(origin, sample, head, row);
      }
    }
  }

 private:
  using Place = std::array<int64_t, 4>;
  struct Operand {
    tenon_dtype dtype;
    Place sizes{};
    Place strides{};
  };
  enum : uint8_t { kQuery, kKey, kValue, kMask };
  static constexpr double kExcluded = -std::numeric_limits<double>::infinity();

  std::byte* address(const Element& origin, size_t operand, const Place& place) const {
    int64_t onward = 0;
    for (size_t axis = 0; axis < 4; ++axis)
      onward += place[axis] * operands_[operand].strides[axis];
    return origin.address(operand, operands_[operand].dtype, onward);
  }

  double read(const Element& origin, size_t operand, const Place& place) const {
    const tenon_dtype dtype = operands_[operand].dtype;
    return cast(load(address(origin, operand, place), dtype), value_type(dtype), TENON_FLOAT64)
        .as<double>();
  }

  void write_row(const Element& origin, int64_t sample, int64_t head, int64_t row) const {
    const Place& keys = operands_[kKey].sizes;
    const int64_t group = head / (operands_[kQuery].sizes[1] / keys[1]);
    std::vector<double> weights(is_causal_ ? std::min(row + 1, keys[2]) : keys[2]);
    for (int64_t key = 0; key < std::ssize(weights); ++key) {
      double& score = weights[key];
      for (int64_t i = 0; i < keys[3]; ++i) {
        score += read(origin, kQuery, {sample, head, row, i}) *
                 read(origin, kKey, {sample, group, key, i});
      }
      score *= scale_;
      if (operands_.size() <= kMask + 1) continue;
      const double mask = read(origin, kMask, {sample, head, row, key});
      score += operands_[kMask].dtype != TENON_BOOL ? mask : mask != 0 ? 0 : kExcluded;
    }
    const double largest = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights)
      total += weight = weight == kExcluded ? 0 : std::exp(weight - largest);

    const Operand& result = operands_.back();
    for (int64_t i = 0; i < result.sizes[3]; ++i) {
      double sum = 0;
      for (int64_t key = 0; key < std::ssize(weights); ++key)
        sum += weights[key] * read(origin, kValue, {sample, group, key, i});
      store(address(origin, operands_.size() - 1, {sample, head, row, i}), result.dtype,
            cast(Value(total == 0 ? sum : sum / total), TENON_FLOAT64, value_type(result.dtype)));
    }
  }

  bool is_causal_;
  double scale_;
  std::vector<Operand> operands_;
};

}  // namespace tenon::plugin::evaluator
