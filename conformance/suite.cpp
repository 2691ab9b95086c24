#include "suite.h"

#include <fnmatch.h>

#include <algorithm>

#include "stopwatch.h"

namespace tenon::conformance {

Suite::Suite(const Options& options) : options_(options), subject_(options.target) {
  if (options.time) {
    add_timing_cases(*this);
  } else {
    if (!subject_.is_extension) {
      add_device_cases(*this);
      add_stream_cases(*this);
    }
    add_instruction_cases(*this);
    add_formula_cases(*this);
    add_sort_cases(*this);
    add_product_cases(*this);
    add_attention_cases(*this);
    add_operator_cases(*this);
  }
  require(!names_.empty(), "no case is selected; docs/conformance.md lists their names");
}

// FNV-1a, since std::hash may differ between the machine that fails and the one that repeats it.
uint64_t Suite::seed_of(const std::string& name) const {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001b3;
  return hash ^ options_.seed;
}

void Suite::add(std::string name, Body body) {
  const auto selects = [&](const std::string& filter) {
    return fnmatch(filter.c_str(), name.c_str(), FNM_LEADING_DIR) == 0;
  };
  if (!options_.filters.empty() && std::ranges::none_of(options_.filters, selects)) return;
  if (options_.part < 1) {
    Random lottery(~seed_of(name));
    if (std::ldexp(static_cast<double>(lottery()), -64) >= options_.part) return;
  }
  names_.push_back(std::move(name));
  bodies_.push_back(std::move(body));
}

void Suite::add_seeded(const std::string& name, int count, const Body& body) {
  for (int index = 0; index < (is_wide() ? 10 * count : count); ++index) {
    add(fmt::format("{}/{}", name, index), body);
  }
}

Result Suite::run(size_t index) const {
  Result result{names_[index]};
  Trial trial{subject_, Random(seed_of(result.name)), result};
  const Stopwatch stopwatch;
  try {
    bodies_[index](trial);
  } catch (const NotRun& verdict) {
    result.status = verdict.status;
    result.detail = verdict.reason;
  } catch (const std::exception& error) {
    result.status = Status::Failed;
    result.detail = error.what();
  }
  result.measures.seconds = stopwatch.seconds();
  return result;
}

}  // namespace tenon::conformance
