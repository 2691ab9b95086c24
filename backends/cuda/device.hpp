// One GPU's context, memory and compiled kernels. Devices last as long as the process.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>
#include <tenon/plugin/source/geometry.hpp>
#include <unordered_map>

#include "driver.hpp"

namespace tenon::cuda {

struct Hardware {
  CUdevice id = 0;
  int architecture = 0;  // 90 for sm_90.
  size_t memory_bytes = 0;
  plugin::source::Tuning tuning{};
  std::string description;
};

// Fails, saying why, if there is none. It makes no context.
const std::vector<Hardware>& all_hardware();

// Its members, and all else that touches a GPU, need the device to be `Current`.
class Device {
 public:
  // Retains the primary context, which other libraries in the process share, when first asked for.
  static Device& at(int32_t index);

  explicit Device(const Hardware& hardware);

  const Hardware& hardware() const { return hardware_; }
  CUcontext context() const { return context_; }

  Buffer allocate(size_t bytes) const;
  // For memory that lasts for one primitive, in its stream's order.
  CUmemoryPool scratch_pool();

  // Waits for every stream, other libraries' too. That would spoil a capture, so each capture has a
  // share of the mutex.
  void synchronize();
  std::shared_mutex& capture_mutex() { return capture_mutex_; }

  // Compiled, or read from disk, once for each text.
  CUfunction kernel(const std::string& text);

 private:
  struct CachedKernel {
    std::mutex mutex;
    CUfunction function = nullptr;
  };

  const Hardware& hardware_;
  CUcontext context_ = nullptr;

  std::shared_mutex capture_mutex_;
  std::mutex mutex_;
  CUmemoryPool scratch_pool_ = nullptr;
  std::unordered_map<std::string, CachedKernel> kernels_;
};

// A library's state for the device, which is made when first asked for and never destroyed.
template <class State>
State& per_device(const Device& device) {
  static std::mutex mutex;
  static auto* const states = new std::map<const Device*, State>;
  const std::scoped_lock lock(mutex);
  return (*states)[&device];
}

// Makes a device this thread's current one, and then restores the caller's. A thread that has none
// keeps device 0, which the CUDA runtime would choose too, so that its later calls switch nothing.
class Current {
 public:
  explicit Current(const Device& device) {
    const Driver& api = driver();
    CUcontext before = nullptr;
    api.cuCtxGetCurrent(&before);
    if (before == device.context()) return;
    if (before == nullptr && &device.hardware() == all_hardware().data()) {
      api.cuCtxSetCurrent(device.context());
    } else {
      api.cuCtxPushCurrent(device.context());
      is_pushed_ = true;
    }
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    if (!is_pushed_) return;
    clean_up([] {
      CUcontext popped = nullptr;
      driver().cuCtxPopCurrent(&popped);
    });
  }

 private:
  bool is_pushed_ = false;
};

}  // namespace tenon::cuda
