#include "staging.hpp"

#include <cstring>

namespace tenon::cuda {

Staging::Chunk& Staging::chunk_with_room() {
  if (!chunks_.empty()) {
    if (chunks_.back().used < kChunkBytes) return chunks_.back();
    chunks_.back().done.emplace(device_, stream_);
    Chunk& oldest = chunks_.front();
    if (oldest.done && (chunks_.size() == kMostChunks || oldest.done->is_reached())) {
      oldest.done->synchronize();
      oldest.used = 0;
      chunks_.splice(chunks_.end(), chunks_, chunks_.begin());
      return oldest;
    }
  }
  return chunks_.emplace_back(
      create<decltype(Chunk::memory)>(driver().cuMemHostAlloc, kChunkBytes, 0));
}

void Staging::upload(CUdeviceptr to, const void* host, size_t bytes) {
  constexpr size_t kAlignment = 64;
  const std::scoped_lock lock(mutex_);
  for (size_t sent = 0; sent < bytes;) {
    Chunk& chunk = chunk_with_room();
    const size_t part = std::min(bytes - sent, kChunkBytes - chunk.used);
    char* staged = static_cast<char*>(chunk.memory.get()) + chunk.used;
    std::memcpy(staged, static_cast<const char*>(host) + sent, part);
    chunk.used += (part + kAlignment - 1) / kAlignment * kAlignment;
    driver().cuMemcpyHtoDAsync(to + sent, staged, part, stream_);
    sent += part;
  }
}

}  // namespace tenon::cuda
