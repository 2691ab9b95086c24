// The memory of the `cpu` device. Its kernels are a plugin's.
#include <sys/mman.h>
#include <tenon/device_state.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "host_pages.h"

namespace tenon {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

tenon_status refused() {
  return note_plugin_failure(TENON_ERROR_OUT_OF_MEMORY, "the system refused");
}

tenon_status allocate(int32_t /*index*/, size_t bytes, void** buffer) {
  return posix_memalign(buffer, kCacheLine, bytes) == 0 ? TENON_OK : refused();
}

void deallocate(int32_t /*index*/, void* buffer) { std::free(buffer); }

tenon_status upload(int32_t /*index*/, void* /*stream*/, void* buffer, size_t offset,
                    const void* host, size_t bytes) {
  std::memcpy(static_cast<char*>(buffer) + offset, host, bytes);
  return TENON_OK;
}

tenon_status download(int32_t /*index*/, void* /*stream*/, void* host, void* buffer, size_t offset,
                      size_t bytes) {
  std::memcpy(host, static_cast<char*>(buffer) + offset, bytes);
  return TENON_OK;
}

}  // namespace

size_t round_to_pages(size_t bytes) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page;
}

tenon_status map_pages(size_t bytes, void** buffer) {
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return refused();
  const size_t lead = slack != 0 ? -reinterpret_cast<uintptr_t>(mapped) % slack : 0;
  char* start = static_cast<char*>(mapped) + lead;
  unmap_pages(mapped, lead);
  unmap_pages(start + bytes, slack - lead);
  // Fewer page faults and TLB misses. The last huge page is left out: a tensor may end early in it.
  if (slack != 0) madvise(start, (bytes - bytes / 8) / kHugePage * kHugePage, MADV_HUGEPAGE);
  *buffer = start;
  return TENON_OK;
}

void unmap_pages(void* buffer, size_t bytes) {
  if (bytes != 0) munmap(buffer, bytes);
}

constinit const tenon_device kHostMemory{.size = sizeof(tenon_device),
                                         .name = "cpu",
                                         .count = 1,
                                         .allocate = allocate,
                                         .deallocate = deallocate,
                                         .upload = upload,
                                         .download = download};

}  // namespace tenon
