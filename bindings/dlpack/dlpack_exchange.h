// Between tensors and DLPack's two structures, DLManagedTensorVersioned and DLManagedTensor.
#pragma once

#include "dlpack_devices.h"

namespace tenon::dlpack {

template <class Managed>
constexpr bool kVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;

// Shares the array's memory. Its deleter is called when that is freed, or if this fails.
template <class Managed>
Tensor take(Managed* managed);

// The memory is kept until the result's deleter is called. `stream` is the consumer's.
template <class Managed>
Managed* lend(const Tensor& tensor, std::optional<int64_t> stream, bool copied = false);

void require_sharable_device(Device device);

}  // namespace tenon::dlpack
