// New tensors from a factory's options.
#pragma once

#include <tenon/pointwise.h>

namespace tenon {

inline void require_strided(const TensorOptions& options) {
  const Layout layout = options.layout.value_or(Layout::Strided);
  require<NotImplementedError>(layout == Layout::Strided,
                               "it makes only strided tensors, not {} ones", layout);
}

// On `cpu`, for that device or else the first that has pinned memory.
Tensor make_pinned(Ints sizes, Ints strides, DType dtype, std::optional<Device> device);

// Uninitialised, and on `cpu` unless the options say otherwise.
inline Tensor make_strided(const Results& results, Ints sizes, Ints strides,
                           const TensorOptions& options, DType default_dtype = DType::Float32) {
  require_strided(options);
  const DType dtype = options.dtype.value_or(default_dtype);
  const Device device = options.device.value_or(Device::cpu());
  if (options.pin_memory != true || device.is_meta()) {
    return results.make(0, sizes, strides, dtype, device);
  }
  require<DeviceError>(device.is_cpu(), "only a tensor on cpu can be pinned, not one on {}",
                       device);
  return make_pinned(sizes, strides, dtype, std::nullopt);
}

// The same, contiguous.
inline Tensor make_new(const Results& results, Ints sizes, const TensorOptions& options,
                       DType default_dtype = DType::Float32) {
  if (options.pin_memory == true) [[unlikely]] {
    return make_strided(results, sizes, contiguous_strides(sizes), options, default_dtype);
  }
  require_strided(options);
  return results.make(0, sizes, options.dtype.value_or(default_dtype),
                      options.device.value_or(Device::cpu()));
}

// What the options leave open is as in `model`.
inline TensorOptions options_like(const Tensor& model, TensorOptions options) {
  options.dtype = options.dtype.value_or(model.dtype());
  options.device = options.device.value_or(model.device());
  return options;
}

inline Tensor make_like(const Results& results, const Tensor& model, const TensorOptions& options,
                        std::optional<MemoryFormat> format) {
  return make_strided(results, model.sizes(),
                      strides_as(model, format.value_or(MemoryFormat::Preserve)),
                      options_like(model, options));
}

}  // namespace tenon
