// The work in which each chance of failing is taken in turn.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tenon::testing {

using Floats = std::vector<float>;

struct Scenario {
  // What may fail, and is then tried again with whatever it has captured.
  using Step = std::function<Floats()>;

  std::string name;
  std::function<Step()> set_up;  // Nothing in it fails.
  Floats expected;               // The step's first values.
  bool loads_plugins = false;    // Otherwise they have been loaded.
  bool all_threads = false;
  int later_tries = 1;  // Enough to fill every cache, however early the failure was.
  std::function<void()> after_failure{};  // It throws if something was lost.
};

// Those that load plugins come first. They may write in the folder.
std::vector<Scenario> all_scenarios(const std::string& folder);
Scenario c_api_scenario();

}  // namespace tenon::testing
