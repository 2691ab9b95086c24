// What a plan adds its work to: a stream, or a graph that is being captured. Its device must be
// `Current`.
#pragma once

#include <atomic>

#include "device.hpp"

namespace tenon::cuda {

class Plan;

using OwnedStream = Owned<CUstream, driver, &Driver::cuStreamDestroy>;

class Queue {
 public:
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  Device& device() const { return device_; }
  CUstream handle() const { return handle_.get(); }
  // The word that a failed check sets. No kernel traps, since that would end the context.
  CUdeviceptr failure() const { return failure_; }
  // Call it after queueing a kernel that has checks.
  void note_checks() { has_checks_.store(true, std::memory_order_release); }

  virtual CUdeviceptr take_scratch(size_t bytes) = 0;
  virtual void return_scratch(CUdeviceptr address) = 0;
  // A graph keeps the plans that it has run, and a library's lock until its capture ends.
  virtual void keep(const std::shared_ptr<Plan>& /*plan*/) {}
  virtual void keep(std::recursive_mutex& /*lock*/) {}

 protected:
  Queue(Device& device, CUdeviceptr failure)
      : device_(device),
        handle_(create<OwnedStream>(driver().cuStreamCreate, CU_STREAM_NON_BLOCKING)),
        failure_(failure) {}

  bool take_checks() { return has_checks_.exchange(false); }
  void close() { handle_.reset(); }

 private:
  Device& device_;
  OwnedStream handle_;
  CUdeviceptr failure_;
  std::atomic<bool> has_checks_ = false;
};

// Device memory for the work that is queued while this exists.
class Scratch {
 public:
  Scratch(Queue& queue, size_t bytes)
      : queue_(queue), address_(bytes == 0 ? 0 : queue.take_scratch(bytes)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (address_ != 0) clean_up([this] { queue_.return_scratch(address_); });
  }

  CUdeviceptr address() const { return address_; }

 private:
  Queue& queue_;
  CUdeviceptr address_;
};

inline CUdeviceptr address_of(const tenon_operand& operand) {
  return address_of(operand.buffer) + operand.offset;
}

// Libraries' kernels assume 16-byte alignment, so an operand that lacks it passes through scratch.
class AlignedOperand {
 public:
  AlignedOperand(Queue& queue, const tenon_operand& operand, size_t bytes)
      : stream_(queue.handle()),
        home_(address_of(operand)),
        moved_bytes_(home_ % 16 == 0 ? 0 : bytes),
        copy_(queue, moved_bytes_) {}

  void* address() const { return handle_of(moved_bytes_ == 0 ? home_ : copy_.address()); }
  void fetch() const { move(copy_.address(), home_); }
  void put_back() const { move(home_, copy_.address()); }

 private:
  void move(CUdeviceptr to, CUdeviceptr from) const {
    if (moved_bytes_ != 0) driver().cuMemcpyDtoDAsync(to, from, moved_bytes_, stream_);
  }

  CUstream stream_;
  CUdeviceptr home_;
  size_t moved_bytes_;
  Scratch copy_;
};

}  // namespace tenon::cuda
