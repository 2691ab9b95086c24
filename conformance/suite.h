// The list of cases. A case passes by returning, and fails by throwing an exception.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "cases/random.hpp"
#include "conformance.h"
#include "result.h"
#include "subject.h"

namespace tenon::conformance {

// What a case is given. Its randomness depends only on its name and the run's seed.
struct Trial {
  const Subject& subject;
  Random random;
  Result& result;
};

// Thrown by a case that has neither passed nor failed.
struct NotRun {
  Status status;
  std::string reason;
};

// `fail` keeps its message to one line.
[[noreturn]] inline void fail_with_lines(std::string lines) { throw ValueError(std::move(lines)); }

class Suite {
 public:
  using Body = std::function<void(Trial&)>;

  // Opens the target, and lists the cases that the options select, always in the same order.
  explicit Suite(const Options& options);

  const Subject& subject() const { return subject_; }
  bool is_wide() const { return options_.all; }
  // No name may be a leading part of another, so that each selects one case.
  void add(std::string name, Body body);
  // Adds name/0, name/1 and so on: `count` of them, or ten times as many in a wide run.
  void add_seeded(const std::string& name, int count, const Body& body);

  const std::vector<std::string>& names() const { return names_; }
  Result run(size_t index) const;

 private:
  uint64_t seed_of(const std::string& name) const;

  const Options& options_;
  Subject subject_;
  std::vector<std::string> names_;
  std::vector<Body> bodies_;
};

void add_device_cases(Suite& suite);
void add_stream_cases(Suite& suite);
void add_instruction_cases(Suite& suite);
void add_formula_cases(Suite& suite);
void add_sort_cases(Suite& suite);
void add_product_cases(Suite& suite);
void add_attention_cases(Suite& suite);
void add_operator_cases(Suite& suite);
void add_timing_cases(Suite& suite);

}  // namespace tenon::conformance
