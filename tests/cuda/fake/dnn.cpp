// Passes every descriptor to the real cuDNN, which checks it, chooses engines and makes plans for a
// device that is only described to it. Running a plan is left to `evaluate`.
#include "dnn.hpp"

#include <dlfcn.h>

#include <string_view>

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

void* real_symbol(const char* name) {
  static void* const library = dlopen("libcudnn_graph.so.9", RTLD_NOW | RTLD_DEEPBIND);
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
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE) return CUDNN_STATUS_SUCCESS;
  return REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  if (described().at(descriptor)->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
    const cudnnStatus_t status = set_device(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
    if (status != CUDNN_STATUS_SUCCESS) return status;
  }
  return REAL(cudnnBackendFinalize)(descriptor);
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t* count, void* values) {
  for (int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < most; ++i) {
    described().at(static_cast<void**>(values)[i])->parts = described().at(descriptor)->parts;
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
