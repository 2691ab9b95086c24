#include "dnn.hpp"

namespace tenon::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::handle);
  return handles;
}

}  // namespace

const Dnn& dnn() {
  static const auto* const api = new Dnn;
  return *api;
}

template <>
void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string message =
      std::string("cuda: ") + call + " failed: " + dnn().cudnnGetErrorString.unchecked(status);
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) {
    throw Unsupported(TENON_ERROR_DEVICE, message);
  }
  const bool lacks_memory = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
                            status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
  throw Failure(lacks_memory ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_DEVICE, message);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t handle = nullptr;
  dnn().cudnnBackendCreateDescriptor(type, &handle);
  handle_ = Owned<cudnnBackendDescriptor_t, dnn, &Dnn::cudnnBackendDestroyDescriptor>(handle);
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& parts) {
  parts_->insert(parts_->end(), parts.begin(), parts.end());
  return set_array(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(parts),
                   static_cast<const void*>(handles_of(parts).data()));
}

Descriptor& Descriptor::finalize() {
  dnn().cudnnBackendFinalize(handle());
  return *this;
}

std::vector<Descriptor> Descriptor::get(Name name, cudnnBackendDescriptorType_t type,
                                        int64_t most) const {
  std::vector<Descriptor> found;
  while (std::ssize(found) < most) found.emplace_back(type).parts_->push_back(*this);
  const int64_t count = get_array(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most,
                                  static_cast<void*>(handles_of(found).data()));
  found.erase(found.begin() + count, found.end());
  return found;
}

Descriptor& Descriptor::set_array(Name name, cudnnBackendAttributeType_t type, int64_t count,
                                  const void* values) {
  dnn().cudnnBackendSetAttribute(handle(), name, type, count, values);
  return *this;
}

int64_t Descriptor::get_array(Name name, cudnnBackendAttributeType_t type, int64_t most,
                              void* values) const {
  int64_t count = 0;
  dnn().cudnnBackendGetAttribute(handle(), name, type, most, &count, values);
  return std::min(count, most);
}

}  // namespace tenon::cuda
