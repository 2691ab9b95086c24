#include <sched.h>
#include <tenon/device.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>

namespace tenon {
namespace {

constinit std::atomic<int> chosen_count{0};

// Lowers `count` to a cgroup's quota. "max" and -1 both mean that there is none.
int within_quota(int count, std::istream& quota_file, std::istream& period_file) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) return count;
  return static_cast<int>(std::min<int64_t>(count, (quota + period - 1) / period));
}

int available_cores() {
  cpu_set_t allowed;
  int count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;

  std::ifstream quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  count = within_quota(count, quota, period);

  // With cgroups version 2, each ancestor's limit applies too.
  std::ifstream groups("/proc/self/cgroup");
  groups.exceptions(std::ios::badbit);
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string group = line.substr(3);; group.resize(group.rfind('/'))) {
      std::ifstream limit("/sys/fs/cgroup" + group + "/cpu.max");
      count = within_quota(count, limit, limit);
      if (group.empty()) break;
    }
  }
  return count;
}

// Launchers of several processes, such as torchrun, share out the cores with this variable.
int within_environment(int count) {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long wanted = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  return wanted > 0 && wanted < count ? static_cast<int>(wanted) : count;
}

}  // namespace

int thread_count() {
  int count = chosen_count.load(std::memory_order_relaxed);
  if (count == 0) [[unlikely]] {
    try {
      count = within_environment(available_cores());
    } catch (const std::exception&) {
      return 1;  // For lack of memory, so the next call looks again.
    }
    chosen_count.store(count, std::memory_order_relaxed);
  }
  return count;
}

void set_thread_count(int count) {
  constexpr int kMostThreads = 4096;
  require(count > 0 && count <= kMostThreads, "the thread count must be from 1 to {}, but is {}",
          kMostThreads, count);
  chosen_count.store(count, std::memory_order_relaxed);
}

}  // namespace tenon
