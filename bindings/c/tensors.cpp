// Tensors' lifetimes, and their elements to and from the caller's memory.
#include <tenon/autograd.h>
#include <tenon/lazy_signs.h>
#include <tenon/own_elements.h>
#include <tenon/syntax.h>

#include "boundary.h"
#include "dlpack_exchange.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

void require_elements(const void* data, size_t bytes, Ints sizes, DType dtype) {
  const int64_t wanted = checked_multiply(element_count(sizes), item_size(dtype));
  require(std::cmp_equal(bytes, wanted), "{}{} has {} bytes, but the memory has {}", dtype, sizes,
          wanted, bytes);
  if (bytes > 0) given(data, "data");
}

}  // namespace

tenon_tensor* tenon_tensor_retain(tenon_tensor* tensor) { return shared(tensor).release(); }

void tenon_tensor_release(tenon_tensor* tensor) { Ref<tenon_tensor>::adopt(tensor); }

void tenon_tensor_list_release(tenon_tensor_list* list) {
  if (list == nullptr) return;
  tenon_value value{TENON_VALUE_TENSORS, static_cast<uint32_t>(list->count), {}};
  value.as.tensors = std::exchange(*list, {}).items;
  tenon_value_release(&value);
}

tenon_status tenon_tensor_describe(tenon_tensor* tensor, tenon_tensor_info* info,
                                   tenon_error** error) {
  return guarded(__func__, error, [&] {
    const Tensor self = given_tensor(tensor);
    const bool has_address = self.device().is_cpu() && signs_of(self) == 0 && !is_shell(self);
    *given(info, "info") = {
        .rank = self.dim(),
        .sizes = self.sizes().data(),
        .strides = self.strides().data(),
        .storage_offset = self.storage_offset(),
        .numel = self.numel(),
        .data = has_address ? self.data_ptr() : nullptr,
        .device = self.device().code(),
        .dtype = static_cast<tenon_dtype>(self.dtype()),
        .contiguous = self.is_contiguous(),
        .writable = self.storage()->is_writable(),
        .requires_grad = requires_grad(self),
    };
  });
}

tenon_status tenon_tensor_from_host(const void* data, size_t bytes, const int64_t* sizes,
                                    size_t rank, tenon_dtype dtype, tenon_device_code device,
                                    tenon_tensor** result, tenon_error** error) {
  return guarded(__func__, error, [&] {
    tenon_tensor*& made = cleared(result, "result");
    const Ints shape = given_list(sizes, rank, "sizes");
    require_elements(data, bytes, shape, given_dtype(dtype));
    made = Tensor::from_host(data, shape, given_dtype(dtype), given_device(device)).release();
  });
}

tenon_status tenon_tensor_borrow(void* data, size_t bytes, const int64_t* sizes,
                                 const int64_t* strides, size_t rank, tenon_dtype dtype,
                                 void (*deleter)(void* context), void* context,
                                 tenon_tensor** result, tenon_error** error) {
  return guarded(__func__, error, [&] {
    const std::shared_ptr<void> owner(context, deleter != nullptr ? deleter : [](void*) {});
    tenon_tensor*& made = cleared(result, "result");
    const Ints shape = given_list(sizes, rank, "sizes");
    const DType type = given_dtype(dtype);
    require(bytes <= INT64_MAX, "memory can't have {} bytes", bytes);
    if (bytes > 0) given(data, "data");
    require(reinterpret_cast<uintptr_t>(data) % item_size(real_dtype(type)) == 0,
            "the memory isn't aligned for {}", type);
    element_count(shape);
    const Shape steps = strides != nullptr ? Shape(Ints(strides, rank)) : contiguous_strides(shape);
    const Storage storage = StorageBody::borrow(data, static_cast<int64_t>(bytes), {}, owner);
    made = Tensor::on_storage(storage, type, shape, steps, 0).release();
  });
}

tenon_status tenon_tensor_read(tenon_tensor* tensor, tenon_dtype dtype, void* data, size_t bytes,
                               tenon_error** error) {
  return guarded(__func__, error, [&] {
    const Tensor self = given_tensor(tensor);
    const DType type = given_dtype(dtype);
    require_elements(data, bytes, self.sizes(), type);
    if (self.dtype() == type && self.is_contiguous() && signs_of(self) == 0) return self.read(data);
    const NoGradScope no_grad;
    self.to(type).resolve_conj().resolve_neg().contiguous().read(data);
  });
}

tenon_status tenon_tensor_to_text(tenon_tensor* tensor, char** text, tenon_error** error) {
  return guarded(__func__, error, [&] {
    char*& made = cleared(text, "text");
    made = hand_over(to_string(given_tensor(tensor)));
  });
}

tenon_status tenon_tensor_from_dlpack(DLManagedTensorVersioned* array, tenon_tensor** result,
                                      tenon_error** error) {
  return guarded(__func__, error, [&] {
    if (result != nullptr) *result = nullptr;
    Tensor taken = dlpack::take(given(array, "array"));
    given(result, "result");
    *result = taken.release();
  });
}

tenon_status tenon_tensor_to_dlpack(tenon_tensor* tensor, const int64_t* stream,
                                    DLManagedTensorVersioned** result, tenon_error** error) {
  return guarded(__func__, error, [&] {
    DLManagedTensorVersioned*& made = cleared(result, "result");
    made = dlpack::lend<DLManagedTensorVersioned>(
        given_tensor(tensor), stream != nullptr ? std::optional(*stream) : std::nullopt);
  });
}
