// The primitives that run only on panels.
#pragma once

#include <tenon/plugin/primitive.h>

namespace tenon::cpu::panels {

// By constant weights: in one group, or depthwise in float32.
extern const tenon_primitive convolution_primitive;
// For float32 and the half types.
extern const tenon_primitive attention_primitive;

}  // namespace tenon::cpu::panels
