// All that differs between C-like kernel languages. The rest of the generated source is in their
// common subset, and reaches these through the prelude's names.
#pragma once

#include <tenon/plugin/source/text.hpp>

namespace tenon::plugin::source {

// Each member's comment gives its spelling in OpenCL C. They may use GROUP_SIZE, and the types
// i8, u8, i16, ..., u64. The language must overload fabs, fma, sqrt, floor, ceil, trunc and rint.
struct Dialect {
  std::string_view header;     // Pragmas. These or the compiler's options must forbid contraction.
  std::string_view int64;      // long
  std::string_view kernel;     // __kernel
  std::string_view function;   // static inline
  std::string_view global;     // __global
  std::string_view shared;     // __local
  std::string_view in_shared;  // __local, on what a pointer points to
  std::string_view barrier;    // barrier(CLK_LOCAL_MEM_FENCE)
  std::string_view local_id;   // get_local_id(0)
  std::string_view group_id;   // get_group_id(0). Groups beyond those asked for do nothing.

  // Names of functions.
  std::string_view float_from_bits;   // as_float
  std::string_view bits_from_float;   // as_uint
  std::string_view double_from_bits;  // as_double
  std::string_view bits_from_double;  // as_ulong
  std::string_view fetch_add32;       // atomic_add, on shared memory
  std::string_view compare_swap32;    // atomic_cmpxchg
  std::string_view compare_swap64;    // atom_cmpxchg; empty if the device lacks it.

  // Bodies of functions.
  std::string_view float_from_half;  // From `u16 bits`.
  std::string_view half_from_float;  // From `float value`, rounding to nearest even.

  // Optional. A macro's body, for the `value` of work-item `source` in a warp of 32.
  std::string_view shuffle;
  // Optional statements that may return a result before the portable code does.
  std::string_view quick_bfloat16;  // From `float value`.
  std::string_view quick_min;       // From `float a, float b`; NaN if either is.
  std::string_view quick_max;
};

// What every kernel starts with. Its groups have `group_size` work-items, a power of two.
inline std::string prelude(const Dialect& dialect, int group_size) {
  return fill(R"($header
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef $long i64;
typedef unsigned $long u64;

#define GROUP_SIZE $size
#define KERNEL $kernel
#define FUNCTION $function
#define GLOBAL $global
#define SHARED $shared
#define IN_SHARED $inShared
#define BARRIER $barrier
#define LOCAL_ID ((i32)($local))
#define GROUP_ID ((i64)($group))
#define float32_from_bits $toFloat
#define bits_from_float32 $fromFloat
#define float64_from_bits $toDouble
#define bits_from_float64 $fromDouble
#define compare_swap32 $swapNarrow
#define compare_swap64 $swapWide
#define fetch_add32 $add
$shuffle
FUNCTION float min_float32(float a, float b) { $min return a < b || a != a ? a : b; }
FUNCTION float max_float32(float a, float b) { $max return a > b || a != a ? a : b; }
FUNCTION i64 least(i64 a, i64 b) { return a < b ? a : b; }
FUNCTION float float16_from_bits(u16 bits) { $widen }
FUNCTION u16 bits_from_float16(float value) { $narrow }
FUNCTION float bfloat16_from_bits(u16 bits) { return float32_from_bits((u32)bits << 16); }
FUNCTION u16 bits_from_bfloat16(float value) { $bfloat
  const u32 bits = bits_from_float32(value);
  return (u16)((value != value ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
}
)",
              {{"header", dialect.header},
               {"long", dialect.int64},
               {"size", group_size},
               {"kernel", dialect.kernel},
               {"function", dialect.function},
               {"global", dialect.global},
               {"shared", dialect.shared},
               {"inShared", dialect.in_shared},
               {"barrier", group_size > 1 ? dialect.barrier : ""},
               {"local", group_size > 1 ? dialect.local_id : "0"},
               {"group", dialect.group_id},
               {"toFloat", dialect.float_from_bits},
               {"fromFloat", dialect.bits_from_float},
               {"toDouble", dialect.double_from_bits},
               {"fromDouble", dialect.bits_from_double},
               {"swapNarrow", dialect.compare_swap32},
               {"swapWide", dialect.compare_swap64},
               {"add", dialect.fetch_add32},
               {"shuffle", dialect.shuffle.empty()
                               ? ""
                               : "#define SHUFFLE(value, source) " + std::string(dialect.shuffle)},
               {"min", dialect.quick_min},
               {"max", dialect.quick_max},
               {"bfloat", dialect.quick_bfloat16},
               {"widen", dialect.float_from_half},
               {"narrow", dialect.half_from_float}});
}

}  // namespace tenon::plugin::source
