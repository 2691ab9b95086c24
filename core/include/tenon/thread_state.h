// What the library keeps for each thread. Internal.
#pragma once

#include <tenon/dispatch_key.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace tenon {

class DeviceGraph;
class Recorder;
struct Operator;
struct StreamScope;
class UsageScope;

struct ThreadState {
  struct FreeList {
    void* head;
    uint32_t room;  // How many more blocks it may hold; 0 until the thread can clean up at exit.
  };
  static constexpr size_t kSizeClasses = 8;

  std::array<FreeList, kSizeClasses> free_lists;
  const Operator* current_operator;  // The outermost call in progress.
  Recorder* recorder;
  DeviceGraph* capture;  // Plans add their launches to it, and run nothing.
  const StreamScope* streams;
  UsageScope* usage;
  uint32_t layers;        // Bit i: plugins' layer number i is on.
  DispatchKeys keys_on;   // The keys that this thread adds to every call.
  DispatchKeys keys_off;  // The keys that its calls skip, wherever they come from.
  bool strict;
  bool pools_open;
};

// Trivial, so that it can be used at any point of a thread's or the process's exit.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState this_thread;

// Runs when this thread ends, after its thread_local destructors; never for the main thread.
void at_thread_exit(void (*cleanup)(void*), void* argument);

// This thread's T. Unlike a thread_local object, it is there for the destructors of statics.
template <class T>
T& per_thread() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local T* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    object = new T();
    at_thread_exit(
        [](void* dying) {
          object = nullptr;
          delete static_cast<T*>(dying);
        },
        object);
  }
  return *object;
}

// Sets a variable until the end of the scope.
template <class T>
class [[nodiscard]] ScopedValue {
 public:
  template <class U>
  ScopedValue(T& variable, U value) : variable_(variable), saved_(variable) {
    variable = value;
  }
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = saved_; }

 private:
  T& variable_;
  T saved_;
};

}  // namespace tenon
