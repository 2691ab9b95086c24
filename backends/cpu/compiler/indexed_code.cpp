// The nodes that read and write at computed offsets.
#include "compiler/node_code.hpp"

namespace tenon::cpu {
namespace {

// The instruction by which a scatter's value meets what is in memory.
uint16_t instruction_for(uint8_t rule, tenon_dtype type) {
  const bool is_bool = type == TENON_BOOL;
  switch (rule) {
    case TENON_SCATTER_ADD: return is_bool ? TENON_OP_OR : TENON_OP_ADD;
    case TENON_SCATTER_MUL: return is_bool ? TENON_OP_AND : TENON_OP_MUL;
    case TENON_SCATTER_MIN: return is_bool ? TENON_OP_AND : TENON_OP_MIN;
    default: return is_bool ? TENON_OP_OR : TENON_OP_MAX;
  }
}

}  // namespace

// Narrows the columns to those in the mask, and branches if there are none: masking every lane off
// is slow on an unmapped page.
void NodeCode::skip_unless(Value mask, Columns& columns, Label& skip) {
  if (node_at(mask).varying) {
    const Virtual wanted = pack(mask, columns.index).low;
    columns.live = columns.live ? registers_.on_masks(TENON_OP_AND, wanted, columns.live) : wanted;
    registers_.test_masks(columns.live, columns.live);
  } else {
    test_any(mask, true);
  }
  as_.jump(Assembler::Condition::zero, skip);
}

Pack NodeCode::gather(const Node& node, Columns columns) {
  const tenon_dtype bits = operands_.size_of(node.imm) == 8 ? TENON_INT64 : TENON_INT32;
  const Pack result = packs_.copy(bits, Pack(as_.splat(0, true)));
  Label skip;
  skip_unless(node.b, columns, skip);
  packs_.assign(result, node_at(node.a).varying
                            ? operands_.gather(node.imm, columns, pack(node.a, columns.index))
                            : operands_.load(node.imm, columns, scalar(node.a)));
  as_.bind(skip);
  return result;
}

void NodeCode::scatter(const Node& node, Columns columns) {
  const tenon_dtype dtype = schedule_.dtypes[node.imm];
  const tenon_dtype type = plugin::value_type(dtype);
  const auto updated = [&](PackCode code, Pack stored, Pack values) {
    const uint16_t op = instruction_for(node.rule, type);
    return code.narrow(dtype, code.compute(op, type, code.widen(dtype, stored), values));
  };
  const Pack values = pack(node.a, columns.index);
  const bool sets = node.rule == TENON_SCATTER_SET;
  MemoryCode memory = operands_.memory(node.imm);
  Label skip;
  skip_unless(node.c, columns, skip);
  if (!node_at(node.b).varying && schedule_.access[node.imm] == Access::contiguous) {
    // No two columns meet.
    const Place place = operands_.place_of(node.imm, columns, scalar(node.b));
    memory.store(place,
                 sets ? packs_.narrow(dtype, values)
                      : updated(packs_, memory.load(place, columns.live), values),
                 columns.live);
  } else {
    const auto [base, offsets] = operands_.reach(node.imm, columns, pack(node.b, columns.index));
    if (sets) {
      memory.scatter(base, offsets, packs_.narrow(dtype, values), columns.live);
    } else {
      memory.update(base, offsets, type, values, columns.live, [&](Pack stored, Pack value) {
        return updated(PackCode(registers_, true), stored, value);
      });
    }
  }
  as_.bind(skip);
}

}  // namespace tenon::cpu
