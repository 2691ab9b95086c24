// A CUDA graph. Its device must be `Current`.
#pragma once

#include <set>
#include <shared_mutex>

#include "stream.hpp"

namespace tenon::cuda {

// It is captured on a stream of its own, so that other threads can go on using the real one.
class Graph final : public Queue {
 public:
  explicit Graph(Stream& stream);
  ~Graph() override;

  void finish();
  void launch();

  CUdeviceptr take_scratch(size_t bytes) override;
  void return_scratch(CUdeviceptr address) override;
  void keep(const std::shared_ptr<Plan>& plan) override { plans_.insert(plan); }
  void keep(std::recursive_mutex& lock) override { library_locks_.emplace_back(lock); }

 private:
  using Captured = Owned<CUgraph, driver, &Driver::cuGraphDestroy>;

  struct Block {
    Buffer buffer;
    size_t bytes;
    bool is_taken;
  };

  Captured end_capture();

  Stream& stream_;
  std::shared_lock<std::shared_mutex> capturing_;
  std::vector<std::unique_lock<std::recursive_mutex>> library_locks_;
  std::set<std::shared_ptr<Plan>> plans_;
  std::vector<Block> scratch_;
  Owned<CUgraphExec, driver, &Driver::cuGraphExecDestroy> executable_;
  bool has_checks_ = false;
};

}  // namespace tenon::cuda
