// Host memory that a device copies to and from while the host goes on. Internal.
#pragma once

#include <tenon/storage.h>

#include <optional>

namespace tenon {

// On `cpu`, and pinned for that kind of device. It can't grow.
Storage allocate_pinned(int64_t bytes, Device device);

// The device that it was pinned by, if it lies within such memory.
std::optional<Device> pinned_by(const StorageBody& storage);

// What live storages hold, for one kind of device.
int64_t pinned_bytes(int device_key);

// Like `copy_bytes`, but it only queues the copy on the device's current stream. Returns false,
// having done nothing, unless one side is pinned for the other.
bool queue_copy(StorageBody& to, int64_t to_offset, StorageBody& from, int64_t from_offset,
                int64_t bytes);

}  // namespace tenon
