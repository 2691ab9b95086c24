// Emits a schedule's nodes, for a few packs of columns at a time.
#pragma once

#include <deque>

#include "compiler/costly_arms.hpp"
#include "compiler/operand_code.hpp"
#include "compiler/scalar_code.hpp"
#include "compiler/walks.hpp"
#include "interpreter/operations.hpp"

namespace tenon::cpu {

// The columns that code is emitted for.
struct Group {
  Virtual column;  // The first. None for uniform nodes.
  int packs = 1;
  Virtual live;         // A mask, if the one pack is a row's ragged end.
  bool halved = false;  // Only the first half of the lanes matters.
  int most = kPack;     // No lane from this one on is live. A power of two.
};

// A pack for each of a fold's states.
using Tuple = std::vector<Pack>;

// The tuple whose members are `member(state)`.
template <class Member>
Tuple tuple_of(const Fold& fold, const Member& member) {
  Tuple tuple(fold.states.size());
  for (size_t state = 0; state < tuple.size(); ++state) tuple[state] = member(state);
  return tuple;
}

class NodeCode {
 public:
  static constexpr int kMostPacks = 4;

  NodeCode(RegisterCode& registers, const Schedule& schedule, OperandCode& operands,
           Virtual parameters);

  void emit(std::span<const Value> section, const Group& group);
  Tuple combine(const Fold& fold, const Tuple& earlier, const Tuple& later, bool halved = false);
  // Where failed checks return from.
  void emit_failures();

  Pack pack(Value value, int index) const;
  void set_pack(Value value, int index, Pack lanes) { held_[value].packs[index] = lanes; }
  void set_uniform(Value value, Pack lanes);

 private:
  struct Held {
    std::array<Pack, kMostPacks> packs;  // Only the first, if it is uniform.
    Virtual scalar;                      // Also this, if it is a uniform integer or bool.
    // An offset that is a `Line` is computed as one, and in lanes only if something else needs it.
    bool has_line = false;
    bool has_lanes = true;
    Line line;
    // A walk's address in this trip, without its offset unless that steps; and if so, its step.
    Line walk;
    Value absorbed = TENON_NO_VALUE;  // An input with no lanes, whose own inputs this one reads.
    bool follows_data = false;        // It depends on elements that differ between columns.
    std::array<Pack, kMostPacks> stored;  // A varying LOAD's or GATHER's elements, as in memory.
  };

  struct Loop {
    Label start;
    Label exit;
    Value condition = TENON_NO_VALUE;
    std::span<const Value> walks;
  };

  void emit_node(Value value);
  void emit_arm(Value select, bool truth);
  void test_any(Value condition, bool truth);
  void find_branches();
  bool is_range_test(Value value) const;
  void jump_if(Value condition, bool truth, const Label& label);
  void emit_check(const Node& check);
  void open_loop(Value value);
  void test_loop();
  void close_loop();
  void overwrite(Value carry, Value next);
  static Operation library_operation(const Node& node);
  void call(Operation operation, Value value);
  void emit_uniform(Value value);
  void set_scalar(Value value, Virtual scalar);
  void update_lanes(Value value);
  void load_uniform(Value value, const Place& place);
  void gather_uniform(Value value);
  Pack emit_pack(Value value, int index);
  Pack as_stored(Value value, tenon_dtype dtype, int index);
  Pack divide(const Node& node, int index);
  Pack compute(const Node& node, int index);
  bool fits_32_bits(Value value) const;
  void find_absorbed();
  Pack compute_absorbing(Value value, int index);
  void find_lines();
  Line compute_line(const Node& node);
  Line combine_lines(uint16_t op, const Line& a, const Line& b);
  Line line_through_trips(Value user, Value value);
  void start_walk(Value gather);
  Place place_of_walk(Value gather) const;
  Pack gather(Value value, Columns columns);
  void scatter(const Node& node);
  void skip_unless(Value mask, Columns& columns, Label& skip);

  const Node& node_at(Value value) const { return schedule_.nodes[value]; }
  bool surely_holds(Value condition) const {
    return node_at(condition).op == TENON_OP_CONST && node_at(condition).imm != 0;
  }
  // Whether it is a uniform node that its users emit.
  bool is_deferred(Value value) const { return !node_at(value).varying && !held_[value].has_lanes; }
  Virtual scalar(Value value) const {
    return value == TENON_NO_VALUE ? Virtual() : held_[value].scalar;
  }

  Assembler& as_;
  RegisterCode& registers_;
  const Schedule& schedule_;
  OperandCode& operands_;
  Virtual parameters_;
  ScalarCode scalars_;
  PackCode packs_;
  CostlyArms arms_;
  Walks walks_;
  Group group_;
  std::vector<Held> held_;
  std::deque<Loop> loops_;
  std::map<Value, Virtual> bounds_;  // For each PARAM of a range test: it, or 0 if that is more.
  std::map<int64_t, Label> failures_;
};

}  // namespace tenon::cpu
