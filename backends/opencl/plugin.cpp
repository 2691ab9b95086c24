// The ABI's slots for the device "opencl".
#include <pthread.h>

#include <cstdlib>

#include "plan.hpp"

namespace tenon::opencl {
namespace {

using plugin::guarded;

constexpr const char* kName = "opencl";

const char* describe(int32_t index) { return Device::all_hardware()[index].description.c_str(); }

tenon_status allocate(int32_t index, size_t bytes, void** buffer) {
  return guarded([&] { *buffer = Device::at(index).allocate(bytes).release(); });
}

void deallocate(int32_t /*index*/, void* buffer) {
  const Buffer owner(static_cast<cl_mem>(buffer));
}

tenon_status upload(int32_t /*index*/, void* stream, void* buffer, size_t offset, const void* host,
                    size_t bytes) {
  return guarded(
      [&] { Stream::from(stream).upload(static_cast<cl_mem>(buffer), offset, host, bytes); });
}

tenon_status download(int32_t /*index*/, void* stream, void* host, void* buffer, size_t offset,
                      size_t bytes) {
  return guarded(
      [&] { Stream::from(stream).download(host, static_cast<cl_mem>(buffer), offset, bytes); });
}

tenon_status create_stream(int32_t index, void** stream) {
  return guarded([&] { *stream = new Stream(Device::at(index)); });
}

void destroy_stream(void* stream) {
  if (driver_is_usable()) delete static_cast<Stream*>(stream);
}

tenon_status synchronize(void* stream) {
  return guarded([&] { Stream::from(stream).synchronize(); });
}

tenon_status record_event(void* stream, void** event) {
  return guarded([&] { *event = Stream::from(stream).record().release(); });
}

tenon_status wait_event(void* stream, void* event) {
  return guarded([&] { Stream::from(stream).wait(static_cast<cl_event>(event)); });
}

void destroy_event(void* event) { const Event owner(static_cast<cl_event>(event)); }

cl_ulong nanoseconds_at(cl_event event) {
  cl_ulong time = 0;
  check(clWaitForEvents(1, &event), "clWaitForEvents");
  check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr),
        "clGetEventProfilingInfo");
  return time;
}

tenon_status seconds_between(void* first, void* second, double* seconds) {
  return guarded([&] {
    require_driver();
    const cl_ulong start = nanoseconds_at(static_cast<cl_event>(first));
    const auto time = static_cast<int64_t>(nanoseconds_at(static_cast<cl_event>(second)) - start);
    *seconds = 1e-9 * static_cast<double>(time);
  });
}

tenon_status prepare(const tenon_problem* problem, tenon_plan* prepared) {
  return guarded([&]() -> tenon_status {
    auto plan = std::make_unique<Plan>(Device::at(problem->device_index), *problem);
    if (!plan->fits_device()) return TENON_DECLINED;
    plan->compile();
    prepared->handle = plan.release();
    return TENON_OK;
  });
}

tenon_status run(void* plan, const tenon_launch* launch) {
  return guarded([&] { static_cast<const Plan*>(plan)->run(*launch); });
}

void release(void* plan) { delete static_cast<Plan*>(plan); }

template <int32_t kind>
constexpr tenon_primitive kPrimitive{.size = sizeof(tenon_primitive),
                                     .device = kName,
                                     .primitive = kind,
                                     .computes = source::renders,
                                     .prepare = prepare,
                                     .run = run,
                                     .release = release};

constexpr const tenon_primitive* kPrimitives[] = {&kPrimitive<TENON_MAP>,
                                                  &kPrimitive<TENON_REDUCE>,
                                                  &kPrimitive<TENON_SCAN>,
                                                  &kPrimitive<TENON_SCATTER>,
                                                  &kPrimitive<TENON_SORT>,
                                                  &kPrimitive<TENON_MATMUL>,
                                                  nullptr};

const tenon_plugin* start() {
  static const tenon_device device{.size = sizeof(tenon_device),
                                   .name = kName,
                                   .count = static_cast<int32_t>(Device::all_hardware().size()),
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
                                   .record_timed_event = record_event,
                                   .seconds_between = seconds_between};
  static const tenon_device* const devices[] = {&device, nullptr};
  static const tenon_plugin offer{.size = sizeof(tenon_plugin),
                                  .abi_major = TENON_ABI_MAJOR,
                                  .abi_minor = TENON_ABI_MINOR,
                                  .name = kName,
                                  .description = "Generated kernels for OpenCL devices",
                                  .devices = devices,
                                  .primitives = kPrimitives};
  // The driver is loaded by now, so the exit handler runs before its own.
  if (pthread_atfork(nullptr, nullptr, note_fork) != 0 ||
      std::atexit(Stream::finish_all_for_exit) != 0) {
    throw std::bad_alloc();
  }
  return &offer;
}

}  // namespace
}  // namespace tenon::opencl

tenon_status tenon_plugin_init(const tenon_host* host, const tenon_plugin** plugin) {
  tenon::plugin::host = host;
  return tenon::plugin::guarded([&] {
    static const tenon_plugin* const offer = tenon::opencl::start();
    *plugin = offer;
  });
}
