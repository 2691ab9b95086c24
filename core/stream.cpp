#include <tenon/device_state.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/plugin_slot.h>
#include <tenon/thread_state.h>

#include <utility>

namespace tenon {

StreamState::StreamState(DeviceState& owner)
    : device_(owner.device), api_(owner.api), count_(owner.stream_count) {
  if (api_.create_stream != nullptr)
    check_status(call_slot(api_.create_stream, device_.index(), &handle_));
  ++count_;
}

StreamState::~StreamState() {
  drain();
  if (api_.destroy_stream != nullptr) api_.destroy_stream(handle_);
  --count_;
}

void StreamState::drain() noexcept {
  if (api_.synchronize == nullptr) return;
  try {
    check_status(call_slot(api_.synchronize, handle_));
  } catch (...) {
    const ForkSafeLock lock(mutex_);
    if (!error_) error_ = std::current_exception();
  }
}

void StreamState::synchronize() {
  if (api_.synchronize == nullptr) return;
  drain();
  const ForkSafeLock lock(mutex_);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void StreamState::wait(StreamState& other) {
  if (&other == this) return;
  if (api_.record_event == nullptr || other.device_ != device_) {
    other.drain();
    return;
  }
  void* event = nullptr;
  check_status(call_slot(api_.record_event, other.handle_, &event));
  const tenon_status status = call_slot(api_.wait_event, handle_, event);
  api_.destroy_event(event);
  check_status(status);
}

const std::shared_ptr<StreamState>& DeviceState::current_stream() {
  for (const StreamScope* scope = this_thread.streams; scope != nullptr; scope = scope->outer) {
    if (scope->stream.device() == device) return scope->stream.state();
  }
  std::call_once(stream_made_, [this] { default_stream_ = std::make_shared<StreamState>(*this); });
  return default_stream_;
}

bool DeviceState::streams_are_held() const {
  return stream_count > (default_stream_ ? 1 : 0) || default_stream_.use_count() > 1;
}

Stream::Stream(Device device) : state_(std::make_shared<StreamState>(device_state(device))) {
  device_state(device).allocator.drop_abandoned_streams();
}

Stream Stream::current(Device device) { return Stream(device_state(device).current_stream()); }

Device Stream::device() const { return state_->device(); }

void Stream::synchronize() const { state_->synchronize(); }

void Stream::wait(const Stream& other) const { state_->wait(*other.state_); }

StreamScope::StreamScope(Stream chosen)
    : stream(std::move(chosen)), outer(std::exchange(this_thread.streams, this)) {}

StreamScope::~StreamScope() { this_thread.streams = outer; }

}  // namespace tenon
