// Where a thread's time goes: by operator and plugin.
#pragma once

#include <tenon/device.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenon {

struct ProfileEvent {
  enum class Kind : uint8_t { Operator, Launch, HostFallback };

  // In seconds from the start of the profile.
  struct Interval {
    double start = 0;
    double length = 0;
  };

  Kind kind;
  std::string op;  // The outermost operator. In a replay, the one that a fused launch ends with.
  std::string plugin;  // For a launch.
  std::string what;    // A launch's primitive, or "kernel"; what a fallback's device lacks.
  Device device;
  int depth = 0;  // How many events it is within.
  Interval host;
  std::optional<Interval> on_device;  // For a launch, where the device can time its work.
};

// In the order that they began.
struct Profile {
  struct Row {
    std::string op;
    std::string plugin;  // "core" for an operator's time outside plugins; "host" for a fallback.
    int64_t count = 0;
    double host_seconds = 0;
    std::optional<double> device_seconds;
  };

  // The longest first. No time is in two rows.
  std::vector<Row> rows() const;
  std::string table() const;
  // In Chrome's trace format, which Perfetto opens.
  void save_trace(const std::string& path) const;

  std::vector<ProfileEvent> events;
};

// Notes this thread's calls while it exists. One thread has at most one.
class [[nodiscard]] ProfileScope {
 public:
  ProfileScope();
  ProfileScope(const ProfileScope&) = delete;
  ProfileScope& operator=(const ProfileScope&) = delete;
  ~ProfileScope();

  // What has happened so far. It waits for the devices.
  Profile profile() const;

 private:
  std::unique_ptr<class Profiler> profiler_;
};

}  // namespace tenon
