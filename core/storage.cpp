#include <tenon/device_state.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/new_memory.h>
#include <tenon/plugin_slot.h>
#include <tenon/pool.h>
#include <tenon/recorder.h>
#include <tenon/storage.h>

#include <algorithm>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace tenon {
namespace {

// What is left of a pooled block after a storage's bytes. ASan is told that it is out of bounds.
[[maybe_unused]] size_t slack(int64_t bytes) {
  return (pool::kAlignment << pool::size_class(bytes)) - bytes;
}

[[gnu::noinline]] Storage allocate_filled(int64_t bytes, Device device) {
  const auto fill = fill_new_memory;
  const ScopedValue pause(fill_new_memory, nullptr);
  Storage storage = StorageBody::allocate(bytes, device);
  fill(*storage, 0);
  return storage;
}

}  // namespace

constinit thread_local void (*fill_new_memory)(StorageBody&, int64_t) = nullptr;

struct StorageBody::Details {
  CachingAllocator::Block block{};
  std::shared_ptr<void> owner;
  bool borrowed = false;
  void (*idle)(void*, int64_t) = nullptr;

  std::mutex mutex;  // For the rest.
  std::vector<std::shared_ptr<StreamState>> other_streams;
  std::shared_ptr<void> attachment;
};

inline Storage StorageBody::without_memory(int64_t bytes, Device device) {
  return Storage::adopt(new (pool::allocate(sizeof(StorageBody))) StorageBody(bytes, device));
}

Storage StorageBody::placeholder(int64_t bytes, Device device) {
  Storage storage = without_memory(bytes, device);
  storage->placeholder_ = true;
  return storage;
}

Storage StorageBody::allocate(int64_t bytes, Device device) {
  if (fill_new_memory != nullptr) [[unlikely]] {
    return allocate_filled(bytes, device);
  }
  if (this_thread.recorder != nullptr) [[unlikely]] {
    return placeholder(bytes, device);
  }
  Storage storage = without_memory(bytes, device);
  if (device.is_cpu() && static_cast<size_t>(bytes) <= pool::kLargestBlock) {
    storage->buffer_ = pool::allocate(bytes);
    storage->pooled_ = true;
#ifdef __SANITIZE_ADDRESS__
    __asan_poison_memory_region(static_cast<char*>(storage->buffer_) + bytes, slack(bytes));
#endif
  } else {
    storage->allocate_memory();
  }
  return storage;
}

void StorageBody::allocate_memory() {
  require(bytes_ >= 0, "a storage can't have {} bytes", bytes_);
  if (device_.is_meta()) return;
  DeviceState& state = device_state(device_);
  Details& extra = details();
  extra.block = state.allocator.allocate(std::max<int64_t>(bytes_, 1),
                                         device_.is_cpu() ? nullptr : state.current_stream());
  buffer_ = extra.block.buffer;
}

Storage StorageBody::borrow(void* buffer, int64_t bytes, Device device,
                            std::shared_ptr<void> owner) {
  Storage storage = without_memory(bytes, device);
  storage->buffer_ = buffer;
  storage->details().owner = std::move(owner);
  storage->details().borrowed = true;
  return storage;
}

void StorageBody::destroy(StorageBody* storage) noexcept {
#ifdef __SANITIZE_ADDRESS__
  if (storage->pooled_) {
    __asan_unpoison_memory_region(storage->buffer_, storage->bytes_ + slack(storage->bytes_));
  }
#endif
  if (storage->pooled_) pool::release(storage->buffer_, storage->bytes_);
  if (storage->details_ != nullptr) storage->release_memory();
  pool::release(storage, sizeof(StorageBody));
}

void StorageBody::release_memory() noexcept {
  const std::unique_ptr<Details> extra(details_);
  for (const auto& stream : extra->other_streams) {
    try {
      extra->block.stream ? extra->block.stream->wait(*stream) : stream->drain();
    } catch (const std::exception&) {
      stream->drain();
    }
  }
  if (extra->block.buffer != nullptr) {
    device_state(device_).allocator.release(std::move(extra->block));
  }
}

// Storages that threads can reach it through (constants, and all off `cpu`) have it from the start.
StorageBody::Details& StorageBody::details() {
  if (details_ == nullptr) details_ = new Details;
  return *details_;
}

void StorageBody::make_constant(void (*idle)(void*, int64_t)) {
  details().idle = idle;
  constant_ = true;
  read_only_ = true;
}

