/* Handles, and when to collect them.
 *
 * OCaml paces its collector by the size of its own heap, beside which tensors can be huge. So this
 * measures Tenon's memory, and asks for a minor collection, which frees short-lived tensors
 * cheaply, and then for a full one if that wasn't enough. */
#include <stdatomic.h>
#include <stdlib.h>

#include <caml/callback.h>
#include <caml/minor_gc.h>

#include "stubs.h"

enum {
  kHeaderBytes = 256,      /* Roughly what any tensor costs, a view included. */
  kYoungHandles = 512,     /* So few that their memory is still in the processor's cache. */
  kMeasureAfter = 1 << 20, /* Bytes of results, from calls that aren't long. */
  kMinorAfter = 48 << 20,  /* Growth of `pressure`. */
  kLeastMajorAfter = 160 << 20,
  kMostDevices = 64
};

static int64_t held_bytes;
static int64_t unmeasured_bytes;
static int young_handles;
static int64_t after_minor;
static int64_t after_major;
static tenon_device_code devices[kMostDevices] = {TENON_CPU};
static int device_count = 1;

typedef struct Root {
  value kept;
  struct Root* next;
} Root;
static _Atomic(Root*) dropped_roots;

static void finalize(value dying) {
  const Handle* handle = Data_custom_val(dying);
  held_bytes -= handle->bytes;
  switch (handle->kind) {
    case kTensor: tenon_tensor_release(handle->pointer); break;
    case kGenerator: tenon_generator_release(handle->pointer); break;
    case kStream: tenon_stream_release(handle->pointer); break;
    case kModel: tenon_model_release(handle->pointer); break;
    case kInstance: tenon_instance_release(handle->pointer); break;
  }
}

static struct custom_operations handle_operations = {.identifier = "tenon", .finalize = finalize};

static void note_device(tenon_tensor* tensor) {
  tenon_tensor_info info;
  if (tenon_tensor_describe(tensor, &info, NULL) != TENON_OK) return;
  for (int i = 0; i < device_count; ++i) {
    if (devices[i] == info.device) return;
  }
  if (device_count < kMostDevices) devices[device_count++] = info.device;
}

value new_handle(HandleKind kind, void* pointer) {
  const int64_t claimed = kind == kTensor ? tenon_tensor_claim_bytes(pointer) : 0;
  if (claimed > 4096) note_device(pointer);
  const Handle handle = {pointer, kHeaderBytes + claimed, kind};
  const value block = caml_alloc_custom(&handle_operations, sizeof handle, 0, 1);
  *(Handle*)Data_custom_val(block) = handle;
  held_bytes += handle.bytes;
  unmeasured_bytes += handle.bytes;
  ++young_handles;
  return block;
}

void* keep_root(value kept) {
  Root* root = malloc(sizeof *root);
  if (root == NULL) caml_raise_out_of_memory();
  root->kept = kept;
  caml_register_generational_global_root(&root->kept);
  return root;
}

void drop_root(void* root) {
  Root* dropped = root;
  dropped->next = atomic_load(&dropped_roots);
  while (!atomic_compare_exchange_weak(&dropped_roots, &dropped->next, dropped)) {
  }
}

static void remove_dropped_roots(void) {
  for (Root* root = atomic_exchange(&dropped_roots, NULL); root != NULL;) {
    Root* next = root->next;
    caml_remove_generational_global_root(&root->kept);
    free(root);
    root = next;
  }
}

/* Handles don't know of memory that only a view or a graph keeps, and devices don't know of small
 * or borrowed blocks. Most large tensors are thus counted twice. */
static int64_t pressure(void) {
  int64_t total = held_bytes;
  for (int i = 0; i < device_count; ++i) {
    int64_t live;
    if (tenon_memory_use(devices[i], &live, NULL, NULL) == TENON_OK) {
      total += live;
    } else {
      devices[i--] = devices[--device_count]; /* Its plugin has been unloaded. */
    }
  }
  if (total < after_minor) after_minor = total;
  if (total < after_major) after_major = total;
  return total;
}

static void collect_young(void) {
  young_handles = 0;
  caml_minor_collection();
  remove_dropped_roots();
}

static void collect_all(void) {
  caml_callback(*caml_named_value("Tenon.full_major"), Val_unit);
  remove_dropped_roots();
  after_minor = after_major = pressure();
}

void collect_everything(void) {
  collect_all();
  for (int i = 0; i < device_count; ++i) tenon_empty_cache(devices[i], NULL);
}

value after_call(value result, bool was_long) {
  if (!was_long && young_handles < kYoungHandles && unmeasured_bytes < kMeasureAfter) return result;
  CAMLparam1(result);
  unmeasured_bytes = 0;
  remove_dropped_roots();
  int64_t now = pressure();
  if (young_handles >= kYoungHandles || now > after_minor + kMinorAfter) {
    collect_young();
    after_minor = now = pressure();
    const int64_t allowed = after_major / 2 > kLeastMajorAfter ? after_major / 2 : kLeastMajorAfter;
    if (now > after_major + allowed) collect_all();
  }
  CAMLreturn(result);
}
