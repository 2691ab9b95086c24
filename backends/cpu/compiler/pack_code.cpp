#include "compiler/pack_code.hpp"

#include "engine/schedule.hpp"

namespace tenon::cpu {

// `half` is given the member of `Pack` to work on.
template <class Half>
Pack PackCode::by_halves(tenon_dtype type, const Half& half) {
  const Virtual low = half(&Pack::low);
  return {low, is_wide(type) && !halved_ ? half(&Pack::high) : low};
}

Pack PackCode::compute(uint16_t op, tenon_dtype type, Pack a, Pack b, Pack c) {
  const bool wide = is_wide(type);
  if (op == TENON_OP_CARRY || op == TENON_OP_BITCAST) return copy(type, a);
  if (op == TENON_OP_SELECT) return select(type, a.low, b, c);
  if (type == TENON_BOOL) return Pack(registers_.on_masks(op, a.low, b.low));
  if (op >= TENON_OP_EQ && op <= TENON_OP_LE) {
    const Pack halves =
        by_halves(type, [&](auto half) { return registers_.compare(op, type, a.*half, b.*half); });
    return wide ? Pack(registers_.join_masks(halves.low, halves.high)) : halves;
  }
  // Only an instruction's last input can be in memory.
  if ((op == TENON_OP_ADD || op == TENON_OP_MUL || op == TENON_OP_AND) && as_.is_constant(a.low)) {
    std::swap(a, b);
  }
  return by_halves(type, [&](auto half) {
    if (op == TENON_OP_FMA) return registers_.multiply_add(wide, a.*half, b.*half, c.*half);
    return plugin::is_float(type) ? registers_.on_floats(op, wide, a.*half, b.*half)
                                  : registers_.on_integers(op, wide, a.*half, b.*half);
  });
}

Pack PackCode::multiply_low_halves(Pack a, Pack b) {
  return by_halves(TENON_INT64,
                   [&](auto half) { return registers_.multiply_low_halves(a.*half, b.*half); });
}

Pack PackCode::xor_three(tenon_dtype type, Pack a, Pack b, Pack c) {
  return by_halves(type,
                   [&](auto half) { return registers_.xor_three(a.*half, b.*half, c.*half); });
}

Pack PackCode::select(tenon_dtype type, Virtual mask, Pack chosen, Pack otherwise) {
  if (type == TENON_BOOL) {
    const Pack difference = compute(TENON_OP_XOR, type, chosen, otherwise);
    return compute(TENON_OP_XOR, type, compute(TENON_OP_AND, type, difference, Pack(mask)),
                   otherwise);
  }
  return by_halves(type, [&](auto half) {
    const Virtual lanes = is_wide(type) ? wide_mask(mask, half == &Pack::high) : mask;
    return registers_.blend(is_wide(type), lanes, chosen.*half, otherwise.*half);
  });
}

Pack PackCode::copy(tenon_dtype type, Pack a) {
  return by_halves(type, [&](auto half) { return as_.copy(a.*half); });
}

void PackCode::assign(Pack to, Pack from) {
  as_.assign(to.low, from.low);
  if (to.is_split()) as_.assign(to.high, from.high);
}

Pack PackCode::cast(tenon_dtype from, tenon_dtype to, Pack a) {
  if (from == to) return copy(to, a);
  const Pack zero(as_.splat(0, true));
  if (to == TENON_BOOL) return compute(TENON_OP_NE, from, a, zero);
  if (from == TENON_BOOL) {
    const int64_t one = lane_bits(to, plugin::is_float(to) ? plugin::bits_from_real(1) : 1);
    return select(to, a.low, Pack(as_.splat(one, is_wide(to))), zero);
  }
  if (is_wide(from)) {
    const Pack halves =
        by_halves(from, [&](auto half) { return registers_.convert(from, to, a.*half); });
    return is_wide(to) ? halves : Pack(registers_.join(halves.low, halves.high));
  }
  return by_halves(to, [&](auto half) {
    return registers_.convert(
        from, to, half == &Pack::low ? a.low : shift_down(from, a, as_.lanes() / 2).low);
  });
}

Pack PackCode::widen(tenon_dtype dtype, Pack stored) {
  return plugin::dtype_size(dtype) >= 4 ? stored : Pack(registers_.widen(dtype, stored.low));
}

Pack PackCode::narrow(tenon_dtype dtype, Pack a) {
  return plugin::dtype_size(dtype) >= 4 ? a : Pack(registers_.narrow(dtype, a.low));
}

Pack PackCode::narrow_and_widen(tenon_dtype dtype, Pack a) {
  if (dtype == plugin::value_type(dtype)) return copy(dtype, a);
  if (dtype != TENON_BFLOAT16) return widen(dtype, narrow(dtype, a));
  const Pack rounded(registers_.round_to_bfloat16(a.low));
  return compute(TENON_OP_AND, TENON_INT32, rounded, Pack(as_.splat(0xFFFF0000, false)));
}

Pack PackCode::shift_down(tenon_dtype type, Pack a, int count) {
  if (type == TENON_BOOL) return Pack(registers_.shift_mask_down(a.low, count));
  const int bytes = count * plugin::dtype_size(type);
  return Pack(bytes == as_.vector_bytes() ? a.high : registers_.shift_down(a.low, bytes));
}

Pack PackCode::shift_up(tenon_dtype type, Pack a, int count) {
  if (type == TENON_BOOL) {
    return cast(TENON_INT32, type, shift_up(TENON_INT32, cast(type, TENON_INT32, a), count));
  }
  const int bytes = count * plugin::dtype_size(type);
  if (bytes == as_.vector_bytes()) return Pack(a.low);
  const Virtual low = registers_.shift_up(a.low, a.low, bytes);
  return {low, a.is_split() ? registers_.shift_up(a.high, a.low, bytes) : low};
}

Pack PackCode::spread(tenon_dtype type, Pack a) {
  return Pack(type == TENON_BOOL ? registers_.spread_mask(a.low)
                                 : registers_.spread(is_wide(type), a.low));
}

Pack PackCode::lane_numbers() {
  return by_halves(TENON_INT64, [&](auto half) { return as_.lane_numbers(half == &Pack::high); });
}

Virtual PackCode::wide_mask(Virtual mask, bool upper) {
  return registers_.widen_mask(upper ? registers_.shift_mask_down(mask, as_.lanes() / 2) : mask);
}

}  // namespace tenon::cpu
