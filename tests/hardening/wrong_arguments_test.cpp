// Calls every schema with wrong arguments. Each must give a result or a tenon::Error.
//
//   wrong_arguments_test [SEED [CALLS_PER_SCHEMA [REGEX_OF_NAMES]]]
//
// A child process makes the calls. When it dies, the parent names the call and starts another.
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <regex>

#include "memory_bound.h"
#include "wrong_calls.h"

namespace tenon::testing {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr int kDefaultCalls = 12;
constexpr int kCpuSecondsPerCall = 5;
#else
constexpr int kDefaultCalls = 50;
constexpr int kCpuSecondsPerCall = 2;
#endif
constexpr int kSecondsPerCall = 120;  // For a deadlock, which uses no CPU time.

struct Sweep {
  uint64_t seed = 0;
  size_t calls = kDefaultCalls;
  std::vector<const Operator*> operators;

  size_t size() const { return operators.size() * calls; }
};

// In memory that the parent and its children share.
struct Progress {
  size_t next;
  size_t results;
  size_t errors;
  size_t faults;
  size_t schemas_with_results;
  const Operator* last_with_result;
  std::array<char, 1500> call;
};
Progress* progress = nullptr;

void note_call(const std::string& text) {
  progress->call[text.copy(progress->call.data(), progress->call.size() - 1)] = '\0';
}

void report_fault(std::string_view fault) {
  ++progress->faults;
  fmt::print(stderr, "FAULT ({}): {}\n", fault, progress->call.data());
}

void limit_time() {
  const itimerval limit{.it_value = {.tv_sec = kCpuSecondsPerCall}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  alarm(kSecondsPerCall);
}

void run(const Operator& op, const WrongCall& wrong) {
  std::vector<NamedValue> named;
  named.reserve(wrong.arguments.size());
  for (size_t i = 0; i < wrong.arguments.size(); ++i) {
    named.push_back({op.schema->arguments[i].name, wrong.arguments[i]});
  }
  try {
    call(op, {}, named);
    ++progress->results;
    if (std::exchange(progress->last_with_result, &op) != &op) ++progress->schemas_with_results;
  } catch (const Error&) {
    ++progress->errors;
  } catch (const std::exception& other) {
    report_fault(other.what());
  }
  try {
    synchronize("mock");
  } catch (const IndexError&) {  // NOLINT(bugprone-empty-catch): a kernel's own check failed.
  } catch (const ValueError&) {  // NOLINT(bugprone-empty-catch)
  } catch (const Error& error) {
    report_fault(error.what());
  }
}

void run_the_rest(const Sweep& sweep) {
  set_thread_count(1);
  bound_memory();
  while (progress->next < sweep.size()) {
    const Operator& op = *sweep.operators[progress->next / sweep.calls];
    const std::vector<Sample> samples = samples_of(op);
    // By name, so that a filter doesn't change an operator's calls.
    const size_t seed = std::hash<std::string>()(fmt::format("{} {}", op.name(), sweep.seed));
    for (size_t i = progress->next % sweep.calls; i < sweep.calls; ++i, ++progress->next) {
      limit_time();
      note_call(fmt::format("making the arguments of call {} of {}", i, op.name()));
      if (const auto wrong = make_wrong_call(op, samples, seed + i, i == 0)) {
        note_call(wrong->text);
        run(op, *wrong);
      }
    }
  }
}

Sweep chosen_sweep(Span<char*> words) {
  Sweep sweep;
  if (words.size() > 1) sweep.seed = std::stoull(words[1]);
  if (words.size() > 2) sweep.calls = std::stoull(words[2]);
  const std::regex filter(words.size() > 3 ? words[3] : "");
  for (const Operator* op : all_operators()) {
    const std::string_view function = op->schema->function();
    const bool reaches_outside = function == "from_file" || function == "_print";
    if (!reaches_outside && std::regex_search(op->name(), filter)) sweep.operators.push_back(op);
  }
  return sweep;
}

bool passes(const Sweep& sweep) {
  void* shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(shared != MAP_FAILED, "mmap failed");
  progress = new (shared) Progress{};
  while (progress->next < sweep.size()) {
    const pid_t child = fork();
    if (child == 0) {
      run_the_rest(sweep);
      _exit(0);
    }
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child, "no child process");
    if (status == 0 && progress->next == sweep.size()) break;
    report_fault(WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exit");
    ++progress->next;
  }
  fmt::print("seed {}, {} schemas: {} results (of {} schemas), {} errors, {} faults\n", sweep.seed,
             sweep.operators.size(), progress->results, progress->schemas_with_results,
             progress->errors, progress->faults);
  return progress->faults == 0 && progress->results + progress->errors > 0;
}

}  // namespace
}  // namespace tenon::testing

// UBSan calls this for each report, so one that doesn't halt is still a fault with a call's name.
extern "C" void __ubsan_on_report() {  // NOLINT(bugprone-reserved-identifier)
  if (tenon::testing::progress != nullptr) tenon::testing::report_fault("undefined behaviour");
}

int main(int argc, char** argv) try {
  setenv("TENON_PLUGIN_PATH", MOCK_PLUGIN_DIR, 1);
  setenv("TENON_MOCK_MEMORY", "1048576", 1);
  setenv("TENON_LOG", "error", 0);
#ifdef __SANITIZE_ADDRESS__
  setenv("TENON_CPU_ENGINE", "interpreter", 0);  // ASan can't see into generated code.
#endif
  using namespace tenon::testing;
  return passes(chosen_sweep({argv, static_cast<size_t>(argc)})) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
