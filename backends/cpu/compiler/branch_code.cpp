// The nodes that jump: loops and checks, and the uniform comparisons that only they read.
#include <algorithm>

#include "compiler/node_code.hpp"

namespace tenon::cpu {
namespace {

using Condition = Assembler::Condition;

bool is_test(const Node& node) { return node.op == kOpWhile || node.op == TENON_OP_CHECK; }

// After comparing two integers: the jump that is taken if the comparison has this truth.
Condition condition_for(uint16_t comparison, bool truth) {
  switch (comparison) {
    case TENON_OP_EQ: return truth ? Condition::zero : Condition::nonzero;
    case TENON_OP_NE: return truth ? Condition::nonzero : Condition::zero;
    case TENON_OP_LT: return truth ? Condition::less : Condition::not_less;
    default: return truth ? Condition::not_greater : Condition::greater;
  }
}

}  // namespace

// Finds the nodes that their users emit: conditions that are only branched on, offsets that only
// walks follow, and the sums that step a CARRY.
void NodeCode::find_branches() {
  std::vector<int> reads(held_.size());
  for (const Pass& pass : schedule_.passes) {
    if (!pass.fold) continue;
    for (const Value value : pass.fold->values) ++reads[value];
  }
  for (auto value = static_cast<Value>(held_.size()); value-- > 0;) {
    const Node& node = node_at(value);
    const bool compares =
        node.op >= TENON_OP_EQ && node.op <= TENON_OP_LE && !plugin::is_float(node_at(node.a).type);
    const bool joins = node.op == TENON_OP_AND && node.type == TENON_BOOL;
    const bool steps = walks_.steps(value) && node.op != TENON_OP_CARRY;
    if (!node.varying && reads[value] == 0 && (compares || joins || steps)) {
      held_[value].has_lanes = false;
    }
    if (is_test(node) || (joins && is_deferred(value))) continue;
    if (node.op == TENON_OP_NEXT && walks_.steps(node.a)) continue;
    const bool walks = node.op == TENON_OP_GATHER || is_deferred(value);
    for (const Value input : {node.a, node.b, node.c}) {
      if (input != TENON_NO_VALUE && !(walks && walks_.follows(value, input))) ++reads[input];
    }
  }
  for (Value value = 0; value < std::ssize(held_); ++value) {
    if (is_range_test(value)) bounds_.try_emplace(node_at(node_at(value).b).b);
  }
}

// 0 <= x && x < a parameter, which one unsigned comparison decides.
bool NodeCode::is_range_test(Value value) const {
  const Node& node = node_at(value);
  if (node.op != TENON_OP_AND || !is_deferred(value) || !is_deferred(node.a) ||
      !is_deferred(node.b)) {
    return false;
  }
  const Node& low = node_at(node.a);
  const Node& high = node_at(node.b);
  return low.op == TENON_OP_LE && node_at(low.a).op == TENON_OP_CONST && node_at(low.a).imm == 0 &&
         high.op == TENON_OP_LT && high.a == low.b && node_at(high.b).op == TENON_OP_PARAM;
}

// Jumps if a uniform condition has this truth.
void NodeCode::jump_if(Value condition, bool truth, const Label& label) {
  const Node& node = node_at(condition);
  if (!is_deferred(condition)) {
    as_.cmp(as_.operand(scalar(condition)), 0);
    as_.jump(truth ? Condition::nonzero : Condition::zero, label);
  } else if (is_range_test(condition)) {
    const Node& high = node_at(node.b);
    scalars_.set_flags(bounds_.at(high.b), scalar(high.a));
    as_.jump(truth ? Condition::above : Condition::not_above, label);
  } else if (node.op == TENON_OP_AND) {
    Label untrue;
    jump_if(node.a, false, truth ? untrue : label);
    jump_if(node.b, truth, label);
    as_.bind(untrue);
  } else {
    scalars_.set_flags(scalar(node.a), scalar(node.b));
    as_.jump(condition_for(node.op, truth), label);
  }
}

// Clears the zero flag if the condition has this truth in any column.
void NodeCode::test_any(Value condition, bool truth) {
  if (!node_at(condition).varying) return as_.cmp(as_.operand(scalar(condition)), truth ? 0 : -1);
  Virtual found = pack(condition, 0).low;
  for (int index = 1; index < group_.packs; ++index) {
    found =
        registers_.on_masks(truth ? TENON_OP_OR : TENON_OP_AND, found, pack(condition, index).low);
  }
  if (!truth) found = registers_.on_masks(TENON_OP_NOT, found, {});
  registers_.test_masks(found, group_.live ? group_.live : found);
}

void NodeCode::emit_check(const Node& check) {
  if (!node_at(check.a).varying) return jump_if(check.a, false, failures_[check.imm]);
  test_any(check.a, false);
  as_.jump(Condition::nonzero, failures_[check.imm]);
}

void NodeCode::emit_failures() {
  for (auto& [check, label] : failures_) {
    as_.bind(label);
    as_.mov(as_.eax, check);
    as_.return_from_function();
  }
}

// A deferred condition needs no code before its test, so the loop tests it on entry and at its end,
// and a trip takes one jump.
void NodeCode::open_loop(Value value) {
  Loop& loop = loops_.emplace_back();
  loop.condition =
      std::ranges::find(std::span(schedule_.nodes).subspan(value), kOpWhile, &Node::op)->a;
  if (is_deferred(loop.condition)) jump_if(loop.condition, false, loop.exit);
  loop.walks = walks_.in(value);
  for (const Value gather : loop.walks) start_walk(gather);
  as_.begin_loop(loop.start, 4);
}

void NodeCode::test_loop() {
  const Loop& loop = loops_.back();
  if (is_deferred(loop.condition)) return;
  test_any(loop.condition, true);
  as_.jump(Condition::zero, loop.exit);
}

void NodeCode::close_loop() {
  Loop& loop = loops_.back();
  for (const Value gather : loop.walks) {
    const Line& walk = held_[gather].walk;
    if (walk.slope) scalars_.add_to(walk.start, walk.slope);
  }
  if (is_deferred(loop.condition)) {
    jump_if(loop.condition, true, loop.start);
  } else {
    as_.jump(Condition::always, loop.start);
  }
  as_.end_loop();
  as_.bind(loop.exit);
  loops_.pop_back();
}

void NodeCode::overwrite(Value carry, Value next) {
  const Node& node = node_at(carry);
  if (node.varying || plugin::is_float(node.type)) {
    for (int index = 0; index < (node.varying ? group_.packs : 1); ++index) {
      packs_.assign(pack(carry, index), pack(next, index));
    }
    return;
  }
  if (walks_.steps(carry)) {
    scalars_.add_to(scalar(carry), scalar(walks_.increment(carry)));
  } else {
    as_.assign(scalar(carry), scalar(next));
  }
  update_lanes(carry);
}

}  // namespace tenon::cpu
