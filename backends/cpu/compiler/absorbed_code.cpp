// Nodes that their only user's instruction makes needless: the masks before a product of 32-bit
// halves, and the first of two exclusive ors. Random bits are mostly these.
#include "compiler/node_code.hpp"

namespace tenon::cpu {

void NodeCode::find_absorbed() {
  std::vector<int> uses(held_.size());
  const auto use = [&](Value value) {
    if (value != TENON_NO_VALUE) ++uses[value];
  };
  for (const Node& node : schedule_.nodes) {
    for (const Value input : {node.a, node.b, node.c}) use(input);
  }
  for (const Pass& pass : schedule_.passes) {
    if (!pass.fold) continue;
    for (const Value value : pass.fold->values) use(value);
    for (const Value value : pass.fold->results) use(value);
  }
  for (Value value = 0; value < std::ssize(held_); ++value) {
    const Node& node = node_at(value);
    if (!node.varying || (node.type != TENON_INT32 && node.type != TENON_INT64)) continue;
    const bool is_half_product = node.op == TENON_OP_MUL && is_wide(node.type) &&
                                 fits_32_bits(node.a) && fits_32_bits(node.b);
    if (!is_half_product && node.op != TENON_OP_XOR) continue;
    for (const Value input : {node.a, node.b}) {
      const Node& inner = node_at(input);
      if (!inner.varying || uses[input] != 1 || held_[input].absorbed != TENON_NO_VALUE) continue;
      const bool absorbs = is_half_product ? inner.op == TENON_OP_AND &&
                                                 node_at(inner.b).op == TENON_OP_CONST &&
                                                 node_at(inner.b).imm == UINT32_MAX
                                           : inner.op == TENON_OP_XOR;
      if (!absorbs) continue;
      held_[value].absorbed = input;
      held_[input].has_lanes = false;
      break;
    }
  }
}

Pack NodeCode::compute_absorbing(Value value, int index) {
  const Node& node = node_at(value);
  const Node& inner = node_at(held_[value].absorbed);
  const Pack other = pack(node.a == held_[value].absorbed ? node.b : node.a, index);
  PackCode code(registers_, group_.halved);
  if (node.op == TENON_OP_MUL) return code.multiply_low_halves(pack(inner.a, index), other);
  return code.xor_three(node.type, pack(inner.a, index), pack(inner.b, index), other);
}

}  // namespace tenon::cpu
