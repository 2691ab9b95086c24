// TENON_FACTORIZATION, in every variant, on OpenBLAS's LAPACK.
#pragma once

#include <tenon/plugin/primitive.h>

namespace tenon::cpu {

extern const tenon_primitive factorization_primitive;

}  // namespace tenon::cpu
