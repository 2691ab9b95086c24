// The lock of the tables that plans share.
#pragma once

#include <pthread.h>

#include <mutex>

namespace tenon::cpu {

// A fork takes it too, so a child never finds it held. Nothing that holds it may enter OpenMP. A
// table that is a function's static is declared under it, since that takes a lock as well.
inline constinit std::mutex table_mutex;

inline int lock_tables_across_forks() noexcept {
  const auto unlock = [] { table_mutex.unlock(); };
  return pthread_atfork([] { table_mutex.lock(); }, unlock, unlock);
}
inline const int table_fork_handlers = lock_tables_across_forks();

}  // namespace tenon::cpu
