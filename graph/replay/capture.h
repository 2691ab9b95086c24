// Replaying a recording as device graphs, which hold addresses and parameters fixed.
#pragma once

#include <tenon/device_graph.h>

#include "graph.h"

namespace tenon::graph {

// A workspace, and a device graph for each run of nodes that touch only what stays in place. The
// nodes between them run as usual: those that draw random numbers, that aren't capturable, or that
// use an argument or result whose address has been seen to change. One thread uses it at a time.
class Capture {
 public:
  // The device whose graphs could hold some of the nodes.
  static std::optional<Device> device_for(const Graph& graph);

  Capture(const Graph& graph, Stream stream);

  bool serves(const Graph& graph) const { return &graph == &graph_; }
  const Stream& stream() const { return stream_; }
  int64_t bytes() const;

  // Runs the nodes. `memory` has the arguments, and gains the results.
  void replay(Memory& memory);

 private:
  // An argument, result or captured storage.
  struct External {
    const Buffer* buffer;
    void* address = nullptr;  // At the last replay.
    bool moves = false;
    Storage copy;  // A small input that moves is copied here, rather than split the graphs.
  };

  // The nodes from `first` up to `last`.
  struct Run {
    size_t first;
    size_t last;
    bool wants_graph;
    std::unique_ptr<DeviceGraph> graph;
  };

  bool note_addresses(Memory& memory);
  void cut_into_runs();
  void run_nodes(const Run& run, Memory& memory) const;
  void capture(Run& run, Memory& memory) const;

  const Graph& graph_;
  Stream stream_;
  Memory workspace_;
  std::vector<External> externals_;
  std::vector<Run> runs_;
  int64_t replays_ = 0;
  int cuts_ = 0;
};

// Replays on the current stream's idle capture, or on a new one. Idle ones are kept within a bound.
void replay_captured(const Graph& graph, Device device, Memory& memory);
void forget_captures(const Graph& graph);

}  // namespace tenon::graph
