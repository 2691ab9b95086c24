// A block of memory on a device, shared by a tensor and its views.
#pragma once

#include <tenon/device.h>
#include <tenon/ref.h>

namespace tenon {

class StorageBody;
using Storage = Ref<StorageBody>;

class StorageBody {
 public:
  // Uninitialised. It has no memory on `meta`, or while a recording is being made.
  static Storage allocate(int64_t bytes, Device device);
  // Memory that belongs to `owner`, which is kept alive. It can't grow.
  static Storage borrow(void* buffer, int64_t bytes, Device device, std::shared_ptr<void> owner);
  // What `allocate` gives during a recording.
  static Storage placeholder(int64_t bytes, Device device);
  static void destroy(StorageBody* storage) noexcept;

  // An address on `cpu`; elsewhere the plugin's handle.
  void* buffer() const { return buffer_; }
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  // Counts writes, through any view.
  uint32_t version() const { return version_.load(std::memory_order_relaxed); }
  bool is_constant() const { return constant_; }
  // It was allocated during a recording, and only stands for memory.
  bool is_placeholder() const { return placeholder_; }

  // Promises that it never changes again, so that it can be folded and packed. A write is then an
  // error. `idle` is called when a packed copy has been made, and may drop pages that can be
  // re-read.
  void make_constant(void (*idle)(void* buffer, int64_t bytes) = nullptr);
  void note_packed() const;
  // A write is then an error, though the owner of borrowed memory may still change it.
  void make_read_only() { read_only_ = true; }
  bool is_writable() const { return !read_only_; }
  void require_writable() const {
    require(!read_only_,
            "can't write to a constant or read-only tensor, such as a model's weight; clone it");
  }
  void note_write() {
    require_writable();
    version_.store(version() + 1, std::memory_order_relaxed);
  }
  // Its bytes the first time, and then 0: for a garbage collector to count each storage once.
  int64_t claim_bytes() { return claimed_.exchange(true, std::memory_order_relaxed) ? 0 : bytes_; }
  // Keeps the contents.
  void grow(int64_t bytes);
  // The current stream's handle. The memory isn't reused before that stream is done with it.
  void* use_on_current_stream();

  // These wait for the current stream.
  void read(int64_t offset, void* host, int64_t bytes);
  void write(int64_t offset, const void* host, int64_t bytes);

  // Lives as long as the storage. A constant's packed copies are kept here.
  std::shared_ptr<void> attachment(std::shared_ptr<void> (*make)());

  std::atomic<uint32_t> references{1};

 private:
  struct Details;

  StorageBody(int64_t bytes, Device device) : device_(device), bytes_(bytes) {}
  static Storage without_memory(int64_t bytes, Device device);
  void allocate_memory();
  void release_memory() noexcept;
  Details& details();

  Device device_;
  void* buffer_ = nullptr;
  int64_t bytes_;
  std::atomic<uint32_t> version_{0};
  bool constant_ = false;
  bool read_only_ = false;
  bool placeholder_ = false;
  bool pooled_ = false;
  std::atomic<bool> claimed_{false};
  Details* details_ = nullptr;  // Small host storages do without.
};

// Between any two devices, in order with both current streams.
void copy_bytes(StorageBody& to, int64_t to_offset, StorageBody& from, int64_t from_offset,
                int64_t bytes);

}  // namespace tenon
