// What a backend needs to run one primitive: a kernel's text, and how to launch it.
#pragma once

#include <tenon/plugin/source/checks.hpp>
#include <tenon/plugin/source/dialect.hpp>
#include <tenon/plugin/source/frame.hpp>

namespace tenon::plugin::source {

// One launch of a primitive: the kernel runs for each pass from first to last, in order.
struct Schedule {
  Geometry geometry;
  std::vector<int64_t> words;
  int32_t first_pass = -1;
  int32_t last_pass = -1;
  size_t scratch_bytes = 0;
};

class Generator {
 public:
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  virtual ~Generator() = default;

  // It describes the kernel's operands, scalars and checks.
  const Program& program() const { return program_; }
  virtual int group_size() const = 0;
  std::string text() const { return prelude(dialect_, group_size()) + kernel(); }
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
  virtual std::string kernel() const = 0;

  Schedule single_pass(const tenon_launch& launch, const Geometry& geometry) const {
    return {geometry, launch_words(program_, parameters_, launch, geometry, first_check_)};
  }

  Schedule passes(const tenon_launch& launch, const Geometry& geometry, size_t count,
                  size_t scratch_bytes) const {
    Schedule schedule = single_pass(launch, geometry);
    schedule.first_pass = 0;
    schedule.last_pass = static_cast<int32_t>(count) - 1;
    schedule.scratch_bytes = scratch_bytes;
    return schedule;
  }

 private:
  Program program_;
  Dialect dialect_;
  int32_t first_check_;
  std::vector<tenon_instruction> parameters_;  // So that a launch needn't search the code.
};

}  // namespace tenon::plugin::source
