// Launches that are kept, with their buffers' handles and their parameters, to be queued later.
#pragma once

#include <tenon/plugin/guard.hpp>
#include <vector>

#include "stream.hpp"

namespace mock {

class Graph final : public Queue {
 public:
  explicit Graph(Stream& stream) : stream_(stream) {}

  void enqueue(std::function<void()> task) override {
    require_unfinished();
    tasks_.push_back(std::move(task));
  }

  void finish() {
    require_unfinished();
    // The variable is read each time, so that a test can make one capture fail.
    if (std::getenv("TENON_MOCK_REFUSE_GRAPHS") != nullptr) fail("this graph is refused");
    is_finished_ = true;
  }

  void launch() const {
    if (!is_finished_) fail("an unfinished graph was launched");
    for (const auto& task : tasks_) stream_.enqueue(task);
  }

 private:
  [[noreturn]] static void fail(const std::string& reason) {
    throw tenon::plugin::Failure(TENON_ERROR_PLUGIN, "mock: " + reason);
  }

  void require_unfinished() const {
    if (is_finished_ || std::this_thread::get_id() != maker_) {
      fail("a graph was added to once finished, or by another thread");
    }
  }

  Stream& stream_;
  std::thread::id maker_ = std::this_thread::get_id();
  std::vector<std::function<void()>> tasks_;
  bool is_finished_ = false;
};

}  // namespace mock
