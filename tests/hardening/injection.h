// Makes this process's allocations, system calls and calls to the mock plugin fail.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::testing {

enum class Cause : uint8_t { None, HostMemory, File, DeviceMemory, PluginCall };

// A call that could fail.
struct Chance {
  Cause cause;
  const void* site;
};

struct Injection {
  int64_t chance = -1;       // The number of the one that fails.
  bool persists = false;     // So do all later ones with the same cause.
  bool all_threads = false;  // Otherwise only the thread that arms it has chances.
  std::span<Chance> log{};
  void (*instead)() = nullptr;  // If given, it is called there, and nothing fails.
};

struct Injected {
  Cause cause;
  int64_t chances;
};

void arm(const Injection& injection);
Injected disarm();

// Blocks from `new` that haven't been freed.
int64_t live_heap_blocks();
// Buffers, streams, events, graphs and plans.
int64_t live_plugin_objects();

// In the message of each failure that a plugin is made to report.
inline constexpr const char* kPlanted = "a planted failure";

}  // namespace tenon::testing

// The failing plugin finds these in the program.
extern "C" {
[[gnu::visibility("default")]] bool tenon_test_fails(tenon::testing::Cause cause, const void* site);
[[gnu::visibility("default")]] void tenon_test_count_objects(int change);
}
