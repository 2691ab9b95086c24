#include <tenon/caches.h>
#include <tenon/device_state.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/plugin_slot.h>

#include <bit>

namespace tenon {
namespace {

struct AddedCache {
  void (*empty)();
  const AddedCache* next;
};

constinit std::atomic<const AddedCache*> added_caches = nullptr;

}  // namespace

void add_cache(void (*empty)()) {
  auto* cache = new AddedCache{empty, added_caches};
  while (!added_caches.compare_exchange_weak(cache->next, cache)) {
  }
}

void empty_added_caches() {
  for (const AddedCache* cache = added_caches; cache != nullptr; cache = cache->next)
    cache->empty();
}

size_t block_size_for(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 512);
  return (bytes + step - 1) / step * step;
}

std::optional<CachingAllocator::Block> CachingAllocator::take(Key key) {
  const ForkSafeLock lock(mutex_);
  auto found = by_key_.upper_bound(key);  // The newest is likeliest to be in a cache.
  if (found == by_key_.begin() || (--found)->first != key) return std::nullopt;
  Block block = std::move(*found->second);
  by_age_.erase(found->second);
  by_key_.erase(found);
  cached_ -= block.bytes;
  live_ += block.bytes;
  return block;
}

CachingAllocator::Block CachingAllocator::allocate(size_t bytes,
                                                   std::shared_ptr<StreamState> stream) {
  const size_t size = block_size_for(bytes);
  if (auto cached = take({stream.get(), size})) return std::move(*cached);
  void* buffer = nullptr;
  tenon_status status = call_slot(api_.allocate, device_.index(), size, &buffer);
  if (status == TENON_ERROR_OUT_OF_MEMORY) {
    empty_added_caches();
    trim(0);
    status = call_slot(api_.allocate, device_.index(), size, &buffer);
  }
  try {
    check_status(status);
  } catch (OutOfMemoryError& error) {
    fail<OutOfMemoryError>("out of memory on {}: {} bytes were wanted, with {} in use: {}", device_,
                           bytes, use().live_bytes, error.what());
  }
  const ForkSafeLock lock(mutex_);
  live_ += size;
  return {buffer, size, std::move(stream)};
}

void CachingAllocator::release(Block block) noexcept {
  std::list<Block> entry;
  ForkSafeLock lock(mutex_);
  live_ -= block.bytes;
  try {
    by_key_.emplace(Key{block.stream.get(), block.bytes}, entry.insert(entry.end(), block));
  } catch (const std::bad_alloc&) {
    lock.unlock();
    return deallocate(block);
  }
  cached_ += block.bytes;
  // A block too large to keep goes first, rather than after all the others.
  by_age_.splice(block.bytes > limit_ ? by_age_.begin() : by_age_.end(), entry);
  const size_t limit = limit_;
  if (cached_ <= limit) return;
  lock.unlock();
  trim(limit);
}

void CachingAllocator::trim(size_t bytes) noexcept {
  std::list<Block> evicted;
  {
    const ForkSafeLock lock(mutex_);
    while (cached_ > bytes) {
      const auto oldest = by_age_.begin();
      auto entry = by_key_.lower_bound({oldest->stream.get(), oldest->bytes});
      while (entry->second != oldest) ++entry;
      by_key_.erase(entry);
      cached_ -= oldest->bytes;
      evicted.splice(evicted.end(), by_age_, oldest);
    }
  }
  for (const Block& block : evicted) deallocate(block);
}

void CachingAllocator::drop_abandoned_streams() {
  std::list<Block> evicted;
  {
    const ForkSafeLock lock(mutex_);
    for (auto first = by_key_.begin(); first != by_key_.end();) {
      const auto last = by_key_.upper_bound({first->first.first, SIZE_MAX});
      // It is abandoned if its cached blocks are all that refer to it.
      if (first->second->stream.use_count() == std::distance(first, last)) {
        for (; first != last; first = by_key_.erase(first)) {
          cached_ -= first->second->bytes;
          evicted.splice(evicted.end(), by_age_, first->second);
        }
      }
      first = last;
    }
  }
  for (const Block& block : evicted) deallocate(block);
}

void CachingAllocator::deallocate(const Block& block) const noexcept {
  if (block.stream) block.stream->drain();
  api_.deallocate(device_.index(), block.buffer);
}

void CachingAllocator::set_limit(size_t bytes) {
  {
    const ForkSafeLock lock(mutex_);
    limit_ = bytes;
  }
  trim(bytes);
}

MemoryUse CachingAllocator::use() {
  const ForkSafeLock lock(mutex_);
  return {static_cast<int64_t>(live_), static_cast<int64_t>(cached_)};
}

MemoryUse memory_use(Device device) { return device_state(device).allocator.use(); }

void set_cache_limit(Device device, int64_t bytes) {
  require(bytes >= 0, "a cache limit can't be negative, but is {}", bytes);
  device_state(device).allocator.set_limit(static_cast<size_t>(bytes));
}

void empty_cache(Device device) {
  empty_added_caches();
  device_state(device).allocator.trim(0);
}

}  // namespace tenon
