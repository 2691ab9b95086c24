// Operators that give the tensor itself if it already has the wanted dtype, device and order.
#include "options.h"

namespace tenon {
namespace {

Tensor convert_if_needed(const Tensor& self, const TensorOptions& options, bool non_blocking,
                         bool copy, std::optional<MemoryFormat> format) {
  require_strided(options);
  const bool same = options.dtype.value_or(self.dtype()) == self.dtype() &&
                    options.device.value_or(self.device()) == self.device() &&
                    (options.pin_memory != true || self.is_pinned()) &&
                    (format.value_or(MemoryFormat::Preserve) == MemoryFormat::Preserve ||
                     format == self.suggested_memory_format());
  return same && !copy ? self : _to_copy(self, options, non_blocking, format);
}

Tensor make_contiguous(const Tensor& self, MemoryFormat format) {
  if (self.is_contiguous(format)) return self;
  require(format != MemoryFormat::Preserve, "{} doesn't say which order to make", format);
  return clone(self, format);
}

template <DType Target>
void define_cast(Definitions& d, const std::string& name) {
  d.define("_cast_" + name,
           [](const Tensor& self, bool non_blocking) { return to(self, Target, non_blocking); })
      .returns_input()
      .samples("t[3,4]:0..4");
}

// `cuda_enabled` speaks for every device but the host.
bool autocasts(const Tensor& self, bool on_devices, bool on_host) {
  return self.device().is_cpu() ? on_host : on_devices;
}

void define_casts(Definitions& d) {
  define_cast<DType::UInt8>(d, "Byte");
  define_cast<DType::Int8>(d, "Char");
  define_cast<DType::Int16>(d, "Short");
  define_cast<DType::Int32>(d, "Int");
  define_cast<DType::Int64>(d, "Long");
  define_cast<DType::Float16>(d, "Half");
  define_cast<DType::Float32>(d, "Float");
  define_cast<DType::Float64>(d, "Double");
  d.define("chalf",
           [](const Tensor& self, std::optional<MemoryFormat> format) {
             return to(self, DType::Complex32, false, false, format);
           })
      .returns_input()
      .samples("t[3,4]:transposed");
  d.define("_autocast_to_full_precision", [](const Tensor& self, bool on_devices, bool on_host) {
     return is_half(self.dtype()) && autocasts(self, on_devices, on_host) ? to(self, DType::Float32)
                                                                          : self;
   }).samples("t[3], True, True\n t[3], False, False");
  d.define(
       "_autocast_to_reduced_precision",
       [](const Tensor& self, bool on_devices, bool on_host, DType device_dtype, DType host_dtype) {
         if (self.dtype() != DType::Float32 || !autocasts(self, on_devices, on_host)) return self;
         return to(self, self.device().is_cpu() ? host_dtype : device_dtype);
       })
      .samples(
          "t[3], True, True, 'bfloat16', 'bfloat16'\n t[3], False, False, 'float16', 'float16'");
  d.define("_to_cpu",
           [](Tensors tensors) {
             std::vector<Tensor> results;
             for (const Tensor& tensor : tensors) results.push_back(tensor.to(Device::cpu()));
             return results;
           })
      .returns_input()
      .samples("[t[2,3], int64[]]");
}

}  // namespace

void define_conversions(Definitions& d) {
  d.define("to.dtype_layout", convert_if_needed).samples(R"(
    t[3,4]
    t[3,4]:transposed, copy=True
    t[3,4]:0..4, dtype='float32', layout='strided', device='cpu'
    t[2,3,4,5], memory_format='channels_last'
    t[2,3,4,5]:channels_last, memory_format='channels_last'
    t[3,4]:transposed, memory_format='contiguous_format')");
  d.define("to.dtype", [](const Tensor& self, DType dtype, bool non_blocking, bool copy,
                          std::optional<MemoryFormat> format) {
     return convert_if_needed(self, {.dtype = dtype}, non_blocking, copy, format);
   }).samples(R"(
    t[3,4]:transposed, 'float32'
    t[3,4], 'int64', copy=True)");
  d.define("to.device", [](const Tensor& self, Device device, DType dtype, bool non_blocking,
                           bool copy, std::optional<MemoryFormat> format) {
     return convert_if_needed(self, {.dtype = dtype, .device = device}, non_blocking, copy, format);
   }).samples("t[3,4], 'cpu', 'float32'");
  d.define("to.other", [](const Tensor& self, const Tensor& other, bool non_blocking, bool copy,
                          std::optional<MemoryFormat> format) {
     return convert_if_needed(self, other.options(), non_blocking, copy, format);
   }).samples("float32[3,4]:0..4, t[2]");
  d.define("type_as",
           [](const Tensor& self, const Tensor& other) {
             return convert_if_needed(self, other.options(), false, false, {});
           })
      .returns_input()
      .samples("float32[3,4]:0..4, t[2]");
  d.define("contiguous", make_contiguous).samples(R"(
    t[3,4]
    t[3,4]:transposed
    t[2,3,4,5], memory_format='channels_last'
    !t[3,4], memory_format='channels_last'
    !t[3,4]:transposed, memory_format='preserve_format')");
  define_casts(d);
}

}  // namespace tenon
