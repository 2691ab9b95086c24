// TENON_MATMUL for every dtype but BOOL, at any strides. Only those that run on panels may
// have an epilogue.
#pragma once

#include <tenon/plugin/primitive.h>

namespace tenon::cpu {

extern const tenon_primitive matmul_primitive;

}  // namespace tenon::cpu
