#include "stream.hpp"

#include <tenon/plugin/source/checks.hpp>

namespace tenon::cuda {
namespace {

using plugin::source::CheckNumbers;

// DLPack's numbers for the two default streams are the driver's handles. None is the legacy one.
CUstream stream_numbered(const int64_t* number) {
  return number == nullptr ? CU_STREAM_LEGACY : std::bit_cast<CUstream>(*number);
}

}  // namespace

Stream::Stream(Device& device, Buffer failure)
    : Queue(device, address_of(failure.get())),
      failure_word_(std::move(failure)),
      staging_(device, handle()) {
  clear_failure();
}

void Stream::clear_failure() const {
  driver().cuMemsetD32Async(failure(), CheckNumbers::kNoFailure, 1, handle());
}

void Stream::download(void* host, CUdeviceptr from, size_t bytes) const {
  if (bytes == 0) return;
  driver().cuMemcpyDtoHAsync(host, from, bytes, handle());
  driver().cuStreamSynchronize(handle());
}

void Stream::synchronize() {
  const std::scoped_lock lock(failure_mutex_);
  if (!take_checks()) return driver().cuStreamSynchronize(handle());
  uint32_t number = CheckNumbers::kNoFailure;
  download(&number, failure(), sizeof number);
  if (number == CheckNumbers::kNoFailure) return;
  clear_failure();
  driver().cuStreamSynchronize(handle());
  throw CheckNumbers::instance().failure(number);
}

void Stream::lend(const int64_t* consumer) const {
  if (consumer != nullptr && *consumer <= 0) {
    throw Failure(TENON_ERROR_VALUE,
                  "cuda: stream must be None, -1, 1 (the legacy default), 2 (the thread's default) "
                  "or a handle, but is " +
                      std::to_string(*consumer));
  }
  if (stream_numbered(consumer) == handle()) return;
  Event(device(), handle()).hold_back(stream_numbered(consumer));
}

// Only the legacy stream is sure to still be there, and to be the same on every thread.
void Stream::reclaim(const int64_t* consumer) const {
  if (stream_numbered(consumer) == CU_STREAM_LEGACY) {
    Event(device(), CU_STREAM_LEGACY).hold_back(handle());
  } else if (stream_numbered(consumer) != handle()) {
    device().synchronize();
  }
}

CUdeviceptr Stream::take_scratch(size_t bytes) {
  CUdeviceptr address = 0;
  driver().cuMemAllocFromPoolAsync(&address, bytes, device().scratch_pool(), handle());
  return address;
}

void Stream::return_scratch(CUdeviceptr address) { driver().cuMemFreeAsync(address, handle()); }

}  // namespace tenon::cuda
