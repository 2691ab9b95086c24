#include <tenon/device_graph.h>
#include <tenon/device_state.h>
#include <tenon/plugin_slot.h>
#include <tenon/thread_state.h>

namespace tenon {

DeviceGraph::DeviceGraph(Stream stream, const std::function<void()>& submit_tasks)
    : stream_(std::move(stream)), handle_(nullptr, nullptr) {
  const tenon_device& api = device_state(stream_.device()).api;
  void* graph = nullptr;
  check_status(call_slot(api.begin_graph, stream_.state()->handle(), &graph));
  handle_ = {graph, api.destroy_graph};
  const ScopedValue capturing(this_thread.capture, this);
  submit_tasks();
  check_status(call_slot(api.finish_graph, graph));
}

void DeviceGraph::launch() const {
  check_status(call_slot(device_state(stream_.device()).api.launch_graph, handle_.get()));
}

int64_t DeviceGraph::scratch_bytes() const {
  int64_t bytes = 0;
  for (const Storage& storage : scratch_) bytes += storage->bytes();
  return bytes;
}

void DeviceGraph::redirect(tenon_launch& launch, const tenon_plan& plan, Device device) {
  require<PluginError>(plan.capturable != 0 && device == stream_.device(),
                       "a graph on {} can't hold one of the plans", stream_.device());
  launch.stream = handle_.get();
  const auto bytes = static_cast<int64_t>(plan.scratch_bytes);
  if (bytes == 0) return;
  if (scratch_.empty() || scratch_.back()->bytes() < bytes) {
    scratch_.push_back(StorageBody::allocate(bytes, device));
  }
  launch.scratch = scratch_.back()->buffer();
}

}  // namespace tenon
