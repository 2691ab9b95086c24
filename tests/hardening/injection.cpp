#include "injection.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace tenon::testing {
namespace {

constinit Injection plan;
constinit std::atomic<bool> armed = false;
constinit thread_local bool armed_here = false;
constinit std::atomic<int64_t> chances = 0;
constinit std::atomic<Cause> failed = Cause::None;
constinit std::atomic<int64_t> heap_blocks = 0;
constinit std::atomic<int64_t> plugin_objects = 0;

bool is_armed() { return armed && (armed_here || plan.all_threads); }

// OpenMP, OpenBLAS and the C library answer for their own calls.
bool is_ours(const void* site) {
  const auto holds_site = [](dl_phdr_info* library, size_t /*size*/, void* address) {
    const char* file = std::strrchr(library->dlpi_name, '/');
    if (file == nullptr || !(std::strstr(file, "libtenon") || std::strstr(file, "libminiz"))) {
      return 0;
    }
    const uintptr_t place = reinterpret_cast<uintptr_t>(address) - library->dlpi_addr;
    return static_cast<int>(std::any_of(
        library->dlpi_phdr, library->dlpi_phdr + library->dlpi_phnum, [&](const auto& part) {
          return part.p_type == PT_LOAD && place - part.p_vaddr < part.p_memsz;
        }));
  };
  return dl_iterate_phdr(holds_site, const_cast<void*>(site)) != 0;
}

bool system_call_fails(Cause cause, const void* site) {
  if (!is_armed() || !is_ours(site) || !tenon_test_fails(cause, site)) return false;
  errno = cause == Cause::File ? ENOSPC : ENOMEM;
  return true;
}

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void* allocate(size_t bytes, std::align_val_t alignment, const void* site) noexcept {
  if (tenon_test_fails(Cause::HostMemory, site)) return nullptr;
  static const auto real = original(posix_memalign, "posix_memalign");
  void* memory = nullptr;
  if (real(&memory, std::max<size_t>(static_cast<size_t>(alignment), 16), bytes) != 0)
    return nullptr;
  ++heap_blocks;
  return memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void release(void* memory) noexcept {
  if (memory != nullptr) --heap_blocks;
  std::free(memory);
}

}  // namespace

void arm(const Injection& injection) {
  plan = injection;
  chances = 0;
  failed = Cause::None;
  armed = armed_here = true;
}

Injected disarm() {
  armed = armed_here = false;
  return {failed, chances};
}

int64_t live_heap_blocks() { return heap_blocks; }

int64_t live_plugin_objects() { return plugin_objects; }

}  // namespace tenon::testing

using namespace tenon::testing;

bool tenon_test_fails(Cause cause, const void* site) {
  if (!is_armed()) return false;
  const int64_t number = chances++;
  if (number < std::ssize(plan.log)) plan.log[number] = {cause, site};
  if (number == plan.chance && plan.instead != nullptr) {
    plan.instead();
    return false;
  }
  if (number == plan.chance) failed = cause;
  return number == plan.chance || (plan.persists && failed == cause);
}

void tenon_test_count_objects(int change) { plugin_objects += change; }

// A sanitizer replaces each form by itself, so all are here.
#define SITE __builtin_return_address(0)
using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;
// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
void* operator new(size_t bytes) { return or_throw(allocate(bytes, {}, SITE)); }
void* operator new[](size_t bytes) { return or_throw(allocate(bytes, {}, SITE)); }
void* operator new(size_t bytes, Alignment to) { return or_throw(allocate(bytes, to, SITE)); }
void* operator new[](size_t bytes, Alignment to) { return or_throw(allocate(bytes, to, SITE)); }
void* operator new(size_t bytes, NoThrow) noexcept { return allocate(bytes, {}, SITE); }
void* operator new[](size_t bytes, NoThrow) noexcept { return allocate(bytes, {}, SITE); }
void* operator new(size_t bytes, Alignment to, NoThrow) noexcept {
  return allocate(bytes, to, SITE);
}
void* operator new[](size_t bytes, Alignment to, NoThrow) noexcept {
  return allocate(bytes, to, SITE);
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t) noexcept { release(memory); }
void operator delete[](void* memory, size_t) noexcept { release(memory); }
void operator delete(void* memory, Alignment) noexcept { release(memory); }
void operator delete[](void* memory, Alignment) noexcept { release(memory); }
void operator delete(void* memory, size_t, Alignment) noexcept { release(memory); }
void operator delete[](void* memory, size_t, Alignment) noexcept { release(memory); }
void operator delete(void* memory, NoThrow) noexcept { release(memory); }
void operator delete[](void* memory, NoThrow) noexcept { release(memory); }

extern "C" {

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  static const auto real = original(posix_memalign, "posix_memalign");
  return system_call_fails(Cause::HostMemory, SITE) ? ENOMEM : real(memory, alignment, bytes);
}

// With 64-bit file offsets, the header gives this the name mmap64.
void* mmap(void* start, size_t bytes, int access, int flags, int file, off_t offset) noexcept {
  static const auto real = original(mmap, "mmap64");
  return system_call_fails(Cause::HostMemory, SITE)
             ? MAP_FAILED
             : real(start, bytes, access, flags, file, offset);
}

ssize_t write(int file, const void* data, size_t bytes) {
  static const auto real = original(write, "write");
  return system_call_fails(Cause::File, SITE) ? -1 : real(file, data, bytes);
}

int fsync(int file) {
  static const auto real = original(fsync, "fsync");
  return system_call_fails(Cause::File, SITE) ? -1 : real(file);
}

int rename(const char* from, const char* to) noexcept {
  static const auto real = original(rename, "rename");
  return system_call_fails(Cause::File, SITE) ? -1 : real(from, to);
}

// A sanitizer needs its own, and `dlsym` may call it.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
void* __libc_malloc(size_t bytes);  // NOLINT(bugprone-reserved-identifier)

void* malloc(size_t bytes) noexcept {
  return system_call_fails(Cause::HostMemory, SITE) ? nullptr : __libc_malloc(bytes);
}
#endif
}
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