void StorageBody::note_packed() const {
  if (details_->idle != nullptr) details_->idle(buffer_, bytes_);
}

std::shared_ptr<void> StorageBody::attachment(std::shared_ptr<void> (*make)()) {
  const ForkSafeLock lock(details().mutex);
  if (!details_->attachment) details_->attachment = make();
  return details_->attachment;
}

void StorageBody::grow(int64_t bytes) {
  if (bytes <= bytes_) return;
  require_writable();
  if (placeholder_ || device_.is_meta()) {
    const int64_t start = std::exchange(bytes_, bytes);
    const auto fill = fill_new_memory;
    const ScopedValue pause(fill_new_memory, nullptr);
    if (fill != nullptr) fill(*this, start);
    return;
  }
  if (this_thread.recorder != nullptr) throw Unrecordable("a recording can't resize its inputs");
  require(details_ == nullptr || !details_->borrowed,
          "borrowed memory of {} bytes can't grow to {}", bytes_, bytes);
  const Storage larger = allocate(bytes, device_);
  copy_bytes(*larger, 0, *this, 0, bytes_);
  std::swap(buffer_, larger->buffer_);
  std::swap(bytes_, larger->bytes_);
  std::swap(pooled_, larger->pooled_);
  std::swap(details_, larger->details_);
}

void* StorageBody::use_on_current_stream() {
  if (placeholder_) throw Unrecordable("a tensor that a recording made has no values");
  if (device_.is_cpu()) return nullptr;
  const std::shared_ptr<StreamState>& stream = device_state(device_).current_stream();
  if (stream != details_->block.stream) {
    const ForkSafeLock lock(details_->mutex);
    auto& others = details_->other_streams;
    if (std::ranges::find(others, stream) == others.end()) others.push_back(stream);
  }
  return stream->handle();
}

void StorageBody::read(int64_t offset, void* host, int64_t bytes) {
  require(!device_.is_meta(), "a tensor on meta has no values");
  if (this_thread.recorder != nullptr && !constant_) {
    throw Unrecordable("a recording can't read a tensor's values");
  }
  if (bytes == 0) return;
  DeviceState& state = device_state(device_);
  void* stream = use_on_current_stream();
  if (!device_.is_cpu()) state.current_stream()->synchronize();
  check_status(
      call_slot(state.api.download, device_.index(), stream, host, buffer_, offset, bytes));
}

void StorageBody::write(int64_t offset, const void* host, int64_t bytes) {
  note_write();
  if (bytes == 0 || device_.is_meta()) return;
  void* stream = use_on_current_stream();
  check_status(call_slot(device_state(device_).api.upload, device_.index(), stream, buffer_, offset,
                         host, bytes));
}

void copy_bytes(StorageBody& to, int64_t to_offset, StorageBody& from, int64_t from_offset,
                int64_t bytes) {
  if (to.device().is_meta() || bytes == 0) return;
  if (this_thread.recorder != nullptr) {
    const auto span = [&](StorageBody& storage, int64_t offset) {
      return Tensor::on_storage(Storage::share(&storage), DType::UInt8, bytes, 1, offset);
    };
    to.require_writable();
    this_thread.recorder->record(
        OpaqueWork{{span(to, to_offset), span(from, from_offset)}, {true, false}, [](Tensors t) {
                     copy_bytes(*t[0].storage(), t[0].storage_offset(), *t[1].storage(),
                                t[1].storage_offset(), t[0].numel());
                   }});
  } else if (from.device().is_cpu()) {
    from.use_on_current_stream();
    to.write(to_offset, static_cast<char*>(from.buffer()) + from_offset, bytes);
  } else if (to.device().is_cpu()) {
    to.use_on_current_stream();
    to.note_write();
    from.read(from_offset, static_cast<char*>(to.buffer()) + to_offset, bytes);
  } else if (const auto copy = device_state(to.device()).api.copy;
             copy != nullptr && to.device() == from.device() && &to != &from) {
    from.use_on_current_stream();
    to.note_write();
    check_status(call_slot(copy, to.device().index(), to.use_on_current_stream(), to.buffer(),
                           to_offset, from.buffer(), from_offset, bytes));
  } else {
    const Storage staging = StorageBody::allocate(bytes, Device::cpu());
    from.read(from_offset, staging->buffer(), bytes);
    to.write(to_offset, staging->buffer(), bytes);
  }
}

}  // namespace tenon
