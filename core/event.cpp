#include <tenon/device_state.h>
#include <tenon/plugin_slot.h>
#include <tenon/timing.h>

namespace tenon {

Event::Event(Stream stream, Kind kind) : stream_(std::move(stream)), handle_(nullptr, nullptr) {
  const tenon_device& api = device_state(stream_.device()).api;
  void* event = nullptr;
  check_status(call_slot(kind == Timed ? api.record_timed_event : api.record_event,
                         stream_.state()->handle(), &event));
  handle_ = {event, api.destroy_event};
}

bool Event::is_reached() const {
  int32_t reached = 0;
  check_status(call_slot(device_state(stream_.device()).api.query_event, handle(), &reached));
  return reached != 0;
}

Instant::Instant(const Stream& stream) : device_(stream.device()) {
  if (device_state(device_).api.record_timed_event != nullptr) {
    event_.emplace(stream, Event::Timed);
  } else {
    stream.state()->drain();
    host_time_ = std::chrono::steady_clock::now();
  }
}

double seconds_between(const Instant& first, const Instant& second) {
  require<DeviceError>(first.device_ == second.device_,
                       "two instants must be of one device, but are of {} and {}", first.device_,
                       second.device_);
  if (!first.event_ || !second.event_) {
    return std::chrono::duration<double>(second.host_time_ - first.host_time_).count();
  }
  double seconds = 0;
  check_status(call_slot(device_state(first.device_).api.seconds_between, first.event_->handle(),
                         second.event_->handle(), &seconds));
  return seconds;
}

}  // namespace tenon
