#include "dlpack_exchange.h"

#include <tenon/lazy_signs.h>
#include <tenon/own_elements.h>

namespace tenon::dlpack {
namespace {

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

Tensor borrow(const DLTensor& array, std::shared_ptr<void> owner) {
  const Device device = device_for(array.device);
  const DType dtype = dtype_for(array.dtype);
  require_sharable(array.ndim == 0 || (array.ndim > 0 && array.shape != nullptr),
                   "an array of rank {} has no valid shape", array.ndim);
  const Ints sizes(array.shape, array.ndim);
  if (element_count(sizes) == 0) return Tensor::allocate(sizes, dtype, device);

  Shape strides = contiguous_strides(sizes);
  for (size_t axis = 0; array.strides != nullptr && axis < sizes.size(); ++axis) {
    require_sharable(array.strides[axis] >= 0 || sizes[axis] == 1,
                     "an array with negative strides, {}, can't be shared; pass a copy of it",
                     Ints(array.strides, array.ndim));
    strides[axis] = std::abs(array.strides[axis]);
  }
  require_sharable(array.data != nullptr, "an array with elements has no data");
  char* first = static_cast<char*>(array.data) + array.byte_offset;
  require_sharable(reinterpret_cast<uintptr_t>(first) % item_size(real_dtype(dtype)) == 0,
                   "an unaligned {} array can't be shared; pass a copy of it", dtype);
  const int64_t bytes = checked_multiply(extent(sizes, strides), item_size(dtype));
  const Storage storage = StorageBody::borrow(first, bytes, device, std::move(owner));
  storage->use_on_current_stream();
  return Tensor::on_storage(storage, dtype, sizes, strides, 0);
}

template <class Managed>
struct Loan {
  Managed managed;
  Tensor view;                             // Its own, since the lender's shape can change.
  std::optional<ConsumerStream> consumer;  // Last, so that it ends before the memory is freed.
};

}  // namespace

template <class Managed>
Tensor take(Managed* managed) {
  const std::shared_ptr<Managed> owner(managed, [](Managed* done) {
    if (done->deleter != nullptr) done->deleter(done);
  });
  bool read_only = false;
  if constexpr (kVersioned<Managed>) {
    require_sharable(managed->version.major == DLPACK_MAJOR_VERSION,
                     "DLPack version {} is not supported", managed->version.major);
    read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  }
  Tensor tensor = borrow(managed->dl_tensor, owner);
  if (read_only) tensor.storage()->make_read_only();
  return tensor;
}

template <class Managed>
Managed* lend(const Tensor& tensor, std::optional<int64_t> stream, bool copied) {
  require_sharable_device(tensor.device());
  if (is_shell(tensor)) {
    const auto [kind, way] = shell_kind(tensor);
    require_sharable(false, "a {} tensor can't be shared; share its parts, or use aten::{}", kind,
                     way);
  }
  require_sharable(signs_of(tensor) == 0,
                   "a lazy conjugate or negative can't be shared; use aten::resolve_conj and "
                   "aten::resolve_neg");
  const bool read_only = !tensor.storage()->is_writable();
  require_sharable(kVersioned<Managed> || !read_only,
                   "a read-only tensor can only be shared by DLPack 1.0 or later");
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
    managed.flags = (copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0) |
                    (read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0);
  }
  managed.deleter = [](Managed* done) { delete static_cast<Loan<Managed>*>(done->manager_ctx); };
  managed.manager_ctx = loan.release();
  return &managed;
}

void require_sharable_device(Device device) {
  require_sharable(dlpack_device(device).device_type != kDLExtDev,
                   "a tensor on {} can't be shared; copy it to cpu with aten::_to_copy", device);
}

template Tensor take(DLManagedTensor*);
template Tensor take(DLManagedTensorVersioned*);
template DLManagedTensor* lend(const Tensor&, std::optional<int64_t>, bool);
template DLManagedTensorVersioned* lend(const Tensor&, std::optional<int64_t>, bool);

}  // namespace tenon::dlpack
