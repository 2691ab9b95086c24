#include <tenon/caches.h>
#include <tenon/device_state.h>
#include <tenon/event.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/pinned_memory.h>
#include <tenon/plugin_slot.h>
#include <tenon/thread_state.h>

#include <algorithm>
#include <vector>

namespace tenon {
namespace {

struct Block {
  Block(size_t size, Device owner) : bytes(size), device(owner) {
    check_status(call_slot(device_state(device).api.allocate_pinned, device.index(), bytes, &host));
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    for (const Event& copy : copies) copy.stream().state()->drain();
    device_state(device).api.deallocate_pinned(device.index(), host);
  }

  void* host = nullptr;
  size_t bytes;
  Device device;
  std::list<Event> copies;  // After the last one on each stream.
};

// Pinning is slow, so freed blocks are kept, and given out again once their copies are done.
class PinnedCache {
 public:
  static PinnedCache& instance() {
    static auto* const cache = [] {
      auto made = std::make_unique<PinnedCache>();
      add_cache([] { instance().trim(0); });
      return made.release();
    }();
    return *cache;
  }

  void* allocate(size_t bytes, Device device) {
    Blocks block = take(bytes, device);
    try {
      if (block.empty()) block.emplace_back(bytes, device);
    } catch (const OutOfMemoryError&) {
      trim(0);
      block.emplace_back(bytes, device);
    }
    void* host = block.front().host;
    const ForkSafeLock lock(mutex_);
    live_[host] = std::move(block);
    return host;
  }

  void release(void* host) noexcept {
    {
      const ForkSafeLock lock(mutex_);
      idle_.splice(idle_.end(), live_.extract(host).mapped());
      idle_bytes_ += idle_.back().bytes;
    }
    trim(kMostIdleBytes);
  }

  // It lasts as long as the storage.
  Block* find(const StorageBody& storage) {
    if (!storage.device().is_cpu() || storage.is_placeholder()) return nullptr;
    const ForkSafeLock lock(mutex_);
    const auto after = live_.upper_bound(storage.buffer());
    if (after == live_.begin()) return nullptr;
    Block& block = std::prev(after)->second.front();
    const uintptr_t start =
        reinterpret_cast<uintptr_t>(storage.buffer()) - reinterpret_cast<uintptr_t>(block.host);
    return start < block.bytes && start + storage.bytes() <= block.bytes ? &block : nullptr;
  }

  void note_copy(Block& block, const Stream& stream) try {
    const ForkSafeLock lock(mutex_);
    const Event& latest = block.copies.emplace_back(stream, Event::Plain);
    block.copies.remove_if([&](const Event& copy) {
      return &copy != &latest && copy.stream().state() == stream.state();
    });
  } catch (...) {
    stream.state()->drain();  // Nothing else would keep the block from being reused too soon.
    throw;
  }

  int64_t live_bytes(int device_key) {
    const ForkSafeLock lock(mutex_);
    size_t bytes = 0;
    for (const auto& [host, block] : live_) {
      if (block.front().device.key() == device_key) bytes += block.front().bytes;
    }
    return static_cast<int64_t>(bytes);
  }

 private:
  using Blocks = std::list<Block>;

  static constexpr size_t kMostIdleBytes = size_t{1} << 30;

  // A list of one, or none.
  Blocks take(size_t bytes, Device device) {
    Blocks taken;
    const ForkSafeLock lock(mutex_);
    const auto found = std::ranges::find_if(idle_, [&](const Block& block) {
      return block.bytes == bytes && block.device.key() == device.key() &&
             std::ranges::all_of(block.copies, &Event::is_reached);
    });
    if (found == idle_.end()) return taken;
    found->copies.clear();
    idle_bytes_ -= bytes;
    taken.splice(taken.end(), idle_, found);
    return taken;
  }

  void trim(size_t bytes) {
    Blocks evicted;  // Freed after the lock is.
    const ForkSafeLock lock(mutex_);
    while (idle_bytes_ > bytes) {
      idle_bytes_ -= idle_.front().bytes;
      evicted.splice(evicted.end(), idle_, idle_.begin());
    }
  }

  std::mutex mutex_;
  std::map<const void*, Blocks> live_;  // Lists of one, so that releasing allocates nothing.
  Blocks idle_;                         // The oldest first.
  size_t idle_bytes_ = 0;
};

}  // namespace

Storage allocate_pinned(int64_t bytes, Device device) {
  require<DeviceError>(device_state(device).api.allocate_pinned != nullptr,
                       "{} has no pinned memory", device);
  if (this_thread.recorder != nullptr) return StorageBody::placeholder(bytes, Device::cpu());
  void* host =
      PinnedCache::instance().allocate(block_size_for(std::max<int64_t>(bytes, 1)), device);
  std::shared_ptr<void> owner(host, [](void* done) { PinnedCache::instance().release(done); });
  return StorageBody::borrow(host, bytes, Device::cpu(), std::move(owner));
}

std::optional<Device> pinned_by(const StorageBody& storage) {
  const Block* block = PinnedCache::instance().find(storage);
  return block != nullptr ? std::optional(block->device) : std::nullopt;
}

int64_t pinned_bytes(int device_key) { return PinnedCache::instance().live_bytes(device_key); }

bool queue_copy(StorageBody& to, int64_t to_offset, StorageBody& from, int64_t from_offset,
                int64_t bytes) {
  if (this_thread.recorder != nullptr || bytes == 0) return false;
  const bool uploads = from.device().is_cpu();
  StorageBody& remote = uploads ? to : from;
  Block* block = PinnedCache::instance().find(uploads ? from : to);
  if (block == nullptr || block->device.key() != remote.device().key()) return false;

  const tenon_device& api = device_state(remote.device()).api;
  const int32_t index = remote.device().index();
  void* stream = remote.use_on_current_stream();
  to.note_write();
  check_status(uploads ? call_slot(api.queue_upload, index, stream, to.buffer(), to_offset,
                                   static_cast<char*>(from.buffer()) + from_offset, bytes)
                       : call_slot(api.queue_download, index, stream,
                                   static_cast<char*>(to.buffer()) + to_offset, from.buffer(),
                                   from_offset, bytes));
  PinnedCache::instance().note_copy(*block, Stream::current(remote.device()));
  return true;
}

}  // namespace tenon
