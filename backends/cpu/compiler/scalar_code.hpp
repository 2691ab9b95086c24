// Uniform integers and bools, in general registers, where addresses and branches can use them.
// An INT32 is kept sign-extended, and true is -1.
#pragma once

#include <tenon/plugin/formula.h>

#include "compiler/assembler.hpp"

namespace tenon::cpu {

class ScalarCode {
 public:
  explicit ScalarCode(Assembler& assembler) : as_(assembler) {}

  // Whether `compute` or `cast` has this instruction. The others go through vector registers.
  static bool computes(uint16_t op);
  // `type` is that of the result.
  Virtual compute(uint16_t op, tenon_dtype type, Virtual a, Virtual b, Virtual c);
  Virtual cast(tenon_dtype from, tenon_dtype to, Virtual a);
  Virtual load(tenon_dtype dtype, const Place& place);
  void add_to(Virtual sum, Virtual b);
  // Compares them, for a jump.
  void set_flags(Virtual a, Virtual b);

 private:
  bool is_immediate(Virtual value) const;
  Virtual compute_in_64_bits(uint16_t op, Virtual a, Virtual b, Virtual c);
  Virtual compare(uint16_t op, Virtual a, Virtual b);
  Virtual divide(bool remainder, Virtual a, Virtual b);
  Virtual is_nonzero(Virtual a);

  Assembler& as_;
};

}  // namespace tenon::cpu
