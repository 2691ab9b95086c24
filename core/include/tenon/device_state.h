// The core's side of each device: its table entry, streams and cache of memory. Internal.
#pragma once

#include <tenon/device.h>
#include <tenon/plugin.h>

#include <atomic>
#include <exception>
#include <list>
#include <map>
#include <mutex>
#include <optional>

namespace tenon {

struct DeviceState;

class StreamState {
 public:
  explicit StreamState(DeviceState& owner);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  Device device() const { return device_; }
  void* handle() const { return handle_; }
  void synchronize();
  // Waits, and keeps any error for the next `synchronize`.
  void drain() noexcept;
  void wait(StreamState& other);

 private:
  Device device_;
  const tenon_device& api_;
  std::atomic<int>& count_;
  void* handle_ = nullptr;
  std::mutex mutex_;
  std::exception_ptr error_;
};

// A block is reused only by the stream that it was allocated for, which orders the two uses.
class CachingAllocator {
 public:
  struct Block {
    void* buffer;
    size_t bytes;
    std::shared_ptr<StreamState> stream;  // Null on `cpu`.
  };

  CachingAllocator(Device device, const tenon_device& api) : device_(device), api_(api) {}

  Block allocate(size_t bytes, std::shared_ptr<StreamState> stream);
  void release(Block block) noexcept;
  void set_limit(size_t bytes);
  void trim(size_t bytes) noexcept;
  // Frees the blocks of streams that nobody can use again, which also ends those streams.
  void drop_abandoned_streams();
  MemoryUse use();

 private:
  using Key = std::pair<const StreamState*, size_t>;

  std::optional<Block> take(Key key);
  void deallocate(const Block& block) const noexcept;

  Device device_;
  const tenon_device& api_;
  std::mutex mutex_;
  std::list<Block> by_age_;
  std::multimap<Key, std::list<Block>::iterator> by_key_;
  size_t limit_ = size_t{1} << 30;
  size_t cached_ = 0;
  size_t live_ = 0;
};

struct DeviceState {
  DeviceState(Device which, const tenon_device& table)
      : device(which), api(table), allocator(which, table) {}

  const std::shared_ptr<StreamState>& current_stream();
  // Whether anything but this state refers to one of the device's streams.
  bool streams_are_held() const;

  Device device;
  const tenon_device& api;
  std::atomic<int> stream_count{0};
  CachingAllocator allocator;

 private:
  std::once_flag stream_made_;
  std::shared_ptr<StreamState> default_stream_;
};

inline constexpr int kMaxDeviceKinds = 256;

// These take no lock. A state lasts until its plugin is unloaded.
DeviceState& device_state(Device device);
std::optional<int> find_device_key(std::string_view name);
int device_kind_count();
const tenon_device* loaded_device_kind(int key);  // Null if its plugin is unloaded.

// Whether its buffers are addresses, so that two storages can borrow the same bytes.
inline bool has_addresses(Device device) {
  return device.is_cpu() || device_state(device).api.dlpack_device_type != 0;
}

// The caller keeps two threads from using the rest at once.

// A name keeps its key for good, so a Device means the same after its plugin is loaded again.
int reserve_device_key(std::string_view name);
// Does all of adding a kind that can fail. Nothing finds the kind until it is published.
void prepare_device_kind(const tenon_device& api);
void publish_device_kind(int key) noexcept;
// Empties the kind's caches, and is an error if it still has tensors or streams.
void require_device_kind_unused(int key);
void remove_device_kind(int key);

// The `cpu` device's memory.
extern const tenon_device kHostMemory;

}  // namespace tenon
