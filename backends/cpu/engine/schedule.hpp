// A recipe laid out for one way of accessing its operands. It fixes what is computed when, and the
// order in which a row is combined, so the two engines that run it give the same bits.
#pragma once

#include <optional>

#include "engine/recipe.hpp"
#include "engine/tile.hpp"

namespace tenon::cpu {

// Nodes are formula instructions, except that loops are plain control flow with explicit masks:
//   CARRY  a copy of a, which NEXTs may overwrite.   NEXT  overwrites CARRY a with b, at once.
//   LOOP   the place that its END jumps back to.     END   the end of the innermost LOOP.
// There are also these:
enum : uint8_t {
  kOpWhile = 128,  // Leaves the innermost loop unless a is true in some column.
  kOpStore,        // Writes a to operand `imm`: in each column if varying, else once.
  kOpScatter,      // Writes a to operand `imm`, b elements on, if c, by `rule`.
  kOpKeep,         // Saves a in row buffer `imm`, for a later pass.
  kOpRecall,       // The value in row buffer `imm`.
  kOpScan,         // Sets the states of the pass's fold to its running combination.
};

struct Node {
  uint16_t op;
  tenon_dtype type = TENON_NO_DTYPE;
  Value a = TENON_NO_VALUE;
  Value b = TENON_NO_VALUE;
  Value c = TENON_NO_VALUE;
  int64_t imm = 0;
  bool varying = false;
  uint8_t rule = TENON_SCATTER_SET;
};

// Nodes in the order that they run.
using Section = std::vector<Value>;

// A stage. A reduce keeps a queue of `packs` accumulators: each pack of columns is combined into
// the first, which then goes to the back. At the end of the row, the back half of the queue's lanes
// is combined into the front half until one lane is left.
//
// A scan takes a pack at a time. Each lane is combined with the one 1 before it, then 2, 4 and so
// on, and last with the total of the earlier packs. A float sum or product goes lane by lane
// instead, so that adding zero changes nothing and only the running total can overflow.
struct Fold {
  std::vector<Value> values;
  std::vector<Value> identities;
  std::vector<Value> earlier;  // The ARGUMENTs of `combine`.
  std::vector<Value> later;
  Section combine;
  std::vector<Value> results;  // Varying nodes of `combine`.
  std::vector<Value> states;
  int packs = 1;
};

// One trip along a row.
struct Pass {
  Section row;      // Uniform nodes, run once.
  Section columns;  // Then these, for each group of columns.
  std::optional<Fold> fold;

  bool visits_columns() const { return !columns.empty() || fold; }
};

struct Schedule {
  Schedule(const Recipe& recipe, std::vector<Access> operand_access, int lanes);

  // Where row buffer `index` starts; given their count, the size of them all.
  static int64_t row_buffer_offset(int64_t index, int64_t columns) {
    return index * round_up(columns, kPack) * int64_t{sizeof(int32_t)};
  }

  int32_t primitive;
  std::vector<tenon_dtype> dtypes;
  std::vector<Access> access;
  int pack_lanes;  // The columns in a fold's pack: as many floats as fit in a register.
  std::vector<Node> nodes;
  Section setup;  // Run once for each tile.
  std::vector<Pass> passes;
  int row_buffers = 0;  // Each has 32 bits for a column; a 64-bit value takes two.
};

// The instruction that is all of a fold's combination, or else CONST.
inline uint16_t sole_instruction(const Schedule& schedule, const Fold& fold) {
  const Node& result = schedule.nodes[fold.results[0]];
  const bool is_sole =
      fold.states.size() == 1 && result.a == fold.earlier[0] && result.b == fold.later[0];
  return is_sole ? result.op : uint16_t{TENON_OP_CONST};
}

// Whether it is a float sum or product.
inline bool is_rounded(const Schedule& schedule, const Fold& fold) {
  const uint16_t op = sole_instruction(schedule, fold);
  return (op == TENON_OP_ADD || op == TENON_OP_MUL) &&
         plugin::is_float(schedule.nodes[fold.states[0]].type);
}

constexpr bool is_wide(tenon_dtype type) { return type == TENON_INT64 || type == TENON_FLOAT64; }

// A CONST's or PARAM's 64 bits as they are held in a lane, where true has all bits set.
inline int64_t lane_bits(tenon_dtype type, int64_t scalar) {
  if (type == TENON_BOOL) return scalar != 0 ? -1 : 0;
  if (type != TENON_FLOAT32) return scalar;
  return std::bit_cast<int32_t>(static_cast<float>(plugin::real_from_bits(scalar)));
}

}  // namespace tenon::cpu
