// Makes each allocation and each call to a plugin fail in turn. There must be a clear error, or the
// right values; the next try must give the right values; and nothing may leak.
//
//   failures_test [SEED [CHANCES_PER_SCENARIO [REGEX_OF_NAMES]]]
//
// Each trial has a process of its own, so that whatever happens only once can fail.
#include <fmt/ranges.h>
#include <tenon/device_state.h>
#include <tenon/plugins.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <random>
#include <regex>
#include <thread>

#include "scenarios.h"
#include "trials.h"

namespace tenon::testing {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kDefaultChances = 6;
#else
constexpr size_t kDefaultChances = 20;
#endif

// Once all that a scenario made is gone, what is left is in caches. After a failure and another
// try, they must hold exactly what they do when nothing fails.
struct Leftovers {
  bool operator==(const Leftovers&) const = default;

  int64_t heap_blocks;
  int64_t plugin_objects;
  int64_t device_bytes;
  int64_t files;
};

// In memory that the parent and its children share.
struct Report {
  Injected injected;
  bool threw;
  size_t values_hash;
  Leftovers left;
  std::array<char, 1000> fault;
  std::array<Chance, 1 << 18> log;
};
Report* report = nullptr;

template <class Visit>
void each_device(const Visit& visit) {
  for (int key = 0; key < device_kind_count(); ++key) {
    const tenon_device* kind = loaded_device_kind(key);
    for (int i = 0; kind != nullptr && i < kind->count; ++i) visit(Device::from_key(key, i));
  }
}

Leftovers leftovers() {
  int64_t bytes = 0;
  each_device([&](Device device) {
    synchronize(device);
    empty_cache(device);
    bytes += memory_use(device).live_bytes;
  });
  const int64_t files = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return {0, live_plugin_objects(), bytes, files};
}

void require_clear(const std::exception_ptr& thrown, Cause cause) try {
  std::rethrow_exception(thrown);
} catch (const std::bad_alloc&) {
  require(cause == Cause::HostMemory, "bad_alloc with memory to spare");
} catch (const Error& error) {
  const auto is = [&](tenon_status status, const char* words) {
    return error.status() == status && std::strstr(error.what(), words) != nullptr;
  };
  const bool clear = cause == Cause::HostMemory     ? is(TENON_ERROR_OUT_OF_MEMORY, "memory")
                     : cause == Cause::File         ? is(TENON_ERROR_FILE, "No space left")
                     : cause == Cause::DeviceMemory ? is(TENON_ERROR_OUT_OF_MEMORY, kPlanted)
                                                    : is(TENON_ERROR_DEVICE, kPlanted) ||
                                                          (is(TENON_ERROR_PLUGIN, kPlanted) &&
                                                           is(TENON_ERROR_PLUGIN, "can't load"));
  require(clear, "status {}: {}", error.status(), error.what());
}

// A stream keeps an error that nobody could be told of.
void require_late_errors_clear(Cause cause) {
  each_device([&](Device device) {
    try {
      synchronize(device);
    } catch (...) {
      require_clear(std::current_exception(), cause);
    }
  });
}

void fail_and_try_again(const Scenario& scenario, Injection injection) {
  const Scenario::Step step = scenario.set_up();
  std::optional<Floats> first;
  std::exception_ptr thrown;
  injection.all_threads = scenario.all_threads;
  arm(injection);
  try {
    first = step();
  } catch (...) {
    thrown = std::current_exception();
  }
  report->injected = disarm();
  report->threw = !first;
  if (thrown) require_clear(thrown, report->injected.cause);
  require_late_errors_clear(report->injected.cause);
  if (thrown && scenario.after_failure) scenario.after_failure();

  Floats values;
  for (int i = 0; i < scenario.later_tries; ++i) values = step();
  const size_t shown = std::min(values.size(), scenario.expected.size());
  require(std::ranges::equal(std::span(values).first(shown), scenario.expected),
          "the next try gave {}", fmt::format("{}", std::span(values).first(shown)));
  require(first.value_or(values) == values, "there was no error, but the values are wrong");
  report->values_hash = std::hash<std::string>()(fmt::format("{}", values));
}

// On a thread, whose own caches go when it ends.
void run_trial(const Scenario& scenario, const Injection& injection) {
  const int64_t blocks_before = live_heap_blocks();
  std::thread([&] {
    try {
      fail_and_try_again(scenario, injection);
      report->left = leftovers();
    } catch (const std::exception& error) {
      std::snprintf(report->fault.data(), report->fault.size(), "%s", error.what());
    }
  }).join();
  report->left.heap_blocks = live_heap_blocks() - blocks_before;
}

// Returns the fault, if there is one.
std::string trial_in_child(const Scenario& scenario, const Injection& injection) {
  report->fault[0] = '\0';
  const std::string death = run_in_child([&] {
    run_trial(scenario, injection);
    return true;
  });
  return death.empty() ? report->fault.data() : death;
}

std::string difference(const Leftovers& left, const Leftovers& usual) {
  if (left == usual) return {};
  return fmt::format("it left {:+} heap blocks, {:+} plugin objects, {:+} bytes and {:+} files",
                     left.heap_blocks - usual.heap_blocks,
                     left.plugin_objects - usual.plugin_objects,
                     left.device_bytes - usual.device_bytes, left.files - usual.files);
}

struct Totals {
  std::array<int64_t, 5> by_cause{};
  int64_t errors = 0;
  int64_t faults = 0;
};

void sweep(const Scenario& scenario, size_t most, std::mt19937_64 random, Totals& totals) {
  const std::string problem = trial_in_child(scenario, {.log = report->log});
  require(problem.empty(), "{} fails by itself: {}", scenario.name, problem);
  const std::vector log(report->log.begin(), report->log.begin() + report->injected.chances);
  const Leftovers usual = report->left;
  const size_t usual_values = report->values_hash;
  const int64_t errors_before = totals.errors;
  for (const int64_t chance : choose(log, most, random)) {
    // A failure that persists also meets the code that cleans up.
    const bool persists = random() % 2 == 0;
    std::string fault = trial_in_child(scenario, {chance, persists});
    if (fault.empty()) fault = difference(report->left, usual);
    if (fault.empty() && report->values_hash != usual_values) fault = "the values changed";
    ++totals.by_cause.at(static_cast<size_t>(report->injected.cause));
    totals.errors += report->threw ? 1 : 0;
    if (fault.empty()) continue;
    ++totals.faults;
    fmt::print("FAULT {}, chance {}{} at {}: {}\n", scenario.name, chance,
               persists ? " and on" : "", site_text(log[chance].site), fault);
  }
  require(totals.errors > errors_before, "nothing made {} fail", scenario.name);
  fmt::print("{}: {} chances\n", scenario.name, log.size());
}

bool passes(const std::vector<std::string>& words, const std::string& folder) {
  const uint64_t seed = words.size() > 1 ? std::stoull(words[1]) : 0;
  const size_t most = words.size() > 2 ? std::stoull(words[2]) : kDefaultChances;
  const std::regex filter(words.size() > 3 ? words[3] : "");
  report = static_cast<Report*>(shared_with_children(sizeof(Report)));
  Totals totals;
  for (const Scenario& scenario : all_scenarios(folder)) {
    if (!std::regex_search(scenario.name, filter)) continue;
    if (!scenario.loads_plugins) load_plugin(FAILING_PLUGIN);
    sweep(scenario, most, std::mt19937_64(seed), totals);
  }
  const auto [none, host, file, device, plugin] = totals.by_cause;
  fmt::print(
      "failed {} host allocations, {} file calls, {} device allocations and {} other plugin calls: "
      "{} errors, {} faults\n",
      host, file, device, plugin, totals.errors, totals.faults);
  return totals.faults == 0 && totals.errors > 0;
}

}  // namespace
}  // namespace tenon::testing

int main(int argc, char** argv) {
  namespace fs = std::filesystem;
  setvbuf(stdout, nullptr, _IOLBF, 0);
  setenv("TENON_PLUGIN_PATH", fs::path(FAILING_PLUGIN).parent_path().c_str(), 1);
  setenv("TENON_MOCK_PRIMITIVES", "map,reduce,scan,scatter,matmul", 1);
  setenv("TENON_SKIP_PLUGINS", "onednn", 1);  // Its allocations are oneDNN's own business.
  std::string folder = fs::temp_directory_path() / "tenon-failures-XXXXXX";
  int status = 2;
  try {
    tenon::require(mkdtemp(folder.data()) != nullptr, "can't make {}", folder);
    status = tenon::testing::passes({argv, argv + argc}, folder) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print("{}\n", error.what());
  }
  fs::remove_all(folder);
  return status;
}
