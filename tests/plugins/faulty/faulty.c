/* A tiny plugin for the loader's tests, built once for each FAULT. Its device and its operator are
 * named after the fault, and are listed before it, so that a load that half succeeds shows. */
#include <stdlib.h>
#include <string.h>
#include <tenon/plugin.h>

enum {
  FAULT_SOUND,
  FAULT_NEWER_MINOR,    /* Sound too: its structs are larger than the core's. */
  FAULT_OLDER_MINOR,    /* Sound too: its structs end before their optional members. */
  FAULT_NO_ENTRY_POINT, /* The build renames the entry point. */
  FAULT_WRONG_MAJOR,
  FAULT_FAILING_INIT, /* Until TENON_FAULTY_DRIVER is set. */
  FAULT_NULL_SLOT,
  FAULT_DUPLICATE_DEVICE,
  FAULT_MALFORMED_SCHEMA,
  FAULT_UNKNOWN_KERNEL
};

static const tenon_host* core;

static tenon_status allocate(int32_t index, size_t bytes, void** buffer) {
  (void)index;
  *buffer = malloc(bytes + 1);
  return *buffer ? TENON_OK : core->fail(TENON_ERROR_OUT_OF_MEMORY, "malloc failed");
}

static void deallocate(int32_t index, void* buffer) {
  (void)index;
  free(buffer);
}

static tenon_status upload(int32_t index, void* stream, void* buffer, size_t offset,
                           const void* host, size_t bytes) {
  (void)index, (void)stream;
  memcpy((char*)buffer + offset, host, bytes);
  return TENON_OK;
}

static tenon_status download(int32_t index, void* stream, void* host, void* buffer, size_t offset,
                             size_t bytes) {
  (void)index, (void)stream;
  memcpy(host, (char*)buffer + offset, bytes);
  return TENON_OK;
}

static float* floats_of(const tenon_value* value, int64_t* count) {
  tenon_view view = {.size = sizeof(tenon_view)};
  core->view(value->as.tensor, &view);
  *count = view.layout.sizes[0];
  return (float*)((char*)view.buffer + view.offset);
}

/* self += other, on contiguous float32 vectors. It goes in order, so any aliasing shows. */
static tenon_status accumulate(const tenon_call* call) {
  int64_t count = 0;
  const float* other = floats_of(&call->arguments[1], &count);
  float* self = floats_of(&call->arguments[0], &count);
  for (int64_t i = 0; i < count; ++i) self[i] += other[i];
  return TENON_OK;
}

static struct {
  tenon_device known;
  void* future[4];
} device;

static struct {
  tenon_plugin known;
  void* future[4];
} offer;

static tenon_device second_device;
static const tenon_device* devices[3] = {&device.known};
static const char* schemas[3] = {NAME "::accumulate_(Tensor(a!) self, Tensor other) -> Tensor(a!)"};
static const tenon_kernel host_kernel = {sizeof(tenon_kernel), "cpu", NAME "::accumulate_", 0,
                                         accumulate};
static const tenon_kernel stray_kernel = {sizeof(tenon_kernel), "cpu", "aten::no_such_operator", 0,
                                          accumulate};
static const tenon_kernel* kernels[3] = {&host_kernel};

/* Whatever lies past a struct's size, or past what the core knows, must go unread. */
static void resize(void* grown, size_t room, size_t known_end, size_t size) {
  memset((char*)grown + known_end, 0xff, room - known_end);
  *(size_t*)grown = size;
}

static void add_fault(int fault) {
  const size_t required_slots = offsetof(tenon_device, create_stream);
  const size_t first_lists = offsetof(tenon_plugin, kernels);
  second_device = device.known;
  switch (fault) {
    case FAULT_NEWER_MINOR:
      offer.known.abi_minor = TENON_ABI_MINOR + 1;
      resize(&device, sizeof device, sizeof(tenon_device), sizeof device);
      resize(&offer, sizeof offer, sizeof(tenon_plugin), sizeof offer);
      break;
    case FAULT_OLDER_MINOR:
      offer.known.abi_minor = 0;
      resize(&device, sizeof device, required_slots, required_slots);
      resize(&offer, sizeof offer, first_lists, first_lists);
      break;
    case FAULT_WRONG_MAJOR: offer.known.abi_major = TENON_ABI_MAJOR + 1; break;
    case FAULT_NULL_SLOT:
      second_device.name = NAME "_second";
      second_device.download = NULL;
      devices[1] = &second_device;
      break;
    case FAULT_DUPLICATE_DEVICE:
      second_device.name = "cpu";
      devices[1] = &second_device;
      break;
    case FAULT_MALFORMED_SCHEMA: schemas[1] = NAME "::broken(Tensor self -> Tensor"; break;
    case FAULT_UNKNOWN_KERNEL: kernels[1] = &stray_kernel; break;
    default: break;
  }
}

tenon_status tenon_plugin_init(const tenon_host* host, const tenon_plugin** plugin) {
  core = host;
  if (FAULT == FAULT_FAILING_INIT && getenv("TENON_FAULTY_DRIVER") == NULL) {
    return core->fail(TENON_ERROR_DEVICE, "the driver is not installed");
  }
  device.known = (tenon_device){.size = sizeof(tenon_device),
                                .name = NAME,
                                .count = 1,
                                .allocate = allocate,
                                .deallocate = deallocate,
                                .upload = upload,
                                .download = download};
  offer.known = (tenon_plugin){.size = sizeof(tenon_plugin),
                               .abi_major = TENON_ABI_MAJOR,
                               .abi_minor = TENON_ABI_MINOR,
                               .name = NAME,
                               .devices = devices,
                               .schemas = schemas,
                               .kernels = kernels};
  add_fault(FAULT);
  *plugin = &offer.known;
  return TENON_OK;
}
