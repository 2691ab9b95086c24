#include "compiler/node_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;
using plugin::is_float;

}  // namespace

NodeCode::NodeCode(RegisterCode& registers, const Schedule& schedule, OperandCode& operands,
                   Virtual parameters)
    : as_(registers.assembler()),
      registers_(registers),
      schedule_(schedule),
      operands_(operands),
      parameters_(parameters),
      scalars_(as_),
      packs_(registers),
      arms_(schedule),
      walks_(schedule),
      held_(schedule.nodes.size()) {
  find_lines();
  find_absorbed();
  find_branches();
}

void NodeCode::emit(std::span<const Value> section, const Group& group) {
  group_ = group;
  for (const Value value : section) {
    if (!arms_.holds(value)) emit_node(value);
  }
}

Tuple NodeCode::combine(const Fold& fold, const Tuple& earlier, const Tuple& later, bool halved) {
  for (size_t state = 0; state < earlier.size(); ++state) {
    set_pack(fold.earlier[state], 0, earlier[state]);
    set_pack(fold.later[state], 0, later[state]);
  }
  emit(fold.combine, {.halved = halved});
  return tuple_of(fold, [&](size_t state) { return pack(fold.results[state], 0); });
}

Pack NodeCode::pack(Value value, int index) const {
  if (value == TENON_NO_VALUE) return {};
  return held_[value].packs[node_at(value).varying ? index : 0];
}

void NodeCode::set_uniform(Value value, Pack lanes) {
  held_[value].packs[0] = Pack(lanes.low);
  if (is_float(node_at(value).type)) return;
  const Virtual scalar = held_[value].scalar = as_.fresh(Bank::general);
  if (as_.is_needed(scalar)) registers_.to_scalar(node_at(value).type, scalar, lanes.low);
}

void NodeCode::set_scalar(Value value, Virtual scalar) {
  const Virtual lanes = as_.fresh(node_at(value).type == TENON_BOOL ? Bank::mask : Bank::vector);
  held_[value].packs[0] = Pack(lanes);
  held_[value].scalar = scalar;
  update_lanes(value);
}

void NodeCode::update_lanes(Value value) {
  const Virtual lanes = pack(value, 0).low;
  if (as_.is_needed(lanes)) registers_.from_scalar(node_at(value).type, lanes, scalar(value));
}

void NodeCode::emit_node(Value value) {
  const Node& node = node_at(value);
  switch (node.op) {
    case TENON_OP_LOOP: return open_loop(value);
    case kOpWhile: return test_loop();
    case TENON_OP_NEXT: return overwrite(node.a, node.b);
    case TENON_OP_END: return close_loop();
    case TENON_OP_CHECK: return emit_check(node);
    case kOpScatter: return scatter(node);
    case TENON_OP_SELECT:
      emit_arm(value, true);
      emit_arm(value, false);
      break;
    default: break;
  }
  if (held_[value].has_line) held_[value].line = compute_line(node);
  if (!held_[value].has_lanes) return;
  if (const Operation operation = library_operation(node)) return call(operation, value);
  if (!node.varying) return emit_uniform(value);
  const bool absorbs = held_[value].absorbed != TENON_NO_VALUE;
  for (int index = 0; index < group_.packs; ++index) {
    set_pack(value, index, absorbs ? compute_absorbing(value, index) : emit_pack(value, index));
  }
}

// If it is skipped, its registers hold anything, and the selection takes no lane of them.
void NodeCode::emit_arm(Value select, bool truth) {
  const std::span<const Value> arm = arms_.arm(select, truth);
  if (arm.empty()) return;
  Label skip;
  test_any(node_at(select).a, truth);
  as_.jump(Condition::zero, skip);
  for (const Value value : arm) emit_node(value);
  as_.bind(skip);
}

