// TENON_SORT for every dtype, at any strides.
#pragma once

#include <tenon/plugin/primitive.h>

namespace tenon::cpu {

extern const tenon_primitive sort_primitive;

}  // namespace tenon::cpu
