// Passes every descriptor to the real cuDNN, which checks it, chooses engines and makes plans for a
// device that is only described to it. Running a plan is left to `evaluate`.
#include "dnn.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "fake.hpp"

struct cudnnContext {
  CUcontext context;
  CUstream stream = nullptr;
};

namespace {

using fake_cuda::Described;

constexpr std::string_view kDevice = R"({
  "deviceName": "Fake GPU", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0,
  "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 132,
  "warpSize": 32, "maxCtasPerSM": 32, "maxThreadsPerSM": 2048, "maxThreadsPerBlock": 1024,
  "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxSharedMemoryPerBlock": 49152,
  "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
  "totalGlobalMem": 85000000000, "l2CacheSize": 52428800,
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000})";

// In a namespace of its own, where the toolkit's stub driver and the real cuBLASLt hide the
// stand-ins.
void* real_symbol(const char* name) {
  static void* const library = [] {
    void* graph = dlmopen(LM_ID_NEWLM, "libcudnn_graph.so.9", RTLD_NOW);
    Lmid_t space = 0;
    if (graph == nullptr || dlinfo(graph, RTLD_DI_LMID, &space) != 0) {
      throw std::runtime_error(dlerror());
    }
    const char* home = std::getenv("CUDA_HOME");
    const std::string toolkit = home != nullptr ? home : "/usr/local/cuda";
    for (const char* file : {"/lib64/stubs/libcuda.so", "/lib64/libcublasLt.so"}) {
      if (dlmopen(space, (toolkit + file).c_str(), RTLD_LAZY) == nullptr) {
        throw std::runtime_error(dlerror());
      }
    }
    return graph;
  }();
  return dlsym(library, name);
}
#define REAL(function) reinterpret_cast<decltype(&(function))>(real_symbol(#function))

std::map<cudnnBackendDescriptor_t, std::shared_ptr<Described>>& described() {
  static auto* const all = new std::map<cudnnBackendDescriptor_t, std::shared_ptr<Described>>;
  return *all;
}

cudnnStatus_t set_device(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name) {
  static cudnnBackendDescriptor_t device = nullptr;
  if (device == nullptr) {
    REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device);
    REAL(cudnnBackendSetAttribute)(device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                   CUDNN_TYPE_CHAR, kDevice.size() + 1, kDevice.data());
    REAL(cudnnBackendFinalize)(device);
  }
  return REAL(cudnnBackendSetAttribute)(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                        static_cast<const void*>(&device));
}

uint32_t notes_of(cudnnBackendDescriptor_t configuration) {
  cudnnBackendDescriptor_t engine = nullptr;
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count = 0;
  REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  REAL(cudnnBackendGetAttribute)(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                                 static_cast<void*>(&engine));
  REAL(cudnnBackendGetAttribute)(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                 CUDNN_TYPE_NUMERICAL_NOTE, std::size(notes), &count, notes);
  REAL(cudnnBackendDestroyDescriptor)(engine);
  uint32_t bits = 0;
  while (count > 0) bits |= 1U << notes[--count];
  return bits;
}

size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE ||
                       type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
  return is_wide ? 8 : 4;
}

}  // namespace

size_t cudnnGetVersion() { return REAL(cudnnGetVersion)(); }
const char* cudnnGetErrorString(cudnnStatus_t status) { return REAL(cudnnGetErrorString)(status); }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext{fake_cuda::current_context()};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return handle->context == fake_cuda::current_context() ? CUDNN_STATUS_SUCCESS
                                                         : CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  const cudnnStatus_t status = REAL(cudnnBackendCreateDescriptor)(type, descriptor);
  described()[*descriptor] = std::make_shared<Described>(type);
  return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  if (described().erase(descriptor) == 0) return CUDNN_STATUS_BAD_PARAM;
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  Described& noted = *described().at(descriptor);
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    for (int64_t i = 0; i < count; ++i) {
      noted.parts[name].push_back(described().at(static_cast<void* const*>(values)[i]));
    }
  } else {
    const auto* bytes = static_cast<const char*>(values);
    noted.values[name].assign(bytes, bytes + count * size_of(type));
  }
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
    fake_cuda::state().dnn_notes = notes_of(*static_cast<void* const*>(values));
  }
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE) return CUDNN_STATUS_SUCCESS;
  return REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  if (described().at(descriptor)->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
    const cudnnStatus_t status = set_device(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
    if (status != CUDNN_STATUS_SUCCESS) return status;
  }
  const cudnnStatus_t status = REAL(cudnnBackendFinalize)(descriptor);
  // A plan's last step loads the kernel that it has compiled, which the stub driver can't.
  if (status != CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER) return status;
  described().at(descriptor)->values[CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE].resize(8);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t* count, void* values) {
  for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < most; ++i) {
    described().at(static_cast<void**>(values)[i])->parts = described().at(descriptor)->parts;
  }
  if (described().at(descriptor)->values.contains(name)) {
    *static_cast<int64_t*>(values) = described().at(descriptor)->one<int64_t>(name);
    *count = 1;
    return CUDNN_STATUS_SUCCESS;
  }
  return REAL(cudnnBackendGetAttribute)(descriptor, name, type, most, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  const Described& arguments = *described().at(pack);
  int64_t count = 0;
  int64_t workspace = 0;
  cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                           &count, &workspace);
  if (workspace != 0 && arguments.one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE) == nullptr) {
    return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
  }
  const auto ids = arguments.list<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = arguments.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  std::map<int64_t, void*> addresses;
  for (size_t i = 0; i < ids.size(); ++i) addresses[ids[i]] = pointers.at(i);
  // The work holds the plan weakly: a plan's kernels go when it does.
  const auto work = [addresses, weak = std::weak_ptr(described().at(plan))] {
    const std::shared_ptr<Described> held(weak);
    evaluate(held->part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
                 .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
             addresses);
  };
  return fake_cuda::enqueue(handle->stream, work) ? CUDNN_STATUS_SUCCESS
                                                  : CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH;
}
