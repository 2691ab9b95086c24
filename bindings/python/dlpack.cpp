// Sharing memory with other array libraries, by the DLPack protocol.
#include <dlpack/dlpack.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <tenon/lazy_signs.h>

#include "binding.h"
#include "dlpack_devices.h"

namespace tenon::python {
namespace {

using namespace nb::literals;
using Pair = std::pair<int, int>;

// The two structures of the protocol, and their capsules' names before and after they are taken.
template <class Managed>
constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
template <class Managed>
constexpr const char* kFresh = kVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsed = kVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

DLDataTypeCode type_code(DType dtype) {
  switch (dtype) {
    case DType::Bool: return kDLBool;
    case DType::UInt8:
    case DType::UInt16:
    case DType::UInt32:
    case DType::UInt64: return kDLUInt;
    case DType::BFloat16: return kDLBfloat;
    case DType::Float8E4M3FN: return kDLFloat8_e4m3fn;
    case DType::Float8E5M2: return kDLFloat8_e5m2;
    case DType::Float8E4M3FNUZ: return kDLFloat8_e4m3fnuz;
    case DType::Float8E5M2FNUZ: return kDLFloat8_e5m2fnuz;
    default: return is_complex(dtype) ? kDLComplex : is_floating(dtype) ? kDLFloat : kDLInt;
  }
}

DType dtype_for(DLDataType type) {
  for (int code = 0; code < TENON_DTYPE_COUNT; ++code) {
    const auto dtype = static_cast<DType>(code);
    if (type_code(dtype) == type.code && 8 * item_size(dtype) == type.bits && type.lanes == 1) {
      return dtype;
    }
  }
  fail<TypeError>("no dtype has DLPack's code {}, {} bits and {} lanes", type.code, type.bits,
                  type.lanes);
}

Tensor borrow(const DLTensor& array, Device announced, std::shared_ptr<void> owner) {
  const Device device = device_for(array.device);
  require_buffer(device == announced, "the array is on {}, but __dlpack_device__ gave {}", device,
                 announced);
  const DType dtype = dtype_for(array.dtype);
  const Ints sizes(array.shape, array.ndim);
  if (element_count(sizes) == 0) return Tensor::allocate(sizes, dtype, device);

  Shape strides = contiguous_strides(sizes);
  for (size_t axis = 0; array.strides != nullptr && axis < sizes.size(); ++axis) {
    require_buffer(array.strides[axis] >= 0 || sizes[axis] == 1,
                   "an array with negative strides, {}, can't be shared; pass a copy of it",
                   Ints(array.strides, array.ndim));
    strides[axis] = std::abs(array.strides[axis]);
  }
  char* first = static_cast<char*>(array.data) + array.byte_offset;
  require_buffer(reinterpret_cast<uintptr_t>(first) % item_size(real_dtype(dtype)) == 0,
                 "an unaligned {} array can't be shared; pass a copy of it", dtype);
  const int64_t bytes = checked_multiply(extent(sizes, strides), item_size(dtype));
  const Storage storage = StorageBody::borrow(first, bytes, device, std::move(owner));
  storage->use_on_current_stream();
  return Tensor::on_storage(storage, dtype, sizes, strides, 0);
}

template <class Managed>
Tensor take(nb::handle capsule, Device device) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kFresh<Managed>));
  if (managed == nullptr) throw nb::python_error();
  PyCapsule_SetName(capsule.ptr(), kUsed<Managed>);
  const std::shared_ptr<Managed> owner(managed, [](Managed* done) {
    if (done->deleter != nullptr) done->deleter(done);
  });
  bool read_only = false;
  if constexpr (kVersioned<Managed>) {
    require_buffer(managed->version.major == DLPACK_MAJOR_VERSION,
                   "DLPack version {} is not supported", managed->version.major);
    read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  Tensor tensor = borrow(managed->dl_tensor, device, owner);
  if (read_only) tensor.storage()->make_read_only();
  return tensor;
}

template <class Managed>
struct Loan {
  Managed managed;
  Tensor view;                             // Its own, since the lender's shape can change.
  std::optional<ConsumerStream> consumer;  // Last, so that it ends before the memory is freed.
};

