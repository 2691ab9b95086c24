#include "compiler/operand_code.hpp"

#include <cstddef>

namespace tenon::cpu {
namespace {

bool has_operand(const Node& node) {
  return node.op == TENON_OP_LOAD || node.op == TENON_OP_GATHER || node.op == TENON_OP_POSITION ||
         node.op == kOpStore || node.op == kOpScatter;
}

}  // namespace

OperandCode::OperandCode(RegisterCode& registers, const Schedule& schedule, Virtual column_count)
    : as_(registers.assembler()), registers_(registers), packs_(registers), schedule_(schedule) {
  for (const Node& node : schedule.nodes) {
    if (!has_operand(node)) continue;
    Operand& operand = operands_[node.imm];
    if (!operand.row) {
      operand.row = as_.fresh(Bank::general);
      as_.mov(as_.out<Reg64>(operand.row), cursor_field(node.imm, offsetof(Cursor, address)));
    }
    if (operand.ramp.low || !needs_ramp(node)) continue;
    if (schedule.access[node.imm] == Access::broadcast) {
      operand.ramp = Pack(as_.splat(0, true));
      continue;
    }
    const Pack step(as_.fresh(Bank::vector));
    as_.vpbroadcastq(as_.out<Whole>(step.low),
                     cursor_field(node.imm, offsetof(Cursor, column_step)));
    operand.ramp = packs_.compute(TENON_OP_MUL, TENON_INT64, packs_.lane_numbers(), step);
  }

  // As in `Schedule::row_buffer_offset`.
  for (int index = 0; index < schedule.row_buffers; ++index) {
    const Virtual buffer = row_buffers_.emplace_back(as_.copy(column_count));
    as_.add(as_.in_out<Reg64>(buffer), kPack - 1);
    as_.and_(as_.in_out<Reg64>(buffer), -kPack);
    as_.imul(as_.out<Reg64>(buffer), as_.in<Reg64>(buffer), index);
    as_.lea(as_.out<Reg64>(buffer),
            as_.ptr[as_.at({{}, buffer, sizeof(int32_t), as_.frame_bytes()})]);
  }
}

bool OperandCode::needs_ramp(const Node& node) const {
  const Access access = schedule_.access[node.imm];
  if (node.op == kOpStore) return false;
  return node.varying && (access == Access::broadcast || access == Access::strided ||
                          node.op == TENON_OP_POSITION ||
                          (node.op == TENON_OP_GATHER && schedule_.nodes[node.a].varying) ||
                          (node.op == kOpScatter &&
                           (access == Access::alternate || schedule_.nodes[node.b].varying)));
}

void OperandCode::move_to_next_row() {
  for (const auto& [index, operand] : operands_) {
    as_.add(as_.in_out<Reg64>(operand.row), cursor_field(index, offsetof(Cursor, row_step)));
  }
}

Pack OperandCode::positions(int64_t operand, const Columns& columns) {
  const Virtual address = address_of(operand, columns);
  const Pack first(as_.fresh(Bank::vector));
  registers_.from_scalar(TENON_INT64, first.low, address);
  return packs_.compute(TENON_OP_ADD, TENON_INT64, first, operands_[operand].ramp);
}

Virtual OperandCode::column_step(int64_t operand) {
  const Virtual step = as_.fresh(Bank::general);
  as_.mov(as_.out<Reg64>(step), cursor_field(operand, offsetof(Cursor, column_step)));
  return step;
}

Line OperandCode::position_line(int64_t operand, Virtual first_column) {
  return {address_of(operand, {first_column, 0}), column_step(operand)};
}

Pack OperandCode::load(int64_t operand, const Columns& columns, Virtual offset) {
  const int size = size_of(operand);
  const auto shifted = [&](Virtual address) {
    return offset ? memory(operand).address_of({address, offset, size}) : address;
  };
  if (schedule_.access[operand] == Access::contiguous) {
    return memory(operand).load(place_of(operand, columns, offset), columns.live);
  }
  if (schedule_.access[operand] == Access::alternate) {
    return memory(operand).load_alternate(place_in(shifted(row(operand)), 2 * size, columns),
                                          columns.live);
  }
  return memory(operand).load_spaced(shifted(address_of(operand, columns)), column_step(operand),
                                     columns.live, operands_[operand].ramp);
}

Place OperandCode::place_of(int64_t operand, const Columns& columns, Virtual offset) {
  const int size = size_of(operand);
  const Virtual start = row(operand);
  return place_in(offset ? memory(operand).address_of({start, offset, size}) : start, size,
                  columns);
}

std::pair<Virtual, Pack> OperandCode::reach(int64_t operand, const Columns& columns, Pack offsets) {
  Pack bytes = memory(operand).to_bytes(offsets);
  if (schedule_.access[operand] != Access::broadcast) {
    bytes = packs_.compute(TENON_OP_ADD, TENON_INT64, bytes, operands_[operand].ramp);
  }
  return {address_of(operand, columns), bytes};
}

Pack OperandCode::gather(int64_t operand, const Columns& columns, Pack offsets,
                         bool runs_are_likely) {
  const auto [base, bytes] = reach(operand, columns, offsets);
  return memory(operand).gather_or_load(base, bytes, columns.live, runs_are_likely);
}

Pack OperandCode::gather(int64_t operand, const Columns& columns, const Line& offsets) {
  const int size = size_of(operand);
  MemoryCode code = memory(operand);
  const Virtual step = code.address_of({column_step(operand), offsets.slope, size});
  const Virtual address =
      code.address_of({address_of(operand, {columns.first, 0}), offsets.start, size});
  if (columns.index > 0) {
    const Virtual skipped = as_.fresh(Bank::general);
    as_.imul(as_.out<Reg64>(skipped), as_.operand(step), columns.index * as_.lanes());
    as_.add(as_.in_out<Reg64>(address), as_.operand(skipped));
  }
  return code.load_any_step(address, step, columns.live);
}

void OperandCode::store(int64_t operand, const Columns& columns, Pack elements) {
  switch (schedule_.access[operand]) {
    case Access::contiguous:
      return memory(operand).store(place_in(row(operand), size_of(operand), columns), elements,
                                   columns.live);
    case Access::alternate:
      return memory(operand).store_alternate(place_in(row(operand), 2 * size_of(operand), columns),
                                             elements, columns.live);
    // An output stays in one place only if there is just one column.
    case Access::broadcast: return memory(operand).store_first({row(operand)}, elements);
    case Access::strided: {
      const Virtual address = address_of(operand, columns);
      return memory(operand).store_spaced(address, column_step(operand), elements, columns.live);
    }
  }
}

// Row buffers are padded to whole packs, so they need no mask.
Pack OperandCode::recall(int64_t row_buffer, tenon_dtype type, const Columns& columns) {
  const int size = plugin::dtype_size(type);
  return MemoryCode(registers_, size).load(place_in(row_buffers_[row_buffer], size, columns));
}

void OperandCode::keep(int64_t row_buffer, tenon_dtype type, const Columns& columns, Pack values) {
  const int size = plugin::dtype_size(type);
  MemoryCode(registers_, size).store(place_in(row_buffers_[row_buffer], size, columns), values);
}

Xbyak::Address OperandCode::cursor_field(int64_t operand, size_t offset) const {
  return as_.qword[as_.rdi + operand * sizeof(Cursor) + offset];
}

Place OperandCode::place_in(Virtual row, int size, const Columns& columns) const {
  return {row, columns.first, size, columns.index * as_.lanes() * size, columns.most * size};
}

// Of the pack's first column.
Virtual OperandCode::address_of(int64_t operand, const Columns& columns) {
  if (schedule_.access[operand] == Access::broadcast) return row(operand);
  if (schedule_.access[operand] == Access::contiguous) {
    return memory(operand).address_of(place_in(row(operand), size_of(operand), columns));
  }
  const Virtual address = memory(operand).address_of(
      {.base = columns.first, .displacement = columns.index * as_.lanes()});
  as_.imul(as_.in_out<Reg64>(address), cursor_field(operand, offsetof(Cursor, column_step)));
  as_.add(as_.in_out<Reg64>(address), as_.operand(row(operand)));
  return address;
}

}  // namespace tenon::cpu
