// The nodes that compute: in a few instructions, or by calling the interpreter's operations.
#include <algorithm>
#include <cstddef>

#include "compiler/node_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;
using plugin::is_float;

// Where the arguments of a call to an `Operation` are, in the frame.
struct Staging {
  int64_t lanes[3][NodeCode::kMostPacks * kPack];  // The inputs', then the result's.
  Lanes inputs[2];
};
static_assert(sizeof(Staging) <= Assembler::kStagingBytes);

constexpr Place staged_lanes(size_t index) {
  return {.displacement = static_cast<int>(index * sizeof(Staging::lanes[0]))};
}

bool is_integer_division(const Node& node) {
  return (node.op == TENON_OP_DIV || node.op == TENON_OP_REM) && !is_float(node.type);
}

}  // namespace

// The interpreter's operation, for a node that the processor has no instructions for.
Operation NodeCode::library_operation(const Node& node) {
  const bool is_math = node.op > TENON_OP_NARROW && node.op < TENON_OP_END_OF_LOWERED;
  return is_math ? find_math(node.op, node.type) : nullptr;
}

void NodeCode::call(Operation operation, Value value) {
  const Node& node = node_at(value);
  const int packs = node.varying ? group_.packs : 1;
  const int staged_packs = std::max(packs, kPack / as_.lanes());
  const Value inputs[] = {node.a, node.b == TENON_NO_VALUE ? node.a : node.b};
  std::vector<int> arguments{staged_lanes(2).displacement};
  for (size_t input = 0; input < (inputs[0] == inputs[1] ? 1 : 2); ++input) {
    const int size = plugin::dtype_size(node_at(inputs[input]).type);
    MemoryCode memory(registers_, size);
    for (int index = 0; index < staged_packs; ++index) {
      memory.store(staged_lanes(input) + index * as_.lanes() * size,
                   pack(inputs[input], index % packs));
    }
    const int lanes = arguments.emplace_back(offsetof(Staging, inputs) + input * sizeof(Lanes));
    const Virtual data = memory.address_of(staged_lanes(input));
    as_.mov(as_.qword[as_.rsi + lanes + offsetof(Lanes, data)], as_.in<Reg64>(data));
    as_.mov(as_.qword[as_.rsi + lanes + offsetof(Lanes, index_mask)], kVarying);
  }
  arguments.resize(3, arguments.back());
  as_.call_with_frame(std::bit_cast<uintptr_t>(operation),
                      {arguments[0], arguments[1], arguments[2], arguments[2]},
                      node.varying ? packs * as_.lanes() : 1);

  const int size = plugin::dtype_size(node.type);
  MemoryCode memory(registers_, size);
  if (!node.varying) return set_uniform(value, memory.load_uniform(staged_lanes(2)));
  for (int index = 0; index < packs; ++index) {
    set_pack(value, index, memory.load(staged_lanes(2) + index * as_.lanes() * size));
  }
}

// Below 2^52, a quotient of doubles truncates to the exact one. Other packs go lane by lane.
Pack NodeCode::divide(const Node& node, int index) {
  const auto wide = [&](uint16_t op, Pack a, Pack b = {}) {
    return packs_.compute(op, TENON_INT64, a, b);
  };
  const auto input = [&](Value value) {
    return is_wide(node.type) ? pack(value, index)
                              : packs_.cast(node.type, TENON_INT64, pack(value, index));
  };
  const Pack zero(as_.splat(0, true));
  const Pack a = input(node.a);
  const Pack b = input(node.b);
  const Pack top = packs_.cast(TENON_INT64, TENON_FLOAT64, a);
  const Pack real =
      packs_.compute(TENON_OP_DIV, TENON_FLOAT64, top, packs_.cast(TENON_INT64, TENON_FLOAT64, b));
  const Pack rounded = packs_.cast(TENON_FLOAT64, TENON_INT64, real);
  const Pack quotient = packs_.select(TENON_INT64, wide(TENON_OP_EQ, b, zero).low, zero, rounded);
  if (is_wide(node.type)) {
    Label next, done;
    const Pack excess = wide(TENON_OP_SHRU, wide(TENON_OP_ABS, a), Pack(as_.splat(52, true)));
    const Virtual large = wide(TENON_OP_NE, excess, zero).low;
    registers_.test_masks(large, group_.live ? group_.live : large);
    as_.jump(Condition::zero, done);
    MemoryCode memory(registers_, sizeof(int64_t));
    memory.store(staged_lanes(0), a);
    memory.store(staged_lanes(1), b);
    const Virtual lane = as_.copy(as_.constant(Bank::general, as_.lanes() - 1));
    const auto staged = [&](size_t which) {
      return Place{{}, lane, sizeof(int64_t), staged_lanes(which).displacement};
    };
    as_.begin_loop(next, 0.25);  // It seldom runs.
    const Virtual dividend = scalars_.load(TENON_INT64, staged(0));
    const Virtual exact = scalars_.compute(TENON_OP_DIV, TENON_INT64, dividend,
                                           scalars_.load(TENON_INT64, staged(1)), {});
    const Xbyak::Address to = as_.qword[as_.at(staged(0))];
    as_.mov(to, as_.in<Reg64>(exact));
    as_.sub(as_.in_out<Reg64>(lane), 1);
    as_.jump(Condition::not_less, next);
    as_.end_loop();
    packs_.assign(quotient, memory.load(staged_lanes(0)));
    as_.bind(done);
  }
  const Pack result =
      node.op == TENON_OP_DIV ? quotient : wide(TENON_OP_SUB, a, wide(TENON_OP_MUL, quotient, b));
  return is_wide(node.type) ? result : packs_.cast(TENON_INT64, node.type, result);
}

Pack NodeCode::compute(const Node& node, int index) {
  if (is_integer_division(node)) return divide(node, index);
  PackCode code(registers_, group_.halved || !node.varying);
  const Pack a = pack(node.a, index);
  if (node.op == TENON_OP_CAST) return code.cast(node_at(node.a).type, node.type, a);
  if (node.op == TENON_OP_NARROW)
    return code.narrow_and_widen(static_cast<tenon_dtype>(node.imm), a);
  // Random number generators live on these, and a full 64-bit product costs several times more.
  if (node.op == TENON_OP_MUL && node.type == TENON_INT64 && fits_32_bits(node.a) &&
      fits_32_bits(node.b)) {
    return code.multiply_low_halves(a, pack(node.b, index));
  }
  const tenon_dtype type = node.op == TENON_OP_SELECT ? node.type : node_at(node.a).type;
  return code.compute(node.op, type, a, pack(node.b, index), pack(node.c, index));
}

// Whether an INT64 is plainly from 0 to 2^32 - 1.
bool NodeCode::fits_32_bits(Value value) const {
  const auto is_small_constant = [](const Node& node) {
    return node.op == TENON_OP_CONST && node.imm >> 32 == 0;
  };
  const Node& node = node_at(value);
  if (node.op != TENON_OP_AND) return is_small_constant(node);
  return is_small_constant(node_at(node.a)) || is_small_constant(node_at(node.b));
}

}  // namespace tenon::cpu