template <class Managed>
nb::object lend(const Tensor& tensor, std::optional<int64_t> stream, uint64_t flags) {
  auto loan = std::make_unique<Loan<Managed>>();
  const Tensor& view = loan->view =
      tensor.view_with(tensor.sizes(), tensor.strides(), tensor.storage_offset());
  if (!view.device().is_cpu()) loan->consumer.emplace(view, stream);
  Managed& managed = loan->managed;
  managed.dl_tensor = {
      // Not every consumer reads `byte_offset`.
      .data = view.device().is_cpu() ? view.data_ptr()
                                     : static_cast<char*>(view.storage()->buffer()) +
                                           view.storage_offset() * item_size(view.dtype()),
      .device = dlpack_device(view.device()),
      .ndim = static_cast<int32_t>(view.dim()),
      .dtype = {static_cast<uint8_t>(type_code(view.dtype())),
                static_cast<uint8_t>(8 * item_size(view.dtype())), 1},
      .shape = const_cast<int64_t*>(view.sizes().data()),
      .strides = const_cast<int64_t*>(view.strides().data()),
  };
  if constexpr (kVersioned<Managed>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = flags;
  }
  managed.deleter = [](Managed* done) { delete static_cast<Loan<Managed>*>(done->manager_ctx); };
  PyObject* capsule = PyCapsule_New(&managed, kFresh<Managed>, [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, kFresh<Managed>) == 0) return;  // A consumer took it.
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(dying, kFresh<Managed>));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  managed.manager_ctx = loan.release();
  return nb::steal(capsule);
}

nb::object to_dlpack(const Tensor& tensor, std::optional<int64_t> stream,
                     std::optional<Pair> max_version, std::optional<Pair> dl_device,
                     std::optional<bool> copy) {
  const bool to_host = dl_device && dl_device->first == kDLCPU;
  const Device device = to_host ? Device::cpu() : tensor.device();
  const DLDevice place = dlpack_device(device);
  require_buffer(place.device_type != kDLExtDev && (device == tensor.device() || copy != false),
                 "a tensor on {} can't be shared; copy it to cpu with aten::_to_copy",
                 tensor.device());
  require_buffer(!dl_device || to_host || dl_device == Pair(place.device_type, place.device_id),
                 "a tensor on {} can be shared only there, or as a copy in host memory", device);
  const bool copied = device != tensor.device() || copy == true;
  const Tensor shared =
      copied ? call("aten::_to_copy", {tensor}, {{"device", device}})[0].tensor() : tensor;
  require_buffer(signs_of(shared) == 0,
                 "a lazy conjugate or negative can't be shared; use aten::resolve_conj and "
                 "aten::resolve_neg");
  const bool read_only = !shared.storage()->is_writable();
  if (max_version && max_version->first >= 1) {
    return lend<DLManagedTensorVersioned>(shared, stream,
                                          (copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0) |
                                              (read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0));
  }
  require_buffer(!read_only, "a read-only tensor can only be shared by DLPack 1.0 or later");
  return lend<DLManagedTensor>(shared, stream, 0);
}

Device device_of(nb::handle array) {
  if (!nb::hasattr(array, "__dlpack_device__")) return Device::cpu();
  const auto [type, index] = nb::cast<Pair>(array.attr("__dlpack_device__")());
  return device_for({static_cast<DLDeviceType>(type), index});
}

nb::object capsule_of(nb::handle array, Device device) {
  // PyTorch lends the stored values of a lazily negated tensor, without their sign.
  require_buffer(!nb::hasattr(array, "is_neg") || !nb::cast<bool>(array.attr("is_neg")()),
                 "a tensor with the negative bit can't be shared; use resolve_neg()");
  const nb::dict options;
  if (!device.is_cpu()) options["stream"] = current_stream_number(device);
  try {
    return array.attr("__dlpack__")(
        "max_version"_a = Pair(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return array.attr("__dlpack__")(**options);  // The way to reach a producer before 1.0.
  }
}

}  // namespace

Tensor from_dlpack(nb::handle array) {
  if (nb::isinstance<Tensor>(array)) return nb::cast<Tensor>(array);
  require<TypeError>(nb::hasattr(array, "__dlpack__"), "a {} has no __dlpack__ method",
                     nb::inst_name(array).c_str());
  const Device device = device_of(array);
  const nb::object capsule = capsule_of(array, device);
  const bool versioned = PyCapsule_IsValid(capsule.ptr(), kFresh<DLManagedTensorVersioned>) != 0;
  return versioned ? take<DLManagedTensorVersioned>(capsule, device)
                   : take<DLManagedTensor>(capsule, device);
}

void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor) {
  module.def("from_dlpack", from_dlpack,
             "A tensor that shares an array's memory. If that is read-only, so is the tensor.");
  tensor.def("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
  tensor.def("__dlpack_device__", [](const Tensor& self) {
    const DLDevice place = dlpack_device(self.device());
    return Pair(place.device_type, place.device_id);
  });
}

}  // namespace tenon::python
