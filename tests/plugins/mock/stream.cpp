#include "stream.hpp"

#include <tenon/plugin/guard.hpp>
#include <utility>

namespace mock {
namespace {

constexpr std::chrono::microseconds kDelay{200};

}  // namespace

Stream::~Stream() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_one();
  worker_.join();
}

Stream& Stream::from(void* handle) {
  auto* stream = dynamic_cast<Stream*>(static_cast<Queue*>(handle));
  if (stream == nullptr) throw tenon::plugin::Failure(TENON_ERROR_PLUGIN, "mock: no stream given");
  return *stream;
}

void Stream::enqueue(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  ++queued_count_;
  if (tasks_.size() == 1) has_work_.notify_one();
}

void Stream::drain() {
  std::unique_lock lock(mutex_);
  const uint64_t count = awaited_count_ = queued_count_;
  has_work_.notify_one();
  progressed_.wait(lock, [&] { return done_count_ >= count; });
}

void Stream::synchronize() {
  drain();
  const std::scoped_lock lock(mutex_);
  if (first_error_) std::rethrow_exception(std::exchange(first_error_, nullptr));
}

void Stream::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    has_work_.wait_for(lock, kDelay, [&] { return awaited_count_ > done_count_; });
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exception_ptr error;
    try {
      task();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (!first_error_) first_error_ = error;
    ++done_count_;
    progressed_.notify_all();
  }
}

}  // namespace mock
