// The hook through which a profiler sees the work that plugins do. Internal.
#pragma once

#include <tenon/device.h>

#include <string_view>

namespace tenon {

struct Work {
  std::string_view plugin;  // Empty for a host fallback, with its copies.
  std::string_view what;    // A primitive's name, "kernel", or what the device lacks.
  Device device;
};

// It is told only while a UsageScope is open, so that other calls make no further check.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void begin(const Work& work) = 0;
  virtual void end() noexcept = 0;

  static constinit thread_local Observer* current;
};

// Tells this thread's observer, if there is one, of the work done while this exists.
class [[nodiscard]] ObservedWork {
 public:
  explicit ObservedWork(const Work& work) : observer_(Observer::current) {
    if (observer_ != nullptr) observer_->begin(work);
  }
  ObservedWork(const ObservedWork&) = delete;
  ObservedWork& operator=(const ObservedWork&) = delete;
  ~ObservedWork() {
    if (observer_ != nullptr) observer_->end();
  }

 private:
  Observer* observer_;
};

}  // namespace tenon
