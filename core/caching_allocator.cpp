#include <tenon/caches.h>
#include <tenon/device_state.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/plugin_slot.h>

#include <bit>

#include "host_pages.h"

namespace tenon {
namespace {

struct AddedCache {
  void (*empty)();
  const AddedCache* next;
};

constinit std::atomic<const AddedCache*> added_caches = nullptr;

// Host blocks from this size on are pages. One that is cached serves any smaller request, so sizes
// that keep changing hold no more memory than the largest does.
constexpr size_t kLeastPages = 256 << 10;

bool is_pages(Device device, size_t bytes) { return device.is_cpu() && bytes >= kLeastPages; }

char* start_of(const CachingAllocator::Block& block) { return static_cast<char*>(block.buffer); }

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
  const size_t wanted = key.second;
  if (is_pages(device_, wanted)) {
    const auto fitting = by_key_.lower_bound(key);
    if (fitting != by_key_.end()) key = fitting->first;
  }
  auto found = by_key_.upper_bound(key);  // The newest is likeliest to be in a cache.
  if (found == by_key_.begin() || (--found)->first != key) return std::nullopt;
  const auto place = found->second;
  auto entry = by_key_.extract(found);
  Block block = std::move(*place);
  if (is_pages(device_, block.bytes - wanted)) {
    *place = {start_of(block) + wanted, block.bytes - wanted};
    entry.key().second = place->bytes;
    by_key_.insert(std::move(entry));
    block.bytes = wanted;
  } else {
    by_age_.erase(place);
  }
  cached_ -= block.bytes;
  live_ += block.bytes;
  return block;
}

CachingAllocator::Block CachingAllocator::allocate(size_t bytes,
                                                   std::shared_ptr<StreamState> stream) {
  size_t size = block_size_for(bytes);
  const bool in_pages = is_pages(device_, size);
  if (in_pages) size = round_to_pages(size);
  if (auto cached = take({stream.get(), size})) return std::move(*cached);
  if (in_pages) {
    // The new block takes over from smaller ones. They never total more than it, so a loop settles.
    std::list<Block> replaced;
    ForkSafeLock lock(mutex_);
    size_t left = size;
    for (auto entry = by_key_.lower_bound({nullptr, kLeastPages});
         entry != by_key_.end() && entry->second->bytes <= left; entry = by_key_.erase(entry)) {
      left -= entry->second->bytes;
      cached_ -= entry->second->bytes;
      replaced.splice(replaced.end(), by_age_, entry->second);
    }
    lock.unlock();
    for (const Block& block : replaced) deallocate(block);
  }
  void* buffer = nullptr;
  const auto obtain = [&] {
    return in_pages ? map_pages(size, &buffer)
                    : call_slot(api_.allocate, device_.index(), size, &buffer);
  };
  tenon_status status = obtain();
  if (status == TENON_ERROR_OUT_OF_MEMORY) {
    empty_added_caches();
    trim(0);
    status = obtain();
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
  if (is_pages(device_, block.bytes)) {
    for (auto next = by_key_.lower_bound({nullptr, kLeastPages}); next != by_key_.end();) {
      const Block& other = *next->second;
      const bool is_before = start_of(other) + other.bytes == start_of(block);
      const bool is_after = start_of(block) + block.bytes == start_of(other);
      if ((!is_before && !is_after) || block.bytes + other.bytes > limit_) {
        ++next;
        continue;
      }
      block = {is_before ? other.buffer : block.buffer, block.bytes + other.bytes};
      cached_ -= other.bytes;
      by_age_.erase(next->second);
      next = by_key_.erase(next);
    }
  }
  try {
    entry.emplace_back();
    by_key_.emplace(Key{block.stream.get(), block.bytes}, entry.begin());
  } catch (const std::bad_alloc&) {
    lock.unlock();
    return deallocate(block);
  }
  cached_ += block.bytes;
  // A block too large to keep goes first, rather than after all the others.
  const auto place = block.bytes > limit_ ? by_age_.begin() : by_age_.end();
  entry.front() = std::move(block);
  by_age_.splice(place, entry);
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
  if (is_pages(device_, block.bytes)) return unmap_pages(block.buffer, block.bytes);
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
