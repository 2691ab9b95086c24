// Reads and writes a schedule's operands, each in the way that its `Access` allows.
#pragma once

#include "compiler/memory_code.hpp"
#include "engine/schedule.hpp"

namespace tenon::cpu {

// The columns of one pack.
struct Columns {
  Virtual first;  // Those of pack `index` from this column.
  int index;
  Virtual live;      // A mask, if they are a row's ragged end.
  int most = kPack;  // No lane from this one on is live. A power of two.
};

// An INT64 that changes evenly from column to column, in general registers.
struct Line {
  Virtual start;  // At a group's first column.
  Virtual slope;  // None for a uniform value.
};

class OperandCode {
 public:
  // Emits what all rows share. rdi points to the cursors.
  OperandCode(RegisterCode& registers, const Schedule& schedule, Virtual column_count);

  // The address of the row's first column.
  Virtual row(int64_t operand) { return operands_[operand].row; }
  void move_to_next_row();

  Pack positions(int64_t operand, const Columns& columns);
  Line position_line(int64_t operand, Virtual first_column);
  // Elements are as in memory. `offset` is optional, and counts elements.
  Pack load(int64_t operand, const Columns& columns, Virtual offset = {});
  Pack gather(int64_t operand, const Columns& columns, Pack offsets, bool runs_are_likely);
  Pack gather(int64_t operand, const Columns& columns, const Line& offsets);
  void store(int64_t operand, const Columns& columns, Pack elements);

  // Of a contiguous operand's pack, `offset` elements on. The offset is optional.
  Place place_of(int64_t operand, const Columns& columns, Virtual offset);
  // An address, and each lane's distance from it in bytes, when it is `offsets` elements on.
  std::pair<Virtual, Pack> reach(int64_t operand, const Columns& columns, Pack offsets);

  Pack recall(int64_t row_buffer, tenon_dtype type, const Columns& columns);
  void keep(int64_t row_buffer, tenon_dtype type, const Columns& columns, Pack values);

  MemoryCode memory(int64_t operand) { return {registers_, size_of(operand)}; }
  int size_of(int64_t operand) const { return element_size(schedule_.dtypes[operand]); }

 private:
  struct Operand {
    Virtual row;
    Pack ramp;  // Each lane's distance from the first, in bytes.
  };

  bool needs_ramp(const Node& node) const;
  Xbyak::Address cursor_field(int64_t operand, size_t offset) const;
  Place place_in(Virtual row, int size, const Columns& columns) const;
  Virtual column_step(int64_t operand);
  Virtual address_of(int64_t operand, const Columns& columns);

  Assembler& as_;
  RegisterCode& registers_;
  PackCode packs_;
  const Schedule& schedule_;
  std::map<int64_t, Operand> operands_;
  std::vector<Virtual> row_buffers_;
};

}  // namespace tenon::cpu
