// A stream, and the checks that fail on it. Its device must be `Current`.
#pragma once

#include "queue.hpp"
#include "staging.hpp"

namespace tenon::cuda {

class Stream final : public Queue {
 public:
  explicit Stream(Device& device) : Stream(device, device.allocate(sizeof(uint32_t))) {}

  void upload(CUdeviceptr to, const void* host, size_t bytes) { staging_.upload(to, host, bytes); }
  void download(void* host, CUdeviceptr from, size_t bytes) const;
  // Throws the first check that has failed since the last call.
  void synchronize();

  // As `tenon_device.dlpack_lend` and `dlpack_reclaim`.
  void lend(const int64_t* consumer) const;
  void reclaim(const int64_t* consumer) const;

  CUdeviceptr take_scratch(size_t bytes) override;
  void return_scratch(CUdeviceptr address) override;

 private:
  Stream(Device& device, Buffer failure);

  void clear_failure() const;

  Buffer failure_word_;
  std::mutex failure_mutex_;
  Staging staging_;
};

}  // namespace tenon::cuda
