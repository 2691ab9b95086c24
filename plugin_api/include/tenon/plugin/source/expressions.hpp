// Types, constants, conversions and arithmetic as source text. Memory is always unsigned integers,
// and a BOOL value is an i32 that is 0 or 1. Inputs are names, or are otherwise safe to repeat.
#pragma once

#include <tenon/plugin/evaluator/arithmetic.hpp>
#include <tenon/plugin/source/text.hpp>

namespace tenon::plugin::source {

inline int bit_width(tenon_dtype dtype) { return 8 * dtype_size(dtype); }

inline std::string memory_type(tenon_dtype dtype) { return fill("u$n", {{"n", bit_width(dtype)}}); }

inline std::string type_name(tenon_dtype type) {
  switch (type) {
    case TENON_INT64: return "i64";
    case TENON_FLOAT32: return "float";
    case TENON_FLOAT64: return "double";
    default: return "i32";
  }
}

// The value that memory with these bits loads as.
inline std::string from_bits(tenon_dtype dtype, std::string_view bits) {
  const std::string_view pattern = dtype == TENON_BOOL       ? "($bits != 0)"
                                   : dtype == TENON_UINT8    ? "(i32)$bits"
                                   : dtype == TENON_BFLOAT16 ? "bfloat16_from_bits($bits)"
                                   : is_float(dtype)         ? "float$n_from_bits($bits)"
                                                             : "(i$n)$bits";
  return fill(pattern, {{"bits", bits}, {"n", bit_width(dtype)}});
}

// The bits that a value is stored as.
inline std::string to_bits(tenon_dtype dtype, std::string_view value) {
  const std::string_view pattern = dtype == TENON_BFLOAT16 ? "bits_from_bfloat16($value)"
                                   : is_float(dtype)       ? "bits_from_float$n($value)"
                                                           : "(u$n)($value)";
  return fill(pattern, {{"value", value}, {"n", bit_width(dtype)}});
}

// A scalar as the bits that storing it would give, so that no device needs FLOAT64 to read it.
inline int64_t scalar_word(int64_t scalar, tenon_dtype type) {
  return evaluator::value_from_bits(scalar, type).as<int64_t>();
}

inline std::string from_word(tenon_dtype type, std::string_view word) {
  return from_bits(type, fill("($type)$word", {{"type", memory_type(type)}, {"word", word}}));
}

inline std::string constant(int64_t scalar, tenon_dtype type) {
  return from_word(type, std::to_string(static_cast<uint64_t>(scalar_word(scalar, type))) + "ul");
}

inline std::string cast(tenon_dtype from, tenon_dtype to, std::string_view a) {
  const std::string_view pattern =
      to == TENON_BOOL ? "$a != 0"
      : is_float(from) && !is_float(to)
          ? "$a >= -0x1p$topf && $a < 0x1p$topf ? ($T)$a : ($T)((u64)1 << $top)"
          : "($T)$a";
  const int top = bit_width(to) - 1;
  return fill(pattern,
              {{"a", a}, {"T", type_name(to)}, {"top", top}, {"topf", std::to_string(top) + "f"}});
}

inline std::string_view float_pattern(uint16_t op) {
  switch (op) {
    case TENON_OP_ADD: return "$a + $b";
    case TENON_OP_SUB: return "$a - $b";
    case TENON_OP_MUL: return "$a * $b";
    case TENON_OP_DIV: return "$a / $b";
    case TENON_OP_NEG: return "-$a";
    case TENON_OP_ABS: return "fabs($a)";
    case TENON_OP_MIN: return "$a < $b || $a != $a ? $a : $b";
    case TENON_OP_MAX: return "$a > $b || $a != $a ? $a : $b";
    case TENON_OP_FMA: return "fma($a, $b, $c)";
    case TENON_OP_SQRT: return "sqrt($a)";
    case TENON_OP_FLOOR: return "floor($a)";
    case TENON_OP_CEIL: return "ceil($a)";
    case TENON_OP_TRUNC: return "trunc($a)";
    case TENON_OP_ROUND: return "rint($a)";
    case TENON_OP_EXP: return "exp($a)";
    default: evaluator::reject_instruction(op);
  }
}

// $U is the unsigned type, whose arithmetic wraps.
inline std::string_view integer_pattern(uint16_t op) {
  switch (op) {
    case TENON_OP_ADD: return "($T)(($U)$a + ($U)$b)";
    case TENON_OP_SUB: return "($T)(($U)$a - ($U)$b)";
    case TENON_OP_MUL: return "($T)(($U)$a * ($U)$b)";
    case TENON_OP_DIV: return "$b == 0 ? 0 : $b == -1 ? ($T)(0 - ($U)$a) : $a / $b";
    case TENON_OP_REM: return "$b == 0 ? $a : $b == -1 ? 0 : $a % $b";
    case TENON_OP_NEG: return "($T)(0 - ($U)$a)";
    case TENON_OP_ABS: return "$a < 0 ? ($T)(0 - ($U)$a) : $a";
    case TENON_OP_MIN: return "$a < $b ? $a : $b";
    case TENON_OP_MAX: return "$a > $b ? $a : $b";
    case TENON_OP_AND: return "$a & $b";
    case TENON_OP_OR: return "$a | $b";
    case TENON_OP_XOR: return "$a ^ $b";
    case TENON_OP_NOT: return "~$a";
    case TENON_OP_SHL: return "($U)$b < $n ? ($T)(($U)$a << $b) : 0";
    case TENON_OP_SHR: return "$a >> (($U)$b < $n ? $b : $n - 1)";
    case TENON_OP_SHRU: return "($U)$b < $n ? ($T)(($U)$a >> $b) : 0";
    default: evaluator::reject_instruction(op);
  }
}

inline std::string_view pattern_for(uint16_t op, tenon_dtype type) {
  switch (op) {
    case TENON_OP_EQ: return "$a == $b";
    case TENON_OP_NE: return "$a != $b";
    case TENON_OP_LT: return "$a < $b";
    case TENON_OP_LE: return "$a <= $b";
    case TENON_OP_SELECT: return "$a ? $b : $c";
    default: break;
  }
  if (type == TENON_FLOAT32 && op == TENON_OP_MIN) return "min_float32($a, $b)";
  if (type == TENON_FLOAT32 && op == TENON_OP_MAX) return "max_float32($a, $b)";
  if (type != TENON_BOOL) return is_float(type) ? float_pattern(op) : integer_pattern(op);
  switch (op) {
    case TENON_OP_NOT: return "!$a";
    // A scatter's rules, and a product's sums.
    case TENON_OP_ADD:
    case TENON_OP_MAX: return integer_pattern(TENON_OP_OR);
    case TENON_OP_MUL:
    case TENON_OP_MIN: return integer_pattern(TENON_OP_AND);
    default: return integer_pattern(op);
  }
}

// An instruction that is a pure function of its inputs, the first of which has this type.
inline std::string operation(uint16_t op, tenon_dtype type, std::string_view a, std::string_view b,
                             std::string_view c = {}) {
  return fill(pattern_for(op, type), {{"a", a},
                                      {"b", b},
                                      {"c", c},
                                      {"T", type_name(type)},
                                      {"U", memory_type(type)},
                                      {"n", bit_width(type)}});
}

}  // namespace tenon::plugin::source
