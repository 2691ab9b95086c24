/* Tenon's C API. C99. Link with `pkg-config --cflags --libs tenon-c`.
 *
 * - A function that can fail returns TENON_OK or an error's status. It then stores a new error in
 *   its last argument, unless that is NULL. Success leaves that argument alone.
 * - Arguments are borrowed until the call returns. NULL is an error unless a comment allows it; a
 *   list with no items may always be NULL.
 * - Results belong to the caller, who releases each once. A failed call gives nothing to release.
 * - Each `release` accepts NULL, can't fail, and may run on any thread, as in a finalizer.
 * - Any thread may call anything. Writing to a tensor needs other threads to stay away from it. */
#ifndef TENON_C_API_H
#define TENON_C_API_H

#include <stdbool.h>
#include <tenon/plugin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenon_error tenon_error;
typedef struct tenon_generator tenon_generator;
typedef struct tenon_instance tenon_instance;
typedef struct tenon_model tenon_model;
typedef struct tenon_operator tenon_operator;
typedef struct tenon_scope tenon_scope;
typedef struct tenon_stream tenon_stream;
struct DLManagedTensorVersioned;

/* `tenon_device_find` gives any device's code, which holds for the life of the process. */
typedef int32_t tenon_device_code;
enum { TENON_CPU = 0, TENON_META = 65536 };

enum {
  TENON_STRIDED,
  TENON_SPARSE_COO,
  TENON_SPARSE_CSR,
  TENON_SPARSE_CSC,
  TENON_SPARSE_BSR,
  TENON_SPARSE_BSC,
  TENON_JAGGED
};
enum {
  TENON_CONTIGUOUS_FORMAT,
  TENON_PRESERVE_FORMAT,
  TENON_CHANNELS_LAST,
  TENON_CHANNELS_LAST_3D
};

/* Errors */

tenon_status tenon_error_status(const tenon_error* error); /* TENON_OK for NULL. */
const char* tenon_error_message(const tenon_error* error); /* It lasts as long as the error. */
void tenon_error_release(tenon_error* error);

/* Values */

/* One more kind of `tenon_value`, for arguments only: the schema's default. */
enum { TENON_VALUE_DEFAULT = -1 };
/* The `count` of a TENON_VALUE_OBJECT, whose `object` is the handle. */
enum { TENON_OBJECT_GENERATOR = 0, TENON_OBJECT_STREAM = 2 };

/* Frees what a result holds, its tensors' references included, and leaves None. */
void tenon_value_release(tenon_value* value);
void tenon_text_release(char* text);

