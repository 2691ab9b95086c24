// Instructions on packs of columns.
#pragma once

#include "compiler/register_code.hpp"

namespace tenon::cpu {

// `Assembler::lanes()` values: a mask for a BOOL, one vector for a 32-bit type, and two for a
// 64-bit one. Where only one register is used, both members name it.
struct Pack {
  Pack() = default;
  explicit Pack(Virtual only) : low(only), high(only) {}
  Pack(Virtual first, Virtual second) : low(first), high(second) {}

  bool is_split() const { return low.id != high.id; }

  Virtual low;
  Virtual high;
};

class PackCode {
 public:
  // With `halved`, the second half of a 64-bit result just repeats the first.
  explicit PackCode(RegisterCode& registers, bool halved = false)
      : as_(registers.assembler()), registers_(registers), halved_(halved) {}

  // `type` is that of the last input.
  Pack compute(uint16_t op, tenon_dtype type, Pack a, Pack b = {}, Pack c = {});
  Pack multiply_low_halves(Pack a, Pack b);
  Pack xor_three(tenon_dtype type, Pack a, Pack b, Pack c);
  Pack cast(tenon_dtype from, tenon_dtype to, Pack a);
  Pack select(tenon_dtype type, Virtual mask, Pack chosen, Pack otherwise);
  Pack copy(tenon_dtype type, Pack a);
  void assign(Pack to, Pack from);

  // From and to the elements as they are in memory. These two may return their input.
  Pack widen(tenon_dtype dtype, Pack stored);
  Pack narrow(tenon_dtype dtype, Pack a);
  Pack narrow_and_widen(tenon_dtype dtype, Pack a);

  // Moves the `count` lanes after the first `count` to the start. `count` is a power of two.
  Pack shift_down(tenon_dtype type, Pack a, int count);
  // Moves each lane `count` places later, where that is a power of two. If the pack isn't split,
  // the last lanes come round to the start.
  Pack shift_up(tenon_dtype type, Pack a, int count);
  // Copies the first lane to all.
  Pack spread(tenon_dtype type, Pack a);
  // INT64: 0, 1, 2 and so on.
  Pack lane_numbers();
  // The part of a mask that goes with one register of 64-bit values.
  Virtual wide_mask(Virtual mask, bool upper);

 private:
  template <class Half>
  Pack by_halves(tenon_dtype type, const Half& half);

  Assembler& as_;
  RegisterCode& registers_;
  bool halved_;
};

}  // namespace tenon::cpu
