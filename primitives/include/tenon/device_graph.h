// Launches that a device has captured, and queues again in one call. Internal.
#pragma once

#include <tenon/plugin/primitive.h>
#include <tenon/task.h>

#include <functional>
#include <vector>

namespace tenon {

// Whether a device graph can stand for the task, as long as its operands stay where they are.
bool is_capturable(const Task& task);

class DeviceGraph {
 public:
  // Runs `submit_tasks`, whose tasks must be capturable, and does none of their work.
  DeviceGraph(Stream stream, const std::function<void()>& submit_tasks);
  DeviceGraph(const DeviceGraph&) = delete;
  DeviceGraph& operator=(const DeviceGraph&) = delete;
  ~DeviceGraph() = default;

  // On its stream. The tasks' storages must have the buffers that they had.
  void launch() const;
  int64_t scratch_bytes() const;

  // Points a plan's launch at this graph, and at scratch memory that lasts as long.
  void redirect(tenon_launch& launch, const tenon_plan& plan, Device device);

 private:
  Stream stream_;
  std::vector<Storage> scratch_;  // Launches are in order, so each takes the last and largest.
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace tenon
