// Calls of the operators on sparse, quantized and nested tensors, which no sample can give.
#pragma once

#include <tenon/operator.h>

namespace tenon::cli {

bool takes_other_layouts(const Operator& op);

// Bound arguments on the device, for a call that is valid on `cpu`; nothing if none is found.
std::optional<std::vector<Boxed>> layout_call(const Operator& op, Device device);

}  // namespace tenon::cli
