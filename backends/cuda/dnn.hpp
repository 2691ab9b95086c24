// cuDNN's backend API, in which everything is a descriptor with typed attributes.
#pragma once

#include <cudnn_graph.h>

#include <span>

#include "device.hpp"

namespace tenon::cuda {

template <>
void check(cudnnStatus_t status, const char* call);

struct Dnn {
  Library library{"libcudnn.so." + std::to_string(CUDNN_MAJOR), "cuDNN"};
  TENON_CUDA_IMPORT(cudnnBackendCreateDescriptor);
  TENON_CUDA_IMPORT(cudnnBackendDestroyDescriptor);
  TENON_CUDA_IMPORT(cudnnBackendExecute);
  TENON_CUDA_IMPORT(cudnnBackendFinalize);
  TENON_CUDA_IMPORT(cudnnBackendGetAttribute);
  TENON_CUDA_IMPORT(cudnnBackendSetAttribute);
  TENON_CUDA_IMPORT(cudnnCreate);
  TENON_CUDA_IMPORT(cudnnGetErrorString);
  TENON_CUDA_IMPORT(cudnnGetVersion);
  TENON_CUDA_IMPORT(cudnnSetStream);
};

const Dnn& dnn();

// Thrown by a call that cuDNN doesn't support.
struct Unsupported : Failure {
  using Failure::Failure;
};

// One thread at a time may use a handle.
struct DnnSession {
  DnnSession() { dnn().cudnnCreate(&handle); }

  cudnnHandle_t handle = nullptr;
  std::recursive_mutex mutex;
};

template <class Value>
constexpr cudnnBackendAttributeType_t attribute_type() {
  using std::is_same_v;
  if constexpr (is_same_v<Value, int64_t>) return CUDNN_TYPE_INT64;
  if constexpr (is_same_v<Value, bool>) return CUDNN_TYPE_BOOLEAN;
  if constexpr (is_same_v<Value, float>) return CUDNN_TYPE_FLOAT;
  if constexpr (is_same_v<Value, double>) return CUDNN_TYPE_DOUBLE;
  if constexpr (is_same_v<Value, void*>) return CUDNN_TYPE_VOID_PTR;
  if constexpr (is_same_v<Value, cudnnHandle_t>) return CUDNN_TYPE_HANDLE;
  if constexpr (is_same_v<Value, cudnnDataType_t>) return CUDNN_TYPE_DATA_TYPE;
  if constexpr (is_same_v<Value, cudnnConvolutionMode_t>) return CUDNN_TYPE_CONVOLUTION_MODE;
  if constexpr (is_same_v<Value, cudnnPointwiseMode_t>) return CUDNN_TYPE_POINTWISE_MODE;
  if constexpr (is_same_v<Value, cudnnReduceTensorOp_t>) return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE;
  if constexpr (is_same_v<Value, cudnnBackendHeurMode_t>) return CUDNN_TYPE_HEUR_MODE;
  if constexpr (is_same_v<Value, cudnnBackendNumericalNote_t>) return CUDNN_TYPE_NUMERICAL_NOTE;
  throw std::logic_error("no attribute has this type");
}

// Copies share it. It keeps the descriptors that it was given.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t handle() const { return handle_.get(); }

  template <class Value>
  Descriptor& set(Name name, Value value) {
    return set_array(name, attribute_type<Value>(), 1, &value);
  }
  template <class Value>
  Descriptor& set(Name name, const std::vector<Value>& values) {
    return set_array(name, attribute_type<Value>(), std::ssize(values), values.data());
  }
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::vector{part}); }
  Descriptor& set(Name name, const std::vector<Descriptor>& parts);
  Descriptor& finalize();

  template <class Value>
  std::vector<Value> get(Name name, int64_t most) const {
    std::vector<Value> values(most);
    values.resize(get_array(name, attribute_type<Value>(), most, values.data()));
    return values;
  }
  std::vector<Descriptor> get(Name name, cudnnBackendDescriptorType_t type, int64_t most) const;

 private:
  Descriptor& set_array(Name name, cudnnBackendAttributeType_t type, int64_t count,
                        const void* values);
  int64_t get_array(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const;

  // Declared first, so that they outlive the handle.
  std::shared_ptr<std::vector<Descriptor>> parts_ = std::make_shared<std::vector<Descriptor>>();
  std::shared_ptr<void> handle_;
};

}  // namespace tenon::cuda
