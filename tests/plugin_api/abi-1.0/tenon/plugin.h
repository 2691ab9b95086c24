/* Tenon's plugin ABI. C99.
 *
 * A plugin is a shared library, libtenon_<name>.so, that links nothing of Tenon's and exports one
 * function, `tenon_plugin_init`. No exception or C++ type crosses this boundary.
 *
 * A struct that starts with `size` only grows at its end. Its writer sets `size` to the sizeof that
 * it was compiled with. A reader accepts a larger one, and takes members past the end as zero.
 * Any other struct never changes. Enumerations only grow at their end, so a plugin declines a
 * dtype, a variant or a kind of value that it doesn't know. */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <tenon/plugin/primitive.h>
#include <tenon/plugin/variants.h>

/* Majors must be equal. Any two minors work together. */
enum { TENON_ABI_MAJOR = 1, TENON_ABI_MINOR = 0 };

/* A kind of device, with its own memory. Any thread may call any slot at any time. */
typedef struct tenon_device {
  size_t size;
  const char* name; /* Lower-case letters, digits and '_': "acme" gives acme:0, acme:1, ... */
  int32_t count;

  /* Optional: a line for people, which lasts as long as the plugin. */
  const char* (*describe)(int32_t index);

  /* Required. The handle is opaque to the core, not NULL, and aligned for any dtype. The core
   * caches buffers, and after TENON_ERROR_OUT_OF_MEMORY empties its cache and tries once more. */
  tenon_status (*allocate)(int32_t index, size_t bytes, void** buffer);
  /* Required. No queued work uses the buffer. */
  void (*deallocate)(int32_t index, void* buffer);

  /* Required. Both follow the stream's earlier work, and are done with `host` when they return. */
  tenon_status (*upload)(int32_t index, void* stream, void* buffer, size_t offset, const void* host,
                         size_t bytes);
  tenon_status (*download)(int32_t index, void* stream, void* host, void* buffer, size_t offset,
                           size_t bytes);

  /* Optional, all three or none. Without them every call finishes before it returns, and streams
   * are NULL. A stream does its work in order. */
  tenon_status (*create_stream)(int32_t index, void** stream);
  void (*destroy_stream)(void* stream); /* The stream is idle. */
  /* Waits, and reports the first error of the queued work, once. The stream stays usable. */
  tenon_status (*synchronize)(void* stream);

  /* Optional, all three or none. Without them the core orders streams by synchronising. */
  tenon_status (*record_event)(void* stream, void** event); /* A new one, after the work so far. */
  tenon_status (*wait_event)(void* stream, void* event); /* Later work waits; the host doesn't. */
  void (*destroy_event)(void* event);                    /* Waits on it may still be queued. */

  /* Optional. Queues a copy between ranges that don't overlap. The default goes by the host. */
  tenon_status (*copy)(int32_t index, void* stream, void* to, size_t to_offset, void* from,
                       size_t from_offset, size_t bytes);

  /* Optional, all five or none; they need events. Pinned memory is the host's, is aligned to 64,
   * and serves every device of this kind. The core caches it. */
  tenon_status (*allocate_pinned)(int32_t index, size_t bytes, void** host);
  void (*deallocate_pinned)(int32_t index, void* host); /* No queued work uses it. */
  /* Like `upload` and `download`, but `host` is within pinned memory and they only queue. */
  tenon_status (*queue_upload)(int32_t index, void* stream, void* buffer, size_t offset,
                               const void* host, size_t bytes);
  tenon_status (*queue_download)(int32_t index, void* stream, void* host, void* buffer,
                                 size_t offset, size_t bytes);
  /* Gives 1 if the work before the event is done, and otherwise 0. It doesn't wait. */
  tenon_status (*query_event)(void* event, int32_t* reached);

  /* Optional, both or none; they need events. Without them the core synchronises, and reads the
   * host's clock. The first is `record_event`, for an event that the second can take. */
  tenon_status (*record_timed_event)(void* stream, void** event);
  /* Waits for both, which are of one device, and gives the time from the first to the second. */
  tenon_status (*seconds_between)(void* first, void* second, double* seconds);

  /* Optional, all four or none; they need streams. A graph is a list of launches, for one stream.
   * Until `finish_graph`, the thread that began it passes it as `tenon_launch.stream` to plans that
   * are `capturable`, which add their work to it and do none. The stream stays in use meanwhile. */
  tenon_status (*begin_graph)(void* stream, void** graph);
  tenon_status (*finish_graph)(void* graph);
  /* Queues that work on the stream, as if it were launched anew. Its plans may have been released.
   * Its buffers are live, though a handle may have been freed and given out again. */
  tenon_status (*launch_graph)(void* graph);
  /* Before its stream. It may be unfinished, or have launches still queued. */
  void (*destroy_graph)(void* graph);

  /* Optional, all four or none; they need streams. Sharing memory with other libraries by DLPack.
   * Handles must then be addresses on the device, and DLPack's `device_id` the index. A buffer that
   * another library lent is aligned only to its elements. */
  int32_t dlpack_device_type; /* A DLDeviceType. */
  /* The number that stands for the stream in `__dlpack__(stream=...)`. */
  int64_t (*dlpack_stream)(void* stream);
  /* Makes a consumer's later work wait for the stream's work so far. `consumer` points to the
   * number that it passed, which isn't -1, or is NULL for None. */
  tenon_status (*dlpack_lend)(void* stream, const int64_t* consumer);
  /* The reverse, when the consumer gives the memory back. Its stream may be gone, or be -1. */
  tenon_status (*dlpack_reclaim)(void* stream, const int64_t* consumer);
} tenon_device;

