// A queue of work with a thread of its own.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace mock {

// What a launch's `stream` points to.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  virtual void enqueue(std::function<void()> task) = 0;
};

// It dawdles before each task unless the host is waiting for it, so that the host and other streams
// run ahead, and a missing wait shows as a wrong value.
class Stream final : public Queue {
 public:
  ~Stream() override;

  // Fails for a graph.
  static Stream& from(void* handle);

  void enqueue(std::function<void()> task) override;
  // Waits for the work so far, and leaves its error for `synchronize`.
  void drain();
  // Waits, then throws what the first task to fail threw, once.
  void synchronize();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable progressed_;
  std::list<std::function<void()>> tasks_;
  uint64_t queued_count_ = 0;
  uint64_t done_count_ = 0;
  uint64_t awaited_count_ = 0;
  bool stopping_ = false;
  std::exception_ptr first_error_;
  std::thread worker_{[this] { work(); }};
};

}  // namespace mock
