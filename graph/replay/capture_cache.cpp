// The captures that no thread is using.
#include <tenon/caches.h>
#include <tenon/fork_safe_lock.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "capture.h"

namespace tenon::graph {
namespace {

class IdleCaptures {
 public:
  struct Entry {
    Entry(const Graph& graph, const Stream& stream) : capture(graph, stream) {}

    Capture capture;
    int64_t bytes = 0;
  };
  using List = std::list<Entry>;

  static inline std::atomic<bool> exists = false;

  static IdleCaptures& instance() {
    static auto* const captures = [] {
      auto made = std::make_unique<IdleCaptures>();
      add_cache([] { instance().take_all([](const Capture& /*any*/) { return true; }); });
      exists = true;
      return made.release();
    }();
    return *captures;
  }

  // A list of one, or none.
  List take(const Graph& graph, const Stream& stream) {
    List taken;
    const ForkSafeLock lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.capture.serves(graph) && entry.capture.stream().state() == stream.state();
    });
    if (found != entries_.end()) move(found, taken);
    return taken;
  }

  template <class Predicate>
  List take_all(const Predicate& wanted) {
    List taken;
    const ForkSafeLock lock(mutex_);
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      if (wanted(entry->capture)) move(entry, taken);
    }
    return taken;
  }

  // Leaves in the list what is evicted.
  void put(List& one) {
    one.front().bytes = one.front().capture.bytes();
    if (one.front().bytes > kMostBytes) return;
    const ForkSafeLock lock(mutex_);
    bytes_ += one.front().bytes;
    entries_.splice(entries_.begin(), one);
    while (entries_.size() > kMostEntries || bytes_ > kMostBytes) {
      move(std::prev(entries_.end()), one);
    }
  }

 private:
  static constexpr size_t kMostEntries = 256;
  static constexpr int64_t kMostBytes = int64_t{2} << 30;

  void move(List::iterator entry, List& to) {
    bytes_ -= entry->bytes;
    to.splice(to.end(), entries_, entry);
  }

  std::mutex mutex_;
  List entries_;  // The most recently used first.
  int64_t bytes_ = 0;
};

}  // namespace

void replay_captured(const Graph& graph, Device device, Memory& memory) {
  const Stream stream = Stream::current(device);
  IdleCaptures::List held = IdleCaptures::instance().take(graph, stream);
  if (held.empty()) held.emplace_back(graph, stream);
  held.front().capture.replay(memory);
  IdleCaptures::instance().put(held);
}

void forget_captures(const Graph& graph) {
  if (!IdleCaptures::exists) return;  // A destructor calls this, so it must not allocate.
  IdleCaptures::instance().take_all([&](const Capture& capture) { return capture.serves(graph); });
}

}  // namespace tenon::graph
