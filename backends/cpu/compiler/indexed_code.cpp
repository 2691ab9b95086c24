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

void NodeCode::find_lines() {
  const auto count = static_cast<Value>(held_.size());
  std::vector<bool> is_line(count);
  const auto varies = [&](Value value) { return node_at(value).varying; };
  for (Value value = 0; value < count; ++value) {
    const auto& [op, type, a, b, c, imm, varying, rule] = node_at(value);
    const bool keeps_lines =
        op == TENON_OP_ADD || op == TENON_OP_SUB || (op == TENON_OP_MUL && varies(a) != varies(b));
    is_line[value] =
        varying && (op == TENON_OP_POSITION ||
                    (keeps_lines && is_line[a] == varies(a) && is_line[b] == varies(b)));
    held_[value].has_lanes = !is_line[value];
    held_[value].follows_data = varying && (op == TENON_OP_LOAD || op == TENON_OP_GATHER);
    for (const Value input : {a, b, c}) {
      held_[value].follows_data |= input != TENON_NO_VALUE && held_[input].follows_data;
    }
  }
  for (const Pass& pass : schedule_.passes) {
    if (!pass.fold) continue;
    for (const Value value : pass.fold->values) held_[value].has_lanes = true;
  }
  for (Value value = count - 1; value >= 0; --value) {
    const Node& node = node_at(value);
    for (const Value input : {node.a, node.b, node.c}) {
      if (input == TENON_NO_VALUE || !is_line[input]) continue;
      held_[input].has_line |= node.op == TENON_OP_GATHER || held_[value].has_line;
      held_[input].has_lanes |= node.op != TENON_OP_GATHER && held_[value].has_lanes;
    }
  }
}

Line NodeCode::compute_line(const Node& node) {
  if (node.op == TENON_OP_POSITION) return operands_.position_line(node.imm, group_.column);
  const auto line_of = [&](Value value) {
    return node_at(value).varying ? held_[value].line : Line{scalar(value)};
  };
  return combine_lines(node.op, line_of(node.a), line_of(node.b));
}

// One of them has a slope, and only one if they are multiplied.
Line NodeCode::combine_lines(uint16_t op, const Line& a, const Line& b) {
  const auto compute = [&](uint16_t instruction, Virtual x, Virtual y) {
    return scalars_.compute(instruction, TENON_INT64, x, y, {});
  };
  const Virtual start = compute(op, a.start, b.start);
  if (op == TENON_OP_MUL) {
    return {start, a.slope ? compute(op, b.start, a.slope) : compute(op, a.start, b.slope)};
  }
  if (!b.slope) return {start, a.slope};
  if (a.slope) return {start, compute(op, a.slope, b.slope)};
  return {start, op == TENON_OP_SUB ? compute(TENON_OP_NEG, b.slope, {}) : b.slope};
}

// Before the loop of `user`: the first value of one of its inputs, and what each trip adds.
Line NodeCode::line_through_trips(Value user, Value value) {
  if (!walks_.follows(user, value)) return {scalar(value)};
  const Node& node = node_at(value);
  if (node.op == TENON_OP_CARRY) return {scalar(value), scalar(walks_.increment(value))};
  const Line a = line_through_trips(value, node.a);
  return combine_lines(node.op, a, line_through_trips(value, node.b));
}

void NodeCode::start_walk(Value gather) {
  const Node& node = node_at(gather);
  const int size = operands_.size_of(node.imm);
  MemoryCode memory = operands_.memory(node.imm);
  Virtual address = operands_.row(node.imm);
  if (schedule_.access[node.imm] == Access::contiguous) {
    address = memory.address_of({address, group_.column, size});
  }
  held_[gather].walk = {address};
  if (!walks_.follows(gather, node.a)) return;
  const Line offset = line_through_trips(gather, node.a);
  const Virtual bytes = as_.constant(Bank::general, size);
  held_[gather].walk = {memory.address_of({address, offset.start, size}),
                        scalars_.compute(TENON_OP_MUL, TENON_INT64, offset.slope, bytes, {})};
}

Place NodeCode::place_of_walk(Value gather) const {
  const Node& node = node_at(gather);
  const Line& walk = held_[gather].walk;
  const int size = operands_.size_of(node.imm);
  return {walk.start, walk.slope ? Virtual() : scalar(node.a), size, 0, group_.most * size};
}

