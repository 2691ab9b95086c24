#include "memory_bound.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <system_error>

#ifdef __SANITIZE_ADDRESS__

// ASan reserves terabytes of addresses, so its own allocator holds the bound.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=32:hard_rss_limit_mb=2048:"
         "quarantine_size_mb=32:malloc_context_size=0:handle_abort=1:print_legend=0";
}

// Large tensors are mapped, so the same bound goes here.
extern "C" void* mmap(void* start, size_t bytes, int access, int flags, int file,
                      off_t offset) noexcept {
  static const auto next = reinterpret_cast<decltype(&mmap)>(dlsym(RTLD_NEXT, "mmap64"));
  if (bytes <= 32 << 20 || (flags & MAP_ANONYMOUS) == 0) {
    return next(start, bytes, access, flags, file, offset);
  }
  errno = ENOMEM;
  return MAP_FAILED;
}

// ASan's own `new` ends the process where it should throw.
void* operator new(size_t bytes) {
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  void* memory = nullptr;
  const size_t boundary = std::max(static_cast<size_t>(alignment), sizeof(void*));
  if (posix_memalign(&memory, boundary, bytes) != 0) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

void tenon::testing::bound_memory() {}

#else

void tenon::testing::bound_memory() {
  const rlimit limit{1 << 30, 1 << 30};
  if (setrlimit(RLIMIT_AS, &limit) != 0) throw std::system_error(errno, std::generic_category());
}

#endif
