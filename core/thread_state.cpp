#include <pthread.h>
#include <tenon/thread_state.h>

#include <new>

namespace tenon {

constinit thread_local ThreadState this_thread{};

namespace {

struct Cleanup {
  void (*function)(void*);
  void* argument;
  Cleanup* next;
};

// A cleanup may register another; pthread then calls this again.
void run_cleanups(void* list) {
  for (auto* cleanup = static_cast<Cleanup*>(list); cleanup != nullptr;) {
    const Cleanup current = *cleanup;
    delete cleanup;
    current.function(current.argument);
    cleanup = current.next;
  }
}

}  // namespace

void at_thread_exit(void (*cleanup)(void*), void* argument) {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, run_cleanups);
    return created;
  }();
  auto* earlier = static_cast<Cleanup*>(pthread_getspecific(key));
  auto* added = new (std::nothrow) Cleanup{cleanup, argument, earlier};
  if (added != nullptr && pthread_setspecific(key, added) == 0) return;
  // Nothing would clean up later, so that is done now, and the caller starts afresh next time.
  delete added;
  cleanup(argument);
  throw std::bad_alloc();
}

}  // namespace tenon
