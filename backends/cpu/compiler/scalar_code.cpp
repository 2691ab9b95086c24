#include "compiler/scalar_code.hpp"

namespace tenon::cpu {

bool ScalarCode::computes(uint16_t op) {
  return (op >= TENON_OP_ADD && op <= TENON_OP_MAX && op != TENON_OP_ABS) ||
         (op >= TENON_OP_EQ && op <= TENON_OP_CAST) || (op >= TENON_OP_AND && op <= TENON_OP_NOT) ||
         op == TENON_OP_CARRY;
}

Virtual ScalarCode::cast(tenon_dtype from, tenon_dtype to, Virtual a) {
  if (to == TENON_BOOL) return is_nonzero(a);
  return compute(from == TENON_BOOL ? TENON_OP_NEG : TENON_OP_CARRY, to, a, {}, {});
}

Virtual ScalarCode::compute(uint16_t op, tenon_dtype type, Virtual a, Virtual b, Virtual c) {
  const Virtual result = op == TENON_OP_CARRY ? as_.copy(a) : compute_in_64_bits(op, a, b, c);
  if (type == TENON_INT32) {
    const auto d = as_.in_out<Reg64>(result);
    as_.movsxd(d, d.cvt32());
  }
  return result;
}

bool ScalarCode::is_immediate(Virtual value) const {
  return as_.is_constant(value) && as_.constant_bits(value) >> 31 == 0;
}

void ScalarCode::add_to(Virtual sum, Virtual b) {
  const auto d = as_.in_out<Reg64>(sum);
  is_immediate(b) ? as_.add(d, static_cast<uint32_t>(as_.constant_bits(b)))
                  : as_.add(d, as_.operand(b));
}

void ScalarCode::set_flags(Virtual a, Virtual b) {
  if (is_immediate(b)) return as_.cmp(as_.operand(a), static_cast<uint32_t>(as_.constant_bits(b)));
  if (as_.is_in_memory(a)) return as_.cmp(as_.operand(a), as_.in<Reg64>(b));
  as_.cmp(as_.in<Reg64>(a), as_.operand(b));
}

Virtual ScalarCode::compute_in_64_bits(uint16_t op, Virtual a, Virtual b, Virtual c) {
  if (op >= TENON_OP_EQ && op <= TENON_OP_LE) return compare(op, a, b);
  if (op == TENON_OP_DIV || op == TENON_OP_REM) return divide(op == TENON_OP_REM, a, b);
  if (op == TENON_OP_MUL && is_immediate(b)) {
    const auto factor = static_cast<int>(as_.constant_bits(b));
    if (factor == 1) return as_.copy(a);
    const Virtual product = as_.fresh(Bank::general);
    as_.imul(as_.out<Reg64>(product), as_.operand(a), factor);
    return product;
  }
  const Virtual result = as_.copy(op == TENON_OP_SELECT ? c : a);
  if (op == TENON_OP_ADD) {
    add_to(result, b);
    return result;
  }
  if (op == TENON_OP_SELECT) as_.cmp(as_.operand(a), 0);
  if (op == TENON_OP_MIN || op == TENON_OP_MAX) as_.cmp(as_.in<Reg64>(result), as_.operand(b));
  const auto d = as_.in_out<Reg64>(result);
  const Xbyak::Operand& y = b ? as_.operand(b) : d;
  switch (op) {
    case TENON_OP_SUB: as_.sub(d, y); break;
    case TENON_OP_MUL: as_.imul(d, y); break;
    case TENON_OP_NEG: as_.neg(d); break;
    case TENON_OP_MIN: as_.cmovg(d, y); break;
    case TENON_OP_MAX: as_.cmovl(d, y); break;
    case TENON_OP_SELECT: as_.cmovnz(d, y); break;
    case TENON_OP_AND: as_.and_(d, y); break;
    case TENON_OP_OR: as_.or_(d, y); break;
    case TENON_OP_XOR: as_.xor_(d, y); break;
    default: as_.not_(d);
  }
  return result;
}

Virtual ScalarCode::compare(uint16_t op, Virtual a, Virtual b) {
  const Virtual result = as_.fresh(Bank::general);
  as_.mov(as_.out<Reg32>(result), 0);
  set_flags(a, b);
  const Xbyak::Reg8 flag = as_.in_out<Reg64>(result).cvt8();
  switch (op) {
    case TENON_OP_EQ: as_.sete(flag); break;
    case TENON_OP_NE: as_.setne(flag); break;
    case TENON_OP_LT: as_.setl(flag); break;
    default: as_.setle(flag);
  }
  as_.neg(as_.in_out<Reg64>(result));
  return result;
}

// idiv traps on 0 and can on -1. For those, and for 1, the quotient is the product a * b.
Virtual ScalarCode::divide(bool remainder, Virtual a, Virtual b) {
  Label ordinary, done;
  const Virtual result = as_.fresh(Bank::general);
  const Virtual successor = as_.copy(b);
  as_.inc(as_.in_out<Reg64>(successor));
  as_.cmp(as_.operand(successor), 2);
  as_.jump(Assembler::Condition::above, ordinary);
  Virtual trivial = compute_in_64_bits(TENON_OP_MUL, a, b, {});
  if (remainder) {
    trivial =
        compute_in_64_bits(TENON_OP_SUB, a, compute_in_64_bits(TENON_OP_MUL, trivial, b, {}), {});
  }
  as_.assign(result, trivial);
  as_.jump(Assembler::Condition::always, done);

  as_.bind(ordinary);
  as_.mov(as_.rax, as_.operand(a));
  as_.cqo();
  as_.idiv(as_.operand(b));
  as_.mov(as_.out<Reg64>(result), remainder ? as_.rdx : as_.rax);
  as_.bind(done);
  return result;
}

Virtual ScalarCode::is_nonzero(Virtual a) {
  return compare(TENON_OP_NE, a, as_.constant(Bank::general, 0));
}

Virtual ScalarCode::load(tenon_dtype dtype, const Place& place) {
  const Virtual result = as_.fresh(Bank::general);
  const Xbyak::RegExp address = as_.at(place);
  const auto d = as_.out<Reg64>(result);
  switch (dtype) {
    case TENON_BOOL:
    case TENON_UINT8: as_.movzx(d, as_.byte[address]); break;
    case TENON_INT8: as_.movsx(d, as_.byte[address]); break;
    case TENON_INT16: as_.movsx(d, as_.word[address]); break;
    case TENON_INT32: as_.movsxd(d, as_.dword[address]); break;
    default: as_.mov(d, as_.qword[address]);
  }
  return dtype == TENON_BOOL ? is_nonzero(result) : result;
}

}  // namespace tenon::cpu
