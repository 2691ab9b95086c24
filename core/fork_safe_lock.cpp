#include <pthread.h>
#include <tenon/fork_safe_lock.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace tenon {
namespace {

// The delaying thread may itself be waiting for the forking one, as for a language's global lock.
// The fork then goes ahead, since that risks only the child.
constexpr std::chrono::seconds kLongestDelay{10};

constinit std::atomic<int> delaying_threads{0};
constinit std::atomic<bool> forking{false};
constinit std::mutex fork_mutex;  // Held while `forking`.
[[gnu::tls_model("initial-exec")]] constinit thread_local int own_delays = 0;

void begin_delay() {
  if (own_delays++ > 0) return;
  for (++delaying_threads; forking; ++delaying_threads) {
    --delaying_threads;
    const std::scoped_lock until_done(fork_mutex);
  }
}

void end_delay() {
  if (--own_delays == 0) --delaying_threads;
}

// The forking thread counts as delaying, so other fork handlers can call into the library.
void before_fork() {
  fork_mutex.lock();
  begin_delay();
  forking = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestDelay;
  while (delaying_threads > 1 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void in_parent() {
  end_delay();
  forking = false;
  fork_mutex.unlock();
}

void in_child() {
  delaying_threads = 1;
  in_parent();
}

[[gnu::constructor]] void register_fork_handlers() {
  pthread_atfork(before_fork, in_parent, in_child);
}

}  // namespace

ForkDelay::ForkDelay() noexcept { begin_delay(); }

ForkDelay::~ForkDelay() { end_delay(); }

}  // namespace tenon

// A function's static is initialised under a lock too. The linker sends the library's calls for
// that here, and they are made only until the static is ready.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

int __real___cxa_guard_acquire(void* guard);
void __real___cxa_guard_release(void* guard);
void __real___cxa_guard_abort(void* guard);

[[gnu::visibility("hidden")]] int __wrap___cxa_guard_acquire(void* guard) {
  tenon::begin_delay();
  const int is_ours = __real___cxa_guard_acquire(guard);
  if (is_ours == 0) tenon::end_delay();
  return is_ours;
}

[[gnu::visibility("hidden")]] void __wrap___cxa_guard_release(void* guard) {
  __real___cxa_guard_release(guard);
  tenon::end_delay();
}

[[gnu::visibility("hidden")]] void __wrap___cxa_guard_abort(void* guard) {
  __real___cxa_guard_abort(guard);
  tenon::end_delay();
}
}
// NOLINTEND(bugprone-reserved-identifier)
