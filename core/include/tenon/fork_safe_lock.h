// Keeps a child of `fork` from inheriting a lock that is held by a thread it doesn't have.
// Internal.
#pragma once

#include <mutex>
#include <optional>

namespace tenon {

// While one exists, a `fork` on another thread waits. So it must not be held across a plugin's
// `prepare` or `run`: OpenMP's own fork handlers run first, and would hold those up.
class [[nodiscard]] ForkDelay {
 public:
  ForkDelay() noexcept;
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// For the mutex of anything that a child goes on using.
template <class Mutex>
class [[nodiscard]] ForkSafeLock {
 public:
  explicit ForkSafeLock(Mutex& mutex) : lock_(mutex) {}

  void lock() {
    delay_.emplace();
    lock_.lock();
  }
  void unlock() {
    lock_.unlock();
    delay_.reset();
  }

 private:
  std::optional<ForkDelay> delay_{std::in_place};
  std::unique_lock<Mutex> lock_;
};

}  // namespace tenon
