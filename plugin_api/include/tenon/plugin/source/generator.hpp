// What a backend needs to run one primitive: a kernel's text, and how to launch it.
#pragma once

#include <tenon/plugin/source/checks.hpp>
#include <tenon/plugin/source/dialect.hpp>
#include <tenon/plugin/source/frame.hpp>
#include <tenon/plugin/source/shaping.hpp>

namespace tenon::plugin::source {

// One launch of a primitive: the kernel runs for each pass from first to last, in order.
struct Schedule {
  Variant variant;
  Geometry geometry;
  std::vector<int64_t> words;
  int64_t groups = 0;
  int64_t last_groups = 0;  // In the last pass.
  int32_t first_pass = -1;
  int32_t last_pass = -1;
  size_t scratch_bytes = 0;

  int64_t groups_in(int32_t pass) const { return pass == last_pass ? last_groups : groups; }

  void set_passes(size_t count, size_t bytes) {
    first_pass = 0;
    last_pass = static_cast<int32_t>(count) - 1;
    scratch_bytes = bytes;
  }
};

class Generator {
 public:
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  virtual ~Generator() = default;

  // It describes the kernel's operands, scalars and checks.
  const Program& program() const { return program_; }
  virtual int group_size() const = 0;
  Variant general() const { return {.group_size = group_size()}; }
  std::string text(const Variant& variant) const {
    return prelude(dialect_, variant.group_size) + kernel(variant);
  }
  virtual Schedule schedule(const tenon_launch& launch) const = 0;

 protected:
  Generator(Program program, const Dialect& dialect)
      : program_(std::move(program)),
        dialect_(dialect),
        first_check_(CheckNumbers::instance().assign(program_.checks)) {
    for (const tenon_instruction& instruction : program_.code) {
      if (instruction.op == TENON_OP_PARAM) parameters_.push_back(instruction);
    }
  }

  const Dialect& dialect() const { return dialect_; }
  // All that follows the prelude.
  virtual std::string kernel(const Variant& variant) const = 0;

  // For the general kernel.
  Schedule single_pass(const tenon_launch& launch, const Geometry& geometry) const {
    const int64_t groups = geometry.groups(group_size());
    return {general(), geometry,
            launch_words(program_, parameters_, launch, geometry, first_check_), groups, groups};
  }

  Schedule single_pass(const tenon_launch& launch, const Shaping& shaping) const {
    const auto& [variant, geometry, groups, tiled_axis] = shaping;
    std::vector<int64_t> words =
        launch_words(program_, parameters_, launch, geometry, first_check_);
    const size_t axis_words = 1 + program_.operand_dtypes.size();
    const size_t first_word = words.size() - launch.rank * axis_words;
    const auto axis = [&](size_t number) { return &words[first_word + number * axis_words]; };
    if (variant.kind == Kind::kTiles && tiled_axis != variant.rank - 2) {
      std::swap_ranges(axis(tiled_axis), axis(tiled_axis + 1), axis(launch.rank - 2));
    }
    for (size_t number = 0; number < launch.rank; ++number) {
      words.push_back(divisor_word(*axis(number)));
    }
    return {variant, geometry, std::move(words), groups * geometry.parts, groups * geometry.parts};
  }

 private:
  Program program_;
  Dialect dialect_;
  int32_t first_check_;
  std::vector<tenon_instruction> parameters_;  // So that a launch needn't search the code.
};

}  // namespace tenon::plugin::source
