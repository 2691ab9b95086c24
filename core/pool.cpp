#include <tenon/pool.h>

#include <new>
#include <utility>

namespace tenon::pool {
namespace {

// A garbage collector frees hundreds of small tensors at once, and the lists must hold them all.
constexpr size_t kBytesPerClass = 64 * kLargestBlock;

// Leaves no room, so that whatever the thread releases later is freed at once.
void close_lists(void* /*unused*/) {
  for (ThreadState::FreeList& list : this_thread.free_lists) {
    while (list.head != nullptr) {
      free_block(std::exchange(list.head, *static_cast<void**>(list.head)));
    }
    list.room = 0;
  }
}

}  // namespace

void* allocate_slowly(size_t size_class) {
  if (!this_thread.pools_open) {
    at_thread_exit(close_lists, nullptr);
    this_thread.pools_open = true;
    for (size_t i = 0; i < ThreadState::kSizeClasses; ++i) {
      this_thread.free_lists[i].room = static_cast<uint32_t>(kBytesPerClass / (kAlignment << i));
    }
  }
  return ::operator new(kAlignment << size_class, std::align_val_t{kAlignment});
}

void free_block(void* block) noexcept { ::operator delete(block, std::align_val_t{kAlignment}); }

}  // namespace tenon::pool
