// Instructions on one vector register. What AVX2 and AVX-512 do differently is virtual.
// Results are always new registers, so that their inputs may be overwritten later.
#pragma once

#include <tenon/plugin/formula.h>

#include <memory>

#include "compiler/assembler.hpp"

namespace tenon::cpu {

// A mask covers the lanes of a register of 32-bit values, unless it is said to be for 64-bit ones.
class RegisterCode {
 public:
  explicit RegisterCode(Assembler& assembler) : as_(assembler) {}
  virtual ~RegisterCode() = default;

  Assembler& assembler() const { return as_; }

  // `wide` values have 64 bits.
  Virtual on_floats(uint16_t op, bool wide, Virtual a, Virtual b);
  Virtual multiply_add(bool wide, Virtual a, Virtual b, Virtual c);
  virtual Virtual on_integers(uint16_t op, bool wide, Virtual a, Virtual b);
  // The 64-bit product of the low 32 bits of each lane, unsigned.
  Virtual multiply_low_halves(Virtual a, Virtual b);
  virtual Virtual xor_three(Virtual a, Virtual b, Virtual c) {
    return on_integers(TENON_OP_XOR, true, on_integers(TENON_OP_XOR, true, a, b), c);
  }
  // Gives a mask for values of this type.
  Virtual compare(uint16_t op, tenon_dtype type, Virtual a, Virtual b);
  virtual Virtual blend(bool wide, Virtual mask, Virtual chosen, Virtual otherwise) = 0;

  // Between widths, the 32-bit values fill half a register.
  virtual Virtual convert(tenon_dtype from, tenon_dtype to, Virtual a);
  // From and to elements of 1 or 2 bytes, packed from the start of the register.
  Virtual widen(tenon_dtype dtype, Virtual stored);
  Virtual narrow(tenon_dtype dtype, Virtual a);
  // Leaves it in the upper half of each lane.
  virtual Virtual round_to_bfloat16(Virtual a);

  // Moves the `bytes` after the first `bytes` to the start. `bytes` is a power of two.
  virtual Virtual shift_down(Virtual a, int bytes);
  // Moves all up by `bytes`, a power of two up to half a register, and the end of `below` in.
  virtual Virtual shift_up(Virtual a, Virtual below, int bytes) = 0;
  // Copies the first lane to all.
  Virtual spread(bool wide, Virtual a);
  // Joins the first halves of two registers.
  virtual Virtual join(Virtual low, Virtual high) = 0;
  // From and to a general register, where true is -1. These make no virtual registers.
  virtual void from_scalar(tenon_dtype type, Virtual lanes, Virtual scalar) = 0;
  virtual void to_scalar(tenon_dtype type, Virtual scalar, Virtual lanes);

  virtual Virtual on_masks(uint16_t op, Virtual a, Virtual b) = 0;
  virtual Virtual shift_mask_down(Virtual mask, int lanes) = 0;
  virtual Virtual spread_mask(Virtual mask) = 0;
  // The first half of a mask, for 64-bit values; and a mask from two such.
  virtual Virtual widen_mask(Virtual mask) = 0;
  virtual Virtual join_masks(Virtual low, Virtual high) = 0;
  virtual Virtual first_lanes(Virtual count) = 0;
  // A general register with a bit for each lane.
  virtual Virtual mask_bits(Virtual mask) = 0;
  // Clears the zero flag if some lane is in both.
  virtual void test_masks(Virtual a, Virtual b) = 0;

  // For elements of `size` bytes. Lanes outside the mask touch no memory, and load as zero.
  virtual bool can_mask(int size) const = 0;
  virtual Virtual load_masked(int size, const Place& place, Virtual mask) = 0;
  virtual void store_masked(int size, const Place& place, Virtual elements, Virtual mask) = 0;
  // Elements of 4 or 8 bytes, at INT64 `offsets` from the address in `base`.
  virtual Virtual gather(int size, Virtual base, Virtual offsets, Virtual mask) = 0;

  // Whether it has the rest for elements of this size.
  virtual bool can_pick(int size) const = 0;
  // Elements from two packs of them, by the low bits of INT32 `places`; or for 8 bytes, from two
  // registers by INT64 ones. Zero outside the mask.
  virtual Virtual pick(int size, Virtual low, Virtual high, Virtual places, Virtual mask) = 0;
  // Elements of 2 bytes, to every other place.
  virtual void store_every_other(const Place& /*place*/, Virtual /*elements*/, Virtual /*mask*/) {}

 protected:
  // Predicates of vcmpps. vpcmpd has the same for the comparisons that formulas have.
  static constexpr uint8_t kUnordered = 3;
  static constexpr uint8_t predicate(uint16_t op) {
    constexpr uint8_t kEqualNotEqualLessAtMost[] = {0, 4, 1, 2};
    return kEqualNotEqualLessAtMost[op - TENON_OP_EQ];
  }

  virtual Virtual compare_floats(uint8_t predicate, bool wide, Virtual a, Virtual b) = 0;
  virtual Virtual compare_integers(uint16_t op, bool wide, Virtual a, Virtual b) = 0;
  virtual Virtual round(uint8_t mode, bool wide, Virtual a) = 0;
  // Keeps the low `size` bytes of each 32-bit lane.
  virtual Virtual truncate(int size, Virtual a) = 0;

  Virtual with_constant(uint16_t op, bool wide, Virtual a, int64_t bits) {
    return on_integers(op, wide, a, as_.splat(bits, wide));
  }

  Assembler& as_;

 private:
  Virtual extremum(uint16_t op, bool wide, Virtual a, Virtual b);
  Virtual float_instruction(uint16_t op, bool wide, Virtual a, Virtual b);
};

std::unique_ptr<RegisterCode> avx2_code(Assembler& assembler);
std::unique_ptr<RegisterCode> avx512_code(Assembler& assembler);

}  // namespace tenon::cpu
