// Timing a device's work.
#pragma once

#include <tenon/event.h>

#include <chrono>
#include <optional>

namespace tenon {

// When a stream finishes the work that it has been given so far. Making one waits for that only on
// a device that can't time events.
class Instant {
 public:
  explicit Instant(const Stream& stream);

  // Waits for both, which must be of one device. It leaves the work's errors for `synchronize`.
  friend double seconds_between(const Instant& first, const Instant& second);

 private:
  Device device_;
  std::optional<Event> event_;
  std::chrono::steady_clock::time_point host_time_;
};

double seconds_between(const Instant& first, const Instant& second);

}  // namespace tenon
