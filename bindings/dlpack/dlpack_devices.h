// DLPack's devices and streams, in terms of what plugins declare.
#pragma once

#include <dlpack/dlpack.h>
#include <tenon/tensor.h>

namespace tenon::dlpack {

// Memory that can't be shared as it is. Python has its own exception for this.
struct SharingError : ValueError {
  using ValueError::ValueError;
};

template <class... Args>
void require_sharable(bool condition, fmt::format_string<const Args&...> format,
                      const Args&... args) {
  if (condition) return;
  std::string message;
  fmt::format_to(std::back_inserter(message), format, args...);
  throw SharingError(std::move(message));
}

// It may open plugins, to find the one that declares the type.
Device device_for(DLDevice place);
// The type is kDLExtDev for a device whose memory can't be shared.
DLDevice dlpack_device(Device device);
// For a producer's `stream` argument.
int64_t current_stream_number(Device device);

// A consumer's stream waits for the tensor's work so far, and later the memory's reuse for it.
class ConsumerStream {
 public:
  ConsumerStream(const Tensor& tensor, std::optional<int64_t> number);
  ConsumerStream(const ConsumerStream&) = delete;
  ConsumerStream& operator=(const ConsumerStream&) = delete;
  ~ConsumerStream();

 private:
  tenon_status order(tenon_status (*slot)(void*, const int64_t*)) const;

  Stream ours_;
  std::optional<int64_t> number_;
};

}  // namespace tenon::dlpack
