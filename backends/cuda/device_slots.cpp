#include "device_slots.hpp"

#include "graph.hpp"

namespace tenon::cuda {
namespace {

constexpr int32_t kDlpackCuda = 2;  // kDLCUDA

template <class Object>
void destroy(void* handle) {
  clean_up([object = static_cast<Object*>(handle)] {
    const Current current(object->device());
    delete object;
  });
}

template <class Object, auto method, class... Arguments>
tenon_status call(void* handle, Arguments... arguments) {
  return on<Object>(handle, [&](Object& object) { (object.*method)(arguments...); });
}

const char* describe(int32_t index) { return all_hardware()[index].description.c_str(); }

tenon_status allocate(int32_t index, size_t bytes, void** buffer) {
  return on_device(index, [&](Device& device) { *buffer = device.allocate(bytes).release(); });
}

void deallocate(int32_t index, void* buffer) {
  clean_up([&] {
    const Current current(Device::at(index));
    const Buffer owner(buffer);
  });
}

tenon_status allocate_pinned(int32_t index, size_t bytes, void** host) {
  return on_device(index, [&](Device& /*device*/) {
    driver().cuMemHostAlloc(host, bytes, CU_MEMHOSTALLOC_PORTABLE);
  });
}

void deallocate_pinned(int32_t index, void* host) {
  clean_up([&] {
    const Current current(Device::at(index));
    driver().cuMemFreeHost(host);
  });
}

tenon_status upload(int32_t /*index*/, void* stream, void* buffer, size_t offset, const void* host,
                    size_t bytes) {
  return call<Stream, &Stream::upload>(stream, address_of(buffer) + offset, host, bytes);
}

tenon_status download(int32_t /*index*/, void* stream, void* host, void* buffer, size_t offset,
                      size_t bytes) {
  return call<Stream, &Stream::download>(stream, host, address_of(buffer) + offset, bytes);
}

tenon_status queue_upload(int32_t /*index*/, void* handle, void* buffer, size_t offset,
                          const void* host, size_t bytes) {
  return on<Stream>(handle, [&](Stream& stream) {
    driver().cuMemcpyHtoDAsync(address_of(buffer) + offset, host, bytes, stream.handle());
  });
}

tenon_status queue_download(int32_t /*index*/, void* handle, void* host, void* buffer,
                            size_t offset, size_t bytes) {
  return on<Stream>(handle, [&](Stream& stream) {
    driver().cuMemcpyDtoHAsync(host, address_of(buffer) + offset, bytes, stream.handle());
  });
}

tenon_status copy(int32_t /*index*/, void* handle, void* to, size_t to_offset, void* from,
                  size_t from_offset, size_t bytes) {
  return on<Stream>(handle, [&](Stream& stream) {
    driver().cuMemcpyDtoDAsync(address_of(to) + to_offset, address_of(from) + from_offset, bytes,
                               stream.handle());
  });
}

tenon_status create_stream(int32_t index, void** stream) {
  return on_device(index, [&](Device& device) { *stream = new Stream(device); });
}

template <CUevent_flags flags>
tenon_status record_event(void* handle, void** event) {
  return on<Stream>(
      handle, [&](Stream& stream) { *event = new Event(stream.device(), stream.handle(), flags); });
}

tenon_status wait_event(void* handle, void* event) {
  return on<Stream>(
      handle, [&](Stream& stream) { static_cast<Event*>(event)->hold_back(stream.handle()); });
}

tenon_status query_event(void* handle, int32_t* reached) {
  return on<Event>(handle, [&](Event& event) { *reached = event.is_reached() ? 1 : 0; });
}

tenon_status seconds_between(void* first, void* second, double* seconds) {
  return on<Event>(
      first, [&](Event& event) { *seconds = event.seconds_until(*static_cast<Event*>(second)); });
}

tenon_status begin_graph(void* handle, void** graph) {
  return on<Stream>(handle, [&](Stream& stream) { *graph = new Graph(stream); });
}

int64_t dlpack_stream(void* stream) {
  return std::bit_cast<int64_t>(static_cast<Stream*>(stream)->handle());
}

}  // namespace

const tenon_device& device_slots() {
  static const tenon_device device{.size = sizeof(tenon_device),
                                   .name = kName,
                                   .count = static_cast<int32_t>(all_hardware().size()),
                                   .describe = describe,
                                   .allocate = allocate,
                                   .deallocate = deallocate,
                                   .upload = upload,
                                   .download = download,
                                   .create_stream = create_stream,
                                   .destroy_stream = destroy<Stream>,
                                   .synchronize = call<Stream, &Stream::synchronize>,
                                   .record_event = record_event<CU_EVENT_DISABLE_TIMING>,
                                   .wait_event = wait_event,
                                   .destroy_event = destroy<Event>,
                                   .copy = copy,
                                   .allocate_pinned = allocate_pinned,
                                   .deallocate_pinned = deallocate_pinned,
                                   .queue_upload = queue_upload,
                                   .queue_download = queue_download,
                                   .query_event = query_event,
                                   .record_timed_event = record_event<CU_EVENT_DEFAULT>,
                                   .seconds_between = seconds_between,
                                   .begin_graph = begin_graph,
                                   .finish_graph = call<Graph, &Graph::finish>,
                                   .launch_graph = call<Graph, &Graph::launch>,
                                   .destroy_graph = destroy<Graph>,
                                   .dlpack_device_type = kDlpackCuda,
                                   .dlpack_stream = dlpack_stream,
                                   .dlpack_lend = call<Stream, &Stream::lend>,
                                   .dlpack_reclaim = call<Stream, &Stream::reclaim>};
  return device;
}

}  // namespace tenon::cuda
