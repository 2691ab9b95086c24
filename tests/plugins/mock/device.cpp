// The device's slots: memory, transfers, streams, events and graphs.
#include <algorithm>
#include <future>
#include <tenon/plugin/guard.hpp>

#include "graph.hpp"
#include "memory.hpp"
#include "mock.hpp"
#include "pinned_memory.hpp"
#include "stream.hpp"

namespace mock {
namespace {

using tenon::plugin::guarded;
using Clock = std::chrono::steady_clock;
using Event = std::shared_future<Clock::time_point>;

const char* describe(int32_t /*index*/) { return "a simulated accelerator"; }

tenon_status allocate(int32_t index, size_t bytes, void** buffer) {
  return guarded([&] { *buffer = Memory::of(index).allocate(bytes); });
}

void deallocate(int32_t index, void* buffer) { Memory::of(index).deallocate(buffer); }

tenon_status upload(int32_t index, void* stream, void* buffer, size_t offset, const void* host,
                    size_t bytes) {
  return guarded([&] {
    const auto* first = static_cast<const std::byte*>(host);
    Stream::from(stream).enqueue([=, staged = Bytes(first, first + bytes)] {
      std::ranges::copy(staged, Memory::of(index).find(buffer, offset + bytes)->data() + offset);
    });
  });
}

tenon_status download(int32_t index, void* stream, void* host, void* buffer, size_t offset,
                      size_t bytes) {
  return guarded([&] {
    Stream::from(stream).drain();
    downloaded_bytes += static_cast<int64_t>(bytes);
    std::copy_n(Memory::of(index).find(buffer, offset + bytes)->data() + offset, bytes,
                static_cast<std::byte*>(host));
  });
}

tenon_status create_stream(int32_t /*index*/, void** stream) {
  return guarded([&] { *stream = new Stream; });
}

void destroy_stream(void* stream) { delete static_cast<Stream*>(stream); }

tenon_status synchronize(void* stream) {
  return guarded([&] { Stream::from(stream).synchronize(); });
}

tenon_status record_event(void* stream, void** event) {
  return guarded([&] {
    const auto reached = std::make_shared<std::promise<Clock::time_point>>();
    const Event future = reached->get_future().share();
    Stream::from(stream).enqueue([reached] { reached->set_value(Clock::now()); });
    *event = new Event(future);
  });
}

tenon_status wait_event(void* stream, void* event) {
  return guarded(
      [&] { Stream::from(stream).enqueue([copy = *static_cast<Event*>(event)] { copy.wait(); }); });
}

void destroy_event(void* event) { delete static_cast<Event*>(event); }

tenon_status copy(int32_t index, void* stream, void* to, size_t to_offset, void* from,
                  size_t from_offset, size_t bytes) {
  return guarded([&] {
    Stream::from(stream).enqueue([=, &memory = Memory::of(index)] {
      std::copy_n(memory.find(from, from_offset + bytes)->data() + from_offset, bytes,
                  memory.find(to, to_offset + bytes)->data() + to_offset);
    });
  });
}

tenon_status allocate_pinned(int32_t /*index*/, size_t bytes, void** host) {
  return guarded([&] {
    *host = PinnedMemory::instance().allocate(bytes);
    ++pinned_allocation_count;
  });
}

void deallocate_pinned(int32_t /*index*/, void* host) { PinnedMemory::instance().deallocate(host); }

tenon_status queue_upload(int32_t index, void* stream, void* buffer, size_t offset,
                          const void* host, size_t bytes) {
  return guarded([&] {
    Stream::from(stream).enqueue([=] {
      PinnedMemory::instance().require(host, bytes);
      std::copy_n(static_cast<const std::byte*>(host), bytes,
                  Memory::of(index).find(buffer, offset + bytes)->data() + offset);
    });
  });
}

tenon_status queue_download(int32_t index, void* stream, void* host, void* buffer, size_t offset,
                            size_t bytes) {
  return guarded([&] {
    Stream::from(stream).enqueue([=] {
      PinnedMemory::instance().require(host, bytes);
      std::copy_n(Memory::of(index).find(buffer, offset + bytes)->data() + offset, bytes,
                  static_cast<std::byte*>(host));
    });
  });
}

tenon_status query_event(void* event, int32_t* reached) {
  *reached = static_cast<Event*>(event)->wait_for(Clock::duration()) == std::future_status::ready;
  return TENON_OK;
}

tenon_status seconds_between(void* first, void* second, double* seconds) {
  const auto time = static_cast<Event*>(second)->get() - static_cast<Event*>(first)->get();
  *seconds = std::chrono::duration<double>(time).count();
  return TENON_OK;
}

tenon_status begin_graph(void* stream, void** graph) {
  return guarded([&] { *graph = new Graph(Stream::from(stream)); });
}

tenon_status finish_graph(void* graph) {
  return guarded([&] { static_cast<Graph*>(graph)->finish(); });
}

tenon_status launch_graph(void* graph) {
  return guarded([&] {
    static_cast<Graph*>(graph)->launch();
    ++graph_launch_count;
  });
}

void destroy_graph(void* graph) { delete static_cast<Graph*>(graph); }

}  // namespace

const tenon_device kDevice{.size = sizeof(tenon_device),
                           .name = "mock",
                           .count = kDeviceCount,
                           .describe = describe,
                           .allocate = allocate,
                           .deallocate = deallocate,
                           .upload = upload,
                           .download = download,
                           .create_stream = create_stream,
                           .destroy_stream = destroy_stream,
                           .synchronize = synchronize,
                           .record_event = record_event,
                           .wait_event = wait_event,
                           .destroy_event = destroy_event,
                           .copy = copy,
                           .allocate_pinned = allocate_pinned,
                           .deallocate_pinned = deallocate_pinned,
                           .queue_upload = queue_upload,
                           .queue_download = queue_download,
                           .query_event = query_event,
                           .record_timed_event = record_event,
                           .seconds_between = seconds_between,
                           .begin_graph = begin_graph,
                           .finish_graph = finish_graph,
                           .launch_graph = launch_graph,
                           .destroy_graph = destroy_graph};

}  // namespace mock