// Narrows the columns to those in the mask, and branches if there are none: masking every lane off
// is slow on an unmapped page.
void NodeCode::skip_unless(Value mask, Columns& columns, Label& skip) {
  if (node_at(mask).varying) {
    const Virtual wanted = pack(mask, columns.index).low;
    columns.live = columns.live ? registers_.on_masks(TENON_OP_AND, wanted, columns.live) : wanted;
    registers_.test_masks(columns.live, columns.live);
  } else if (surely_holds(mask)) {
    return;
  } else {
    test_any(mask, true);
  }
  as_.jump(Assembler::Condition::zero, skip);
}

Pack NodeCode::gather(Value value, Columns columns) {
  const Node& node = node_at(value);
  if (held_[value].walk.start) {
    const int skipped = columns.index * as_.lanes() * operands_.size_of(node.imm);
    return operands_.memory(node.imm).load(place_of_walk(value) + skipped, columns.live);
  }
  if (!node_at(node.a).varying && surely_holds(node.b)) {
    return operands_.load(node.imm, columns, scalar(node.a));
  }
  const tenon_dtype bits = operands_.size_of(node.imm) == 8 ? TENON_INT64 : TENON_INT32;
  const Pack result = packs_.copy(bits, Pack(as_.splat(0, true)));
  Label skip;
  skip_unless(node.b, columns, skip);
  if (held_[node.a].has_line) {
    packs_.assign(result, operands_.gather(node.imm, columns, held_[node.a].line));
  } else if (node_at(node.a).varying) {
    packs_.assign(result, operands_.gather(node.imm, columns, pack(node.a, columns.index),
                                           !held_[node.a].follows_data && !group_.live));
  } else {
    packs_.assign(result, operands_.load(node.imm, columns, scalar(node.a)));
  }
  as_.bind(skip);
  return result;
}

void NodeCode::scatter(const Node& node) {
  const tenon_dtype dtype = schedule_.dtypes[node.imm];
  const tenon_dtype type = plugin::value_type(dtype);
  const bool sets = node.rule == TENON_SCATTER_SET;
  MemoryCode memory = operands_.memory(node.imm);
  const auto updated = [&](PackCode code, Pack stored, Pack values) {
    const uint16_t op = instruction_for(node.rule, type);
    return code.narrow(dtype, code.compute(op, type, code.widen(dtype, stored), values));
  };
  const auto updated_alone = [&](Pack stored, Pack value) {
    PackCode code(registers_, true);
    if (dtype != TENON_BFLOAT16) return updated(code, stored, value);
    // For the first lane, shifts alone widen and narrow.
    const Pack half(as_.splat(16, false));
    const Pack exact = code.compute(instruction_for(node.rule, type), type,
                                    code.compute(TENON_OP_SHL, TENON_INT32, stored, half), value);
    return code.compute(TENON_OP_SHRU, TENON_INT32, Pack(registers_.round_to_bfloat16(exact.low)),
                        half);
  };
  // No two columns meet.
  const auto write_run = [&](const Place& place, const Columns& columns) {
    memory.store(
        place,
        sets ? as_stored(node.a, dtype, columns.index)
             : updated(packs_, memory.load(place, columns.live), pack(node.a, columns.index)),
        columns.live);
  };
  const auto stage = [&](int index, Pack offsets) {
    memory.stage(index, offsets,
                 sets ? as_stored(node.a, dtype, index) : packs_.narrow(type, pack(node.a, index)),
                 plugin::dtype_size(sets ? dtype : type));
  };

  const bool stages_first = held_[node.b].follows_data;
  std::array<Virtual, kMostPacks> bases;
  for (int index = 0; stages_first && index < group_.packs; ++index) {
    const auto [base, offsets] =
        operands_.reach(node.imm, {group_.column, index}, pack(node.b, index));
    bases[index] = base;
    stage(index, offsets);
  }
  for (int index = 0; index < group_.packs; ++index) {
    Columns columns{group_.column, index, group_.live};
    Label skip;
    skip_unless(node.c, columns, skip);
    if (!node_at(node.b).varying && schedule_.access[node.imm] == Access::contiguous) {
      write_run(operands_.place_of(node.imm, columns, scalar(node.b)), columns);
      as_.bind(skip);
      continue;
    }
    if (!stages_first) {
      const auto [base, offsets] = operands_.reach(node.imm, columns, pack(node.b, index));
      if (node_at(node.b).varying) {
        Label scattered;
        write_run(memory.find_run(base, offsets, columns.live, scattered), columns);
        as_.jump(Assembler::Condition::always, skip);
        as_.bind(scattered);
      }
      bases[index] = base;
      stage(index, offsets);
    }
    if (sets) {
      memory.scatter(index, bases[index], columns.live);
    } else {
      memory.update(index, bases[index], type, columns.live, updated_alone);
    }
    as_.bind(skip);
  }
}

}  // namespace tenon::cpu
