// A point in a stream's work. Its device must be `Current`.
#pragma once

#include "device.hpp"

namespace tenon::cuda {

class Event {
 public:
  Event(Device& device, CUstream after, CUevent_flags flags = CU_EVENT_DISABLE_TIMING)
      : device_(device), handle_(create<decltype(handle_)>(driver().cuEventCreate, flags)) {
    driver().cuEventRecord(handle_.get(), after);
  }

  Device& device() const { return device_; }

  bool is_reached() const {
    const CUresult status = driver().cuEventQuery.unchecked(handle_.get());
    if (status != CUDA_ERROR_NOT_READY) check(status, "cuEventQuery");
    return status == CUDA_SUCCESS;
  }
  void synchronize() const { driver().cuEventSynchronize(handle_.get()); }
  // The driver keeps an event until the queued waits on it are done.
  void hold_back(CUstream stream) const {
    driver().cuStreamWaitEvent(stream, handle_.get(), CU_EVENT_WAIT_DEFAULT);
  }

  double seconds_until(const Event& later) const {
    synchronize();
    later.synchronize();
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, handle_.get(), later.handle_.get());
    return 1e-3 * milliseconds;
  }

 private:
  Device& device_;
  Owned<CUevent, driver, &Driver::cuEventDestroy> handle_;
};

}  // namespace tenon::cuda
