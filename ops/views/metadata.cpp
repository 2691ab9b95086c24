// Questions about a tensor.
#include <tenon/definitions.h>

namespace tenon {
namespace {

Scalar only_value(const Tensor& self) {
  require(self.numel() == 1, "{} doesn't have exactly one element", self);
  switch (category(self.dtype())) {
    case Category::Bool: return bool{self.to_vector<bool>()[0]};
    case Category::Integer: {
      const int64_t value = self.to_vector<int64_t>()[0];
      require(value >= 0 || self.dtype() != DType::UInt64, "{} is too large for a scalar",
              static_cast<uint64_t>(value));
      return value;
    }
    case Category::Float:
      return self.dtype() == DType::Float64 ? self.to_vector<double>()[0]
                                            : self.to_vector<float>()[0];
    default: {
      const std::vector<double> parts = view_as_real(self).to_vector<double>();
      return Scalar::complex(parts[0], parts[1]);
    }
  }
}

constexpr const char* kTensorSamples = "t[2,3]\n t[2,3]:transposed\n t[0]\n t[]";
constexpr const char* kAxisSamples = "t[2,3], 0\n t[2,3]:transposed, -1\n !t[2], 1\n !t[], 0";
constexpr const char* kFormatSamples = R"(
  t[2,3,4,5]:channels_last, 'channels_last'
  t[2,3,4,5]:channels_last, 'contiguous_format'
  t[2,3], 'channels_last')";
constexpr const char* kValueSamples = "t[]\n t[1,1]\n t[1]:{0}\n !t[2]\n !t[0]";

constexpr const char* kPairSamples = "t[2,3], float32[2,3]\n t[2,3], t[3,2]\n t[0], t[1]";

bool is_same_view(const Tensor& self, const Tensor& other) {
  return self.storage().get() == other.storage().get() &&
         self.storage_offset() == other.storage_offset() && self.sizes() == other.sizes() &&
         self.strides() == other.strides();
}

bool has_negatives(const Tensor& self) {
  const DType dtype = self.dtype();
  return dtype != DType::Bool && dtype != DType::UInt8 && dtype != DType::UInt16 &&
         dtype != DType::UInt32 && dtype != DType::UInt64;
}

}  // namespace

void define_metadata(Definitions& d) {
  for (const std::string prefix : {"", "sym_"}) {
    d.define(prefix + "size.int", [](const Tensor& self, int64_t dim) {
       return self.size(dim);
     }).samples(kAxisSamples);
    d.define(prefix + "stride.int", [](const Tensor& self, int64_t dim) {
       return self.stride(dim);
     }).samples(kAxisSamples);
    d.define(prefix + "numel", [](const Tensor& self) {
       return self.numel();
     }).samples(kTensorSamples);
    d.define(prefix + "storage_offset", [](const Tensor& self) {
       return self.storage_offset();
     }).samples(kTensorSamples);
  }
  d.define("dim", [](const Tensor& self) { return self.dim(); }).samples(kTensorSamples);
  d.define("is_contiguous", [](const Tensor& self) {
     return self.is_contiguous();
   }).samples(kTensorSamples);
  for (const char* name : {"is_contiguous.memory_format", "sym_is_contiguous"}) {
    d.define(name, [](const Tensor& self, MemoryFormat format) {
       return self.is_contiguous(format);
     }).samples(kFormatSamples);
  }
  d.define("is_floating_point", [](const Tensor& self) {
     return is_floating(self.dtype());
   }).samples("t[2]");
  d.define("is_complex", [](const Tensor& self) {
     return is_complex(self.dtype());
   }).samples("t[2]");

  d.define("_local_scalar_dense", only_value).data_dependent().samples("t[]\n t[1,1]\n !t[0]");
  d.define("item", only_value).data_dependent().samples(kValueSamples);
  d.define("is_nonzero", [](const Tensor& self) { return only_value(self).to<bool>(); })
      .data_dependent()
      .samples(kValueSamples);

  d.define("is_signed", has_negatives).samples("t[2]");
  d.define("get_device", [](const Tensor& self) -> int64_t {
     return self.device().is_cpu() || self.device().is_meta() ? -1 : self.device().index();
   }).samples("t[2]");
  // Every tensor lives in one process, and has its elements in memory.
  for (const char* name : {"is_distributed", "_is_zerotensor"}) {
    d.define(name, [](const Tensor& /*self*/) { return false; }).samples("t[2]");
  }
  d.define("_shape_as_tensor", [](const Tensor& self) {
     return Tensor::from_host(self.sizes().data(), {self.dim()}, DType::Int64);
   }).samples(kTensorSamples);

  d.define("is_same_size", [](const Tensor& self, const Tensor& other) {
     return self.sizes() == other.sizes();
   }).samples(kPairSamples);
  d.define("is_set_to", is_same_view).samples(kPairSamples);
  d.define("_has_same_storage_numel", [](const Tensor& self, const Tensor& other) {
     return self.storage()->bytes() / item_size(self.dtype()) ==
            other.storage()->bytes() / item_size(other.dtype());
   }).samples(kPairSamples);
  d.define("_has_compatible_shallow_copy_type", [](const Tensor& self, const Tensor& from) {
     return self.device().is_meta() == from.device().is_meta();
   }).samples(kPairSamples);
}

}  // namespace tenon
