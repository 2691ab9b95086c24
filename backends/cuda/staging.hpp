// Uploads that don't wait for their stream, as one from pageable memory may.
#pragma once

#include <list>
#include <optional>

#include "event.hpp"

namespace tenon::cuda {

// One stream's ring of pinned chunks. It waits only when all of them are in flight.
class Staging {
 public:
  Staging(Device& device, CUstream stream) : device_(device), stream_(stream) {}

  void upload(CUdeviceptr to, const void* host, size_t bytes);

 private:
  static constexpr size_t kChunkBytes = size_t{2} << 20;
  static constexpr size_t kMostChunks = 16;

  struct Chunk {
    Owned<void*, driver, &Driver::cuMemFreeHost> memory;
    size_t used = 0;
    std::optional<Event> done;  // Set when it is full.
  };

  Chunk& chunk_with_room();

  Device& device_;
  CUstream stream_;
  std::mutex mutex_;
  std::list<Chunk> chunks_;  // The oldest first.
};

}  // namespace tenon::cuda