/* Arguments of typed functions, which last until the end of the enclosing block. */
#define TENON_SOME(type, value) (&(const type){value})
#define TENON_INTS(...) \
  (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define TENON_BOOL_SCALAR(value) (&(const tenon_value){TENON_VALUE_BOOL, 0, {.integer = (value)}})
#define TENON_INT_SCALAR(value) (&(const tenon_value){TENON_VALUE_INT, 0, {.integer = (value)}})
#define TENON_FLOAT_SCALAR(value) (&(const tenon_value){TENON_VALUE_FLOAT, 0, {.real = (value)}})
#define TENON_COMPLEX_SCALAR(real, imaginary) \
  (&(const tenon_value){TENON_VALUE_COMPLEX, 0, {.parts = {(real), (imaginary)}}})

/* Tensors */

/* Adds a reference, and returns its argument. */
tenon_tensor* tenon_tensor_retain(tenon_tensor* tensor);
void tenon_tensor_release(tenon_tensor* tensor);

/* A typed function's Tensor[] result. Retain an item to keep it beyond the list's release. */
typedef struct tenon_tensor_list {
  tenon_tensor* const* items;
  size_t count;
} tenon_tensor_list;
void tenon_tensor_list_release(tenon_tensor_list* list);

/* The pointers hold until the tensor is freed, or reshaped or resized in place. */
typedef struct tenon_tensor_info {
  int64_t rank;
  const int64_t* sizes;
  const int64_t* strides; /* In elements. */
  int64_t storage_offset; /* In elements. */
  int64_t numel;
  /* The first element, on `cpu`. NULL elsewhere, and unless it is plain strided data. */
  void* data;
  tenon_device_code device;
  tenon_dtype dtype;
  bool contiguous;
  bool writable; /* A model's weights aren't. */
  bool requires_grad;
} tenon_tensor_info;
tenon_status tenon_tensor_describe(tenon_tensor* tensor, tenon_tensor_info* info,
                                   tenon_error** error);

/* Copies row-major elements. `bytes` must be their exact size. */
tenon_status tenon_tensor_from_host(const void* data, size_t bytes, const int64_t* sizes,
                                    size_t rank, tenon_dtype dtype, tenon_device_code device,
                                    tenon_tensor** result, tenon_error** error);
/* A tensor on `cpu` that shares `bytes` of aligned memory. NULL strides are row-major. The deleter,
 * unless NULL, is called once with `context`: by whichever thread frees the last view, or before
 * this returns an error. */
tenon_status tenon_tensor_borrow(void* data, size_t bytes, const int64_t* sizes,
                                 const int64_t* strides, size_t rank, tenon_dtype dtype,
                                 void (*deleter)(void* context), void* context,
                                 tenon_tensor** result, tenon_error** error);
/* Copies the elements out in row-major order, converted to `dtype`, from any device and strides.
 * `bytes` must be their exact size. */
tenon_status tenon_tensor_read(tenon_tensor* tensor, tenon_dtype dtype, void* data, size_t bytes,
                               tenon_error** error);
/* The values as text. Free it with `tenon_text_release`. */
tenon_status tenon_tensor_to_text(tenon_tensor* tensor, char** text, tenon_error** error);

/* Shares an array's memory, and takes over the duty to call its deleter, even on failure. On a
 * device with streams, the producer's work must be done, or ordered before the current stream's. */
tenon_status tenon_tensor_from_dlpack(struct DLManagedTensorVersioned* array, tenon_tensor** result,
                                      tenon_error** error);
/* Lends the tensor's memory until the array's deleter is called. `stream` is the consumer's, in
 * DLPack's numbering, and is made to wait for the tensor's work; NULL is the default stream. */
tenon_status tenon_tensor_to_dlpack(tenon_tensor* tensor, const int64_t* stream,
                                    struct DLManagedTensorVersioned** result, tenon_error** error);

/* Operators by name. Those of the catalogue also have typed functions: see the end of this file. */

/* "aten::add.Tensor", or a loaded plugin's own. The handle lasts as long as the process. */
tenon_status tenon_operator_find(const char* name, const tenon_operator** result,
                                 tenon_error** error);
const char* tenon_operator_schema(const tenon_operator* op);  /* NULL for NULL. */
size_t tenon_operator_result_count(const tenon_operator* op); /* 0 for NULL. */

/* The arguments are in the schema's order, keyword-only ones included; those left off the end get
 * their defaults. Values of the schema's own kinds cost no allocation. Others are converted where
 * that is clear: an int for a float or an int[n]; a number for a Tensor; a string for a dtype,
 * device, layout or memory format; a LIST for any list. `result_count` must be the schema's. */
tenon_status tenon_operator_call(const tenon_operator* op, const tenon_value* arguments,
                                 size_t count, tenon_value* results, size_t result_count,
                                 tenon_error** error);
tenon_status tenon_call_by_name(const char* name, const tenon_value* arguments, size_t count,
                                tenon_value* results, size_t result_count, tenon_error** error);

/* For languages with a garbage collector, or a lock on their runtime */

/* The size of the tensor's memory the first time that anyone asks, and 0 from then on, through any
 * view. Asked of each result, it gives the bytes that a call newly allocated. 0 for NULL. */
int64_t tenon_tensor_claim_bytes(tenon_tensor* tensor);
/* Bytes that tensors hold, and bytes kept for reuse; either pointer may be NULL. On `cpu`, blocks
 * of 4 KiB or less aren't counted. */
tenon_status tenon_memory_use(tenon_device_code device, int64_t* live_bytes, int64_t* cached_bytes,
                              tenon_error** error);
tenon_status tenon_set_cache_limit(tenon_device_code device, int64_t bytes, tenon_error** error);
tenon_status tenon_empty_cache(tenon_device_code device, tenon_error** error);
/* A quick guess at whether a call with these arguments is worth giving up a lock for: one of them
 * is a large tensor, shape or count, or involves a device that the call may have to wait for. */
bool tenon_call_may_be_long(const tenon_value* arguments, size_t count);
/* It changes when an operator writes to a tensor among the arguments. If it is the same after a
 * call has run out of memory, the call can safely be made again. */
uint64_t tenon_count_writes(const tenon_value* arguments, size_t count);

/* Plugins and devices */

/* `devices`, unless NULL, gets a LIST of the DEVICEs that the plugin provides. */
tenon_status tenon_load_plugin(const char* path, tenon_value* devices, tenon_error** error);
/* An error if anything of the plugin's is in use. No other thread may be in a call. */
tenon_status tenon_unload_plugin(const char* name, tenon_error** error);
/* A LIST of the DEVICEs of every plugin that is loaded or can be found. */
tenon_status tenon_list_devices(tenon_value* devices, tenon_error** error);
/* "cpu", "meta", "acme" or "acme:1". Naming a device opens its plugin. */
tenon_status tenon_device_find(const char* name, tenon_device_code* device, tenon_error** error);
tenon_status tenon_device_name(tenon_device_code device, char** text, tenon_error** error);
/* Waits for the current stream's work so far, and returns the first error in it. */
tenon_status tenon_synchronize(tenon_device_code device, tenon_error** error);

tenon_status tenon_stream_create(tenon_device_code device, tenon_stream** result,
                                 tenon_error** error);
tenon_status tenon_stream_current(tenon_device_code device, tenon_stream** result,
                                  tenon_error** error);
/* Makes the stream's later work wait for the other's work so far. */
tenon_status tenon_stream_wait(tenon_stream* stream, tenon_stream* other, tenon_error** error);
tenon_status tenon_stream_synchronize(tenon_stream* stream, tenon_error** error);
void tenon_stream_release(tenon_stream* stream);

/* Settings. A scope holds for the OS thread that begins it, which must also end it. */

tenon_status tenon_scope_begin_stream(tenon_stream* stream, tenon_scope** scope,
                                      tenon_error** error);
/* Mixed precision in TENON_BFLOAT16 or TENON_FLOAT16; TENON_NO_DTYPE turns it off. */
tenon_status tenon_scope_begin_autocast(tenon_dtype dtype, tenon_scope** scope,
                                        tenon_error** error);
/* While strict, work that a device would hand to the host is an error. */
tenon_status tenon_scope_begin_strict(bool strict, tenon_scope** scope, tenon_error** error);
/* Frees the scope. An error, which changes nothing, unless it is this thread's innermost. */
tenon_status tenon_scope_end(tenon_scope* scope, tenon_error** error);

/* How many host threads one operator may use. */
int32_t tenon_thread_count(void);
tenon_status tenon_set_thread_count(int32_t count, tenon_error** error);

/* Seeds the process's generator, which operators use when they are given none. */
void tenon_manual_seed(uint64_t seed);
tenon_status tenon_generator_create(uint64_t seed, tenon_generator** result, tenon_error** error);
void tenon_generator_release(tenon_generator* generator);

/* Gradients. `tenon_aten_requires_grad_` makes a leaf. */

/* Whether this OS thread's calls record history. They do at first. */
bool tenon_grad_enabled(void);
void tenon_set_grad_enabled(bool enabled);

enum {
  TENON_RETAIN_GRAPH = 1, /* Keep the saved tensors for another pass. */
  TENON_CREATE_GRAPH = 2, /* Also record the pass, so that its gradients can be differentiated. */
  TENON_ALLOW_UNUSED = 4  /* An input that no output depends on gets NULL, not an error. */
};
/* Adds to the kept gradient of each leaf that the outputs depend on. `grad_outputs` has `count`
 * items. It, or an item, may be NULL, which stands for 1 where the output has one element. */
tenon_status tenon_backward(tenon_tensor* const* outputs, tenon_tensor* const* grad_outputs,
                            size_t count, int32_t flags, tenon_error** error);
/* The same, but it keeps nothing, and stores one gradient for each input. */
tenon_status tenon_grad(tenon_tensor* const* outputs, tenon_tensor* const* grad_outputs,
                        size_t count, tenon_tensor* const* inputs, size_t input_count,
                        int32_t flags, tenon_tensor** gradients, tenon_error** error);
/* The kept gradient, which is NULL if there is none. Setting NULL clears it. */
tenon_status tenon_tensor_grad(tenon_tensor* tensor, tenon_tensor** gradient, tenon_error** error);
tenon_status tenon_tensor_set_grad(tenon_tensor* tensor, tenon_tensor* gradient,
                                   tenon_error** error);

/* Models saved by torch.export.save */

/* `name` chooses among several models in one file, and may be NULL. */
tenon_status tenon_model_load(const char* path, tenon_device_code device, const char* name,
                              tenon_model** result, tenon_error** error);
void tenon_model_release(tenon_model* model);

typedef struct tenon_port {
  const char* name;
  const char* type; /* "float32[s77, 4]" or "int"; for a frozen input, its value. */
  bool frozen;      /* An input that the export fixed. It can be left out. */
} tenon_port;
/* The pointers last as long as the model's handle. */
typedef struct tenon_model_info {
  const tenon_port* inputs;
  size_t input_count;
  const tenon_port* outputs;
  size_t output_count;
  size_t state_count; /* How many of its tensors a call may change. */
  tenon_device_code device;
} tenon_model_info;
tenon_status tenon_model_describe(const tenon_model* model, tenon_model_info* info,
                                  tenon_error** error);

/* An instance has its own state, and keeps its model alive. One thread at a time may use it. */
tenon_status tenon_instance_create(const tenon_model* model, tenon_instance** result,
                                   tenon_error** error);
void tenon_instance_release(tenon_instance* instance);
/* `names` has `count` items. It, or an item, may be NULL, for inputs that are given by position.
 * `output_count` must be the model's. */
tenon_status tenon_instance_call(tenon_instance* instance, const tenon_value* inputs,
                                 const char* const* names, size_t count, tenon_value* outputs,
                                 size_t output_count, tenon_error** error);
/* Puts the state back as it is in the file. */
tenon_status tenon_instance_reset(tenon_instance* instance, tenon_error** error);

/* Files of tensors */

typedef struct tenon_named_tensors {
  const char* const* names;
  tenon_tensor* const* tensors;
  size_t count;
} tenon_named_tensors;
/* Reads a safetensors file, or a .npy file, whose one tensor has an empty name. */
tenon_status tenon_load_tensors(const char* path, tenon_named_tensors** result,
                                tenon_error** error);
void tenon_named_tensors_release(tenon_named_tensors* loaded);
/* If this fails, a file at `path` is left as it was. */
tenon_status tenon_save_safetensors(const char* path, const char* const* names,
                                    tenon_tensor* const* tensors, size_t count,
                                    tenon_error** error);

/* A typed function for each schema: aten::add.Tensor is `tenon_aten_add_Tensor`. It takes all the
 * schema's arguments in order, then a pointer for each result, then the error.
 *
 *   Tensor, Storage       tenon_tensor*         str, Dimname      const char*
 *   int, float, bool      int64_t, double, bool Scalar            const tenon_value*
 *   ScalarType            tenon_dtype           Device            tenon_device_code
 *   Layout, MemoryFormat  int32_t               Generator, Stream their handles
 *   T[]                   a pointer and a count
 *   T?                    NULL for None; a T that is no pointer is passed by one
 *
 * A NULL pointer for a result discards it. A failed call stores NULL or 0 in each. */
#include <tenon/c_operators.h>

#ifdef __cplusplus
}
#endif

#endif