/* One call of an operator kernel. Everything in it is borrowed until the kernel returns. */
typedef struct tenon_call {
  size_t size;
  const char* name; /* "aten::add.Tensor" */
  uint32_t argument_count;
  uint32_t result_count;
  const tenon_value* arguments; /* Checked, in the schema's order, with defaults filled in. */
  /* Tensors with their final shapes and strides, for the kernel to fill. Where the core can't know
   * them (the operator has no definition, or its shapes depend on data) they are NONE, and the
   * kernel makes them with `tenon_host.allocate_result`. A layer's kernel leaves them alone. */
  tenon_value* results;
  int32_t device_index;
  int32_t threads; /* The most host threads to use. */
  void* stream;
} tenon_call;

/* A kernel for one schema. It is tried before the operator's definition, from any thread. */
typedef struct tenon_kernel {
  size_t size;
  const char* device;
  const char* name; /* "aten::add.Tensor" */
  int32_t priority; /* The highest is tried first. */
  /* May return TENON_DECLINED, having written nothing. */
  tenon_status (*run)(const tenon_call* call);
} tenon_kernel;

/* A dispatch key above devices. On threads that turn it on, `run` gets every operator call, and
 * passes it on with `tenon_host.proceed`. */
typedef struct tenon_layer {
  size_t size;
  const char* name;
  tenon_status (*run)(const tenon_call* call);
} tenon_layer;

/* All that a plugin offers. It and all it points to last as long as the library is loaded. Each
 * list ends with NULL, and may itself be NULL. Either all of it is registered or none. */
typedef struct tenon_plugin {
  size_t size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name;
  const char* description; /* Optional: a line for people. */
  const tenon_device* const* devices;
  const tenon_primitive* const* primitives;
  const char* const* schemas; /* New operators: "acme::twice(Tensor self) -> Tensor" */
  const tenon_kernel* const* kernels;
  const tenon_layer* const* layers;
} tenon_plugin;

/* A tensor as a kernel sees it. The caller sets `size`. Valid while the tensor is borrowed. */
typedef struct tenon_view {
  size_t size;
  void* buffer;
  int64_t offset; /* Bytes. */
  tenon_layout layout;
} tenon_view;

enum { TENON_LOG_DEBUG, TENON_LOG_INFO, TENON_LOG_WARNING };

/* The core's services. They last as long as the process, and any thread may call them. */
typedef struct tenon_host {
  size_t size;
  uint32_t abi_major;
  uint32_t abi_minor;
  /* Copies the message for the status that this thread is about to return, and returns `status`. */
  tenon_status (*fail)(tenon_status status, const char* message);
  void (*log)(int32_t level, const char* message);
  void (*view)(const tenon_tensor* tensor, tenon_view* view);
  /* Makes `call->results[index]` a new contiguous tensor on the call's device. The core owns it. */
  tenon_status (*allocate_result)(const tenon_call* call, uint32_t index, tenon_dtype dtype,
                                  uint32_t rank, const int64_t* sizes);
  /* From a layer, once: runs the call on the keys below, and fills `call->results`. */
  tenon_status (*proceed)(const tenon_call* call);
  /* From a layer: waits for a tensor on any device, and copies it row-major as `dtype`. */
  tenon_status (*read)(const tenon_tensor* tensor, tenon_dtype dtype, void* host);
} tenon_host;

#ifdef __cplusplus
extern "C" {
#endif

/* The entry point. After an error (no driver, say) the library is closed, and may be retried. */
__attribute__((visibility("default"))) tenon_status tenon_plugin_init(const tenon_host* host,
                                                                      const tenon_plugin** plugin);

#ifdef __cplusplus
}
#endif

#endif
