#include "device.hpp"

namespace tenon::opencl {
namespace {

cl_context make_context(const Hardware& hardware) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(hardware.platform), 0};
  return create("clCreateContext", clCreateContext, properties, 1U, &hardware.id, nullptr, nullptr);
}

}  // namespace

const std::vector<Hardware>& Device::all_hardware() {
  static const auto* const all = new std::vector<Hardware>(find_hardware());
  return *all;
}

Device& Device::at(int32_t index) {
  require_driver();
  static std::mutex mutex;
  static auto* const devices = new std::map<int32_t, Device>;
  const std::scoped_lock lock(mutex);
  return devices->try_emplace(index, all_hardware().at(index)).first->second;
}

Device::Device(const Hardware& hardware)
    : hardware_(hardware), context_(make_context(hardware)), allocation_queue_(make_queue()) {}

Queue Device::make_queue() const {
  return Queue(create("clCreateCommandQueue", clCreateCommandQueue, context_.get(), hardware_.id,
                      cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE}));
}

Buffer Device::make_buffer(size_t bytes, const void* contents) const {
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (contents != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
  return Buffer(create("clCreateBuffer", clCreateBuffer, context_.get(), flags, bytes,
                       const_cast<void*>(contents)));
}

Buffer Device::allocate(size_t bytes) const {
  // Atomic updates of narrow elements touch the whole word around them.
  const size_t padded = std::max({bytes, (bytes + 3) / 4 * 4, size_t{4}});
  Buffer buffer = make_buffer(padded);
  cl_mem handle = buffer.get();
  check(clEnqueueMigrateMemObjects(allocation_queue_.get(), 1, &handle,
                                   CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, nullptr),
        "clEnqueueMigrateMemObjects");
  check(clFinish(allocation_queue_.get()), "clFinish");
  return buffer;
}

std::shared_ptr<const Buffer> Device::constant(std::vector<int64_t> words) {
  constexpr size_t kMostKept = 4096;
  const std::scoped_lock lock(mutex_);
  if (const auto found = constants_.find(words); found != constants_.end()) return found->second;
  if (constants_.size() == kMostKept) constants_.clear();
  auto buffer =
      std::make_shared<const Buffer>(make_buffer(words.size() * sizeof(int64_t), words.data()));
  return constants_[std::move(words)] = std::move(buffer);
}

Kernel& Device::kernel(const std::string& text, int group_size) {
  std::unique_lock device_lock(mutex_);
  CachedKernel& cached = kernels_[text];
  device_lock.unlock();
  const std::scoped_lock lock(cached.mutex);
  if (!cached.kernel) {
    cached.kernel = std::make_unique<Kernel>(context_.get(), hardware_, text, group_size);
  }
  return *cached.kernel;
}

}  // namespace tenon::opencl
