// A point in a stream's work. Internal.
#pragma once

#include <tenon/device.h>

namespace tenon {

// It follows the work so far. The stream's device must have the slots that it uses.
class Event {
 public:
  enum Kind : uint8_t { Plain, Timed };

  Event(Stream stream, Kind kind);

  const Stream& stream() const { return stream_; }
  void* handle() const { return handle_.get(); }
  bool is_reached() const;

 private:
  Stream stream_;  // It also keeps the plugin loaded.
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace tenon