void NodeCode::emit_uniform(Value value) {
  const Node& node = node_at(value);
  switch (node.op) {
    case TENON_OP_CONST: {
      const bool wide = is_wide(node.type);
      const int64_t bits = lane_bits(node.type, node.imm);
      const Virtual lanes =
          node.type == TENON_BOOL ? as_.constant(Bank::mask, bits) : as_.splat(bits, wide);
      held_[value] = {{Pack(lanes)},
                      as_.constant(Bank::general, wide ? bits : static_cast<int32_t>(bits))};
      return;
    }
    case TENON_OP_PARAM: {
      const Place place{.base = parameters_, .displacement = static_cast<int>(node.imm * 8)};
      if (!is_float(node.type)) {
        set_scalar(value, scalars_.cast(TENON_INT64, node.type, scalars_.load(TENON_INT64, place)));
        if (bounds_.contains(value)) {
          bounds_[value] = scalars_.compute(TENON_OP_MAX, TENON_INT64, scalar(value),
                                            as_.constant(Bank::general, 0), {});
        }
        return;
      }
      const Pack real = MemoryCode(registers_, sizeof(double)).load_uniform(place);
      return set_uniform(value, PackCode(registers_, true).cast(TENON_FLOAT64, node.type, real));
    }
    case TENON_OP_POSITION: return set_scalar(value, as_.copy(operands_.row(node.imm)));
    case TENON_OP_LOAD: return load_uniform(value, {operands_.row(node.imm)});
    case TENON_OP_GATHER: return gather_uniform(value);
    case kOpStore: {
      const Pack elements = packs_.narrow(schedule_.dtypes[node.imm], pack(node.a, 0));
      return operands_.memory(node.imm).store_first({operands_.row(node.imm)}, elements);
    }
    default: break;
  }
  const tenon_dtype input_type = node_at(node.a).type;
  if (is_float(node.type) || is_float(input_type) || !ScalarCode::computes(node.op)) {
    set_uniform(value, compute(node, 0));
  } else if (node.op == TENON_OP_CAST) {
    set_scalar(value, scalars_.cast(input_type, node.type, scalar(node.a)));
  } else {
    set_scalar(value, scalars_.compute(node.op, node.type, scalar(node.a), scalar(node.b),
                                       scalar(node.c)));
  }
}

void NodeCode::load_uniform(Value value, const Place& place) {
  const int64_t operand = node_at(value).imm;
  const tenon_dtype dtype = schedule_.dtypes[operand];
  if (!is_float(dtype)) return set_scalar(value, scalars_.load(dtype, place));
  set_uniform(value, packs_.widen(dtype, operands_.memory(operand).load_uniform(place)));
}

// Reads a zero from elsewhere if the mask is false, which needs no branch.
void NodeCode::gather_uniform(Value value) {
  const Node& node = node_at(value);
  if (held_[value].walk.start) return load_uniform(value, place_of_walk(value));
  const Place place{operands_.row(node.imm), scalar(node.a), operands_.size_of(node.imm)};
  if (surely_holds(node.b)) return load_uniform(value, place);
  const Virtual element = operands_.memory(node.imm).address_of(place);
  const Virtual zero = as_.address_of_zero();
  load_uniform(value,
               {scalars_.compute(TENON_OP_SELECT, TENON_INT64, scalar(node.b), element, zero)});
}

Pack NodeCode::emit_pack(Value value, int index) {
  const Node& node = node_at(value);
  const Columns columns{group_.column, index, group_.live, group_.most};
  switch (node.op) {
    case TENON_OP_POSITION: return operands_.positions(node.imm, columns);
    case TENON_OP_LOAD:
    case TENON_OP_GATHER:
      held_[value].stored[index] =
          node.op == TENON_OP_LOAD ? operands_.load(node.imm, columns) : gather(value, columns);
      return packs_.widen(schedule_.dtypes[node.imm], held_[value].stored[index]);
    case kOpStore: {
      Pack& elements = held_[value].stored[0];  // The packs of a uniform value share theirs.
      if (index == 0 || node_at(node.a).varying) {
        elements = as_stored(node.a, schedule_.dtypes[node.imm], index);
      }
      operands_.store(node.imm, columns, elements);
      return {};
    }
    case kOpKeep:
      operands_.keep(node.imm, node_at(node.a).type, columns, pack(node.a, index));
      return {};
    case kOpRecall: return operands_.recall(node.imm, node.type, columns);
    default: return compute(node, index);
  }
}

// An integer that is only moved needn't be narrowed again, nor a half whose sign alone changes.
Pack NodeCode::as_stored(Value value, tenon_dtype dtype, int index) {
  const Node& node = node_at(value);
  if ((node.op == TENON_OP_NEG || node.op == TENON_OP_ABS) && is_float(dtype) &&
      plugin::dtype_size(dtype) == 2 && held_[node.a].stored[index].low &&
      schedule_.dtypes[node_at(node.a).imm] == dtype) {
    const bool negates = node.op == TENON_OP_NEG;
    return packs_.compute(negates ? TENON_OP_XOR : TENON_OP_AND, TENON_INT32,
                          held_[node.a].stored[index],
                          Pack(as_.splat(negates ? 0x80008000 : 0x7fff7fff, false)));
  }
  const Pack stored = held_[value].stored[index];
  const bool is_moved = stored.low && schedule_.dtypes[node_at(value).imm] == dtype &&
                        plugin::value_type(dtype) == TENON_INT32;
  return is_moved ? stored : packs_.narrow(dtype, pack(value, index));
}

}  // namespace tenon::cpu
