#include "trials.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tenon/error.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

namespace tenon::testing {

std::string site_text(const void* site) {
  Dl_info info{};
  if (site == nullptr || dladdr(site, &info) == 0) return "a plugin";
  return fmt::format("{} {:#x}", std::filesystem::path(info.dli_fname).filename().string(),
                     static_cast<const char*>(site) - static_cast<const char*>(info.dli_fbase));
}

// The heap's chances outnumber the rest, and a few of its sites have most of them. So the others
// come first, and then one for each site.
std::vector<int64_t> choose(std::span<const Chance> log, size_t most, std::mt19937_64& random) {
  std::vector<int64_t> numbers(log.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  if (numbers.size() <= most) return numbers;
  std::ranges::shuffle(numbers, random);
  std::set<const void*> sites;
  size_t others = 0;
  std::vector<int64_t> later;
  std::erase_if(numbers, [&](int64_t number) {
    const Chance& chance = log[number];
    const bool is_early =
        chance.cause == Cause::HostMemory ? sites.insert(chance.site).second : ++others <= most / 2;
    if (!is_early) later.push_back(number);
    return !is_early;
  });
  std::ranges::stable_partition(
      numbers, [&](int64_t number) { return log[number].cause != Cause::HostMemory; });
  numbers.insert(numbers.end(), later.begin(), later.end());
  numbers.resize(most);
  return numbers;
}

void* shared_with_children(size_t bytes) {
  void* shared = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(shared != MAP_FAILED, "mmap failed");
  return shared;
}

std::string run_in_child(const std::function<bool()>& body, unsigned seconds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(seconds);
    [&]() noexcept { _exit(body() ? 0 : 1); }();
  }
  int status = 0;
  require(child > 0 && waitpid(child, &status, 0) == child, "no child process");
  if (status == 0) return {};
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed";
}

}  // namespace tenon::testing
