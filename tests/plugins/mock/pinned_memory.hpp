// Host memory for queued copies, which notices one that has any other.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <tenon/plugin/guard.hpp>

namespace mock {

class PinnedMemory {
 public:
  static PinnedMemory& instance() {
    static auto* const memory = new PinnedMemory;
    return *memory;
  }

  void* allocate(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto free = [](void* unlisted) { operator delete(unlisted, kAlignment); };
    std::unique_ptr<void, decltype(free)> host(operator new(bytes, kAlignment));
    sizes_.emplace(reinterpret_cast<uintptr_t>(host.get()), bytes);
    return host.release();
  }

  void deallocate(void* host) {
    const std::scoped_lock lock(mutex_);
    sizes_.erase(reinterpret_cast<uintptr_t>(host));
    operator delete(host, kAlignment);
  }

  void require(const void* host, size_t bytes) {
    const auto start = reinterpret_cast<uintptr_t>(host);
    const std::scoped_lock lock(mutex_);
    auto block = sizes_.upper_bound(start);
    if (block != sizes_.begin()) {
      --block;
      if (start + bytes <= block->first + block->second) return;
    }
    throw tenon::plugin::Failure(TENON_ERROR_DEVICE, "mock: a queued copy's memory isn't pinned");
  }

 private:
  static constexpr std::align_val_t kAlignment{64};

  std::mutex mutex_;
  std::map<uintptr_t, size_t> sizes_;
};

}  // namespace mock
