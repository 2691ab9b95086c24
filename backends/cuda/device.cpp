#include "device.hpp"

#include <array>
#include <map>

#include "compiler.hpp"
#include "kernel_source.hpp"

namespace tenon::cuda {
namespace {

Hardware inspect(int ordinal) {
  const Driver& api = driver();
  Hardware hardware;
  api.cuDeviceGet(&hardware.id, ordinal);
  const auto attribute = [&](CUdevice_attribute name) {
    int value = 0;
    api.cuDeviceGetAttribute(&value, name, hardware.id);
    return value;
  };
  hardware.architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  hardware.tuning = tuning_for(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                               attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
  api.cuDeviceTotalMem(&hardware.memory_bytes, hardware.id);
  std::array<char, 256> name{};
  api.cuDeviceGetName(name.data(), name.size() - 1, hardware.id);
  hardware.description = source::fill("$name (sm_$architecture, $memory MiB)",
                                      {{"name", name.data()},
                                       {"architecture", hardware.architecture},
                                       {"memory", hardware.memory_bytes >> 20}});
  return hardware;
}

std::vector<Hardware> find_hardware() {
  int count = 0;
  driver().cuDeviceGetCount(&count);
  if (count == 0) check(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount");
  std::vector<Hardware> found(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) found[ordinal] = inspect(ordinal);
  return found;
}

}  // namespace

const std::vector<Hardware>& all_hardware() {
  static const auto* const all = new std::vector<Hardware>(find_hardware());
  return *all;
}

Device& Device::at(int32_t index) {
  driver();  // A forked child fails here, before a lock that one of its parent's threads may hold.
  static std::mutex mutex;
  static auto* const devices = new std::map<int32_t, Device>;
  const std::scoped_lock lock(mutex);
  return devices->try_emplace(index, all_hardware().at(index)).first->second;
}

Device::Device(const Hardware& hardware) : hardware_(hardware) {
  driver().cuDevicePrimaryCtxRetain(&context_, hardware.id);
}

Buffer Device::allocate(size_t bytes) const {
  if (bytes > hardware_.memory_bytes) check(CUDA_ERROR_OUT_OF_MEMORY, "an allocation");
  // Atomic updates of narrow elements touch the whole word around them.
  CUdeviceptr address = 0;
  driver().cuMemAlloc(&address, std::max<size_t>((bytes + 3) / 4 * 4, 4));
  return Buffer(handle_of(address));
}

void Device::synchronize() {
  const std::scoped_lock lock(capture_mutex_);
  driver().cuCtxSynchronize();
}

CUmemoryPool Device::scratch_pool() {
  const std::scoped_lock lock(mutex_);
  if (scratch_pool_ != nullptr) return scratch_pool_;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = hardware_.id;
  driver().cuMemPoolCreate(&scratch_pool_, &properties);
  // By default a pool gives all of its memory back at each synchronisation.
  cuuint64_t kept_bytes = cuuint64_t{64} << 20;
  driver().cuMemPoolSetAttribute(scratch_pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes);
  return scratch_pool_;
}

CUfunction Device::kernel(const std::string& text) {
  std::unique_lock device_lock(mutex_);
  CachedKernel& cached = kernels_[text];
  device_lock.unlock();
  const std::scoped_lock lock(cached.mutex);
  if (cached.function == nullptr) {
    CUmodule module = nullptr;
    driver().cuModuleLoadData(&module, machine_code(text, hardware_.architecture).data());
    CUfunction function = nullptr;
    driver().cuModuleGetFunction(&function, module, kEntryPoint);
    cached.function = function;
  }
  return cached.function;
}

}  // namespace tenon::cuda
