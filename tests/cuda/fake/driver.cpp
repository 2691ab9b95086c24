// Starting, contexts, memory and kernels.
#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "objects.hpp"

struct CUmod_st {
  size_t parameter_bytes;
  std::string cubin;
};
struct CUfunc_st {
  CUcontext context;
  CUmodule module;
};
struct CUmemPoolHandle_st {};

using namespace fake_cuda;

namespace {

CUctx_st contexts[] = {{0}, {1}};
CUmemPoolHandle_st any_pool;
thread_local CUcontext stack[8];
thread_local int stacked = 0;

int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : otherwise;
}

class Heap {
 public:
  CUresult allocate(CUdeviceptr* address, size_t bytes) {
    const auto lock = lock_driver();
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    *address = reinterpret_cast<CUdeviceptr>(operator new(bytes, std::align_val_t(256)));
    sizes_[*address] = bytes;
    ++state().live_objects;
    return require_context();
  }

  CUresult free(CUdeviceptr address) {
    const auto lock = lock_driver();
    if (sizes_.erase(address) == 0) return CUDA_ERROR_INVALID_VALUE;
    operator delete(memory(address), std::align_val_t(256));
    --state().live_objects;
    return CUDA_SUCCESS;
  }

  bool contains(CUdeviceptr address, size_t bytes) const {
    const auto lock = lock_driver();
    const auto after = sizes_.upper_bound(address);
    return after != sizes_.begin() &&
           address + bytes <= std::prev(after)->first + std::prev(after)->second;
  }

 private:
  std::map<CUdeviceptr, size_t> sizes_;
};

template <bool is_pinned>
Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

// The size of the kernel's one parameter, from the cubin's EIATTR_CBANK_PARAM_SIZE record.
size_t parameter_bytes(const char* image) {
  const auto& file = *reinterpret_cast<const Elf64_Ehdr*>(image);
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(image + file.e_shoff);
  for (const Elf64_Shdr& section : std::span(sections, file.e_shnum)) {
    const char* name = image + sections[file.e_shstrndx].sh_offset + section.sh_name;
    if (std::string_view(name) != ".nv.info.entry") continue;
    const auto* words = reinterpret_cast<const uint16_t*>(image + section.sh_offset);
    for (size_t i = 0; i < section.sh_size / 2;
         i += 2 + (words[i] % 256 == 4 ? words[i + 1] / 2 : 0)) {
      if (words[i] == 0x1903) return words[i + 1];
    }
  }
  return 0;
}

}  // namespace

State& fake_cuda::state() {
  static auto* const instance = new State{.is_lazy = setting("FAKE_CUDA_LAZY", 0) != 0};
  return *instance;
}

std::unique_lock<std::recursive_mutex> fake_cuda::lock_driver() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

CUcontext fake_cuda::current_context() { return stacked == 0 ? nullptr : stack[stacked - 1]; }

bool fake_cuda::is_pinned(const void* host, size_t bytes) {
  return heap<true>().contains(reinterpret_cast<CUdeviceptr>(host), bytes);
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("FAKE_CUDA_VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  return static_cast<CUresult>(setting("FAKE_CUDA_INIT_STATUS", 0));
}

CUresult cuGetErrorString(CUresult status, const char** text) {
  *text = status == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "fake error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = std::size(contexts);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device) {
  switch (name) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = device == 0 ? 9 : 8; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 132; break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: *value = 2048; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  std::strncpy(name, "Fake GPU", length);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = size_t{1} << 30;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &contexts[device];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const auto lock = lock_driver();
  if (stacked == std::ssize(stack)) return CUDA_ERROR_INVALID_VALUE;
  stack[stacked++] = context;
  ++state().context_switches;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  const auto lock = lock_driver();
  if (stacked == 0) return CUDA_ERROR_INVALID_CONTEXT;
  *context = stack[--stacked];
  ++state().context_switches;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  stacked = std::max(stacked - 1, 0);
  return context != nullptr ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (bytes > static_cast<size_t>(state().free_bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  return heap<false>().allocate(address, bytes);
}

CUresult cuMemFree(CUdeviceptr address) {
  return current_context() != nullptr ? heap<false>().free(address) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemHostAlloc(void** host, size_t bytes, unsigned /*flags*/) {
  CUdeviceptr address = 0;
  const CUresult status = heap<true>().allocate(&address, bytes);
  *host = memory(address);
  return status;
}

CUresult cuMemFreeHost(void* host) {
  return heap<true>().free(reinterpret_cast<CUdeviceptr>(host));
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* /*properties*/) {
  *pool = &any_pool;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) { return CUDA_SUCCESS; }

// In a graph it would be a node, which the plugin means not to have.
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool,
                                 CUstream stream) {
  return is_capturing(stream) ? CUDA_ERROR_NOT_SUPPORTED : cuMemAlloc(address, bytes);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return enqueue(stream, [=] { heap<false>().free(address); }) ? CUDA_SUCCESS
                                                               : CUDA_ERROR_INVALID_HANDLE;
}

// A cubin is an ELF file, whose flags name its architecture.
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  constexpr size_t kArchitectureByte = 49;
  const auto* bytes = static_cast<const char*>(image);
  if (current_context() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (std::string_view(bytes, 4) != "\177ELF") return CUDA_ERROR_INVALID_IMAGE;
  if (bytes[kArchitectureByte] != (current_context()->device == 0 ? 90 : 80)) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  const size_t size = static_cast<const Elf64_Ehdr*>(image)->e_shoff;  // Up to the section headers.
  *module = new CUmod_st{parameter_bytes(bytes), {bytes, size}};
  return (*module)->parameter_bytes != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* /*name*/) {
  *function = new CUfunc_st{current_context(), module};
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned width, unsigned height, unsigned depth,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                        CUstream stream, void** parameters, void** /*extra*/) {
  if (function->context != context_of(stream)) return CUDA_ERROR_INVALID_HANDLE;
  if (function->context != current_context()) return CUDA_ERROR_INVALID_CONTEXT;
  Launch launch{function->context->device, int64_t{width} * height * depth,
                int64_t{block_x} * block_y * block_z, static_cast<const int64_t*>(parameters[0]),
                function->module->cubin};
  if (launch.blocks == 0 || launch.block_size > 1024) return CUDA_ERROR_INVALID_VALUE;
  if (!state().on_launch && !state().is_lazy) return CUDA_SUCCESS;
  const std::vector words(launch.arguments,
                          launch.arguments + function->module->parameter_bytes / 8);
  enqueue(stream, [=]() mutable {
    launch.arguments = words.data();
    if (state().on_launch) state().on_launch(launch);
  });
  return CUDA_SUCCESS;
}
